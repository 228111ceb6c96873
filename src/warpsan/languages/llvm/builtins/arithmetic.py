"""The commonest maths and integer functions (OpenCL C 3.0 §6.15.2 to §6.15.4), which so need no libclc."""

from functools import partial

from warpsan.languages.llvm.body import IrBody, IrValue, is_real
from warpsan.languages.llvm.builtins.table import Rows
from warpsan.languages.llvm.mathematics import libdevice

ROWS = Rows()
_INTRINSICS = {name: name for name in ("fabs", "floor", "ceil", "trunc", "rint", "sqrt", "fma", "copysign")}
_INTRINSICS |= {"mad": "fma", "fmin": "minnum", "fmax": "maxnum", "popcount": "ctpop"}
_LIBDEVICE = (
    "a?(?:sin|cos|tan)h?|atan2|(?:sin|cos)pi|exp(?:2|10|m1)?|log(?:2|10|1p|b)?|pow[rn]?|rsqrt|cbrt|hypot|erfc?"
    "|[lt]gamma|round|fmod|fdim|remainder|ldexp"
)
_FAST = "(?:native_|half_)?"


@ROWS.add(f"{_FAST}({'|'.join(_INTRINSICS)})")
def _intrinsic(body: IrBody, name: str) -> IrValue:
    return body.lanewise(partial(body.intrinsic, _INTRINSICS[name]), *body.arguments)


@ROWS.add(f"{_FAST}({_LIBDEVICE})")
def _libdevice(body: IrBody, name: str) -> IrValue:
    return body.lanewise(partial(libdevice, body, name), *body.arguments)


@ROWS.add("(?:native|half)_(?:divide|recip)")
def _divide(body: IrBody) -> IrValue:
    return body.lanewise(partial(body.binary, "fdiv"), *[IrValue("float", "1.0"), *body.arguments][-2:])


def extreme(body: IrBody, which: str, first: IrValue, second: IrValue) -> IrValue:
    """`which` is min or max."""
    name = f"{which}num" if is_real(first.type) else f"{'s' if body.is_signed else 'u'}{which}"
    return body.intrinsic(name, first, second)


@ROWS.add("(min|max)")
def _extreme(body: IrBody, which: str) -> IrValue:
    return body.lanewise(partial(extreme, body, which), *body.arguments)


@ROWS.add("clamp")
def _clamp(body: IrBody) -> IrValue:
    return body.lanewise(
        lambda value, low, high: extreme(body, "min", extreme(body, "max", value, low), high), *body.arguments
    )


@ROWS.add("m(?:ul|ad)24")
def _multiply(body: IrBody) -> IrValue:
    first, second, *addend = body.arguments
    product = body.binary("mul", first, second)
    return body.binary("add", product, addend[0]) if addend else product


@ROWS.add("(abs|clz|ctz)")
def _counting(body: IrBody, name: str) -> IrValue:
    if name == "abs" and not body.is_signed:
        return body.arguments[0]
    intrinsic = partial(body.intrinsic, {"clz": "ctlz", "ctz": "cttz"}.get(name, name))
    return body.lanewise(intrinsic, body.arguments[0], IrValue("i1", "false"))
