"""Vector loads and stores, and plain conversions (OpenCL C 3.0 §6.15.7 and §6.4.3)."""

from warpsan.languages.llvm.body import IrBody, IrValue, element_of, is_real
from warpsan.languages.llvm.builtins.table import Rows

ROWS = Rows()
_LENGTHS = "2|3|4|8|16"


def _element_at(body: IrBody, kind: str, aligned: str, length: str, lane: int) -> IrValue:
    *_, index, pointer = body.arguments
    stride = 4 if aligned and length == "3" else int(length or 1)
    return body.offset(pointer, body.binary("add", body.binary("mul", index, stride), lane), kind)


@ROWS.add(f"vload(a?)(_half|)({_LENGTHS}|)")
def _load(body: IrBody, aligned: str, halves: str, length: str) -> IrValue:
    element = element_of(body.result)[0]
    stored = "half" if halves else element

    def load(lane: int) -> IrValue:
        return body.resized(body.load(stored, _element_at(body, stored, aligned, length, lane)), element)

    return body.vector(load) if length else load(0)


@ROWS.add(f"vstore(a?)(_half|)({_LENGTHS}|)(?:_rte)?")
def _store(body: IrBody, aligned: str, halves: str, length: str) -> None:
    element, lanes = element_of(body.arguments[0].type)
    stored = "half" if halves else element
    for lane in range(lanes):
        value = body.resized(body.lane(body.arguments[0], lane), stored)
        body.do(f"store {value}, {_element_at(body, stored, aligned, length, lane)}")


@ROWS.add(f"convert_(?:(u?)(?:char|short|int|long)|half|float|double)(?:{_LENGTHS})?")
def _convert(body: IrBody, unsigned: str) -> IrValue:
    kind = element_of(body.result)[0]

    def convert(value: IrValue) -> IrValue:
        if is_real(value.type) == is_real(kind):
            return body.resized(value, kind, signed=body.is_signed)
        if is_real(kind):
            return body.cast("sitofp" if body.is_signed else "uitofp", value, kind)
        how = "fptoui" if unsigned and kind in ("i32", "i64") else "fptosi"
        return body.resized(body.cast(how, value, "i64" if kind == "i64" else "i32"), kind)

    return body.lanewise(convert, *body.arguments)
