"""Unoptimised code keeps branches that never go both ways, such as a test of a barrier's constant flags."""

from warpsan.languages.amdgpu.analysis.rules import Ruling
from warpsan.languages.amdgpu.assembly.graph import AsmGraph
from warpsan.languages.amdgpu.assembly.registers import split


def uncertain(graph: AsmGraph, rulings: list[Ruling]) -> list[Ruling]:
    """The findings that rest on a path which such a branch may rule out."""
    findings = [ruling for ruling in rulings if ruling.cause]
    if not (findings and _reloads_what_it_stored(graph)):
        return []
    blocks = {place: block.places for block in graph.blocks for place, _ in block.steps}
    return [
        ruling
        for ruling in findings
        if (ruling.earlier if ruling.counter else ruling.later) not in blocks[ruling.barrier]
    ]


def _reloads_what_it_stored(graph: AsmGraph) -> bool:
    """Whether a block stores a variable to the stack and loads it straight back, with no access between."""
    for block in graph.blocks:
        stored = None
        for place, _ in block.steps:
            opcode, operands, *_ = graph.unit.instructions[place]
            if opcode.startswith(("scratch_", "buffer_")) and "off," in operands:
                parts = split(operands)
                del parts[1 if opcode.startswith("scratch_store") else 0]  # the data
                if "_load" in opcode and parts == stored:
                    return True
                stored = parts if "_store" in opcode else None
    return False
