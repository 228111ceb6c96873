"""AMDGPU's raw buffer accesses. A resource becomes its base address and its size in bytes."""

from warpsan.languages.llvm.body import IrBody, IrValue

RESOURCE = "{ ptr addrspace(1), i64 }"
RESOURCE_IN_TEXT = r"\bptr addrspace\(8\)(?: (?:no\w+|read\w+|writeonly|inreg|captures\([^)]*\)))*"


def resource(body: IrBody) -> IrValue:
    base, _stride, size, *_ = body.arguments
    start = body.cast("addrspacecast", base, "ptr addrspace(1)")
    half = body.value(RESOURCE, f"insertvalue {RESOURCE} poison, {start}, 0")
    return body.value(RESOURCE, f"insertvalue {half}, {body.resized(size, 'i64')}, 1")


def access(body: IrBody, operation: str, lanes: str, bits: str) -> IrValue:
    """Outside the buffer, a load gives zero and a store is dropped. Masked accesses are made that way."""
    buffer, own, scalar, *_ = body.arguments[operation == "store" :]
    offset, size = body.resized(own, "i64"), int(lanes or 1) * int(bits) // 8

    def inside() -> IrValue:
        base = body.value("ptr addrspace(1)", f"extractvalue {buffer}, 0")
        pointer = body.offset(base, body.binary("add", offset, body.resized(scalar, "i64")), "i8")
        what = body.result if operation == "load" else body.arguments[0]
        return body.value(body.result, f"{operation} {what}, {pointer}, align {min(size & -size, 4)}")

    fits = body.binary("icmp ult", offset, body.value("i64", f"extractvalue {buffer}, 1"))
    return body.choose(fits, {0: lambda: IrValue(body.result, "zeroinitializer")}, inside)
