"""Barriers, and the instructions for which the lanes of a warp meet."""

from warpsan.errors import Unsupported, wrong_operands
from warpsan.isa.types import PRED, U32
from warpsan.markers import Strength
from warpsan.model.effects.effect import Kind, Meeting
from warpsan.prove.symbolic.arithmetic import and_bits, bit, divide, modulo, quotient, remainder, xor_bits
from warpsan.prove.symbolic.launch import LANES
from warpsan.prove.symbolic.logic import (
    at_least,
    at_most,
    both,
    choice,
    differs,
    either,
    either_way,
    equal,
    implies,
    negation,
)
from warpsan.prove.symbolic.substitution import Substitution
from warpsan.prove.symbolic.terms import FALSE, Term, Uninterpreted, apply, noted, number
from warpsan.prove.symbolic.words import interpreted
from warpsan.prove.tracing import backend
from warpsan.prove.tracing.garbage import garbage_in, spoil
from warpsan.prove.tracing.registers import State
from warpsan.prove.tracing.thread import SymbolicThread
from warpsan.prove.tracing.trace import ALL_LANES, GLOBAL_FLAG, SHARED_FLAG, Sync
from warpsan.ptx.instruction import Instruction, Operand, items, registers_in

_BARRIERS = 16
_OPERANDS = {"shfl": 5, "vote": 3, "match": 3, "redux": 3, "elect": 2}


def strength_of(instruction: Instruction) -> Strength:
    if instruction.effect.kind is not Kind.BARRIER:
        return Strength.NONE
    return Strength.WARP if instruction.effect.meets is Meeting.LANES else Strength.BLOCK


class Collectives:
    def __init__(self, thread: SymbolicThread) -> None:
        self._thread, self._launch, self._trace = thread, thread.launch, thread.trace
        self.latest_shuffle = 0  # its step
        self._ballots: dict[Term, Term] = {}  # with the condition under which a lane's bit is set
        self._active_masks: dict[Term, Term] = {}  # with the guard under which each was read

    def _word(self, state: State, instruction: Instruction, operand: Operand) -> Term:
        return interpreted(self._thread.source(state, instruction, operand, U32), 32, False)

    def _sync(self, state: State, index: int, strength: Strength, *, is_place: bool) -> Sync:
        self._thread.barriers += is_place
        guard = self._thread.happens(state, self._thread.outline.instructions[index])
        return Sync(index, self._trace.loops, guard, strength, is_place)

    def marker(self, state: State, index: int) -> None:
        self._trace.syncs.append(self._sync(state, index, Strength.NONE, is_place=True))

    def whole_warp(self, state: State, index: int) -> None:
        sync = self._sync(state, index, Strength.NONE, is_place=False)
        partial = at_least((self._launch.warp + 1) * LANES, self._launch.threads + 1)
        self._trace.syncs.append(sync._replace(members=ALL_LANES, needs_all=True, faulty=partial))

    def barrier(self, state: State, index: int) -> None:
        instruction = self._thread.outline.instructions[index]
        effect, operands = instruction.effect, instruction.operands
        if effect.meets is Meeting.CLUSTER:
            raise Unsupported("it uses clusters")
        operands = operands[1:-1] if effect.result else operands
        if not operands:
            raise wrong_operands(instruction.opcode)
        first, *rest = (self._word(state, instruction, operand) for operand in operands)
        in_warp = effect.meets is Meeting.LANES
        sync = self._sync(state, index, strength_of(instruction), is_place=True)
        if effect.opencl:
            spaces = sum(one for one in (SHARED_FLAG, GLOBAL_FLAG) if and_bits(first, number(one)).low)
            members = ALL_LANES if in_warp else None
            sync = sync._replace(spaces=spaces, needs_all=True, agreed=first, members=members)
        elif in_warp:
            sync = self._with_members(sync, first)
        elif effect.operation == "arrive" or (rest and rest[0] is not self._launch.threads):
            raise Unsupported(f"`{instruction.opcode}` is a barrier for only some of the block")
        else:
            faulty = either(at_least(first, _BARRIERS), *(differs(remainder(one, LANES), 0) for one in rest))
            sync = sync._replace(agreed=first, needs_all=bool(rest), faulty=faulty)
        self._trace.syncs.append(sync)
        if effect.result:
            self._pool(state, instruction, sync.guard, instruction.operands[-1], [])

    def _with_members(self, sync: Sync, members: Term) -> Sync:
        if self._active_masks.get(members) is sync.guard:
            return sync._replace(strength=Strength.NONE)  # those lanes are here, whichever they are
        return sync._replace(
            members=members, agreed=members, faulty=negation(bit(members, self._launch.lane))
        )

    def active_mask(self, state: State, index: int) -> None:
        thread, instruction = self._thread, self._thread.outline.instructions[index]
        mask = thread.private_between(1, ALL_LANES.high)
        mask = noted(mask, implies(thread.happens(state, instruction), bit(mask, self._launch.lane)))
        self._active_masks[mask] = thread.happens(state, instruction)
        if instruction.effect.has("wave32") and not self._trace.loops:
            self._ballots[mask] = thread.happens(state, instruction)  # a wavefront moves in step
        state.write(instruction.operands[0], mask, state.runs(instruction))

    def collective(self, state: State, index: int) -> None:
        thread = self._thread
        instruction = thread.outline.instructions[index]
        if len(instruction.operands) != _OPERANDS[instruction.name]:
            raise wrong_operands(instruction.opcode)
        members = self._word(state, instruction, instruction.operands[-1])
        sync = self._with_members(self._sync(state, index, Strength.NONE, is_place=False), members)
        group = [self._launch.warp, members]
        if instruction.name == "shfl":
            sync = self._shuffle(state, sync, members)
        elif instruction.name in ("vote", "redux"):
            self._pool(state, instruction, sync.guard, instruction.operands[1], group)
        elif instruction.name == "elect":
            leader = apply(Uninterpreted(thread.fresh(), 0, LANES - 1), [*group, *thread.moment])
            results = (leader, equal(leader, self._launch.lane))
            for target, value in zip(items(instruction.operands[0]), results, strict=False):
                state.write(target, value, state.runs(instruction))
        else:
            thread.forget(state, instruction)
        self._trace.syncs.append(sync)

    def _pool(
        self, state: State, instruction: Instruction, guard: Term, offer: Operand, group: list[Term]
    ) -> None:
        """A result that all who take part get."""
        thread, operation = self._thread, instruction.effect.operation
        for target in registers_in(instruction.operands[0]):
            operands = [*group, *thread.moment]
            if instruction.name == "redux":
                value = backend.unknown(thread.fresh(), target.bits, operands)
            else:
                own = thread.source(state, instruction, offer, PRED)
                highest = 1 if target.bits == 1 else ALL_LANES.high if group else self._launch.threads.high
                value = apply(Uninterpreted(thread.fresh(), 0, highest), operands)
                is_set = bit(value, self._launch.lane) if operation == "ballot" else differs(value, 0)
                if operation == "ballot":
                    value = noted(value, implies(guard, either_way(own, is_set, negation(is_set))))
                    if group[1] is ALL_LANES and not self._trace.loops:
                        self._ballots[value] = both(guard, own)
                elif operation in ("all", "and"):
                    value = noted(value, implies(both(guard, is_set), own))
                elif operation != "uni":
                    value = noted(value, implies(both(guard, own), is_set))
                value = differs(value, 0) if target.bits == 1 else value
            state.write(target, value, state.runs(instruction))

    def _shuffle(self, state: State, sync: Sync, members: Term) -> Sync:
        thread, launch = self._thread, self._launch
        instruction = thread.outline.instructions[sync.step]
        offer, distance, bounds = (
            thread.source(state, instruction, one, U32) for one in instruction.operands[1:4]
        )
        own, distance = launch.lane, remainder(distance, LANES)
        inner = number(LANES - 1) - remainder(quotient(bounds, 256), LANES)  # the bits that vary in a segment
        start = own - and_bits(own, inner)
        limit = start + and_bits(bounds, inner)
        if instruction.effect.operation == "up":
            valid = at_least(wanted := own - distance, limit)
        else:
            choices = {
                "down": own + distance,
                "bfly": xor_bits(own, distance),
                "idx": start + and_bits(distance, inner),
            }
            wanted = choices[instruction.effect.operation]
            valid = at_most(wanted, limit)
        lane = choice(valid, wanted, own)
        value = self._in_lane(offer, lane) if thread.outline.results_steer(sync.step) else thread.private(32)
        targets = items(instruction.operands[0])
        for target, result in zip(targets, (value, valid), strict=False):
            state.write(target, result, state.runs(instruction))
        faulty = either(sync.faulty, differs(and_bits(inner, inner + 1), 0))
        if not thread.outline.results_needed(sync.step):
            return sync._replace(faulty=faulty)
        named = (
            self._in_lane(self._ballots[members], lane) if members in self._ballots else bit(members, lane)
        )
        absent = either(negation(named), at_least(launch.warp * LANES + lane, launch.threads))
        if not self._trace.loops:
            absent = either(absent, negation(self._in_lane(sync.guard, lane)))
        spoil(
            state,
            instruction,
            targets[0],
            either(absent, self._in_lane(garbage_in(state, instruction.operands[1]), lane)),
        )
        self.latest_shuffle = sync.step
        return sync._replace(faulty=faulty, source=lane if self._trace.loops else None)

    def _in_lane(self, term: Term, lane: Term) -> Term:
        """The value that the term has in another lane of the warp."""
        launch = self._launch
        (x, y, z), (width, height, _) = launch.thread_index, launch.block
        if (y.is_number and z.is_number) or remainder(width, LANES).high == 0:
            indices = [quotient(x, LANES) * LANES + lane, y, z]
        else:
            rank = launch.warp * LANES + lane
            indices = [modulo(rank, width), modulo(divide(rank, width), height), divide(rank, width * height)]
        pairs = zip(launch.thread_index, indices, strict=True)
        return Substitution({old.detail: new for old, new in pairs if not old.is_number}, provided=FALSE)(
            term
        )
