"""SYCL's compilers read the indices of a work-item from variables. These become calls."""

import re

from warpsan.languages.llvm.body import Helpers, IrBody, IrValue, i32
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

    def read(body: IrBody) -> IrValue:
        def along(axis: int) -> IrValue:
            return body.call(lane, f"_Z{len(name)}{name}i", i32(axis))

        if not re.search(_BY_AXIS, name):
            return body.call(kind, f"_Z{len(name)}{name}v")
        if kind != lane:
            return body.vector(along)
        index = int(["0", *re.findall(r"i\d+ (\d+)", found["after"])][-1])
        return along(index * 8 // int(lane[1:]) if "(i8," in found["before"] else index)

    return Edit(*found.span(), f"call {kind} {helpers.define(kind, [], read)}()")
