"""One record for each cause of a finding. `record.Cause` says what a record holds.

Write `causes.Unordered`, and not at the top level of a module that every check imports: the records are
loaded when one is first named, so that a clean check pays for none.
"""

import os
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

# ruff: noqa: F403, F405
if TYPE_CHECKING:
    from warpsan.model.causes.accesses import *
    from warpsan.model.causes.amdgpu import *
    from warpsan.model.causes.asynchronous import *
    from warpsan.model.causes.barriers import *
    from warpsan.model.causes.convergence import *
    from warpsan.model.causes.hangs import *
    from warpsan.model.causes.masks import *
    from warpsan.model.causes.mbarriers import *
    from warpsan.model.causes.races import *
    from warpsan.model.causes.record import *
else:

    def __getattr__(name):
        for module in _modules() if name[0].isupper() else ():
            if name in vars(module):
                return globals().setdefault(name, vars(module)[name])
        raise AttributeError(f"there is no cause called {name}")


@cache
def _modules() -> list[ModuleType]:
    files = [file for file in os.listdir(__path__[0]) if file.endswith(".py") and file[0].isalpha()]
    return [import_module(f"{__name__}.{file.removesuffix('.py')}") for file in files]


@cache
def by_code() -> "dict[int, type[Cause]]":
    """Every cause, by the number that the engine knows it by."""
    from warpsan.model.causes.record import DEFINED

    _modules()
    return DEFINED


def named(name: str) -> "list[type[Cause]]":
    """The cause with this slug, or those of this kind."""
    return [cause for cause in by_code().values() if name in (cause.kind, cause.slug)]
