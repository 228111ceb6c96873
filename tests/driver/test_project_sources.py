"""What `check` and `run` make of a project: its flags, its linked device code and its libraries."""

import json
import os
import subprocess
import time

import pytest
from runtime_support import PROGRAMS, assert_clean, build, executable, run

from warpsan import api
from warpsan.cache.eviction import trim
from warpsan.compilers.compile_commands import project_flags
from warpsan.compilers.toolchain import compile_ptx, compile_unit
from warpsan.errors import BadInput
from warpsan.options import Options


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return str(path)


def database(folder, source, command):
    key = "command" if isinstance(command, str) else "arguments"
    entry = {"directory": str(folder), "file": os.path.relpath(source, folder), key: command}
    return write(folder / "compile_commands.json", json.dumps([entry]))


def test_device_code_is_linked_across_files(capfd):
    files = [str(PROGRAMS / "linked" / name) for name in ("main.cpp", "caller.cu", "callee.cu")]
    program = build(files, Options())
    assert_clean(run(program))
    assert capfd.readouterr().out == "callee\ncaller\n"
    [race] = run(program, "races").findings.values()
    assert [frame[:2] for frame in race.parties[0].stack] == [(files[2], 13), (files[1], 11)]


def test_an_extern_variable_alone_makes_files_link(tmp_path):
    user = """extern __device__ int value;
        __global__ void store() { ++value; }
        int read();
        int main() { store<<<1, 1>>>(); return read() != 8; }"""
    owner = "__device__ int value = 7; int read() { int v; cudaMemcpyFromSymbol(&v, value, 4); return v; }"
    files = [write(tmp_path / "user.cu", user), write(tmp_path / "owner.cu", owner)]
    assert_clean(run(build(files, Options())))


def test_flags_come_from_the_build_folder_and_the_users_own_win(tmp_path):
    root = tmp_path / "a $b é"
    kernel = "__global__ void k(auto* o) { *o = A + B + C + sizeof(TEXT) + __CUDA_ARCH_LIST__; }"
    source = write(root / "src" / "k.cu", f'#include "a.h"\n{kernel}\ntemplate __global__ void k(int*);')
    write(root / "in c" / "a.h", "#define A 10000")
    write(root / "first.h", "#define C 300000")
    flags = write(root / "build" / "flags.rsp", '-I"../in c" -DB=2000')
    database(
        root / "build", source,
        'ccache nvcc --options-file flags.rsp -DTEXT=\\"abc\\" -include ../first.h -O3 -Werror all-warnings '
        "-gencode arch=compute_80,code=sm_80 -gencode arch=compute_100,code=sm_100 -std=c++17 --std c++20 "
        "-Xcompiler -Wall,-fopenmp -MD -MF k.d -x cu -c ../src/k.cu -o k.o",
    )  # fmt: skip
    assert "312804" in compile_ptx(source, Options())
    assert "315864" in compile_ptx(source, Options(defines=("B=5000",), arch="sm_86"))
    write(root / "build" / os.path.basename(flags), '-I"../in c" -DB=4000')
    assert "314804" in compile_ptx(source, Options())


def test_which_files_take_a_databases_flags(tmp_path):
    named = database(tmp_path, tmp_path / "k.cu", ["nvcc", "-DA=1,B", "-c", "k.cu"])
    flags = ("-D", "A=1", "-D", "B")
    assert project_flags(str(tmp_path / "include" / "k.cuh"), Options()) == flags
    assert project_flags(str(tmp_path / "unlisted.cu"), Options()) == ()
    assert project_flags(str(tmp_path / "unlisted.cu"), Options(compile_commands=named)) == flags
    assert project_flags("/elsewhere/k.cu", Options(compile_commands=str(tmp_path))) == flags


@pytest.mark.parametrize("text", ["", "{", "[1]", '[{"file": "k.cu"}]', '{"a": 1}', "null"])
def test_a_broken_database_is_named(tmp_path, text):
    write(tmp_path / "compile_commands.json", text)
    with pytest.raises(BadInput, match=r"compile_commands\.json"):
        project_flags(str(tmp_path / "k.cu"), Options())


@pytest.mark.parametrize(
    ("file", "function", "name", "binding"),
    [
        ("libcublas.so.13", "cublasCreate_v2", "cuBLAS", "-Wl,-z,lazy"),
        ("libcudnn.so.9", "cudnnCreate", "cuDNN", "-Wl,-z,now,-z,relro"),
        ("libnccl.so.2", "ncclAllReduce", "NCCL", "-no-pie"),
    ],
)
def test_only_a_call_into_a_closed_library_is_inconclusive(tmp_path, file, function, name, binding):
    mock = write(tmp_path / "mock.c", f"int {function}() {{ return 0; }}")
    subprocess.run(["gcc", "-shared", mock, f"-Wl,-soname={file}", "-o", tmp_path / file], check=True)
    host = f"""extern "C" int {function}(); void launch();
        int main(int count, char**) {{ launch(); return count > 1 ? {function}() : 0; }}"""
    kernel = write(tmp_path / "k.cu", "__global__ void k() {} void launch() { k<<<1, 1>>>(); }")
    unit, program = compile_unit(kernel, Options(), alone=False), tmp_path / "program"
    inputs = [write(tmp_path / "main.cpp", host), unit.object, tmp_path / file, *unit.link_flags]
    subprocess.run(["g++", "-g", *inputs, binding, f"-Wl,-rpath,{tmp_path}", "-o", program], check=True)
    assert_clean(run(program))
    results = run("sh", "-c", '"$0" call; "$0"', program)
    [gap] = results.gaps
    assert name in gap and "main.cpp:2" in gap and sum(results.launches.values()) == 2
    (tmp_path / file).unlink()
    assert name in run(program).gaps[0]


def test_a_closed_library_that_is_linked_statically_is_named(tmp_path):
    source = """#include <dlfcn.h>
        extern "C" int cublasCreate_v2() { return !dlopen("libcuda.so.1", RTLD_NOW); }
        __global__ void k() {}
        int main() { k<<<1, 1>>>(); return cublasCreate_v2(); }"""
    results = run(build([write(tmp_path / "static.cu", source)], Options()))
    assert results.launches and "cuBLAS" in results.gaps[0]


def test_a_child_that_is_stopped_is_named_and_the_rest_go_on():
    results = run("sh", "-c", '"$0" unserved; "$0" racy', executable("choices.cu"))
    assert results.findings and results.gaps[0].endswith("(in choices)")


def test_the_cache_loses_what_was_read_least_recently(tmp_path):
    ages = {"build/a": 9, "build/a-1/unit.o": 9, "build/b": 3, "build/b-2/unit.o": 9, "modules/c/k": 5}
    for name, days in (ages | {"modules/d/k": 0, "toolkits/e/nvcc": 9}).items():
        path = write(tmp_path / name, "x" * (1 << 20))
        for each in (path, os.path.dirname(path)):
            os.utime(each, (time.time() - days * 86_400, time.time() - 10 * 86_400))

    def left():
        return sorted(path.name for path in tmp_path.glob("*/*"))

    trim(tmp_path, 5 << 20)
    assert left() == ["b", "b-2", "c", "d", "e"]
    trim(tmp_path, 0)
    assert left() == ["d", "e"]


def test_a_bare_kernel_reaches_device_code_in_another_file(tmp_path):
    kernel = "__device__ void store(int*); static __global__ void k(int* p) { store(p); } auto kept = k;"
    callee = "__device__ void store(int* out) { *out = threadIdx.x; }\n__global__ void idle() {}"
    report = api.check(write(tmp_path / "a.cu", kernel), write(tmp_path / "b.cu", callee), block=64)
    assert [(one.kind, one.kernel) for one in report.findings] == [("data-race", "k")]
    assert (set(report.launches), report.gaps) == ({"k", "idle"}, ())
