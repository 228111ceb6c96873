"""Which kernels to launch: those in the files, or the one that the user named."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from warpsan.bare.templates import Template, guesses, kernel_templates
from warpsan.compilers.compile_commands import HEADER_SUFFIXES
from warpsan.device.device import Device
from warpsan.errors import BadInput, NoKernels
from warpsan.model.results import Results
from warpsan.options import Options
from warpsan.ptx.declarations import Entry
from warpsan.source import text
from warpsan.source.mangling import answers_to, function_name
from warpsan.source_file import SourceFile

_INSTANCE = "warpsan_instance"


class Subject(NamedTuple):
    ptx: str
    path: str
    entry: Entry
    name: str  # as --kernel takes it
    compile: Callable[[Options], str]  # gives `ptx` again, for other options
    extra_source: str = ""  # what instantiated it
    # Where host code passes the arguments on, the user's --arg for each that differs; empty if there is none.
    restated: tuple[tuple[str, str], ...] = ()


def subjects(files: Sequence[SourceFile], options: Options, results: Results) -> list[Subject]:
    wanted = options.kernel
    chosen: list[Subject] = []
    offered: list[str] = []
    for file in files:
        present, is_cxx = _present(file, files, options), file.language.compile_unit is not None
        instantiated = {function_name(subject.entry.name).plain for subject in present}
        templates = kernel_templates(file.path) if is_cxx else []
        templates = [template for template in templates if template.name not in instantiated]
        offered += [subject.name for subject in present] + [f"{template.name}<...>" for template in templates]
        named = [subject for subject in present if answers_to(subject.entry.name, subject.name, wanted)]
        chosen += named
        if wanted and "<" in wanted:
            if not named and is_cxx and (len(files) == 1 or _mentions(file.path, wanted)):
                chosen.append(_instance(file, wanted, options))
        else:
            for template in templates:
                if answers_to(template.name, template.name, wanted):
                    chosen += _guessed(file, template, options, results)
    if wanted and not (chosen or results.gaps):
        raise BadInput(f"--kernel {wanted}: no such kernel; found {', '.join(offered) or 'none'}")
    if not (chosen or results.gaps):
        paths = ", ".join(file.path for file in files)
        raise NoKernels(f"there is no kernel and no main() in {paths or 'these files'}")
    return chosen


def entries_of(ptx: str, path: str, options: Options) -> dict[str, Entry]:
    return Device(options, Results()).load(ptx, path).declarations.entries


def _linked_ptx(file: SourceFile, files: Sequence[SourceFile], options: Options) -> str | None:
    """One file's kernels with the device code of the rest, if it needs any of that."""
    units = [one for one in files if one.language.compile_unit and not one.path.endswith(HEADER_SUFFIXES)]
    others = [one for one in units if one.path != file.path]
    if not (others and file in units and file.unit(options).needs_other_units):
        return None
    from warpsan.ptx.linking import link

    texts = [one.ptx(options, flags=["-rdc=true"]) for one in (file, *others) if one.language.has_kernels]
    return link(texts, first_kernels_only=True)


def _present(file: SourceFile, files: Sequence[SourceFile], options: Options) -> list[Subject]:
    ptx = _linked_ptx(file, files, options) or file.ptx(options)
    entries = list(entries_of(ptx, file.path, options).values())
    if file.language.compile_unit and not options.kernel:
        entries = [entry for entry in entries if not (entry.frame and text.in_library(entry.frame.file))]
    names = [function_name(entry.name).short for entry in entries]
    # Overloads share a name, and only the mangled one tells them apart.
    return [
        Subject(ptx, file.path, entry, name if names.count(name) == 1 else entry.name, file.ptx)
        for entry, name in zip(entries, names, strict=True)
    ]


def _mentions(path: str, instance: str) -> bool:
    return function_name(instance).identifier in re.findall(r"\w+", text.code(path))


def _instance(file: SourceFile, spelt: str, options: Options) -> Subject:
    """Taking the kernel's address instantiates it, and leaves its mangled name in the PTX."""
    if not re.fullmatch(r"[\w:]+\s*<[\w\s:<>,*&()+\-.]*>", spelt):
        raise BadInput(f"--kernel {spelt}: expected a name and template arguments, such as scan<int,256>")
    extra_source = f"__device__ void* {_INSTANCE} = (void*){spelt};"
    try:
        ptx = file.ptx(options, extra_source)
    except BadInput as error:
        raise BadInput(f"--kernel {spelt}: that instance does not compile\n{error}") from None
    found = re.search(rf"{_INSTANCE} = ([\w$]+)", ptx)
    entry = entries_of(ptx, file.path, options).get(found[1]) if found else None
    if entry is None:
        raise BadInput(f"--kernel {spelt}: that is not a __global__ function")
    return Subject(ptx, file.path, entry, spelt, partial(file.ptx, extra_source=extra_source), extra_source)


def _guessed(file: SourceFile, template: Template, options: Options, results: Results) -> Iterator[Subject]:
    for spelt in guesses(template, options.block):
        try:
            yield _instance(file, spelt, options)
            return
        except BadInput as error:
            if f'identifier "{template.name}" is undefined' in str(error):
                return  # the preprocessor leaves it out
    results.gap(
        f"`{template.name}` is a template that nothing instantiates; "
        f"name an instance with --kernel '{template.name}<...>', for <{', '.join(template.parameters)}>"
    )
