"""Compiles the engine. Imported only when the cache lacks it."""

from importlib import import_module
from pkgutil import iter_modules

from warpsan import engine
from warpsan.native.compiler import compile_functions
from warpsan.native.library import link, object_code


def build(path: str) -> None:
    modules = [import_module(f"{engine.__name__}.{found.name}") for found in iter_modules(engine.__path__)]
    members = [member for module in modules for member in vars(module).values()]
    entries = [member for member in members if getattr(member, "role", None) in ("export", "handler")]
    link([object_code(compile_functions(entries))], path, ["-Wl,-Bsymbolic"])
