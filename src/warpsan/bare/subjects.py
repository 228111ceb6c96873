"""Which kernels to launch: those in the files, or the one that the user named."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from warpsan.bare.templates import Template, guesses, kernel_templates
from warpsan.compilers.build import linked_ptx
from warpsan.device.device import Device
from warpsan.errors import BadInput, NoKernels
from warpsan.languages.routes import is_cuda, ptx_of
from warpsan.model.results import Results
from warpsan.options import Options
from warpsan.ptx.declarations import Entry
from warpsan.source import text
from warpsan.source.mangling import answers_to, function_name

_INSTANCE = "warpsan_instance"


class Subject(NamedTuple):
    ptx: str
    path: str
    entry: Entry
    name: str  # as --kernel takes it
    extra_source: str = ""  # what instantiated it

    def optimised_ptx(self, options: Options) -> str:
        """Index arithmetic is plain to see only once the compiler has unrolled and folded it."""
        if self.path.endswith(".ptx") or not options.device_debug:
            return self.ptx
        return ptx_of(self.path, options._replace(device_debug=False), self.extra_source)


def subjects(paths: Sequence[str], options: Options, results: Results) -> list[Subject]:
    wanted = options.kernel
    chosen: list[Subject] = []
    offered: list[str] = []
    for path in paths:
        present = _present(path, paths, options)
        instantiated = {function_name(subject.entry.name).plain for subject in present}
        templates = kernel_templates(path) if is_cuda(path) else []
        templates = [template for template in templates if template.name not in instantiated]
        offered += [subject.name for subject in present] + [f"{template.name}<...>" for template in templates]
        named = [subject for subject in present if answers_to(subject.entry.name, subject.name, wanted)]
        chosen += named
        if wanted and "<" in wanted:
            if not named and is_cuda(path) and (len(paths) == 1 or _mentions(path, wanted)):
                chosen.append(_instance(path, wanted, options))
        else:
            for template in templates:
                if answers_to(template.name, template.name, wanted):
                    chosen += _guessed(path, template, options, results)
    if wanted and not (chosen or results.gaps):
        raise BadInput(f"--kernel {wanted}: no such kernel; found {', '.join(offered) or 'none'}")
    if not (chosen or results.gaps):
        raise NoKernels(f"there is no kernel and no main() in {', '.join(paths) or 'these files'}")
    return chosen


def _entries(ptx: str, path: str, options: Options) -> dict[str, Entry]:
    return Device(options, Results()).load(ptx, path).declarations.entries


def _present(path: str, paths: Sequence[str], options: Options) -> list[Subject]:
    ptx = linked_ptx(path, paths, options) or ptx_of(path, options)
    entries = list(_entries(ptx, path, options).values())
    if is_cuda(path) and not options.kernel:
        entries = [entry for entry in entries if not (entry.frame and text.in_library(entry.frame.file))]
    names = [function_name(entry.name).short for entry in entries]
    # Overloads share a name, and only the mangled one tells them apart.
    return [
        Subject(ptx, path, entry, name if names.count(name) == 1 else entry.name)
        for entry, name in zip(entries, names, strict=True)
    ]


def _mentions(path: str, instance: str) -> bool:
    return function_name(instance).identifier in re.findall(r"\w+", text.code(path))


def _instance(path: str, spelt: str, options: Options) -> Subject:
    """Taking the kernel's address instantiates it, and leaves its mangled name in the PTX."""
    if not re.fullmatch(r"[\w:]+\s*<[\w\s:<>,*&()+\-.]*>", spelt):
        raise BadInput(f"--kernel {spelt}: expected a name and template arguments, such as scan<int,256>")
    extra_source = f"__device__ void* {_INSTANCE} = (void*){spelt};"
    try:
        ptx = ptx_of(path, options, extra_source)
    except BadInput as error:
        raise BadInput(f"--kernel {spelt}: that instance does not compile\n{error}") from None
    found = re.search(rf"{_INSTANCE} = ([\w$]+)", ptx)
    entry = _entries(ptx, path, options).get(found[1]) if found else None
    if entry is None:
        raise BadInput(f"--kernel {spelt}: that is not a __global__ function")
    return Subject(ptx, path, entry, spelt, extra_source)


def _guessed(path: str, template: Template, options: Options, results: Results) -> Iterator[Subject]:
    for spelt in guesses(template, options.block):
        try:
            yield _instance(path, spelt, options)
            return
        except BadInput as error:
            if f'identifier "{template.name}" is undefined' in str(error):
                return  # the preprocessor leaves it out
    results.gap(
        f"`{template.name}` is a template that nothing instantiates; "
        f"name an instance with --kernel '{template.name}<...>', for <{', '.join(template.parameters)}>"
    )
