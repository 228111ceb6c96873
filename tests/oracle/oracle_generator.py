"""A program from a seed: a scenario, most often with a step or two taken away from it."""

from random import Random

import oracle_scenarios as scenarios
from oracle_language import (
    Access,
    Barrier,
    Buffer,
    Exit,
    Fence,
    If,
    Index,
    Program,
    Statement,
    SyncWarp,
    Wait,
    sequences,
)
from oracle_parts import Parts

SCENARIOS = {
    scenarios.phases: 40,
    scenarios.relay: 28,
    scenarios.gather: 14,
    scenarios.lock: 8,
    scenarios.last_block: 7,
    scenarios.store_buffering: 3,
}


def generate(seed: int) -> Program:
    parts = Parts(Random(seed))
    [scenario] = parts.random.choices(list(SCENARIOS), list(SCENARIOS.values()))
    body = scenario(parts)
    for _ in range(parts.pick(0, 1, 1, 2, 2, 3, 4, 5)):
        _mutate(parts, body)
    if parts.chance(0.06):
        body.insert(parts.random.randrange(len(body)), If(parts.a_few_threads(), [Exit()]))
    program = Program(parts.blocks, parts.threads, body, parts.cooperative)
    if any(access.into == "sum" for access in program.accesses()):
        sums = Access("st", Buffer("sums", "global", parts.slots, 8), Index("gid", 1), width=8, value="sum")
        body += parts.maybe_for_some([sums], 0.15)
    if shared := program.buffers("shared"):
        body[:0] = [*map(parts.zeroing, shared), Barrier()]
    program.number_lines()
    return program


def _mutate(parts: Parts, body: list[Statement]) -> None:
    places = [
        (sequence, at)
        for sequence in sequences(body)
        for at, statement in enumerate(sequence)
        if isinstance(statement, Access | Wait | Fence | Barrier | SyncWarp) and not statement.essential
    ]
    if not places:
        return
    sequence, at = parts.pick(*places)
    statement = sequence[at]
    match statement:
        case Access() if "flags" not in statement.buffer.name:
            _mutate_data(parts, statement)
        case Access() if parts.chance(0.03):
            del sequence[at]  # its waiter hangs
        case Access():
            _weaken(parts, statement)
        case Wait() if statement.poll.op == "ld" and parts.chance(0.1):
            del sequence[at]
        case Wait():
            _weaken(parts, statement.poll)
        case Fence() if parts.chance(0.25):
            sequence.insert(parts.pick(max(at - 1, 0), at + 1), sequence.pop(at))
        case Fence() if parts.chance(0.4):
            statement.scope = "cta"
        case Fence() if parts.chance(0.3):
            statement.semantics = parts.pick("acquire", "release")
        case Barrier() if parts.chance(0.4):
            sequence[at] = SyncWarp() if parts.volatile_data else parts.pick(SyncWarp(), Fence("sc", "gpu"))
        case SyncWarp() if parts.chance(0.3):
            statement.is_vote = True
        case SyncWarp() if statement.group > 1 and parts.chance(0.5):
            statement.group //= 2
            statement.pattern = (1 << statement.group) - 1
        case _:
            del sequence[at]


def _weaken(parts: Parts, access: Access) -> None:
    if access.op in ("ld", "st") and parts.chance(0.3):
        access.semantics, access.hint = (
            "weak",
            parts.pick("", "cg") if access.buffer.space == "global" else "",
        )
    elif access.semantics in ("acquire", "release", "acq_rel") and parts.chance(0.6):
        access.semantics = parts.pick("acquire", "release") if access.semantics == "acq_rel" else "relaxed"
    else:
        access.scope = "cta"


def _mutate_data(parts: Parts, access: Access) -> None:
    index, buffer = access.index, access.buffer
    if access.into == "last" or access.value == "last+1":
        access.semantics, access.scope = "relaxed", "cta"
    elif parts.chance(0.55):
        group = min(buffer.slots, (index.mask + 1) * parts.pick(1, 1, 2, 32))
        offset, scale = index.offset + parts.pick(1, -1, 2, 32), parts.pick(index.scale, index.scale, 2, 0)
        keep = index.keep & -group
        access.index = index._replace(scale=scale, offset=offset, mask=group - 1, keep=keep)
    elif parts.chance(0.4):
        access.op, access.into = ("st", None) if access.op == "ld" else ("ld", "sum")
        access.semantics = "weak"
    elif access.semantics == "relaxed" and parts.chance(0.5):
        access.scope = "cta"
    elif isinstance(access.value, int) and parts.chance(0.6):
        access.value += 1
    else:
        parts.shape(access)
