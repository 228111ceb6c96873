"""SYCL's compilers read the indices of a work-item from variables. These become calls."""

import re

from warpsan.languages.llvm.body import (
    IrBody,
    IrValue,
    i32,
)
from warpsan.languages.llvm.helpers import Helpers
from warpsan.source.edits import Edit
from warpsan.source.ir import IrInstruction, IrOutline

_LOAD = re.compile(
    r"load (?P<type><3 x (?P<lane>i\d+)>|i\d+), (?P<before>[^@\n]*)@(?P<name>__spirv_BuiltIn\w+)"
    r"(?P<after>[^\n]*?), align \d+"
)
_BY_AXIS = r"(Global|Local)InvocationId|Global(Size|Offset)|Workgroup(Id|Size)|NumWorkgroups"


def lowered(ir: IrOutline, instruction: IrInstruction, helpers: Helpers) -> Edit | None:
    found = _LOAD.search(ir.code, instruction.start, instruction.end)
    if not found:
        return None
    name, kind, lane = found["name"], found["type"], found["lane"] or found["type"]
    after, in_bytes = found["after"], "(i8," in found["before"]

    def read(body: IrBody) -> IrValue:
        def along(axis: int) -> IrValue:
            return body.call(lane, f"_Z{len(name)}{name}i", i32(axis))

        if not re.search(_BY_AXIS, name):
            return body.call(kind, f"_Z{len(name)}{name}v")
        index = int(["0", *re.findall(r"i\d+ (\d+)", after)][-1])
        return (
            body.vector(along) if kind != lane else along(index * 8 // int(lane[1:]) if in_bytes else index)
        )

    return Edit(*found.span(), f"call {kind} {helpers.define(kind, [], read)}()")
