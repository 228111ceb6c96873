"""Finds kernel templates in a source file, and guesses arguments to instantiate them with."""

import re
from typing import NamedTuple

from warpsan.options import Dim3
from warpsan.source import text

_ATTRIBUTE = r"\b(__launch_bounds__|__cluster_dims__|__maxnreg__|__attribute__)\s*\("
_SMALL = r"item|per|unroll|radius|halo|vec|stage|pad|coarse|factor|warps|log|bits|^[rk]$|^t[mn]$"


class Template(NamedTuple):
    name: str  # with its namespaces
    parameters: tuple[str, ...]  # as written, such as `int N`
    planar: bool  # it reads threadIdx.y


def kernel_templates(path: str) -> list[Template]:
    code = text.code(path)
    if "template" not in code:
        return []
    namespaces = [
        (found[1], found.end(), text.closing(code, found.end() - 1))
        for found in re.finditer(r"\bnamespace\s+([\w:]+)\s*\{", code)
    ]
    templates = {}
    for found in re.finditer(r"\btemplate\s*<", code):
        end = text.closing(code, found.end() - 1)
        heading = re.compile(r"[^{;]*").match(code, end + 1)
        parameters = tuple(text.split_list(code[found.end() : end]))
        if heading and parameters and "__global__" in heading[0] and (name := _function(heading[0])):
            scopes = [scope for scope, first, last in namespaces if first <= end < last]
            defined = code[heading.end() : heading.end() + 1] == "{"
            body = code[heading.end() : text.closing(code, heading.end())] if defined else ""
            qualified = "::".join([*scopes, name])
            templates[qualified] = Template(qualified, parameters, "threadIdx.y" in body)
    return list(templates.values())


def _function(heading: str) -> str | None:
    while attribute := re.search(_ATTRIBUTE, heading):
        heading = heading[: attribute.start()] + heading[text.closing(heading, attribute.end() - 1) + 1 :]
    found = re.search(r"(\w+)\s*\(", heading.partition("__global__")[2])
    return found[1] if found else None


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
