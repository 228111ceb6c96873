"""Matrix instructions as ops."""

from collections import defaultdict

from warpsan.digraphs import closure
from warpsan.engine.asynchronous.matrices import Tag
from warpsan.engine.core.ops import AccessOp, GroupOp, RearrangeOp, TagOp, WgmmaOp, Width
from warpsan.errors import unsupported_instruction, wrong_operands
from warpsan.lowering.encode.assembly import Assembly
from warpsan.lowering.encode.fragments import FragmentMove
from warpsan.lowering.encode.memory import MemoryFacts, encode_access, flattened, spaces_of
from warpsan.lowering.encode.sync import gather_warp
from warpsan.lowering.kernel import Kernel, Step
from warpsan.model.qualifiers import Actor, Proxy, Space
from warpsan.native.abi import LANES
from warpsan.native.dialect import size_of
from warpsan.native.wgmma import forms as wgmma
from warpsan.ptx.instruction import Address, Group, Instruction, Integer, Operand, Register, items

ROWS = 8
ROW_BYTES = 16


def _fragment_place(row: int, column: int, transposed: bool) -> tuple[int, int]:
    """The lane, and the half of its register, that holds this element of an 8 by 8 matrix in memory."""
    row, column = (column, row) if transposed else (row, column)
    return 4 * row + column // 2, column % 2


def _numbers(operands: tuple[Operand, ...]) -> list[int]:
    return [one.number for operand in operands for one in flattened(operand) if isinstance(one, Register)]


def _is_copy(instruction: Instruction) -> bool:
    return instruction.name == "mov" and all(isinstance(one, Register) for one in instruction.operands)


def _multiplied(kernel: Kernel, position: int) -> set[int]:
    """The registers that a wgmma has as this operand: 0 for its accumulators, and 1 for A."""
    multiplies = (step.instruction for step in kernel.steps if "mma_async" in step.instruction.modifiers)
    groups = (group for one in multiplies for group in one.operands[position : position + 1])
    return set(_numbers(tuple(group for group in groups if isinstance(group, Group))))


def _with_copies(kernel: Kernel, numbers: set[int], *, backwards: bool = False) -> set[int]:
    """Adds the registers that these are copied to, or from."""
    copies = defaultdict(list)
    for to, source in (
        _numbers(one.instruction.operands) for one in kernel.steps if numbers and _is_copy(one.instruction)
    ):
        copies[to if backwards else source].append(source if backwards else to)
    return closure(numbers, copies.__getitem__)


class Matrices:
    def __init__(self, assembly: Assembly, facts: MemoryFacts, kernel: Kernel) -> None:
        self.assembly, self.facts = assembly, facts
        self.spills = kernel.local_bytes > 0
        accumulators = _multiplied(kernel, 0)
        self.results = _with_copies(kernel, accumulators)
        self.held = self.results | _multiplied(kernel, 1)
        self.inputs = _with_copies(kernel, accumulators | _multiplied(kernel, 1), backwards=True)
        self.tags = {number: assembly.reserve(size_of(Tag)) for number in sorted(self.held | self.inputs)}

    def follow_accumulators(self, instruction: Instruction) -> None:
        """Copying or spilling a result that is still in flight is left to the assembler to order."""
        if not self.tags or (instruction.name == "wgmma" and len(instruction.operands) < 2):
            return
        assembly, tags = self.assembly, self.tags
        written = (
            []
            if instruction.name in ("st", "red", "stmatrix", "bar", "barrier")
            else instruction.operands[:1]
        )
        read = [number for number in _numbers(instruction.operands[len(written) :]) if number in self.results]
        changed = [
            number for number in _numbers(tuple(written)) if number in tags and instruction.name != "wgmma"
        ]
        spill = self._may_spill(instruction, "st")
        # The compiler may set a constant A register again on every trip of a loop.
        repeats = instruction.name == "mov" and not self.results.intersection(changed)
        overwritten = [] if repeats else [number for number in changed if number in self.held]
        for number in () if _is_copy(instruction) or spill else (*read, *overwritten):
            step = assembly.site(instruction, "", "check_tag", "use")
            assembly.add(
                "check_tag", TagOp, step=step, guard=assembly.offset(instruction.guard), tag=tags[number]
            )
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
        return instruction.name == name and self.spills and spaces_of(instruction) in ([], [Space.LOCAL])

    def encode(self, instruction: Instruction, in_wait: bool) -> None:
        gather_warp(self.assembly, instruction)
        if instruction.name in ("ldmatrix", "stmatrix"):
            self._move(instruction, in_wait)
        elif instruction.name == "wmma" and "mma" not in instruction.modifiers:
            FragmentMove(self.assembly, self.facts, instruction, in_wait).encode()
        elif "mma_async" in instruction.modifiers:
            self._multiply(instruction, in_wait)
        elif instruction.name == "wgmma":
            self._synchronise(instruction)
        else:
            self.assembly.compute(instruction)

    def _rearrange(self, instruction: Instruction, result: int, halves: list[int]) -> None:
        guard, whole = self.assembly.offset(instruction.guard), "trans" not in instruction.modifiers
        self.assembly.add(
            "rearrange", RearrangeOp, guard=guard, result=result, whole_words=whole, halves=halves
        )

    def _move(self, instruction: Instruction, in_wait: bool) -> None:
        """The lane that gives a row's address reads or writes that row, by way of four hidden registers."""
        assembly, loads = self.assembly, instruction.name == "ldmatrix"
        if not {"m8n8", "b16"} <= set(instruction.modifiers):
            raise unsupported_instruction(instruction.opcode)
        match instruction.operands if loads else instruction.operands[::-1]:
            case [given, Address() as address] if len(items(given)) in (1, 2, 4):
                fragments = [
                    (assembly.destination if loads else assembly.source)(one, Width.NARROW)
                    for one in items(given)
                ]
            case _:
                raise wrong_operands(instruction.opcode)
        staging = Group(tuple(assembly.scratch(32, number) for number in range(4)))
        words = [assembly.source(one, Width.NARROW) for one in staging.items]
        tables = {register: [words[0]] * (2 * LANES) for register in (fragments if loads else words)}
        for matrix, fragment in enumerate(fragments):
            for row, column in (divmod(element, ROWS) for element in range(ROWS * ROWS)):
                held = (fragment, *_fragment_place(row, column, "trans" in instruction.modifiers))
                stored = (words[column // 2], ROWS * matrix + row, column % 2)
                (to, lane, half), (source, source_lane, source_half) = (
                    (held, stored) if loads else (stored, held)
                )
                tables[to][LANES * half + lane] = source + 4 * source_lane + 2 * source_half
        modifiers = (*["shared"] * len(spaces_of(instruction)), "v4", "b32")
        rows = assembly.only((1 << ROWS * len(fragments)) - 1, instruction.guard)
        if loads:
            encode_access(
                assembly,
                self.facts,
                Step(Instruction("ld", modifiers, (staging, address), rows)),
                in_wait,
                instruction,
            )
        for register, halves in tables.items():
            self._rearrange(instruction, register, halves)
        if not loads:
            encode_access(
                assembly,
                self.facts,
                Step(Instruction("st", modifiers, (address, staging), rows)),
                in_wait,
                instruction,
            )

    def _synchronise(self, instruction: Instruction) -> None:
        handler = f"wgmma_{instruction.modifiers[0]}" if instruction.modifiers else ""
        if handler not in ("wgmma_fence", "wgmma_commit_group", "wgmma_wait_group"):
            raise unsupported_instruction(instruction.opcode)
        self.facts.note(asynchronous=True)
        self.assembly.add(
            handler,
            GroupOp,
            step=self.assembly.site(instruction, "wait", handler),
            guard=self.assembly.offset(instruction.guard),
            pending=next((one.value for one in instruction.operands if isinstance(one, Integer)), 0),
        )

    def _multiply(self, instruction: Instruction, in_wait: bool) -> None:
        assembly, lowered = self.assembly, wgmma.lower(instruction)
        held = (*lowered.accumulators, *lowered.fragments)
        self.facts.note(asynchronous=True, proxies=True)
        placed = assembly.add(
            "wgmma",
            WgmmaOp,
            step=assembly.site(instruction, "matrix", "wgmma"),
            guard=assembly.offset(instruction.guard),
            in_wait=in_wait,
            descriptors=[assembly.offset(register) for register in lowered.descriptors],
            tag_count=len(held),
        )
        assembly.handlers[lowered.form].append(assembly.word_of(placed, WgmmaOp, "multiply"))
        # With a count of zero it is checked as any load is, but fills no register.
        fields = {"space": Space.SHARED, "reads": True, "actor": Actor.WGMMA, "proxy": Proxy.ASYNC_SHARED}
        step = assembly.site(instruction, "read", "", "read")
        read = assembly.add_struct(
            AccessOp, step=step, size=2, bytes=ROW_BYTES, alignment=ROW_BYTES, **fields
        )
        tags = assembly.add_offsets([self.tags[register.number] for register in held])
        operands = assembly.here
        assembly.add_operands(lowered.operands)
        assembly.link(placed, WgmmaOp, read=read, tags=tags, operands=operands, following=assembly.here)
