"""Compiles the engine. Imported only when the cache lacks it."""

from warpsan.engine import access, barriers, collectives, control, doubt, regions, scheduler, services, waits
from warpsan.native.compiler import compile_functions
from warpsan.native.library import link, object_code


def build(path: str) -> None:
    modules = (access, barriers, collectives, control, doubt, regions, scheduler, services, waits)
    members = [member for module in modules for member in vars(module).values()]
    entries = [member for member in members if getattr(member, "role", None) in ("export", "handler")]
    link([object_code(compile_functions(entries))], path, ["-Wl,-Bsymbolic"])
