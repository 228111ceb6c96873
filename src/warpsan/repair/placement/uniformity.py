"""Which steps of a kernel all the threads of a block, or of a warp, reach together. It errs towards none.

This needs no solver, and answers for kernels that the prover cannot model.
"""

from enum import IntEnum

from warpsan.device.profile import WARP_SIZE
from warpsan.digraphs import closure
from warpsan.lowering.kernel import Kernel
from warpsan.markers import Strength
from warpsan.model.effects.effect import Effect, Kind
from warpsan.model.qualifiers import Space
from warpsan.options import Dim3
from warpsan.ptx.instruction import Group, Instruction, Integer, Operand, Register, Special, registers_in


class Varies(IntEnum):
    NOT = 0
    BY_WARP = 1
    AS_LANE = 2  # it is the lane's number, plus a multiple of 32 that the warp shares
    FREELY = 3


State = dict[int, Varies]  # by register; those that do not vary are left out
_SAME_FOR_A_BLOCK = ("%ctaid", "%ntid", "%nctaid", "%cluster", "%ncluster", "%envreg", "%gridid", "%dynamic")
_WIDE = {"b32", "u32", "s32", "b64", "u64", "s64"}
# The results of any other kind may differ between threads, whatever its operands are.
_FOLLOWED = (Kind.COMPUTE, Kind.LOAD, Kind.TEXTURE, Kind.HINT, Kind.CLUSTER_ADDRESS)


class Uniformity:
    def __init__(self, kernel: Kernel, block: Dim3 | None) -> None:
        self._kernel, self._graph, self._block = kernel, kernel.graph, block
        operands = (operand for one in self._graph.instructions for operand in one.operands)
        specials = {one.name for one in operands if isinstance(one, Special)}
        is_flat = block[1:] == (1, 1) if block else specials.isdisjoint(("%tid.y", "%tid.z"))
        self._rows_are_warps = is_flat or (block is not None and block[0] % WARP_SIZE == 0)
        self._successors = self._graph.towards_exit  # a trap leaves nobody waiting
        self._deciders: dict[tuple[int, ...], set[int]] = {}
        self._branches: dict[int, Varies] = {}
        while 0 in self._successors and self._spread():
            pass

    def reach(self, step: int) -> Strength:
        control = self._control(step) if step in self._graph.deciders else Varies.FREELY
        return {Varies.NOT: Strength.BLOCK, Varies.BY_WARP: Strength.WARP}.get(control, Strength.NONE)

    def divergent_branches(self, step: int) -> set[int]:
        """Those at which a block's threads may part on their way to this step."""
        return {at for at in self._all_deciders(step) if self._branches.get(at)}

    def _all_deciders(self, step: int) -> set[int]:
        direct = tuple(self._graph.deciders.get(step, ()))
        if direct not in self._deciders:
            self._deciders[direct] = closure(direct, self._graph.deciders.__getitem__)
        return self._deciders[direct]

    def _control(self, step: int) -> Varies:
        return max((self._branches[at] for at in self.divergent_branches(step)), default=Varies.NOT)

    def _spread(self) -> bool:
        """Follows the values through the kernel, and says whether any branch turned out to vary more."""
        before = dict(self._branches)
        entering: dict[int, State] = {0: {}}
        pending = {0}
        while pending:
            pending.remove(at := min(pending))
            state, control = dict(entering[at]), self._control(at)
            while at != self._graph.end:
                self._visit(at, state, control)
                if self._successors[at] != [at + 1] or len(self._graph.predecessors[at + 1]) > 1:
                    break
                at += 1
            for to in self._successors[at]:
                joined = _joined(entering[to], state) if to in entering else state
                if entering.get(to) != joined:
                    entering[to] = joined
                    pending.add(to)
        return self._branches != before

    def _visit(self, at: int, state: State, control: Varies) -> None:
        instruction = self._graph.instructions[at]
        guard = _of(instruction.guard, state)
        if len(self._successors[at]) > 1:
            index = _of(instruction.operands[0] if instruction.operands else None, state)
            self._branches[at] = max(self._branches.get(at, Varies.NOT), _plain(max(guard, index)))
        elif instruction.writes_first_operand:
            result = self._result(instruction, state)
            for register in registers_in(instruction.operands[0]):
                varies = _join(result, _of(register, state)) if instruction.guard else result
                state.pop(register.number, None)
                if varies := max(varies, guard, control):
                    state[register.number] = varies

    def _result(self, instruction: Instruction, state: State) -> Varies:
        name, effect, sources = instruction.name, instruction.effect, instruction.operands[1:]
        inputs = [_of(source, state) for source in sources]
        if sources and isinstance(sources[0], Special):
            return self._special(sources[0].name)
        if effect.kind is Kind.BARRIER:
            return Varies.NOT
        if name in ("vote", "redux", "shfl"):
            whole = isinstance(sources[-1], Integer) and sources[-1].value & 0xFFFFFFFF == 0xFFFFFFFF
            is_indexed = effect.operation == "idx"
            broadcast = is_indexed and inputs[1] <= Varies.BY_WARP and sources[2] == Integer(31)
            return Varies.BY_WARP if whole and (name != "shfl" or broadcast) else Varies.FREELY
        if effect.kind not in _FOLLOWED or name == "suld" or effect.reads_carry or self._may_differ(effect):
            return Varies.FREELY
        if inputs == [Varies.AS_LANE] and name in ("mov", "cvt") and not isinstance(sources[0], Group):
            is_whole = isinstance(instruction.operands[0], Register) and {*instruction.modifiers} <= _WIDE
            return Varies.AS_LANE if is_whole else Varies.FREELY
        if inputs[:1] == [Varies.AS_LANE] and len(sources) == 2 and isinstance(sources[1], Integer):
            return _of_lane_and_constant(instruction, sources[1].value)
        return _plain(max(inputs, default=Varies.NOT))

    def _may_differ(self, effect: Effect) -> bool:
        """Whether two threads that load from one address, with no race, may see different values."""
        may_be_local = effect.space is Space.LOCAL or (
            effect.space is Space.GENERIC and self._kernel.local_bytes > 0
        )
        return effect.kind is Kind.LOAD and (effect.semantics.strong or effect.has("cv") or may_be_local)

    def _special(self, name: str) -> Varies:
        if name.startswith("%tid."):
            axis = "xyz".index(name[-1])
            if self._block and self._block[axis] == 1:
                return Varies.NOT
            return Varies.FREELY if not self._rows_are_warps else Varies.BY_WARP if axis else Varies.AS_LANE
        return Varies.NOT if name.startswith(_SAME_FOR_A_BLOCK) else Varies.FREELY


def _of_lane_and_constant(instruction: Instruction, constant: int) -> Varies:
    name, low = instruction.name, constant % WARP_SIZE
    if name == "setp":
        lasts = {"lt": 0, "ge": 0, "lo": 0, "hs": 0, "le": 31, "gt": 31, "ls": 31, "hi": 31}
        splits_at_a_warp = lasts.get(instruction.modifiers[0]) == low
    else:
        splits_at_a_warp = constant >= 5 if name == "shr" else name in ("and", "div") and not low
    if splits_at_a_warp:
        return Varies.BY_WARP
    return Varies.AS_LANE if name in ("add", "sub") and not low else Varies.FREELY


def _plain(varies: Varies) -> Varies:
    return Varies.FREELY if varies is Varies.AS_LANE else varies


def _join(one: Varies, other: Varies) -> Varies:
    return one if one is other else _plain(max(one, other))


def _joined(one: State, other: State) -> State:
    return {key: _join(one.get(key, Varies.NOT), other.get(key, Varies.NOT)) for key in one.keys() | other}


def _of(operand: Operand | None, state: State) -> Varies:
    return max((state.get(one.number, Varies.NOT) for one in registers_in(operand)), default=Varies.NOT)
