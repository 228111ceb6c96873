"""HIP's kernels. They run as nvcc compiles them, and for an AMD target clang's assembly is checked too."""

from functools import partial

from warpsan.compilers.toolchain import compile_unit
from warpsan.errors import BadInput, Unsupported
from warpsan.languages.hip.detection import claims, mentions, recognises
from warpsan.model.results import Results
from warpsan.options import Options
from warpsan.source_file import Language, SourceFile


def _examine(file: SourceFile, options: Options, results: Results) -> None:
    if options.is_amd:
        _check_waits(file, options, results)
    elif mentions(file.path, options, (b"warpSize", b"__shfl", b"__ballot", b"amdgcn", b"s_barrier")):
        results.remarks.append(
            "HIP ran with `warpSize` 32; for AMD's wavefronts and waits, pass a target such as --arch gfx90a"
        )


def _check_waits(file: SourceFile, options: Options, results: Results) -> None:
    from warpsan.compilers import clang
    from warpsan.languages.amdgpu.check import check_compiled
    from warpsan.languages.amdgpu.targets import parse_arch
    from warpsan.languages.hip import amd

    parse_arch(options.arch)  # a bad target is the user's mistake, not clang's
    compiler = clang.find_clang(options, "HIP for an AMD target")
    path, instances = file.path, _instances(file, options)
    try:
        assembly = amd.assembly(compiler, path, options, instances)
    except BadInput as error:
        file.ptx(options)  # If the file is at fault, this says so.
        first = next((line for line in str(error).splitlines() if "error" in line), str(error))
        results.gap(
            f"the waits for {options.arch} were not checked, as clang could not compile {path}: {first}"
        )
        return
    if ".amdhsa_kernel" in assembly or "s_setpc_b64" in assembly:
        # An instance may be spelt in many ways, and the kernel may be in another of the files.
        name = options.kernel and options.kernel.partition("<")[0].strip()
        if not name or name.rpartition(":")[2] in assembly:
            check_compiled(assembly, path, options._replace(kernel=name), results)


def _instances(file: SourceFile, options: Options) -> tuple[str, ...]:
    """Those that the check of bare kernels is going to launch."""
    from warpsan.bare.subjects import subjects
    from warpsan.bare.templates import kernel_templates

    try:
        if not options.kernel and (not kernel_templates(file.path) or file.unit(options).has_main):
            return ()
        return tuple(one.extra_source for one in subjects([file], options, Results()) if one.extra_source)
    except (BadInput, Unsupported):  # The kernel may be in another file, and a fault is reported later.
        return ()


LANGUAGE = Language(
    "HIP",
    words="warpsan.languages.hip.words:HIP",
    claims=claims,
    recognises=recognises,
    compile_unit=partial(compile_unit, nvcc_run="warpsan.languages.hip.compilation:HipCompilation"),
    examine=_examine,
    is_editable=True,
)
