"""The device's printf."""

import re
import struct
from collections.abc import Callable
from ctypes import CDLL, c_char_p, c_double, c_int, c_longlong, c_size_t, create_string_buffer

CONVERSION = re.compile(rb"%([-+ #0]*)(\*|\d*)(?:\.(\*|\d*))?(hh|h|ll|l|z|j|t|L)?([diouxXeEfFgGaAcsp%])")
LONGEST_STRING = 1 << 20
WIDEST_FIELD = 1 << 16
snprintf = CDLL(None).snprintf


def string_at(byte_at: Callable[[int], int], address: int) -> bytes:
    text = bytearray()
    while len(text) < LONGEST_STRING and (byte := byte_at(address + len(text))) > 0:
        text.append(byte)
    return bytes(text)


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

    def convert(found: re.Match[bytes]) -> bytes:
        flags, width, precision, length, kind = found.groups()
        if kind == b"%":
            return b"%"
        head = b"%" + flags + number(width)
        if precision is not None and not (digits := number(precision)).startswith(b"-"):
            head += b"." + digits
        value: object
        if kind in b"eEfFgGaA":
            value, length = c_double(take("d")), b""
        elif kind == b"s":
            address = take("q")
            value, length = c_char_p(string_at(byte_at, address) if address else None), b""
        elif kind == b"p" or (length and length[:1] != b"h" and kind != b"c"):
            value, length = c_longlong(take("q")), b"" if kind == b"p" else b"ll"
        else:
            value, length = c_int(take("i")), b"" if kind == b"c" else length or b""
        text = create_string_buffer(snprintf(None, c_size_t(0), head + length + kind, value) + 1)
        snprintf(text, c_size_t(len(text)), head + length + kind, value)
        return text.raw[:-1]

    return CONVERSION.sub(convert, template), taken
