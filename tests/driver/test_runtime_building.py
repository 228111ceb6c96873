import os
import subprocess
from pathlib import Path

import pytest
from runtime_support import assert_clean, build, run

from warpsan.compilers import freshness
from warpsan.compilers.toolchain import compile_ptx, compile_unit, find_nvcc
from warpsan.errors import BadInput, Unsupported
from warpsan.options import Options

KERNEL = "namespace { __global__ void store(int* out) { *out = VALUE; } }\n"
LAUNCH = """int launch() {
  int *out, value = 0;
  cudaMalloc(&out, 4);
  store<<<1, 1>>>(out);
  cudaMemcpy(&value, out, 4, cudaMemcpyDeviceToHost);
  return value != VALUE;
}
"""
PROGRAM = f"#define VALUE 7\n{KERNEL}{LAUNCH}int main() {{ return launch(); }}\n"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return str(path)


def test_ptx_is_kept_until_a_header_changes_or_is_hidden(tmp_path):
    source = write(tmp_path / "k.cu", f'#include "value.h"\n{KERNEL}')
    options = Options(includes=(str(tmp_path / "include"),))
    write(tmp_path / "include" / "value.h", "#define VALUE 1001")
    built = compile_unit(source, options)
    assert build([source], options) is None and "1001" in Path(built.ptx).read_text()
    write(tmp_path / "report.json", "")
    assert compile_unit(source, options) == built
    write(tmp_path / "include" / "value.h", "#define VALUE 1002")
    assert "1002" in compile_ptx(source, options)
    assert not os.path.exists(built.ptx)
    write(tmp_path / "value.h", "#define VALUE 1003")
    assert "1003" in compile_ptx(source, options)


def test_a_file_saved_during_the_build_is_built_again(tmp_path):
    source, made = tmp_path / "source", []

    def make(folder):
        made.append(folder)
        started = source.stat().st_ctime_ns + 20_000_000
        while len(made) == 1 and source.stat().st_ctime_ns < started:
            source.write_text("later")
        return len(made), freshness.Inputs([str(source)], [])

    source.write_text("first")
    key = os.urandom(8).hex()
    assert [freshness.kept(key, make) for _ in range(3)] == [1, 2, 2]


def test_extra_source_instantiates_a_template(tmp_path):
    source = write(tmp_path / "k.cu", "template <int N> __global__ void fill(int* out) { *out = N; }")
    assert "_Z4fillILi3EEvPi" in compile_ptx(source, Options(), "template __global__ void fill<3>(int*);")


def test_awkward_files_and_flags_stay_text(tmp_path):
    folder = tmp_path / "a $HOME `b` 'é', c"
    folder.mkdir()
    cuda = folder / "my kernel.cu"
    cuda.write_bytes(b"\xef\xbb\xbf// caf\xe9\r\n" + (KERNEL + LAUNCH).replace("\n", "\r\n").encode())
    host = write(folder / "main.cpp", "int launch();\nint main() { return launch(); }")
    results = run(build([str(cuda), host], Options(defines=('VALUE=sizeof("$a, b")',))))
    assert_clean(results)
    assert {frame[:2] for frame in results.reached} == {(str(cuda), 2)}


def test_a_compile_error_is_the_compilers_message(tmp_path):
    with pytest.raises(BadInput, match=r'bad\.cu\(2\): error: identifier "missing" is undefined'):
        build([write(tmp_path / "bad.cu", "\nint main() { return missing; }")], Options())


def test_missing_tools_and_files_are_named(tmp_path, monkeypatch):
    source = write(tmp_path / "k.cu", "")
    with pytest.raises(BadInput, match=r"absent\.cu does not exist"):
        build([str(tmp_path / "absent.cu")], Options())
    with pytest.raises(BadInput, match="--nvcc /absent"):
        build([source], Options(nvcc="/absent"))
    with pytest.raises(BadInput, match="does not behave like nvcc"):
        build([source], Options(nvcc="true"))
    Path(source).write_text(PROGRAM, encoding="utf-16")
    with pytest.raises(BadInput, match="UTF-16"):
        build([source], Options())
    with pytest.raises(BadInput, match="not an executable"):
        run(source)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(BadInput, match=r"g\+\+ is not on PATH"):
        build([source], Options())


@pytest.mark.parametrize(
    ("text", "library"),
    [
        ("#include <cudnn.h>\nint main() {}", "cuDNN"),
        ("#include <cuda.h>\nint main() { return cuIpcCloseMemHandle(0); }", "driver API.*cuIpcClose"),
    ],
)
def test_vendor_libraries_are_named(tmp_path, text, library):
    with pytest.raises(Unsupported, match=library):
        build([write(tmp_path / "vendor.cu", text)], Options())


def test_a_program_is_checked_until_it_calls_a_vendor_library(tmp_path):
    call = 'extern "C" int cublasCreate_v2(void*);\nint main() { launch(); return cublasCreate_v2(0) + 1; }'
    results = run(
        build([write(tmp_path / "v.cu", f"#define VALUE 7\n{KERNEL}{LAUNCH}{call}")], Options())
    )
    [gap] = results.gaps
    assert results.launches and "cuBLAS" in gap and "v.cu:11" in gap


def nvcc(folder, *flags, shared=True):
    """Builds PROGRAM as a user's own build would."""
    compiler = find_nvcc(Options())
    library = Path(compiler).parent.parent / "lib"
    (folder / "libcudart.so").symlink_to(library / "libcudart.so.13")
    runtime = ["-cudart=shared", f"-L{folder}"] if shared else []
    rpath = f"-Xlinker=--disable-new-dtags,-rpath={library}"
    source = write(folder / "own.cu", PROGRAM)
    subprocess.run([compiler, source, "-o", folder / "own", "-lineinfo", rpath, *runtime, *flags], check=True)
    return folder / "own"


@pytest.mark.parametrize(
    "flags",
    [
        ("-gencode=arch=compute_80,code=[sm_80,compute_80]", "-gencode=arch=compute_100,code=compute_100"),
        ("-arch=sm_90a", "--compress-mode=speed"),
        ("-arch=sm_90", "-rdc=true"),
    ],
    ids=["zstd", "lz4", "separate"],
)
def test_the_users_own_build_runs(tmp_path, flags):
    assert_clean(run(nvcc(tmp_path, *flags)))


def test_a_binary_with_no_ptx_gets_the_flags(tmp_path):
    with pytest.raises(BadInput, match=r"own has no PTX.*-arch=sm_90"):
        run(nvcc(tmp_path, "-gencode=arch=compute_90,code=sm_90"))


def test_a_static_runtime_gets_the_flags(tmp_path):
    program = nvcc(tmp_path, shared=False)
    for command in ([program], ["env", program]):
        with pytest.raises(BadInput, match=r"statically.*-cudart shared"):
            run(*command)
