"""Names the memory of a finding as the user would write it."""

from math import prod
from typing import TYPE_CHECKING

from warpsan.model.causes.scene import NamedMemory
from warpsan.model.findings import Finding
from warpsan.model.parties import Memory
from warpsan.model.words import Words
from warpsan.source import signature
from warpsan.source.arrays import ArrayShape, shape
from warpsan.source.mangling import variable_name
from warpsan.source.text import user_frames
from warpsan.source.types import ptx_scalar

if TYPE_CHECKING:  # only a launch from Python has one
    from warpsan.model.origins import Array


def place(finding: Finding, words: Words) -> NamedMemory:
    memory = finding.memory
    if memory is None:
        return NamedMemory(None, "memory", "")
    space = words.space(memory.space)
    if array := finding.origin and finding.origin.array:
        return NamedMemory(array.name, array_element(array, memory.offset), space, array.element_size)
    if memory.is_past_local_array:
        return NamedMemory(None, f"one of the {words.thread}'s own arrays", space)
    name, declared = declaration(finding, memory)
    if name is None:
        if memory.space == "local":
            whole = f"the {words.thread}'s own variables"
        elif memory.parameter is not None:
            whole = f"what parameter {memory.parameter} points to"
        else:
            whole = f"a {memory.size:,}-byte allocation" if memory.size else "an unnamed object"
        return NamedMemory(None, f"byte {memory.offset} of {whole}", space)
    size = declared.element_size if declared else None
    stage = memory.offset // (size * prod(declared.inner)) if declared and declared.inner and size else None
    element = _element(name, memory, declared, accessed_size(finding))
    return NamedMemory(name, element, space, size or 1, stage)


def array_element(array: "Array", offset: int) -> str:
    """Such as `x[3, 4]`. What no index of the array reaches is counted from its first element."""
    rest, index = offset - offset % array.element_size, [0] * len(array.shape)
    for axis in sorted(range(len(index)), key=lambda axis: -array.strides[axis]):
        if array.strides[axis] > 0 and rest > 0:
            index[axis] = min(rest // array.strides[axis], array.shape[axis] - 1)
            rest -= index[axis] * array.strides[axis]
    if rest or not index:
        return f"element {offset // array.element_size} of `{array.name}`"
    return f"`{array.name}[{', '.join(map(str, index))}]`"


def declaration(finding: Finding, memory: Memory) -> tuple[str | None, ArrayShape | None]:
    if memory.parameter is not None:
        parameters = signature.parameters(finding.kernel, finding.kernel_frame)
        if memory.parameter < len(parameters):
            name, spelt = parameters[memory.parameter]
            if name and spelt.indirection:
                return name, ArrayShape(spelt.element_size, 1, ())
    if memory.variable is None or memory.variable.startswith("__local_depot"):
        return None, None
    name = variable_name(memory.variable)
    if "_param_" in memory.variable:  # what an OpenCL kernel's `local` argument points to
        parameters = signature.parameters(finding.kernel, finding.kernel_frame)
        shapes = [ArrayShape(one.type.element_size, 1, ()) for one in parameters if one.name == name]
        return name, shapes[0] if shapes else None
    frames = (frame for party in finding.parties for frame in user_frames(party.stack))
    return name, next(filter(None, (shape(name, memory.size, frame) for frame in frames)), None)


def accessed_size(finding: Finding) -> int | None:
    """The width of one element of the access, which the compiler may have made a vector."""
    scalars = (ptx_scalar(party.effect.type) for party in finding.parties)
    return min((scalar.size for scalar in scalars if scalar), default=None)


def _element(name: str, memory: Memory, declared: ArrayShape | None, width: int | None) -> str:
    if declared is None or declared.rank == 0:
        is_whole = memory.offset == 0 and memory.size == memory.access_size
        return f"`{name}`" if is_whole else f"byte {memory.offset} of `{name}`"
    size = declared.element_size or (width if memory.parameter is None else None)
    if size is None:
        return f"byte {memory.offset} of `{name}`"
    index = memory.offset // size
    if declared.inner is None:
        return f"element {index} of `{name}`"
    subscripts = ""
    for dimension in reversed(declared.inner):
        index, inner = divmod(index, dimension)
        subscripts = f"[{inner}]{subscripts}"
    return f"`{name}[{index}]{subscripts}`"
