"""Finds the kernels of some assembly, and rules on the barriers of each."""

from collections.abc import Iterator
from math import prod

from warpsan.device.selection import Selection
from warpsan.errors import BadInput
from warpsan.languages.amdgpu.analysis.rules import Exemption, Ruling, rulings
from warpsan.languages.amdgpu.analysis.unoptimised import uncertain
from warpsan.languages.amdgpu.assembly.effects import Unknown, is_amdgpu
from warpsan.languages.amdgpu.assembly.graph import AsmBlocks, AsmGraph
from warpsan.languages.amdgpu.assembly.jumps import JumpKind
from warpsan.languages.amdgpu.assembly.reader import CodeObject, read
from warpsan.languages.amdgpu.targets import Target, parse_arch
from warpsan.model import causes
from warpsan.options import Options
from warpsan.source.mangling import answers_to, function_name

_UNOPTIMISED = "a path lacks a wait, but in unoptimised code it may be one that never runs; compile with -O1"


class AsmKernel:
    """A kernel, or a function that nothing in the file calls."""

    def __init__(self, name: str, graph: AsmGraph, options: Options) -> None:
        self.name, self.unit, self.target = name, graph.unit, graph.target
        self.unknown: dict[str, int] = {}  # what could not be followed, and its first place
        for place, effect in graph.steps():
            if isinstance(effect, Unknown):
                self.unknown.setdefault(effect.reason, place)
        one_wave = options.block is not None and prod(options.block) <= self.target.wave_size
        ruled = rulings(graph, one_wave=one_wave, explain=options.explain)
        ruled = _with_addresses_compared(name, graph, ruled, options)
        if unsure := set(uncertain(graph, ruled)):
            self.unknown[_UNOPTIMISED] = min(ruling.barrier for ruling in unsure)
        self.rulings = [one._replace(outcome=Exemption.UNSURE) if one in unsure else one for one in ruled]

    def cure(self, ruling: Ruling) -> str:
        """The instruction that is missing."""
        return self.target.wait_for(ruling.counter) if ruling.counter else self.target.family.invalidate


def kernels(text: str, path: str, options: Options) -> Iterator[AsmKernel]:
    units = [unit for unit in read(text, path) if any(is_amdgpu(one.opcode) for one in unit.instructions)]
    if not units:
        raise BadInput(f"{path} holds no AMDGPU instructions")
    asked = options.arch.partition(":")[0]
    offered, found = [], False
    selection, by_name = Selection(), options._replace(launch_skip=0, launch_count=None)
    for unit in [unit for unit in units if unit.processor == asked] or units:
        for name, graph in _roots(unit, _target(unit, path, options)):
            offered.append(function_name(name).qualified)
            if answers_to(name, name, options.kernel):
                found = True
                if selection.takes(name, by_name):
                    yield AsmKernel(name, graph, options)
    if options.kernel and not found:
        raise BadInput(f"--kernel {options.kernel}: no such kernel; found {', '.join(offered)}")


def _with_addresses_compared(
    name: str, graph: AsmGraph, ruled: list[Ruling], options: Options
) -> list[Ruling]:
    notes = [ruling for ruling in ruled if ruling.outcome in (causes.LdsOnlyBarrier, causes.PipelinedCopy)]
    descriptor = graph.unit.descriptors.get(name)
    # A function's registers start unknown, and only a workgroup of one dimension can be guessed.
    is_function = descriptor is None and name in graph.unit.functions and graph.unit.descriptors
    has_rows = descriptor and descriptor.get("system_vgpr_workitem_id")
    if not notes or is_function or (has_rows and not options.block):
        return ruled
    from warpsan.languages.amdgpu.analysis.collisions import settled

    block = options.block or (2 * graph.target.wave_size, 1, 1)
    findings = settled(graph, block, notes)
    return [findings.get(ruling, ruling) for ruling in ruled]


def _target(unit: CodeObject, path: str, options: Options) -> Target:
    if options.is_amd and unit.processor in (None, options.arch.partition(":")[0]):
        return parse_arch(options.arch)
    if unit.processor is None:
        raise BadInput(
            f"{path} does not name its processor; give it, and any mode, "
            "as in --arch gfx90a, --arch gfx942:tgsplit or --arch gfx1100:cumode"
        )
    return parse_arch(unit.processor)


def _roots(unit: CodeObject, default: Target) -> Iterator[tuple[str, AsmGraph]]:
    """Each kernel, then whatever code no kernel reaches. A function has the mode of the file's kernels."""
    code = AsmBlocks(unit)
    usual = next(iter(unit.descriptors.values()), {})
    called = {jump.to for jump in code.jumps.values() if jump.kind is JumpKind.CALL}
    entries = {name: place for name, place in unit.labels.items() if not name.startswith((".L", ".text"))}
    first = next(place for place, one in enumerate(unit.instructions) if is_amdgpu(one.opcode))
    if not any(place <= first for place in entries.values()):
        entries = {"": first, **entries}
    reached: set[int] = set()
    for name in sorted(entries, key=lambda name: (name not in unit.descriptors, entries[name] in called)):
        place = entries[name]
        if name in unit.descriptors or place not in reached:
            graph = code.graph(place, default.described(unit.descriptors.get(name, usual)))
            opcodes = (unit.instructions[at] for block in graph.blocks for at in block.places)
            if any(is_amdgpu(one.opcode) for one in opcodes):  # an offload bundle has the host's code too
                reached.update(block.places.start for block in graph.blocks)
                yield name, graph
