"""AMDGPU's raw buffer accesses. A resource becomes its base address and its size in bytes."""

import re

from warpsan.languages.llvm.builtins.body import Prototype

RESOURCE = "{ ptr addrspace(1), i64 }"
RESOURCE_IN_TEXT = r"\bptr addrspace\(8\)(?: (?:no\w+|read\w+|writeonly|inreg|captures\([^)]*\)))*"


def body(declared: Prototype) -> str | None:
    name, kinds = declared.name.removeprefix("llvm.amdgcn."), declared.parameters
    if name.startswith("make.buffer.rsrc") and declared.result == RESOURCE:
        cast = "addrspacecast" if kinds[0] == "ptr" else "bitcast"
        return f"""%base = {cast} {kinds[0]} %a0 to ptr addrspace(1)
%size = {"zext" if kinds[2] == "i32" else "bitcast"} {kinds[2]} %a2 to i64
%half = insertvalue {RESOURCE} poison, ptr addrspace(1) %base, 0
%both = insertvalue {RESOURCE} %half, i64 %size, 1
ret {RESOURCE} %both"""
    found = re.fullmatch(r"raw\.ptr\.buffer\.(load|store)\.(?:v(\d+))?(?:i|b?f)(\d+)", name)
    if not found:
        return None
    is_load, size = found[1] == "load", int(found[2] or 1) * int(found[3]) // 8
    first, address = int(not is_load), f"ptr addrspace(1) %p, align {min(size & -size, 4)}"
    inside = (
        f"%r = load {declared.result}, {address}\nret {declared.result} %r"
        if is_load
        else f"store {kinds[0]} %a0, {address}\nret void"
    )
    # Outside the buffer, a load gives zero and a store is dropped. Masked accesses are made that way.
    return f"""%base = extractvalue {RESOURCE} %a{first}, 0
%size = extractvalue {RESOURCE} %a{first}, 1
%offset = zext i32 %a{first + 1} to i64
%fits = icmp ult i64 %offset, %size
br i1 %fits, label %inside, label %outside
inside:
%scalar = zext i32 %a{first + 2} to i64
%total = add i64 %offset, %scalar
%p = getelementptr i8, ptr addrspace(1) %base, i64 %total
{inside}
outside:
ret {declared.result}{" zeroinitializer" * is_load}"""
