"""Propagates copies and constants, of which inlining and debug builds leave many."""

from warpsan.digraphs import postorder
from warpsan.lowering.ir.layout import GENERIC_LOCAL, Layout, local_symbol
from warpsan.lowering.ir.ops import BasicBlock, Operation, Routine
from warpsan.lowering.passes import cleanup
from warpsan.lowering.passes.folding import FOLDED, INTEGER_BITS, fold
from warpsan.model.qualifiers import SPACE_NAMES
from warpsan.ptx.declarations import PARAMETERS
from warpsan.ptx.instruction import Address, Integer, Real, Register, Symbol

_TAKE_LANE_IMMEDIATES = {"shfl", "vote", "match", "redux"}  # for every source but the first
_TAKE_IMMEDIATES = frozenset(
    {"add", "sub", "mul", "mad", "fma", "div", "rem", "min", "max", "and", "or", "xor", "shl", "shr"}
    | {"mov", "setp", "selp", "prmt", "bfe", "bfi", "shf", "lop3", "st", "atom", "red"}
    | _TAKE_LANE_IMMEDIATES
)
_MOST_ROUNDS = 8


def simplify(routine: Routine, layout: Layout) -> None:
    for _ in range(_MOST_ROUNDS):
        pruned = _Propagation(routine, layout).run()
        cleanup.drop_dead_copies(routine)
        cleanup.tidy_blocks(routine)
        if not cleanup.drop_overwritten_moves(routine) and not pruned:
            break
    cleanup.write_results_in_place(routine)


class _Propagation:
    """Follows registers that are written once. Such a write dominates every read."""

    def __init__(self, routine: Routine, layout: Layout) -> None:
        self._routine = routine
        self._layout = layout
        self._constants = routine.constants
        self._writes = routine.write_counts()
        self._copies: dict[int, int] = {}
        self._known: dict[int, Integer | Symbol] = {}
        self._negations: dict[int, int] = {}

    def run(self) -> bool:
        """Returns whether a branch turned out to be constant."""
        copies, known, pruned = self._copies, self._known, False
        for block in reversed(postorder(self._routine.blocks[0], lambda block: block.successors)):
            for index, op in enumerate(block.ops):
                if not op.holds_registers:
                    op.uses = [copies.get(value, value) for value in op.uses]
                if op.name in FOLDED and len(op.defs) == 1 and op.guard is None:
                    op = block.ops[index] = self._learn(op)
                if not known.keys().isdisjoint(op.uses):
                    self._substitute(op)
            pruned |= self._branch(block)
        return pruned

    def _learn(self, op: Operation) -> Operation:
        target, uses, routine = op.defs[0], op.uses, self._routine
        once = self._writes[target] == 1
        is_fixed = once and len(uses) == 1 and self._writes[uses[0]] == 1  # one source, also written once
        if cleanup.is_copy(op):
            if op.name == "cvta":
                op = routine.move(target, uses[0], op)
            if is_fixed:
                self._copies[target] = uses[0]
                return op
        if not all(
            type(each) in (Integer, Real, Symbol) or (type(each) is Register and not each.negated)
            for each in op.shape
        ):
            return op
        if is_fixed and op.opcode == ("not", ("pred",)):
            self._negations[target] = uses[0]
        if uses and all(value < 0 or value in self._known for value in uses):
            sources = [self._constants[value] if value < 0 else self._known[value] for value in uses]
            if result := fold(op, sources, self._layout):
                if isinstance(result, Integer):
                    result = Integer(result.value % (1 << routine.widths[target]))
                if once:
                    self._known[target] = result
                return routine.move(target, self._constants.value(result), op)
        return op

    def _substitute(self, op: Operation) -> None:
        if op.effect.is_access:
            self._substitute_address(op)
        sources = op.shape[op.effect.result :]
        if op.name not in _TAKE_IMMEDIATES or len(sources) != len(op.sources):
            return
        kinds = [word for word in op.modifiers if word[-1].isdigit()]
        if len(kinds) != 1 or (op.name == "mov" and not isinstance(op.shape[0], Register)):
            return
        for index, source in enumerate(sources):
            constant = self._known.get(op.uses[index])
            is_lane_value = index == 0 and op.name in _TAKE_LANE_IMMEDIATES
            if not constant or is_lane_value or not isinstance(source, Register) or source.bits == 1:
                continue
            if isinstance(constant, Symbol):
                if op.name in ("add", "mad") and INTEGER_BITS.get(kinds[0]) == source.bits:
                    op.uses[index] = self._constants.value(constant)
            elif kinds[0] in INTEGER_BITS:
                bits = min(source.bits, INTEGER_BITS[kinds[0]]) if op.name == "st" else source.bits
                op.uses[index] = self._constants.integer(constant.value % (1 << bits))
            elif kinds[0] == f"f{source.bits}" and source.bits >= 32:
                op.uses[index] = self._constants.value(Real(constant.value, source.bits))

    def _substitute_address(self, op: Operation) -> None:
        base = self._known.get(op.uses[0])
        if not isinstance(base, Symbol) or not any(isinstance(each, Address) for each in op.shape[:2]):
            return
        space = SPACE_NAMES.get(op.effect.space)
        home = "param" if base.name == PARAMETERS else self._layout.spaces.get(base.name)
        if home == GENERIC_LOCAL and space is None and op.effect.is_plain:
            op.modifiers = ("local", *op.modifiers)
            op.uses[0] = self._constants.value(Symbol(local_symbol(base.name), base.offset))
        elif home == space or (home is None and space in ("global", "const")):
            op.uses[0] = self._constants.value(base)

    def _branch(self, block: BasicBlock) -> bool:
        branch = block.ops[-1]
        if branch.name not in ("bra", "brx") or not branch.uses:
            return False
        while branch.uses[0] in self._negations:
            branch.uses = [self._negations[branch.uses[0]]]
            block.successors.reverse()
        choice = self._constants[branch.uses[0]] if branch.uses[0] < 0 else self._known.get(branch.uses[0])
        if not isinstance(choice, Integer):
            return False
        taken = choice.value if branch.name == "brx" else int(not choice.value)
        valid = 0 <= taken < len(block.successors)
        block.successors = [block.successors[taken]] if valid else []
        block.ops[-1] = branch.beside("bra" if valid else "trap", [], [])
        return True
