"""Which language a file is in, and what follows from its record."""

import pickle
from pathlib import Path

import pytest
from llvmlite import binding

from warpsan import api, languages
from warpsan.errors import BadInput
from warpsan.languages import table
from warpsan.languages.hip import detection
from warpsan.options import Options

KERNEL = "__global__ void k(int* out) { out[threadIdx.x] = 1; }"


def saved(folder, name, text=""):
    (folder / name).write_text(text)
    return str(folder / name)


def test_each_folder_has_a_row_and_a_record_that_a_job_can_carry(tmp_path):
    folders = {path.parent.name for path in Path(languages.__file__).parent.glob("*/language.py")}
    files = [table.source_file(saved(tmp_path, f"k{suffix}"), Options()) for suffix in table.SOURCE_SUFFIXES]
    names = {pickle.loads(pickle.dumps(file)).language.name for file in files}
    assert len(names | {table.language_of("k.py", Options()).name}) == len(folders)


@pytest.mark.parametrize(
    ("name", "text", "language"),
    [
        ("k.cu", "", "CUDA"),
        ("k.cpp", "#include <hip/hip_runtime.h>", "HIP"),
        ("k.h", "#include <hip/hip_runtime.h>", "HIP"),
        ("k.cu", "#include <hip/hip_runtime.h>\n#include <cuda_runtime.h>", "CUDA"),
        ("k.h", "__kernel void k() {}", "OpenCL"),
        ("k.h", "// the kernel void of meaning", None),
        ("k.ll", 'target triple = "spir64"', "OpenCL"),
        ("k.ll", 'target triple = "nvptx64"', "LLVM IR"),
    ],
)
def test_the_language_of_a_file_in_a_frame(tmp_path, name, text, language):
    found = table.language_at(saved(tmp_path, name, text))
    assert (found and found.name) == language


@pytest.mark.parametrize("command", [api.check, api.prove, api.fix])
def test_a_command_works_out_the_language_once(tmp_path, monkeypatch, command):
    read, own_files = [], detection._own_files
    monkeypatch.setattr(
        detection, "_own_files", lambda path, options: read.append(path) or own_files(path, options)
    )
    command(path := saved(tmp_path, "k.cu", KERNEL))
    assert read == [path]


def test_what_a_language_cannot_do_is_refused_by_name(tmp_path):
    with pytest.raises(BadInput, match="AMDGPU assembly"):
        api.prove(saved(tmp_path, "k.s", "s_endpgm"))
    racy = """define ptx_kernel void @k(ptr %out) {
        %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
        store i32 %t, ptr %out
        ret void }"""
    (tmp_path / "k.bc").write_bytes(binding.parse_assembly(racy).as_bitcode())
    with pytest.raises(BadInput, match="no patch can change it"):
        api.fix(tmp_path / "k.bc")


def test_a_hip_kernel_is_linked_with_the_device_code_of_other_files(tmp_path):
    kernel = "__device__ int slot(); __global__ void k(int* out) { out[slot()] = threadIdx.x; }"
    files = (
        saved(tmp_path, "k.hip", kernel),
        saved(tmp_path, "slot.hip", "__device__ int slot() { return 0; }"),
    )
    assert [finding.kind for finding in api.check(*files).findings] == ["data-race"]
