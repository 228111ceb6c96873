"""A function as a graph of blocks, ready to be copied into its callers."""

from collections import defaultdict
from typing import NamedTuple

from warpsan.digraphs import closure
from warpsan.errors import BadInput
from warpsan.lowering.functions.interface import Functions
from warpsan.lowering.functions.rewriting import Rewritten
from warpsan.lowering.ir.liveness import Liveness
from warpsan.lowering.ir.ops import ENTER, INVOKE, BasicBlock, Operation, Routine, width_class
from warpsan.ptx.instruction import Address, CodeLabel, Instruction, Integer, Operand, Register, Sink, leaves
from warpsan.ptx.variables import Declared


class InlineBody(NamedTuple):
    """It starts with ENTER. An INVOKE is last in its block but for the branch."""

    routine: Routine
    locals: list[tuple[int, Declared]]  # the registers that must be given these variables' addresses
    callees: list[str]  # one for each call
    size: int


def template_of(functions: Functions, name: str) -> InlineBody:
    rewritten = Rewritten(functions, name)
    builder = _Builder(Routine(name, functions.constants), functions.module.name)
    routine = builder.routine
    inputs = [builder.value(register) for register in rewritten.inputs]
    addresses = [(builder.value(register), declared) for register, declared in rewritten.locals]
    enter = Operation(ENTER, defs=inputs, line=functions.module.functions[name].line)
    builder.build(enter, rewritten.statements)
    # With this every read follows a write, so a register's only definition dominates its uses.
    unwritten = Liveness(routine).before[routine.blocks[0]].difference(value for value, _ in addresses)
    zero = functions.constants.integer(0)
    routine.blocks[0].ops[1:1] = [routine.move(value, zero, enter) for value in sorted(unwritten)]
    return InlineBody(routine, addresses, routine.callees(), sum(len(block.ops) for block in routine.blocks))


class _Builder:
    def __init__(self, routine: Routine, file: str) -> None:
        self.routine = routine
        self._file = file
        self._values: dict[int, int] = {}
        self._labelled: dict[Operand, BasicBlock] = defaultdict(lambda: BasicBlock([]))

    def value(self, register: Register) -> int:
        if register.number not in self._values:
            self._values[register.number] = self.routine.new_register(width_class(register.bits))
        return self._values[register.number]

    def build(self, enter: Operation, statements: list[Instruction | CodeLabel]) -> None:
        blocks = [BasicBlock([enter])]
        last = enter
        for statement in statements:
            block = blocks[-1]
            if isinstance(statement, CodeLabel):
                blocks.append(self._labelled[statement])
                block.ops.append(last.beside("bra", [], []))
                block.successors = [blocks[-1]]
                continue
            last = self._op(statement)
            block.ops.append(last)
            if last.name in ("bra", "brx", "exit", "trap", "ret", INVOKE):
                blocks.append(BasicBlock([]))
                self._link(block, statement, blocks[-1])
        reached = closure([blocks[0]], lambda block: block.successors)
        self.routine.blocks = [block for block in blocks if block in reached]

    def _link(self, block: BasicBlock, instruction: Instruction, following: BasicBlock) -> None:
        op = block.ops[-1]
        if op.name == INVOKE:
            block.ops.append(op.beside("bra", [], []))
            block.successors = [following]
        elif op.name in ("bra", "brx"):
            block.successors = [self._labelled[label] for label in leaves(instruction.operands[-1])]
            if op.guard:
                block.successors.insert(not op.guard.negated, following)
                op.guard = None

    def _op(self, instruction: Instruction) -> Operation:
        name, operands = instruction.name, instruction.operands
        op = Operation(name, instruction.modifiers, operands, stack=instruction.stack, line=instruction.line)
        op.guard = instruction.guard
        if instruction.writes_first_operand:
            self._collect(operands[0], op.defs)
            operands = operands[1:]
            if op.defs and min(op.defs) < 0:
                raise BadInput(f"{self._file}:{op.line}: {instruction.opcode} must write to registers")
        for operand in operands:
            self._collect(operand, op.uses)
        if op.holds_registers:
            op.uses += op.defs  # it accumulates
        if op.guard:
            op.uses.append(self.value(op.guard))
        return op

    def _collect(self, operand: Operand, values: list[int]) -> None:
        for leaf in leaves(operand):
            if isinstance(leaf, Register):
                values.append(self.value(leaf))
            elif isinstance(leaf, Address):
                for item in (leaf.base or Integer(0), *leaf.extra):
                    self._collect(item, values)
            elif not isinstance(leaf, CodeLabel | Sink):
                values.append(self.routine.constants.value(leaf))
