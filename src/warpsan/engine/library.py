"""The compiled engine, loaded into this process."""

import ctypes
from collections.abc import Callable
from functools import cache

from warpsan import cache as disk
from warpsan.native.host import processor_stamp


def _build(path: str) -> None:
    from warpsan.engine.build import build

    build(path)


@cache
def engine() -> ctypes.CDLL:
    stamp = disk.key(__name__, processor_stamp())
    return ctypes.CDLL(disk.file(f"engine/{stamp}.so", _build))


@cache
def entry(name: str, arguments: int) -> Callable[..., int]:
    """An exported function. Structs are passed as their addresses."""
    return ctypes.CFUNCTYPE(*[ctypes.c_int64] * (1 + arguments))((name, engine()))
