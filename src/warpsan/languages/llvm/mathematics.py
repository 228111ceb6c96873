"""Mathematical functions, in terms of NVIDIA's libdevice."""

import re
from functools import partial

from warpsan.languages.llvm.body import IrBody, IrValue, Prototype, Writer, element_of, is_real

# Those that LLVM's back end cannot select, or only approximates.
_INTRINSICS = "sin|cos|tan|asin|acos|atan2?|sinh|cosh|tanh|exp(?:2|10)?|log(?:2|10)?|powi?|ldexp"
_LIBDEVICE = (
    f"{_INTRINSICS}|a(?:sin|cos|tan)h|(?:sin|cos)pi|sincos(?:pi)?|expm1|log1p|i?logb|r?sqrt|r?cbrt|r?hypot"
    "|erfc?(?:inv)?|erfcx|[lt]gamma|[jy][01]|ceil|floor|trunc|round|rint|nearbyint|fabs|fma|fmax|fmin|fmod"
    "|fdim|copysign|nextafter|remainder|remquo|scalbn|frexp|modf|normcdf(?:inv)?|isnan|isinf"
)
_NAME = re.compile(
    rf"llvm\.({_INTRINSICS})\..*|llvm\.amdgcn\.(exp2|log|sqrt|rsq|ldexp)\..*"
    rf"|__ocml_(?:native_)?({_LIBDEVICE}|pown|ncdf|ncdfinv|isfinite|signbit)_f(?:16|32|64)"
)
_SYNONYMS = {"rsq": "rsqrt", "powr": "pow", "pown": "powi", "ncdf": "normcdf", "ncdfinv": "normcdfinv"}
_IRREGULAR = {  # for float, and for double
    "isnan": ("isnanf", "isnand"),
    "isinf": ("isinff", "isinfd"),
    "isfinite": ("finitef", "isfinited"),
    "signbit": ("signbitf", "signbitd"),
}


def writer(declared: Prototype) -> Writer | None:
    """For one of LLVM's or AMD's."""
    found = _NAME.fullmatch(declared.name)
    if not (found and found.lastindex and declared.parameters):
        return None
    name = "log2" if found[2] == "log" else found[found.lastindex]
    if name.startswith("sincos"):
        return partial(_sine_and_cosine, name.removeprefix("sincos"))
    return lambda body: body.lanewise(partial(libdevice, body, name), *body.arguments)


def libdevice(body: IrBody, name: str, *values: IrValue) -> IrValue:
    """For one lane. libdevice has only float and double, and generic pointers."""
    name, result = _SYNONYMS.get(name, name), element_of(body.result)[0]
    single, double = _IRREGULAR.get(name, (f"{name}f", name))
    wide, function = ("double", double) if values[0].type == "double" else ("float", single)

    def widened(value: IrValue) -> IrValue:
        if value.type.startswith("ptr"):
            return body.cast("addrspacecast", value, "ptr")
        return body.resized(value, wide) if is_real(value.type) else value

    call = body.call(wide if is_real(result) else result, f"__nv_{function}", *map(widened, values))
    return body.resized(call, result)


def _sine_and_cosine(suffix: str, body: IrBody) -> IrValue:
    """AMD's returns the sine."""
    angle, cosine = body.arguments
    body.do(f"store {libdevice(body, f'cos{suffix}', angle)}, {cosine}")
    return libdevice(body, f"sin{suffix}", angle)
