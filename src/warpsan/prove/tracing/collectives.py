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
from warpsan.prove.symbolic.terms import FALSE, Term, apply, noted, number
from warpsan.prove.tracing import backend
from warpsan.prove.tracing.garbage import garbage_in, spoil
from warpsan.prove.tracing.registers import Visit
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

    def _sync(self, visit: Visit, *, is_place: bool) -> Sync:
        self._thread.barriers += is_place
        strength = strength_of(visit.instruction) if is_place else Strength.NONE
        return Sync(visit.step, self._trace.loops, self._thread.happens(visit), strength, is_place)

    def marker(self, visit: Visit) -> None:
        self._trace.syncs.append(self._sync(visit, is_place=True))

    def whole_warp(self, visit: Visit) -> None:
        sync = self._sync(visit, is_place=False)
        partial = at_least((self._launch.warp + 1) * LANES, self._launch.threads + 1)
        self._trace.syncs.append(sync._replace(members=ALL_LANES, needs_all=True, faulty=partial))

    def barrier(self, visit: Visit) -> None:
        instruction = visit.instruction
        effect, operands = instruction.effect, instruction.operands
        if effect.meets is Meeting.CLUSTER:
            raise Unsupported("it uses clusters")
        operands = operands[1:-1] if effect.result else operands
        if not operands:
            raise wrong_operands(instruction.opcode)
        first, *rest = map(visit.unsigned, operands)
        in_warp = effect.meets is Meeting.LANES
        sync = self._sync(visit, is_place=True)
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
            self._pool(visit, sync.guard, instruction.operands[-1], [])

    def _with_members(self, sync: Sync, members: Term) -> Sync:
        if self._active_masks.get(members) is sync.guard:
            return sync._replace(strength=Strength.NONE)  # those lanes are here, whichever they are
        left_out = negation(bit(members, self._launch.lane))
        return sync._replace(members=members, agreed=members, faulty=left_out)

    def active_mask(self, visit: Visit) -> None:
        mask = apply(self._thread.fresh(), 1, ALL_LANES.high, self._thread.occasion)
        happens = self._thread.happens(visit)
        mask = noted(mask, implies(happens, bit(mask, self._launch.lane)))
        self._active_masks[mask] = happens
        if visit.instruction.effect.has("wave32") and not self._trace.loops:
            self._ballots[mask] = happens  # a wavefront moves in step
        visit.write(visit.instruction.operands[0], mask)

    def collective(self, visit: Visit) -> None:
        thread, instruction = self._thread, visit.instruction
        if len(instruction.operands) != _OPERANDS[instruction.name]:
            raise wrong_operands(instruction.opcode)
        members = visit.unsigned(instruction.operands[-1])
        sync = self._with_members(self._sync(visit, is_place=False), members)
        group = [self._launch.warp, members]
        if instruction.name == "shfl":
            sync = self._shuffle(visit, sync, members)
        elif instruction.name in ("vote", "redux"):
            self._pool(visit, sync.guard, instruction.operands[1], group)
        elif instruction.name == "elect":
            leader = apply(thread.fresh(), 0, LANES - 1, [*group, *thread.moment])
            results = (leader, equal(leader, self._launch.lane))
            for target, value in zip(items(instruction.operands[0]), results, strict=False):
                visit.write(target, value)
        else:
            thread.forget(visit)
        self._trace.syncs.append(sync)

    def _pool(self, visit: Visit, guard: Term, offer: Operand, group: list[Term]) -> None:
        """A result that all who take part get."""
        thread, instruction, operation = self._thread, visit.instruction, visit.instruction.effect.operation
        for target in registers_in(instruction.operands[0]):
            operands = [*group, *thread.moment]
            if instruction.name == "redux":
                value = backend.unknown(thread.fresh(), target.bits, operands)
            else:
                own = visit.source(offer, PRED)
                highest = 1 if target.bits == 1 else ALL_LANES.high if group else self._launch.threads.high
                value = apply(thread.fresh(), 0, highest, operands)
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
            visit.write(target, value)

    def _shuffle(self, visit: Visit, sync: Sync, members: Term) -> Sync:
        outline, launch, instruction = self._thread.outline, self._launch, visit.instruction
        offer, distance, bounds = (visit.source(one, U32) for one in instruction.operands[1:4])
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
        value = self._in_lane(offer, lane) if outline.results_steer(sync.step) else self._thread.private(32)
        targets = items(instruction.operands[0])
        for target, result in zip(targets, (value, valid), strict=False):
            visit.write(target, result)
        faulty = either(sync.faulty, differs(and_bits(inner, inner + 1), 0))
        if not outline.results_needed(sync.step):
            return sync._replace(faulty=faulty)
        votes = self._ballots.get(members)
        named = self._in_lane(votes, lane) if votes else bit(members, lane)
        absent = either(negation(named), at_least(launch.warp * LANES + lane, launch.threads))
        if not self._trace.loops:
            absent = either(absent, negation(self._in_lane(sync.guard, lane)))
        passed_on = self._in_lane(garbage_in(visit.state, instruction.operands[1]), lane)
        spoil(visit, targets[0], either(absent, passed_on))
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
        moved = {old.detail: new for old, new in pairs if not old.is_number}
        return Substitution(moved, provided=FALSE)(term)
