"""The registers that an instruction names."""

import re
from functools import lru_cache

Registers = tuple[str, ...]

APERTURE = "aperture"  # the high half of a flat address in LDS or private memory
WRITES_CARRY = re.compile(r"v_(\w+_co_|mad_[ui]64|div_scale)")
_RANGE = re.compile(r"[-|]*([sva])(?:(\d+)\b|\[(\d{1,4})(?::(\d{1,4}))?\])")
_NO_RESULT = re.compile(
    r"s_(cmp|bitcmp|cbranch|branch|setpc|setreg|wait)|v_cmpx|(?!v_).*_(store|write)(?!.*_rtn)"
)


@lru_cache(maxsize=65536)
def registers(operand: str) -> Registers:
    """Such as `("s4", "s5")` for `s[4:5]`; none for a constant."""
    if pair := re.match(r"(vcc|exec)(_lo|_hi)?", operand):
        return (pair[0],) if pair[2] else (f"{pair[1]}_lo", f"{pair[1]}_hi")
    if operand == "m0":
        return (operand,)
    if operand in ("src_shared_base", "src_private_base"):
        return ("", APERTURE)
    if not (found := _RANGE.match(operand)):
        return ()
    first = int(found[2] or found[3])
    return tuple(f"{found[1]}{number}" for number in range(first, int(found[4] or first) + 1))


def halves(opcode: str, operands: str) -> list[tuple[str, str]]:
    """The two instructions of a dual one, or else the one."""
    first, dual, second = operands.partition("::")
    other, _, rest = second.strip().partition(" ")
    return [(opcode, first), (other, rest)] if dual else [(opcode, first)]


def split(operands: str) -> list[str]:
    return [operand.strip() for operand in operands.split(",")]


@lru_cache(maxsize=4096)
def has_result(opcode: str) -> bool:
    """Whether the first operand is written."""
    return not _NO_RESULT.match(opcode)
