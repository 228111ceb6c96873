"""Asynchronous copies (OpenCL C 3.0 §6.15.11), printf, and what `exposure` calls."""

from warpsan.engine.core.ops import LOCAL_FLAG
from warpsan.languages.llvm.body import IrBody, IrValue, bits_of, i32, state_space
from warpsan.languages.llvm.builtins.ordering import gather
from warpsan.languages.llvm.builtins.table import Rows
from warpsan.languages.llvm.builtins.work_items import local_linear_id, work_group_size

ROWS = Rows()
_LARGEST_PIECE = 8


def _number(body: IrBody, event: IrValue) -> IrValue:
    return body.resized(body.as_bits(event), "i32")


@ROWS.add("async_work_group_(strided_|)copy", gathers=True)
def _copy(body: IrBody, strided: str) -> IrValue:
    target, source, elements, *_, event = body.arguments
    gather(body, "work_group", agreed=body.arguments)
    opened = body.ptx("i32", "event.record $0, $1", _number(body, event))
    piece = min(body.element_bytes, _LARGEST_PIECE)

    def address(pointer: IrValue, index: IrValue) -> IrValue:
        if strided and state_space(pointer) != ".shared":
            index = body.binary("mul", index, body.arguments[3])
        return body.offset(pointer, index, f"[{body.element_bytes} x i8]")

    def step(index: IrValue, carried: IrValue) -> IrValue:
        start, end = address(source, index), address(target, index)
        for at in range(0, body.element_bytes, piece):
            load = f"ld.in_flight{state_space(source)}.b{8 * piece} $0, [$1+{at}]"
            word = body.ptx("i64" if piece > 4 else "i32", load, start)
            body.ptx("void", f"st.in_flight{state_space(target)}.b{8 * piece} [$0+{at}], $1", end, word)
        return carried

    first, stride = (
        body.resized(one, elements.type) for one in (local_linear_id(body), work_group_size(body))
    )
    body.loop((first, elements, stride), step)
    return body.cast("inttoptr", body.resized(opened, "i64"), body.result)


@ROWS.add("wait_group_events", gathers=True)
def _wait(body: IrBody) -> None:
    """It is a barrier for local memory too, as it is in Oclgrind and libclc."""
    count, events = body.arguments

    def step(index: IrValue, carried: IrValue) -> IrValue:
        event = _number(body, body.load("ptr addrspace(1)", body.offset(events, index, "ptr")))
        gather(body, "work_group", agreed=(count, event))
        body.ptx("void", "event.wait $0", event)
        return carried

    body.loop((i32(0), count, i32(1)), step)
    gather(body, "work_group", LOCAL_FLAG)


@ROWS.add("prefetch")
def _prefetch(_: IrBody) -> None:
    """Only a hint."""


@ROWS.add("__translate_sampler_initializer")
def _sampler(body: IrBody) -> IrValue:
    """Images are not modelled, and the report should name the function that reads one."""
    return IrValue(body.result, "null")


@ROWS.add("printf")
def _print(body: IrBody) -> IrValue:
    """NVPTX lays out the further arguments just as `vprintf` takes them."""
    listed = body.value("ptr", "alloca ptr")
    body.call("void", "llvm.va_start.p0", listed)
    body.call(
        "i32", "vprintf", body.cast("addrspacecast", body.arguments[0], "ptr"), body.load("ptr", listed)
    )
    return i32(0)


@ROWS.add("__warpsan_keep")
def _keep(body: IrBody) -> None:
    body.ptx("void", "// in memory: $0", body.arguments[0])


@ROWS.add("__warpsan_use")
def _use(body: IrBody) -> IrValue:
    """Adding zero makes a copied value a computed one."""
    bits = body.as_bits(body.arguments[0])
    wide = body.resized(bits, "i16") if bits.type == "i8" else bits
    return body.from_bits(body.ptx(wide.type, f"add.s{bits_of(wide.type)} $0, $1, 0", wide), body.result)
