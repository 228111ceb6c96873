"""Wording for accesses outside an object, and for uninitialised values."""

from warpsan.engine.core.ops import PAST_LOCAL_ARRAY
from warpsan.model.findings import Cause, Finding
from warpsan.report.barriers import use_of_value
from warpsan.report.phrases import Wording, access_label, counted, label, number
from warpsan.report.places import NamedMemory

_NULL_PAGE = 4096


def word(finding: Finding, place: NamedMemory) -> Wording:
    if finding.cause is Cause.SOURCE_SIZE:
        return _source_size(finding)
    return (_bounds if finding.cause.kind == "out-of-bounds" else _uninitialised)(finding, place)


def _source_size(finding: Finding) -> Wording:
    given, size = number(finding, "given"), number(finding, "size")
    return Wording(
        f"a `cp.async` of {size} bytes is given a source size of {given:,}",
        tuple(map(access_label, finding.parties)),
        "the result is undefined if the source size is larger than the copy",
        (f"clamp the source size to between 0 and {size}",),
    )


def _bounds(finding: Finding, place: NamedMemory) -> Wording:
    (party,) = finding.parties
    memory, address = finding.memory, number(finding, "address")
    access = {"atomic": "atomic update", "poll": "read"}.get(party.action, party.action)
    target = str(place) if memory else f"address {address:#x}"
    match finding.cause:
        case Cause.USE_AFTER_FREE:
            headline = f"{access} of {target} after it was freed"
            why = "the allocation had been freed before this access"
            cure = "free it after its last use"
        case Cause.MISALIGNED:
            headline = f"misaligned {access} of {target}"
            size = f"{memory.access_size} bytes" if memory else "its size"
            why = f"the address must be a multiple of {size}; a GPU stops the kernel here"
            cure = "align the data, or access it through a narrower type"
        case Cause.INVALID_FREE:
            headline = f"invalid free of {target}"
            why = "the pointer is not the start of a live allocation from `malloc` on the device"
            cure = "free each allocation once, by the pointer that `malloc` returned"
        case _:
            headline = f"out-of-bounds {access} of {target}"
            why = _why_outside(finding, place, address)
            cure = "guard the index, or make the object larger" if memory else "pass a valid device pointer"
    return Wording(headline, (access_label(party),), why, (cure,))


def _why_outside(finding: Finding, place: NamedMemory, address: int) -> str:
    memory = finding.memory
    if memory is None or memory.size is None:
        return "the pointer is null" if address < _NULL_PAGE else "no live allocation holds this address"
    if memory.space == "local" and memory.offset >= PAST_LOCAL_ARRAY:
        return "the index is outside the array"
    name = (
        f"`{place.name}`" if place.name else "the thread's frame" if memory.space == "local" else "the object"
    )
    if memory.offset < 0:
        return f"the access starts {counted(-memory.offset, 'byte')} before {name}"
    elements, rest = divmod(memory.size, place.element_size)
    if place.element_size == 1 or rest:
        return f"{name} has {counted(memory.size, 'byte')}, and the access goes past its end"
    return f"{name} has {counted(elements, 'element')}, and the access goes past its end"


def _uninitialised(finding: Finding, place: NamedMemory) -> Wording:
    load, *uses = finding.parties
    labels = (access_label(load), *(label(use, use_of_value(use.action)) for use in uses))
    space = finding.memory.space if finding.memory else ""
    why, cure = {
        "shared": (
            "shared memory starts with whatever was there before, and nothing had written this",
            "write it first, with a barrier before other threads read it",
        ),
        "global": (
            "`cudaMalloc` does not clear memory, and nothing had written this",
            "fill it first, with `cudaMemset`, `cudaMemcpy` or a kernel",
        ),
    }.get(space, ("nothing had written this", "give it a value before it is read"))
    return Wording(f"read of uninitialised {place}", labels, why, (cure,))
