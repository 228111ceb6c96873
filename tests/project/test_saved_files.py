"""Every kind of file that warpsan reads gives the same report, however it was saved and wherever it lies."""

import json
from urllib.parse import unquote

import pytest
from racy_project import HEADER, kernel

from warpsan import api
from warpsan.compilers import clang
from warpsan.report.forms import sarif_form

# Each has one hazard, on the line that says so, and one that a comment allows.
MEANT, FOUND = "warpsan: allow data-race -- déjà vu", "voilà"
_C_LIKE = f"""// Écrit à Besançon
#include "beside.h"
#include <searched.h>
#define STORE(where, what) \\
  where = what
KERNEL void meant(GLOBAL int* out) {{
  STORE(out[BESIDE], ID);  // {MEANT}
}}
KERNEL void racy(GLOBAL int* out) {{
\t/* é */ STORE(out[SEARCHED], ID);  // {FOUND}
}}
"""
_CUDA = _C_LIKE.replace("KERNEL", "__global__").replace("GLOBAL ", "").replace("ID)", "threadIdx.x)")
_OPENCL = _C_LIKE.replace("KERNEL", "kernel").replace("GLOBAL", "global").replace("ID)", "get_local_id(0))")
_OKL = (
    _C_LIKE.replace("KERNEL", "@kernel")
    .replace("GLOBAL ", "")
    .replace("out) {", "out) { for (int b = 0; b < 1; ++b; @outer) { for (int t = 0; t < 32; ++t; @inner) {")
    .replace("ID)", "t)")
    .replace("\n}", "\n}}}")
)
_IR = """define ptx_kernel void @{}(ptr addrspace(1) %out) {{
  %id = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  store i32 %id, ptr addrspace(1) %out  ; {}
  ret void
}}
"""
_ASSEMBLY = """\t.type {0},@function
{0}:
\tds_write_b32 v1, v0
\ts_barrier  ; {1}
\tds_read_b32 v0, v2
\ts_endpgm
"""
SOURCES = {
    ".cu": _CUDA,
    ".hip": "#include <hip/hip_runtime.h>\n" + _CUDA,
    ".cl": _OPENCL,
    ".okl": _OKL,
    ".ptx": "// Écrit\n"
    + HEADER
    + kernel("meant", remark=f"// {MEANT}")
    + kernel("racy", remark=f"// {FOUND}"),
    ".ll": '; Écrit\ntarget triple = "nvptx64-nvidia-cuda"\ndeclare i32 @llvm.nvvm.read.ptx.sreg.tid.x()\n'
    + _IR.format("meant", MEANT)
    + _IR.format("racy", FOUND),
    ".s": '; Écrit\n\t.amdgcn_target "amdgcn-amd-amdhsa--gfx90a"\n'
    + _ASSEMBLY.format("meant", MEANT.replace("data-race", "missing-wait"))
    + _ASSEMBLY.format("racy", FOUND),
}
WAYS = {
    "windows": ("utf-8-sig", "\r\n", "Mon projet (été) [copie] & co"),
    "old-windows": ("cp1252", "\r\n", "Zoë's kernels, v2"),
    "unix": ("utf-8", "\n", "核 #1 100% a=b;$HOME"),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("suffix", SOURCES)
def test_an_ordinary_file_is_read_rightly(tmp_path, monkeypatch, suffix, way):
    if suffix == ".cl" and not clang.installed():
        pytest.skip("needs clang")
    encoding, newline, folder = WAYS[way]
    root, name = tmp_path / folder, f"src/noyau à part{suffix}"
    for path, text in {
        name: SOURCES[suffix].removesuffix("\n"),
        "src/beside.h": "// à côté\n#define BESIDE 0\n",
        "include/searched.h": "#define SEARCHED PLACE",
        "warpsan.toml": '# réglages\nincludes = ["include"]\ndefines = ["PLACE=1"]\n',
    }.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text, encoding=encoding, newline=newline)
    monkeypatch.chdir(root)
    launch = {} if suffix in (".s", ".okl") else {"grid": 1, "block": 32}
    report = api.check(name, **launch)

    lines = SOURCES[suffix].split("\n")
    [number] = [number for number, line in enumerate(lines, 1) if FOUND in line]
    assert ["racy" in one.kernel for one in report.findings] == [True], str(report)
    assert (["meant" in one.kernel for one in report.notes if one.allowed], report.gaps) == ([True], ())
    assert f"{name}:{number}" in str(report) and "\r" not in str(report) and not report.unused
    place = json.loads(sarif_form.render(report))["runs"][0]["results"][0]["locations"][0]["physicalLocation"]
    assert (unquote(place["artifactLocation"]["uri"]), place["region"]["startLine"]) == (name, number)

    # Neither the folder nor a comment gets into a baseline, so it holds for a clean copy elsewhere.
    api.check(name, **launch, write_baseline=True)
    [entry] = json.loads((root / "warpsan-baseline.json").read_text())["findings"]
    assert name in {place["file"] for place in entry["places"]}
    assert all(place["code"].isascii() for place in entry["places"])
