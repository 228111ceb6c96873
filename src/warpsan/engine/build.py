"""Compiles the engine. Imported only when the cache lacks it."""

from collections.abc import Callable, Iterable
from importlib import import_module
from pkgutil import walk_packages
from types import ModuleType

from warpsan import engine
from warpsan.native import guard_code
from warpsan.native.compiler import compile_functions
from warpsan.native.library import link, object_code


def _entries_of(modules: Iterable[ModuleType]) -> list[Callable[..., object]]:
    members = [member for module in modules for member in vars(module).values()]
    return [member for member in members if getattr(member, "role", None) in ("export", "handler")]


def entries() -> list[Callable[..., object]]:
    return _entries_of(import_module(one.name) for one in walk_packages(engine.__path__, "warpsan.engine."))


def build(functions: Iterable[Callable[..., object]], path: str, checked: bool) -> None:
    guard = compile_functions(_entries_of([guard_code]))
    modules = (compile_functions(functions, checked), guard, guard_code.LINKAGE)
    link(list(map(object_code, modules)), path, ["-pthread", "-Wl,-Bsymbolic"])
