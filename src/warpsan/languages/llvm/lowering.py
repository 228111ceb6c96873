"""LLVM IR to PTX."""

import os
import re
import sys

from warpsan.errors import BadInput, Unsupported
from warpsan.languages.llvm import local_arguments, worker
from warpsan.languages.llvm.builtins.library import library
from warpsan.languages.llvm.legacy import modernised
from warpsan.languages.llvm.lines import with_own_lines
from warpsan.languages.llvm.newer import readable
from warpsan.languages.llvm.retarget import declarations, retargeted
from warpsan.languages.llvm.spaces import with_spaces
from warpsan.languages.llvm.targets import Triple, for_nvptx, target_of
from warpsan.options import Options
from warpsan.source.ir import outline

_LIBDEVICE = os.path.join("nvidia", "cu13", "nvvm", "libdevice", "libdevice.10.bc")
_LINES_QUOTED = 8


def to_ptx(ir_text: str, path: str, options: Options, own_lines: bool) -> str:
    """`.loc` gives the lines of `ir_text` in `path` if `own_lines`, or else its debug information's."""
    target = target_of(outline(ir_text), path)
    text = retargeted(_canonical(ir_text, path, target, own_lines), target)
    try:
        builtins = library(declarations(outline(text)), target, options)
        if re.search(r"^define ", builtins, re.MULTILINE):
            text = worker.call("linked", text, builtins)
        kernels, promote = sorted(outline(text).kernels), not options.device_debug
        kernels = [name for name in kernels if name == options.kernel] or kernels
        processor = _processor(text, options)
        ptx = worker.call(
            "emitted", text, kernels, _libdevice(text), processor, target.short_pointers, promote
        )
    except worker.Refused as refusal:
        raise Unsupported(f"{path} could not be lowered: {_summary(refusal)}") from None
    ptx = ptx.replace(".param .u32 .ptr", ".param .u64 .ptr")  # a launch passes every pointer as 64 bits
    return local_arguments.place(with_spaces(ptx), path, options)


def _canonical(text: str, path: str, target: Triple, own_lines: bool) -> str:
    if "\0" in text:
        raise BadInput(f"{path} is not text; bitcode goes in a file that ends in .bc")
    prepared = for_nvptx(outline(readable(modernised(text))), target)
    try:
        return worker.call("canonical", with_own_lines(prepared, path) if own_lines else prepared)
    except worker.Refused as refusal:
        found = re.search(r"<string>:(\d+):\d+: error: (.*)", str(refusal))
        if not found:
            raise BadInput(f"{path} is not valid LLVM IR: {_summary(refusal)}") from None
        lines = text.rstrip().split("\n")
        number = min(int(found[1]), len(lines))
        raise BadInput(f"{path}:{number}: {found[2]}\n    {lines[number - 1].strip()[:200]}") from None


def _summary(refusal: worker.Refused) -> str:
    said = re.sub(r",? !dbg !\d+|LLVM ERROR: |Broken module found.*", "", str(refusal))
    return "\n".join(said.strip().split("\n")[:_LINES_QUOTED])


def _processor(text: str, options: Options) -> str:
    """The newest that is named. The atomics need sm_90, which has all that came before it."""
    named = re.findall(r'"target-cpu"="(sm_\d+[af]?)"', text) + re.findall(r"^sm_\d+[af]?$", options.arch)
    return max(["sm_90a", *named], key=lambda name: int(name[3:].rstrip("af")))


def _libdevice(text: str) -> str | None:
    if not re.search(r"^declare .*@__nv_", text, re.MULTILINE):
        return None
    for folder in sys.path:
        if os.path.isfile(path := os.path.join(folder, _LIBDEVICE)):
            return path
    raise BadInput("NVIDIA's libdevice is missing; run `pip install nvidia-nvvm`")
