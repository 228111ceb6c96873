"""wgmma as ops, and the tags that follow its registers through the other instructions."""

from collections import defaultdict

from warpsan.digraphs import closure
from warpsan.engine.asynchronous.matrices import Tag
from warpsan.engine.core.ops import AccessOp, GroupOp, TagOp, WgmmaOp
from warpsan.isa.warpgroups import CHUNK_BYTES
from warpsan.lowering.encode.assembly import Assembly
from warpsan.lowering.encode.collectives import gather_warp
from warpsan.lowering.kernel import Kernel
from warpsan.model.qualifiers import Actor, Proxy, Space
from warpsan.native.dialect import size_of
from warpsan.native.wgmma import forms as wgmma
from warpsan.ptx.instruction import Group, Instruction, Integer, Operand, Register, leaves


def _numbers(operands: tuple[Operand, ...]) -> list[int]:
    return [one.number for operand in operands for one in leaves(operand) if isinstance(one, Register)]


def _is_copy(instruction: Instruction) -> bool:
    return instruction.name == "mov" and all(isinstance(one, Register) for one in instruction.operands)


def _multiplied(multiplies: list[Instruction], position: int) -> set[int]:
    """The registers that a wgmma has as this operand: 0 for its accumulators, and 1 for A."""
    groups = (group for one in multiplies for group in one.operands[position : position + 1])
    return set(_numbers(tuple(group for group in groups if isinstance(group, Group))))


def _with_copies(kernel: Kernel, numbers: set[int], *, backwards: bool = False) -> set[int]:
    """Adds the registers that these are copied to, or from."""
    copies = defaultdict(list)
    for copy in filter(_is_copy, kernel.graph.instructions) if numbers else ():
        to, source = _numbers(copy.operands)
        copies[to if backwards else source].append(source if backwards else to)
    return closure(numbers, copies.__getitem__)


class Warpgroups:
    def __init__(self, assembly: Assembly) -> None:
        self.assembly, kernel = assembly, assembly.kernel
        self.spills = kernel.local_bytes > 0
        multiplies = [one for one in kernel.graph.instructions if one.effect.holds_registers]
        accumulators, fragments = _multiplied(multiplies, 0), _multiplied(multiplies, 1)
        self.results = _with_copies(kernel, accumulators)
        self.held = self.results | fragments
        self.inputs = _with_copies(kernel, accumulators | fragments, backwards=True)
        self.tags = {number: assembly.reserve(size_of(Tag)) for number in sorted(self.held | self.inputs)}

    def follow_accumulators(self, instruction: Instruction) -> None:
        """Copying or spilling a result that is still in flight is left to the assembler to order."""
        if not self.tags:
            return
        assembly, tags = self.assembly, self.tags
        written = instruction.operands[: instruction.writes_first_operand]
        read = [number for number in _numbers(instruction.operands[len(written) :]) if number in self.results]
        changed = [number for number in _numbers(written) if number in tags and instruction.name != "wgmma"]
        spill = self._may_spill(instruction, "st")
        # The compiler may set a constant A register again on every trip of a loop.
        repeats = instruction.name == "mov" and not self.results.intersection(changed)
        overwritten = [] if repeats else [number for number in changed if number in self.held]
        for number in () if _is_copy(instruction) or spill else (*read, *overwritten):
            assembly.add_for(instruction, "", "check_tag", TagOp, tag=tags[number])
        for number in changed:
            self._retag(instruction, number)

    def _retag(self, instruction: Instruction, number: int) -> None:
        assembly, tag = self.assembly, self.tags[number]
        if _is_copy(instruction) and (source := _numbers(instruction.operands)[1]) in self.tags:
            handler = "copy_tag" if source in self.results else "copy_need"
            assembly.add(handler, TagOp, tag=tag, source=self.tags[source])
        elif number in self.inputs and instruction.name != "mov" and not self._may_spill(instruction, "ld"):
            guard, pinned = assembly.offset(instruction.guard), instruction.name == "ldmatrix"
            assembly.add("need_fence", TagOp, guard=guard, tag=tag, pinned=pinned)
        else:
            assembly.add("copy_tag", TagOp, tag=tag)

    def _may_spill(self, instruction: Instruction, name: str) -> bool:
        may_be_local = instruction.effect.space in (Space.GENERIC, Space.LOCAL)
        return self.spills and instruction.name == name and may_be_local

    def encode(self, assembly: Assembly, instruction: Instruction) -> None:
        effect = instruction.effect
        gather_warp(assembly, instruction)
        if effect.holds_registers:
            self._multiply(instruction)
        else:
            pending = next((one.value for one in instruction.operands if isinstance(one, Integer)), 0)
            assembly.add_for(instruction, "wait", f"wgmma_{effect.operation}", GroupOp, pending=pending)

    def _multiply(self, instruction: Instruction) -> None:
        assembly, lowered = self.assembly, wgmma.lower(instruction)
        held = (*lowered.accumulators, *lowered.fragments)
        descriptors = [assembly.offset(register) for register in lowered.descriptors]
        fields = {"in_wait": assembly.in_wait, "tag_count": len(held)}
        placed = assembly.add_for(instruction, "matrix", "wgmma", WgmmaOp, descriptors=descriptors, **fields)
        assembly.call_form(lowered.form, placed, WgmmaOp, "multiply")
        # With a count of zero it is checked as any load is, but fills no register.
        fields = {"space": Space.SHARED, "reads": True, "actor": Actor.WGMMA, "proxy": Proxy.ASYNC_SHARED}
        step = assembly.site(instruction, "read", "", "read")
        read = assembly.add_struct(
            AccessOp, step=step, size=2, bytes=CHUNK_BYTES, alignment=CHUNK_BYTES, **fields
        )
        tags = assembly.add_offsets([self.tags[register.number] for register in held])
        operands = assembly.here
        assembly.add_operands(lowered.operands)
        assembly.link(placed, WgmmaOp, read=read, tags=tags, operands=operands, following=assembly.here)
