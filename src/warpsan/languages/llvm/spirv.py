"""SYCL's compilers read the indices of a work-item from variables. These become calls."""

import re

from warpsan.languages.llvm.helpers import Helpers
from warpsan.source.ir import IrEdit, IrInstruction, IrOutline

_LOAD = re.compile(
    r"load (?P<type><3 x (?P<lane>i\d+)>|i\d+), (?P<before>[^@\n]*)@(?P<name>__spirv_BuiltIn\w+)"
    r"(?P<after>[^\n]*?), align \d+"
)
_BY_AXIS = r"(Global|Local)InvocationId|Global(Size|Offset)|Workgroup(Id|Size)|NumWorkgroups"


def lowered(ir: IrOutline, instruction: IrInstruction, helpers: Helpers) -> IrEdit | None:
    found = _LOAD.search(ir.code, instruction.start, instruction.end)
    if not found:
        return None
    name, kind, lane = found["name"], found["type"], found["lane"] or found["type"]
    mangled = f"_Z{len(name)}{name}"
    if not re.search(_BY_AXIS, name):
        lines = [f"%r = {helpers.external(kind, f'{mangled}v')}"]
    elif found["lane"]:
        lines, whole = [], "poison"
        for axis, result in enumerate(("%x", "%xy", "%r")):
            lines.append(f"%along{axis} = {helpers.external(lane, f'{mangled}i', ('i32', str(axis)))}")
            lines.append(f"{result} = insertelement {kind} {whole}, {lane} %along{axis}, i32 {axis}")
            whole = result
    else:
        index = int(["0", *re.findall(r"i\d+ (\d+)", found["after"])][-1])
        axis = index * 8 // int(lane[1:]) if "(i8," in found["before"] else index
        lines = [f"%r = {helpers.external(lane, f'{mangled}i', ('i32', str(axis)))}"]
    helper = helpers.define(kind, [], "\n".join([*lines, f"ret {kind} %r"]))
    return IrEdit(*found.span(), f"call {kind} {helper}()")
