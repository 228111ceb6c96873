"""Compiles a HIP file's device code for an AMD target with clang, which needs no ROCm for that."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from warpsan import cache
from warpsan.compilers import clang, nvcc_flags
from warpsan.compilers.compile_commands import project_flags
from warpsan.compilers.toolchain import find_nvcc
from warpsan.languages.amdgpu.targets import parse_arch
from warpsan.languages.hip import names
from warpsan.options import Options
from warpsan.source import text

_LANGUAGE = ("-x", "hip", "--cuda-device-only", "-nogpulib", "-nogpuinc", "-fdeclspec", "-fno-builtin-printf")
_OUTPUT = ("-O3", "-S", "-gline-tables-only", "-fdebug-compilation-dir=/")
_NUMBER = r"(?:(?:unsigned|signed|long|short|int|char|float|double|_Float16)\b\s*)+"
_PROTOTYPE = re.compile(rf"({_NUMBER})(__\w+)\s*\(([^()]*)\)\s*(?:__DEF_IF_HOST|;)")
_INTRINSICS = (
    "crt/device_functions.h",
    "crt/device_double_functions.h",
    *(f"sm_{one}_intrinsics.h" for one in (20, 32, 61)),
)
_NOT_ARITHMETIC = re.compile(r"__(syncthreads|any$|all$|ballot|\w+Atomic)")


def assembly(compiler: str, path: str, options: Options, instances: Sequence[str] = ()) -> str:
    """`instances` are lines of source that each instantiate a template."""
    nvcc, project = find_nvcc(options), project_flags(path, options)

    def make(compilation: clang.ClangRun) -> str:
        toolkit = names.toolkit_headers(nvcc)
        flags = [*_LANGUAGE, *_target(options), *_OUTPUT, *names.common_flags(nvcc, options), "-std=c++17"]
        flags += [f"-I{_arithmetic(compiler, toolkit)}", "-isystem", toolkit, "-isystem", f"{toolkit}/cccl"]
        flags += ["-include", "hip/hip_runtime.h"]
        for flag in nvcc_flags.parse(project):
            flags += flag.words if flag.name in (*nvcc_flags.PREPROCESSING, "std") else ()
        if instances:
            flags += ["-include", compilation.path]
            compilation.path = os.path.join(compilation.folder, "instances.hip")
            lines = (f"namespace instance{number} {{ {line} }}\n" for number, line in enumerate(instances))
            Path(compilation.path).write_text("".join(lines), encoding="utf-8")
        text = compilation.output(flags)
        compilation.files = names.without_generated(compilation.files)
        return text

    return clang.compiled(compiler, path, options, (nvcc, options.arch, project, instances), make)


def _target(options: Options) -> list[str]:
    return [flag.replace("-mcpu=", "--offload-arch=") for flag in parse_arch(options.arch).clang_flags]


def _arithmetic(compiler: str, toolkit: str) -> str:
    """The folder of a header that defines the mathematical functions, so that no call leaves the file."""

    def write(path: str) -> None:
        resources = clang.run(compiler, ["-print-resource-dir"]).strip()
        library = Path(resources, "include", "__clang_hip_libdevice_declares.h")
        lines = [*_definitions(library, 'extern "C"')]
        for name in _INTRINSICS:  # As templates, they give way to those that clang's own headers define.
            lines += _definitions(Path(toolkit, name), "template <class = void>")
        Path(path).write_text("".join(dict.fromkeys(lines)), encoding="utf-8")

    key = cache.key(__name__, compiler, repr(cache.stamp(compiler)), toolkit)
    return os.path.dirname(cache.file(f"hip/{key}/warpsan_hip_arithmetic.h", write))


def _definitions(header: Path, prefix: str) -> Iterator[str]:
    code = text.code(str(header))
    code = code.replace("__attribute__((address_space(5)))", "PRIVATE")
    for result, name, listed in _PROTOTYPE.findall(code):
        found = [re.fullmatch(rf"\s*(PRIVATE\s+)?({_NUMBER})(\*)?\w*\s*", one) for one in listed.split(",")]
        parameters = [one for one in found if one and bool(one[1]) == bool(one[3])]
        if len(parameters) < len(found) or _NOT_ARITHMETIC.match(name):
            continue
        inputs = ", ".join(f"a{number}" for number, one in enumerate(parameters) if not one[1])
        declared, body = [], ""
        for number, one in enumerate(parameters):
            kind = " ".join(one[2].split())
            declared.append(
                f"__attribute__((address_space(5))) {kind}* a{number}" if one[1] else f"{kind} a{number}"
            )
            body += f"*a{number} = warpsan_hip::opaque<{kind}>({inputs}); " if one[1] else ""
        result = " ".join(result.split())
        yield (
            f"{prefix} __device__ inline __attribute__((always_inline)) "
            f"{result} {name}({', '.join(declared)}) "
            f"{{ {body}return warpsan_hip::opaque<{result}>({inputs}); }}\n"
        )
