"""The atomics of OpenCL 1.x, which order nothing, and those of 2.0 (OpenCL C 3.0 §6.15.12)."""

from warpsan.languages.llvm.body import IrBody, IrValue, bits_of, i32, is_real, nothing, state_space
from warpsan.languages.llvm.builtins import ordering
from warpsan.languages.llvm.builtins.table import Rows

ROWS = Rows()
_SYNONYMS = {"xchg": "exch", "exchange": "exch", "cmpxchg": "cas", "iincrement": "inc", "idecrement": "dec"}
_SYNONYMS |= {"compareexchange": "cas", "iadd": "add", "isub": "sub", "faddext": "add"}
_POSSIBLE = {
    "load": {"acq_rel": "acquire", "release": "relaxed"},
    "store": {"acq_rel": "release", "acquire": "relaxed"},
}
Manner = tuple[IrValue, IrValue]  # an order and a scope


def _semantics(operation: str, order: str, scope: str) -> str:
    """Only seq_cst orders the other address space too. Runs are sequentially consistent in any case."""
    both = "acq_rel" if order == "sc" else order
    possible = _POSSIBLE.get(operation, {}).get(both, both)
    return f"{possible}.{scope}" + ".opencl" * (order != "sc" and possible != "relaxed")


def _atomic(body: IrBody, operation: str, kind: str, manner: Manner, *values: IrValue) -> IrValue:
    """On what the first argument points to, which has the type `kind`."""
    pointer, operation = body.arguments[0], _SYNONYMS.get(operation, operation)
    if operation in ("inc", "dec"):
        operation, values = "add", (IrValue(kind, "1" if operation == "inc" else "-1"),)
    elif operation == "sub":
        operation, values = "add", (body.negated(values[0]),)
    letter = "b"
    if operation in ("add", "min", "max"):
        letter = "f" if is_real(kind) else "s" if body.is_signed and operation != "add" else "u"
    held = kind if letter == "f" and kind != "half" else f"i{bits_of(kind)}"
    operands = [body.cast("bitcast", body.resized(one, kind), held) for one in values]
    spelt = "" if operation in _POSSIBLE else f".{operation}"
    suffix = f"{state_space(pointer)}{spelt}.{letter}{bits_of(kind)}"

    def write(order: str, scope: str) -> IrValue:
        modifiers = _semantics(operation, order, scope) + ".may_fail" * (operation == "cas") + suffix
        name = {"load": "ld", "store": "st"}.get(operation, "atom")
        return body.access(held, f"{name}.{modifiers}", pointer, *operands)

    old = ordering.for_order_and_scope(body, *manner, write)
    return old if operation == "store" else body.cast("bitcast", old, kind)


def _manner(given: list[IrValue]) -> Manner:
    return given[0] if given else i32(ordering.SEQ_CST), given[1] if given[1:] else i32(ordering.DEVICE)


@ROWS.add("atom(?:ic)?_(add|sub|xchg|inc|dec|cmpxchg|min|max|and|or|xor)")
def _old(body: IrBody, operation: str) -> IrValue:
    return _atomic(
        body, operation, body.result, (i32(ordering.RELAXED), i32(ordering.DEVICE)), *body.arguments[1:]
    )


@ROWS.add("atomic_(?:fetch_)?(add|sub|min|max|and|or|xor|exchange|store)(?:_explicit)?")
def _update(body: IrBody, operation: str) -> IrValue:
    _, value, *given = body.arguments
    kind = value.type if body.result == "void" else body.result
    return _atomic(body, operation, kind, _manner(given), value)


@ROWS.add("atomic_load(?:_explicit)?")
def _load(body: IrBody) -> IrValue:
    return _atomic(body, "load", body.result, _manner(body.arguments[1:]))


@ROWS.add("atomic_init")
def _initialise(body: IrBody) -> None:
    body.do(f"store {body.arguments[1]}, {body.arguments[0]}")


@ROWS.add("atomic_flag_test_and_set(?:_explicit)?")
def _test_and_set(body: IrBody) -> IrValue:
    return body.binary("icmp ne", _atomic(body, "exch", "i32", _manner(body.arguments[1:]), i32(1)), 0)


@ROWS.add("atomic_flag_clear(?:_explicit)?")
def _clear(body: IrBody) -> None:
    _atomic(body, "store", "i32", _manner(body.arguments[1:]), i32(0))


@ROWS.add("atomic_compare_exchange_(?:strong|weak)(?:_explicit)?")
def _compare_exchange(body: IrBody) -> IrValue:
    """The order for a failure may be no stronger than that for a success, which serves for both."""
    _, pointer, desired, *given = body.arguments
    expected = body.load(desired.type, pointer)
    old = _atomic(body, "cas", desired.type, _manner(given[:1] + given[2:]), expected, desired)
    succeeded = body.binary("icmp eq", body.as_bits(old), body.as_bits(expected))
    body.choose(succeeded, {0: lambda: body.value("void", f"store {old}, {pointer}")}, nothing)
    return succeeded


@ROWS.add(
    "__spirv_Atomic([SU]?)(Load|Store|Exchange|CompareExchange|I(?:Add|Sub|Increment|Decrement)|FAddEXT"
    "|Min|Max|And|Or|Xor)"
)
def _spirv(body: IrBody, sign: str, name: str) -> IrValue:
    _, scope, semantics, *values = body.arguments
    body.is_signed = sign == "S"
    if name == "CompareExchange":
        values = [values[2], values[1]]
    kind = values[0].type if body.result == "void" else body.result
    return _atomic(body, name.lower(), kind, ordering.from_spirv(body, scope, semantics)[1:], *values)
