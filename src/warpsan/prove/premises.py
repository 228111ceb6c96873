"""Carries `--assume` over to each kernel, and to the launches that check it."""

import re
from contextlib import suppress

from warpsan.errors import Unsupported
from warpsan.model.results import Results
from warpsan.options import Options
from warpsan.source_file import SourceFile

_ROOMY = 256  # a size at which most guards pass


def for_kernel(ptx: str, path: str, kernel: str, options: Options) -> Options:
    """With the assumptions that name only this kernel's arguments."""
    if not options.assumptions:
        return options
    from warpsan.prove.assumptions import unknown_names
    from warpsan.prove.interface import arguments_of

    known = arguments_of(ptx, path, kernel, options)
    own = tuple(one for one in options.assumptions if not unknown_names(one, known))
    return options._replace(assumptions=own)


def satisfying(file: SourceFile, options: Options) -> Options:
    """With values for what the assumptions name, so that no chosen launch breaks them."""
    from warpsan.bare.subjects import subjects
    from warpsan.prove.interface import Prover
    from warpsan.prove.symbolic.logic import at_least, both
    from warpsan.prove.witness import WitnessSearch

    words = set(re.findall(r"\w+", " ".join(options.assumptions)))
    for subject in subjects([file], options, Results()):
        with suppress(Unsupported):
            own = for_kernel(subject.ptx, file.path, subject.entry.name, options)
            prover = Prover(subject.ptx, file.path, subject.entry.name, own)
            named = [
                one
                for one in prover.launch.arguments
                if not one.target and words & {*one.aliases, *(f"arg{alias}" for alias in one.aliases)}
            ]
            roomy = both(*(at_least(prover.launch.values[one.offset], _ROOMY) for one in named))
            searches = (WitnessSearch(prover, own, wish) for wish in (roomy, both()))
            launches = (launch for search in searches for launch in search.launches())
            if own.assumptions and (launch := next(launches, None)):
                names = {one.name for one in named}
                values = {name: value for name, value in launch.arguments if name in names}
                options = options._replace(
                    arguments=tuple((values | dict(options.arguments)).items()),
                    block=options.block or (launch.block if "blockDim" in words else None),
                    grid=options.grid or (launch.grid if "gridDim" in words else None),
                )
    return options
