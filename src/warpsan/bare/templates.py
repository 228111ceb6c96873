"""Finds kernel templates in a source file, and guesses arguments to instantiate them with."""

import re
from typing import NamedTuple

from warpsan.options import Dim3
from warpsan.source import text

_SMALL = r"item|per|unroll|radius|halo|vec|stage|pad|coarse|factor|warps|log|bits|^[rk]$|^t[mn]$"


class Template(NamedTuple):
    name: str  # with its namespaces
    parameters: tuple[str, ...]  # as written, such as `int N`
    planar: bool  # it reads threadIdx.y


def kernel_templates(path: str) -> list[Template]:
    source = text.source_of(path)
    return _declared(source) if "template" in source.text else []


@text.remembered
def _declared(source: text.SourceText) -> list[Template]:
    from warpsan.source.syntax import declarations

    found = {
        name: Template(name, tuple(parameters), "threadIdx.y" in body)
        for name, parameters, body in declarations.kernel_templates(source)
    }
    return list(found.values())


def guesses(template: Template, block: Dim3 | None) -> list[str]:
    """Instances to try compiling, best first. Parameters with defaults keep them."""
    required = [parameter for parameter in template.parameters if not re.search(r"=|\.\.\.", parameter)]
    size = block[0] if block else 16 if template.planar else 128
    spelt = (
        ",".join(_argument(parameter, kind, size) for parameter in required) for kind in ("float", "int")
    )
    return [f"{template.name}<{arguments}>" for arguments in dict.fromkeys(spelt)]


def _argument(parameter: str, kind: str, size: int) -> str:
    first, name = parameter.split()[0], parameter.split()[-1].lower()
    if first in ("class", "typename"):
        return "int" if re.search(r"index|idx|int|offset|size|key", name) else kind
    if first == "bool":
        return "true"
    if re.search(r"thread|block", name) and not re.search(r"per_?thread|(item|warp)s?_?per", name):
        return str(size)
    return "32" if re.search(r"warp_?size", name) else "4" if re.search(_SMALL, name) else str(size)
