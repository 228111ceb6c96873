"""The names and types of a kernel's parameters, from its mangled name and its source."""

import re
from typing import NamedTuple

from warpsan.source import text
from warpsan.source.frames import Frame
from warpsan.source.mangling import function_name
from warpsan.source.types import SourceType, cxx_type

_TYPE_WORDS = {"int", "char", "short", "long", "unsigned", "float", "double", "bool", "const", "__restrict__"}
_HEADING_CHARACTERS = 600  # how far a kernel's name may lie from the line that the compiler gives for it


class SourceParameter(NamedTuple):
    name: str | None
    type: SourceType


def parameters(kernel: str, frame: Frame | None) -> tuple[SourceParameter, ...]:
    """Empty where neither the name nor the source says anything."""
    name = function_name(kernel)
    if frame is not None and frame.file.endswith(".ll"):
        from warpsan.source import ir_types

        written = [SourceParameter(*parameter) for parameter in ir_types.parameters(kernel, frame)]
    else:
        opencl = frame is not None and frame.file.endswith(".cl")
        written = [_declared(item, opencl) for item in _written_parameters(name.identifier, frame)]
    if name.parameter_types is None:
        return tuple(written)
    if len(written) != len(name.parameter_types):
        return tuple(SourceParameter(None, cxx_type(spelt)) for spelt in name.parameter_types)
    pairs = zip(written, name.parameter_types, strict=True)
    return tuple(SourceParameter(parameter.name, cxx_type(spelt)) for parameter, spelt in pairs)


def _written_parameters(identifier: str, frame: Frame | None) -> list[str]:
    if frame is None or frame.file.endswith(".ptx"):
        return []
    code = text.code(frame.file)
    start = text.line_offset(code, frame.line)
    heading = re.compile(rf"\b{re.escape(identifier)}\s*(<[^(){{}};]*>\s*)?\(")
    found = heading.search(code, start, start + _HEADING_CHARACTERS)
    if not found:
        return []
    listed = text.split_list(code[found.end() : text.closing(code, found.end() - 1)])
    return [] if listed == ["void"] else listed


def _declared(item: str, opencl: bool) -> SourceParameter:
    item = item.partition("=")[0].strip()
    found = re.search(r"(?<=[\s*&])(\w+)\s*(\)?\s*\[.*\])?$", item)
    if not found or found[1] in _TYPE_WORDS:
        return SourceParameter(None, cxx_type(item, opencl=opencl))
    return SourceParameter(found[1], cxx_type(item[: found.start()] + item[found.end(1) :], opencl=opencl))
