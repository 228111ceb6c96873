"""warpsan-nvcc under make and CMake, and CTest with warpsan-sanitizer."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from warpsan.cli.nvcc import rewritten
from warpsan.compilers.nvcc_flags import parse
from warpsan.compilers.toolchain import find_nvcc
from warpsan.compilers.toolkit import Toolkit
from warpsan.options import Options

SCRIPTS = Path(sys.executable).parent
EXAMPLE = Path(__file__).parents[2] / "examples" / "cmake"
LINKED = Path(__file__).parent / "programs" / "linked"
needs_cmake = pytest.mark.skipif(not (shutil.which("cmake") and shutil.which("make")), reason="needs CMake")


def shell(folder, *words, status=0, **variables):
    environment = os.environ | {"PATH": f"{SCRIPTS}:{os.environ['PATH']}"} | variables
    done = subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def gathered(folder, *command, status):
    shell(folder, "warpsan", "run", "--format=json", "--output=report.json", *command, status=status)
    return json.loads((folder / "report.json").read_text())


@needs_cmake
def test_a_planted_race_fails_ctest_and_is_a_sarif_result_on_its_line(tmp_path):
    project = Path(shutil.copytree(EXAMPLE, tmp_path / "my prójèct"))
    (project / ".git").mkdir()
    shell(
        project, "cmake", "-B", "build", "-DCMAKE_CUDA_COMPILER=warpsan-nvcc",
        "-DMEMORYCHECK_TYPE=CudaSanitizer", f"-DMEMORYCHECK_COMMAND={SCRIPTS / 'warpsan-sanitizer'}",
        "-DMEMORYCHECK_COMMAND_OPTIONS=--format sarif --output warpsan-%p.sarif",
    )  # fmt: skip
    shell(project, "cmake", "--build", "build")
    assert "100% tests passed" in shell(project / "build", "ctest", "-T", "memcheck")

    shell(project, "cmake", "-B", "build", "-DPLANT_RACE=ON")
    shell(project, "cmake", "--build", "build")
    printed = shell(project / "build", "ctest", "-T", "memcheck", status=16)
    assert "1 - sum (Failed)" in printed and "1 tests failed out of 2" in printed
    assert "Defects: 1\n" in printed and "Race reported - 1" in printed
    logs = [json.loads(path.read_text()) for path in project.glob("build/warpsan-*.sarif")]
    [result] = [result for log in logs for result in log["runs"][0]["results"]]
    place = result["locations"][0]["physicalLocation"]
    assert (result["ruleId"], place["artifactLocation"]["uri"]) == ("data-race", "statistics.cu")
    lines = (project / "statistics.cu").read_text().splitlines()
    assert "partial[threadIdx.x] = at <" in lines[place["region"]["startLine"] - 1]

    report = gathered(project / "build", "ctest", "-j2", status=1)
    assert (len(report["findings"]), report["launches"]) == (1, {"add_up": 1, "multiply": 1})
    [finding] = report["findings"]
    assert finding["programs"] == ["test_sum"] and "seen in `test_sum`" in finding["details"]


@needs_cmake
def test_separable_libraries_and_the_toolkits_targets(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.19)
        project(linked LANGUAGES CXX CUDA)
        enable_testing()
        find_package(CUDAToolkit REQUIRED)
        set(CMAKE_CUDA_SEPARABLE_COMPILATION ON)
        set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
        set(CMAKE_POSITION_INDEPENDENT_CODE ON)
        add_library(callee STATIC "{LINKED}/callee.cu")
        add_library(caller SHARED "{LINKED}/caller.cu")
        target_link_libraries(caller PRIVATE callee CUDA::cudart_static)
        foreach(runtime cudart cudart_static)
          add_executable(${{runtime}} "{LINKED}/main.cpp")
          target_link_libraries(${{runtime}} caller CUDA::${{runtime}} CUDA::cuda_driver)
          add_test(${{runtime}} ${{runtime}})
        endforeach()
    """)
    shell(
        tmp_path, "cmake", "-B", "build", "-DCMAKE_CUDA_ARCHITECTURES=70-real;80-real", CUDACXX="warpsan-nvcc"
    )
    shell(tmp_path, "cmake", "--build", "build")
    assert gathered(tmp_path / "build", "ctest", "-j2", status=0)["launches"] == {"caller": 2}


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_make_with_the_users_toolkit_and_the_host_linker(tmp_path):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    (tmp_path / "Makefile").write_text(
        "test: test_sum test_scale\n\t./test_sum; ./test_scale\n"
        "statistics.o: statistics.cu\n\t$(CUDA_HOME)/bin/nvcc -arch=native -DPLANT_RACE -c $<\n"
        "test_sum: test_sum.cpp statistics.o\n\t$(CUDA_HOME)/bin/nvcc -cudart static $^ -o $@\n"
        "test_scale: test_scale.cpp statistics.o\n\tg++ $^ -L$(CUDA_HOME)/lib64 -lcudart_static -o $@\n"
    )
    own = tmp_path / "own-nvcc"
    own.write_text(f'#!/bin/sh\necho "$@" >> "{tmp_path}/calls"\nexec "{find_nvcc(Options())}" "$@"\n')
    own.chmod(0o755)
    home = shell(tmp_path, "warpsan-nvcc", "--print-toolkit", WARPSAN_NVCC=str(own)).strip()
    report = gathered(tmp_path, "make", "test", f"CUDA_HOME={home}", status=1)
    assert (len(report["findings"]), report["launches"]) == (1, {"add_up": 1, "multiply": 1})
    assert "statistics.cu" in (tmp_path / "calls").read_text()


@pytest.mark.parametrize("named", ["/absent/nvcc", "warpsan-nvcc", "true"])
def test_a_wrong_compiler_is_named(tmp_path, named):
    assert "error:" in shell(tmp_path, "warpsan-nvcc", "--version", status=2, WARPSAN_NVCC=named)


@pytest.mark.parametrize(
    ("given", "present", "absent"),
    [
        ("-arch=compute_80 -code=sm_80", "-gencode=arch=compute_80,code=compute_80", "-cudart=static"),
        ("--generate-code arch=compute_90a,code=sm_90a", "-gencode=arch=compute_90a,code=compute_90a", ""),
        ("-gencode=arch=compute_90,code=lto_90 -dlto", "-gencode=arch=compute_90,code=compute_90", "-dlto"),
        ("-cubin -gencode=arch=compute_90,code=sm_90", "-cubin", "-gencode=arch=compute_90,code=compute_90"),
        ("-arch sm_52", "-arch=sm_75", "sm_52"),
        ("--device-debug", "--device-debug", "-lineinfo"),
        ("-Xcompiler -G", "-lineinfo", ""),
        ("--cudart none", "none", "-cudart=shared"),
        ("/usr/local/cuda/lib64/libcudart_static.a", "-lcudart", "/usr/local/cuda/lib64/libcudart_static.a"),
    ],
)
def test_flags_are_rewritten(given, present, absent):
    words = list(rewritten(list(parse(given.split())), Toolkit("nvcc", "/view", "/real", 75)))
    assert present in words and absent not in words
