"""The device's printf."""

import re
import struct
from collections.abc import Callable
from ctypes import CDLL, c_char_p, c_double, c_int, c_longlong, c_size_t, create_string_buffer

CONVERSION = re.compile(
    rb"%([-+ #0]*)(\*|\d*)(?:\.(\*|\d*))?(?:v(2|3|4|8|16))?(hh|hl|h|ll|l|z|j|t|L)?([diouxXeEfFgGaAcsp%])"
)
REALS = b"eEfFgGaA"
# The elements of OpenCL's vectors, by length modifier: an integer's code and a real's.
ELEMENTS = {b"hh": "be", b"h": "he", b"hl": "if", b"l": "qd"}
LONGEST_STRING = 1 << 20
WIDEST_FIELD = 1 << 16
snprintf = CDLL(None).snprintf


def string_at(byte_at: Callable[[int], int], address: int) -> bytes:
    text = bytearray()
    while len(text) < LONGEST_STRING and (byte := byte_at(address + len(text))) > 0:
        text.append(byte)
    return bytes(text)


def printed(conversion: bytes, value: object) -> bytes:
    text = create_string_buffer(snprintf(None, c_size_t(0), conversion, value) + 1)
    snprintf(text, c_size_t(len(text)), conversion, value)
    return text.raw[:-1]


def formatted(byte_at: Callable[[int], int], template: bytes, arguments: int) -> tuple[bytes, int]:
    """The text and the number of arguments. Each lies at the next multiple of its size."""
    offset = taken = 0

    def take(code: str) -> int:
        nonlocal offset, taken
        size = struct.calcsize(code)
        offset += -offset % size + size
        taken += 1
        value: int = struct.unpack(
            code, bytes(byte_at(arguments + at) % 256 for at in range(offset - size, offset))
        )[0]
        return value

    def number(text: bytes) -> bytes:
        return text and b"%d" % max(
            -WIDEST_FIELD, min(WIDEST_FIELD, take("i") if text == b"*" else int(text))
        )

    def vector(head: bytes, lanes: int, length: bytes, kind: bytes) -> bytes:
        nonlocal offset
        code = ELEMENTS.get(length, "if")[kind in REALS]
        code = code.upper() if kind in b"ouxX" else code
        room = struct.calcsize(code) * (4 if lanes == 3 else lanes)
        offset += -offset % max(room, 4)
        end, values = offset + room, [take(code) for _ in range(lanes)]
        offset = end + -end % 4
        if kind in REALS:
            return b",".join(printed(head + kind, c_double(value)) for value in values)
        return b",".join(printed(head + b"ll" + kind, c_longlong(value)) for value in values)

    def convert(found: re.Match[bytes]) -> bytes:
        flags, width, precision, lanes, length, kind = found.groups()
        if kind == b"%":
            return b"%"
        head = b"%" + flags + number(width)
        if precision is not None and not (digits := number(precision)).startswith(b"-"):
            head += b"." + digits
        if lanes and kind not in b"csp":
            return vector(head, int(lanes), length, kind)
        value: object
        if kind in REALS:
            value, length = c_double(take("d")), b""
        elif kind == b"s":
            address = take("q")
            value, length = c_char_p(string_at(byte_at, address) if address else None), b""
        elif kind == b"p" or (length and length[:1] != b"h" and kind != b"c"):
            value, length = c_longlong(take("q")), b"" if kind == b"p" else b"ll"
        else:
            value, length = c_int(take("i")), b"" if kind == b"c" else length or b""
        return printed(head + length.replace(b"hl", b"") + kind, value)

    return CONVERSION.sub(convert, template), taken
