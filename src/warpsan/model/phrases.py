"""Small pieces of wording that findings and reports share."""

from warpsan.options import Dim3
from warpsan.source.frames import Frame
from warpsan.source.mangling import function_name
from warpsan.source.text import shown_path


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(items: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(items[:-1]), items[-1])))


def kernel_name(mangled: str) -> str:
    return function_name(mangled).short


def position(frame: Frame) -> str:
    return f"{shown_path(frame.file)}:{frame.line}"


def triple(index: Dim3) -> str:
    return "({},{},{})".format(*index)
