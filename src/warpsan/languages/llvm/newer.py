"""Rewrites what LLVM 23 prints, and llvmlite's LLVM cannot parse yet. Every line keeps its number."""

import math
import re
import struct

from warpsan.source.edits import Edit
from warpsan.source.ir import WORD_START, outline

_TYPE_OR_REAL = re.compile(
    rf"""{WORD_START}(?:(?P<type>half|bfloat|float|double)\b
    | f0x(?P<bits>[0-9A-Fa-f]{{4,16}})\b
    | (?P<sign>[-+])(?:(?P<infinite>inf)\b|qnan\b|s?nan\(\w+\))
    | (?P<decimal>[-+]?\d+\.\d*(?:[eE][-+]?\d+)?))""",
    re.VERBOSE,
)


def readable(text: str) -> str:
    ir = outline(text)
    edits = ir.substitutions({r"\bdenormal_fpenv\([^)]*\)": "nounwind"})
    kind = "double"
    for found in _TYPE_OR_REAL.finditer(ir.code):
        if found["type"]:
            kind = found["type"]
        elif found["bits"] and len(found["bits"]) == 4:
            edits.append(Edit(*found.span(), f"0x{'R' if kind == 'bfloat' else 'H'}{found['bits']}"))
        elif (value := _value(found, kind)) is not None:
            edits.append(Edit(*found.span(), f"0x{struct.pack('>d', value).hex()}"))
    return ir.edited(edits)


def _value(found: re.Match[str], kind: str) -> float | None:
    """None if the literal can stay as it is."""
    if found["sign"]:
        return math.copysign(math.inf if found["infinite"] else math.nan, int(f"{found['sign']}1"))
    if bits := found["bits"]:
        code = {8: ">f", 16: ">d"}.get(len(bits))
        return float(struct.unpack(code, bytes.fromhex(bits))[0]) if code else None
    written = float(found["decimal"])
    if kind == "double" or not abs(written) < 1e39:
        return None
    # A decimal now stands for the nearest number of its type, where it had to be exact.
    digits, least = {"half": (11, -24), "bfloat": (8, -133), "float": (24, -149)}[kind]
    unit = max(math.frexp(written)[1] - digits, least)
    nearest = math.copysign(math.ldexp(round(math.ldexp(written, -unit)), unit), written)
    return None if nearest == written else nearest
