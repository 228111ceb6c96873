"""LLVM's and AMD's mathematical functions, in terms of NVIDIA's libdevice."""

import re

from warpsan.languages.llvm.builtins.body import Prototype
from warpsan.languages.llvm.helpers import Helpers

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
_SYNONYMS = {"rsq": "rsqrt", "pown": "powi", "ncdf": "normcdf", "ncdfinv": "normcdfinv"}
_IRREGULAR = {  # for float, and for double
    "isnan": ("isnanf", "isnand"),
    "isinf": ("isinff", "isinfd"),
    "isfinite": ("finitef", "isfinited"),
    "signbit": ("signbitf", "signbitd"),
}
_NARROW = ("half", "bfloat")


def body(declared: Prototype, helpers: Helpers) -> str | None:
    found = _NAME.fullmatch(declared.name)
    if not (found and found.lastindex and declared.parameters):
        return None
    name = "log2" if found[2] == "log" else _SYNONYMS.get(found[found.lastindex], found[found.lastindex])
    vector = re.fullmatch(r"<(\d+) x (\w+)>", declared.result)
    if vector:
        return _by_lane(declared, int(vector[1]), vector[2], helpers)
    if name.startswith("sincos"):  # AMD's returns the sine
        kind = declared.result
        sine, cosine = (
            _scalar(name.replace("sincos", one), Prototype("", kind, (kind,)), helpers)
            for one in ("sin", "cos")
        )
        call = f"call {kind} {helpers.define(kind, [kind], cosine)}({kind} %a0)"
        return f"%cosine = {call}\nstore {kind} %cosine, {declared.parameters[1]} %a1\n{sine}"
    return _scalar(name, declared, helpers)


def _scalar(name: str, declared: Prototype, helpers: Helpers) -> str:
    single, double = _IRREGULAR.get(name, (f"{name}f", name))
    lines, arguments = [], []
    for number, kind in enumerate(declared.parameters):
        if kind in _NARROW or kind.startswith("ptr "):
            cast, wide = ("fpext", "float") if kind in _NARROW else ("addrspacecast", "ptr")
            lines.append(f"%w{number} = {cast} {kind} %a{number} to {wide}")
            arguments.append((wide, f"%w{number}"))
        else:
            arguments.append((kind, f"%a{number}"))
    result, function = declared.result, double if declared.parameters[0] == "double" else single
    call = helpers.external("float" if result in _NARROW else result, f"__nv_{function}", *arguments)
    lines.append(
        f"%wide = {call}\n%r = fptrunc float %wide to {result}" if result in _NARROW else f"%r = {call}"
    )
    return "\n".join([*lines, f"ret {result} %r"])


def _by_lane(declared: Prototype, count: int, element: str, helpers: Helpers) -> str:
    kinds = tuple(re.sub(r"<\d+ x (\w+)>", r"\1", kind) for kind in declared.parameters)
    scalar = helpers.define(element, kinds, body(Prototype(declared.name, element, kinds), helpers) or "")
    lines, whole = [], "poison"
    for lane in range(count):
        arguments = []
        for number, (kind, own) in enumerate(zip(declared.parameters, kinds, strict=True)):
            if kind != own:
                lines.append(f"%e{number}.{lane} = extractelement {kind} %a{number}, i32 {lane}")
            arguments.append(f"{own} %a{number}" if kind == own else f"{own} %e{number}.{lane}")
        lines.append(f"%s{lane} = call {element} {scalar}({', '.join(arguments)})")
        lines.append(f"%v{lane} = insertelement {declared.result} {whole}, {element} %s{lane}, i32 {lane}")
        whole = f"%v{lane}"
    return "\n".join([*lines, f"ret {declared.result} {whole}"])
