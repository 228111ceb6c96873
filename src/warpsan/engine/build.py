"""Compiles the engine. Imported only when the cache lacks it."""

from collections.abc import Callable, Iterable
from importlib import import_module
from pkgutil import walk_packages

from warpsan import engine
from warpsan.native import guard_code
from warpsan.native.compiler import compile_functions
from warpsan.native.library import link, object_code


def entries() -> list[Callable[..., object]]:
    modules = [import_module(found.name) for found in walk_packages(engine.__path__, f"{engine.__name__}.")]
    members = [member for module in modules for member in vars(module).values()]
    return [member for member in members if getattr(member, "role", None) in ("export", "handler")]


def build(functions: Iterable[Callable[..., object]], path: str, checked: bool) -> None:
    link([object_code(compile_functions(functions, checked))], path, ["-Wl,-Bsymbolic"], guard_code.SOURCE)
