"""The compiled engine, loaded into this process."""

import os
from collections.abc import Callable
from functools import cache, partial

from warpsan import cache as disk
from warpsan.native.guard import Guarded, address_of_function

IS_CHECKED = os.environ.get("WARPSAN_CHECKED_ENGINE", "") not in ("", "0")


def _build(path: str) -> None:
    from warpsan.engine.build import build, entries

    build(entries(), path, IS_CHECKED)


@cache
def engine() -> Guarded:
    key = disk.key(__name__, disk.processor_stamp(), str(IS_CHECKED))
    return Guarded(disk.file(f"engine/{key}.so", _build))


@cache
def entry(name: str) -> Callable[..., int]:
    """An exported function. Structs are passed as their addresses."""
    return partial(engine().call, address_of_function(engine()[name]))


def raise_if_crashed() -> None:
    if engine.cache_info().currsize:
        engine().raise_if_crashed()
