"""Source files to a program that uses the shared CUDA runtime."""

import os
from collections.abc import Callable, Sequence

from warpsan import cache
from warpsan.compilers.programs import find_host_compiler
from warpsan.compilers.toolchain import find_nvcc
from warpsan.errors import BadInput, UndefinedSymbols, Unsupported
from warpsan.options import Options
from warpsan.source_file import SourceFile, TranslationUnit


def program_of(files: Sequence[SourceFile], options: Options) -> str | None:
    """The executable, or None if there is no main(). Device code is linked only if some file needs that."""
    files = [file for file in files if file.language.compile_unit]
    if not files or options.kernel is not None:
        return None
    alone = len(files) == 1 or not any(_mentions_main(file.path) for file in files)
    units = _each(lambda file: file.unit(options, alone=alone), files, options)
    if len(files) > 1 and any(unit.has_main for unit in units):
        first = dict(zip(files, units, strict=True))
        is_linked = any(unit.needs_other_units for unit in units)

        def as_part_of_a_program(file: SourceFile) -> TranslationUnit:
            flags = ["-rdc=true"] * bool(is_linked and first[file].ptx and not first[file].is_relocatable)
            return file.unit(options, alone=False, flags=flags)

        units = _each(as_part_of_a_program, files, options) if alone or is_linked else units
    main = next((number for number, unit in enumerate(units) if unit.has_main), None)
    if main is None:
        return None
    # Kept inside a unit's folder, so that it goes when that unit is rebuilt.
    folder = os.path.join(units[main].folder, cache.key(__name__, *(unit.folder for unit in units)))
    name = os.path.splitext(os.path.basename(files[main].path))[0]
    return cache.file(os.path.join(folder, name), lambda output: _link(units, options, output))


def _mentions_main(path: str) -> bool:
    """A guess that saves compiling host code for files of kernels. A header may still hold a main()."""
    try:
        with open(path, "rb") as source:
            return b"main(" in source.read().replace(b" ", b"")
    except OSError:
        return False


def _each(
    compile_one: Callable[[SourceFile], TranslationUnit], files: Sequence[SourceFile], options: Options
) -> list[TranslationUnit]:
    jobs = min(len(files), options.cores)
    if jobs == 1:
        return list(map(compile_one, files))
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(jobs) as pool:
        try:
            return list(pool.map(compile_one, files))
        except KeyboardInterrupt:
            from warpsan.compilers.running import stop_compilers

            pool.shutdown(wait=False, cancel_futures=True)
            stop_compilers()
            raise


def _link(units: Sequence[TranslationUnit], options: Options, output: str) -> None:
    import re
    import tempfile

    from warpsan.compilers.nvcc import link_device_code, symbols
    from warpsan.compilers.running import run
    from warpsan.driver.calls.exports import exported_names, unserved_import
    from warpsan.driver.host.closed_libraries import prefix_of
    from warpsan.driver.standin import build as standin
    from warpsan.driver.standin.protocol import is_driver_function

    objects = [unit.object for unit in units if unit.object]
    imported = {name for path in objects for name in symbols(path, "--undefined-only")}
    imported -= {name for path in objects for name in symbols(path, "--defined-only")}
    if reason := unserved_import("the program", imported):
        raise Unsupported(reason)
    closed = sorted(name for name in imported if prefix_of(name) and re.fullmatch(r"\w+", name))
    flags = [*dict.fromkeys(flag for unit in units for flag in unit.link_flags), "-pthread", "-ldl"]
    if any(name.startswith("omp_") for name in imported):
        flags.append("-fopenmp")
    if any(name.startswith("nvrtc") for name in imported):  # it has the runtime's version
        flags += [flag.replace("libcudart", "libnvrtc") for flag in flags if flag.startswith("-l:libcudart")]
    if closed or any(map(is_driver_function, imported)):  # NVIDIA's wheels have no libcuda to link with
        flags.append(os.path.join(standin.library_folder(exported_names()), standin.DRIVER))
    with tempfile.TemporaryDirectory() as work:
        if any(unit.is_relocatable for unit in units):
            objects.append(link_device_code(find_nvcc(options), objects, options.nvidia_arch, work))
        if closed:
            objects.append(_jumps_to_traps(closed, work))
        try:
            run([find_host_compiler(), "-o", output, *objects, *flags], os.environ | {"LC_ALL": "C"})
        except BadInput as error:
            if not re.search("undefined (reference|symbol)", str(error)):
                raise
            advice = "name all of the program's files, or build it yourself and use `warpsan run`"
            raise UndefinedSymbols(f"{error}\n{advice}") from None


def _jumps_to_traps(functions: Sequence[str], work: str) -> str:
    """They stand for a closed library's, so that the program is checked up to its first call of one."""
    from warpsan.driver.host.closed_libraries import TRAPS, prefix_of

    path = os.path.join(work, "closed.s")
    with open(path, "w", encoding="ascii") as file:
        for name in functions:
            file.write(f".globl {name}\n{name}: jmp {TRAPS[prefix_of(name) or '']}@PLT\n")
        file.write('.section .note.GNU-stack,"",@progbits\n')
    return path
