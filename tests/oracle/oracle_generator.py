"""A program from a seed: a scenario, most often with a step or two taken away from it."""

from random import Random

import oracle_asynchronous as asynchronous
import oracle_scenarios as scenarios
from oracle_language import (
    Access,
    Address,
    Arrive,
    ArriveAfterCopies,
    Barrier,
    Buffer,
    ClusterArrive,
    ClusterWait,
    Copy,
    Exit,
    ExpectBytes,
    Fence,
    If,
    Index,
    Init,
    MbarrierStatement,
    Program,
    ProxyFence,
    Repeat,
    Statement,
    SyncWarp,
    Wait,
    WaitGroup,
    WaitPhase,
    sequences,
)
from oracle_parts import Parts

SYNCHRONOUS = {
    scenarios.phases: 24,
    scenarios.relay: 17,
    scenarios.gather: 8,
    scenarios.lock: 5,
    scenarios.last_block: 4,
    scenarios.store_buffering: 2,
}
ASYNCHRONOUS = {
    asynchronous.pipeline: 11,
    asynchronous.mixed_relay: 11,
    asynchronous.exchange: 5,
    asynchronous.multistage: 5,
    asynchronous.prefetch: 4,
    asynchronous.epilogue: 4,
}
SCENARIOS = SYNCHRONOUS | ASYNCHRONOUS


def generate(seed: int) -> Program:
    parts = Parts(Random(seed))
    [scenario] = parts.random.choices(list(SCENARIOS), list(SCENARIOS.values()))
    body = scenario(parts)
    program = Program(parts.blocks, parts.threads, body, parts.cooperative, parts.cluster)
    if scenario in ASYNCHRONOUS:
        everything = parts.chance(0.15)
        filled = [each for each in program.buffers("shared") if everything or each == parts.shared_flags]
        zeroing = [parts.zeroing(each) for each in filled if each != asynchronous.MBARRIERS]
        body[:0] = asynchronous.prologue(parts, zeroing)
    for _ in range(
        parts.pick(0, 1, 1, 2, 2, 3, 4, 5) if scenario in SYNCHRONOUS else parts.pick(0, 1, 1, 1, 2, 3)
    ):
        _mutate(parts, body)
    if parts.chance(0.06):
        body.insert(parts.random.randrange(len(body) + 1), If(parts.a_few_threads(), [Exit()]))
    if any(access.into == "sum" for access in program.accesses()):
        sums = Access("st", Buffer("sums", "global", parts.slots, 8), Index("gid", 1), width=8, value="sum")
        body += parts.maybe_for_some([sums], 0.15)
    if scenario in SYNCHRONOUS and (shared := program.buffers("shared")):
        body[:0] = [*map(parts.zeroing, shared), Barrier()]
    program.number_lines()
    return program


def _mutate(parts: Parts, body: list[Statement]) -> None:
    places = [
        (sequence, at)
        for sequence in sequences(body)
        for at, statement in enumerate(sequence)
        if not (isinstance(statement, If | Repeat) or statement.essential)
    ]
    if not places:
        return
    # A pipeline has many of these, and one that is wrong ends it before anything else can go wrong.
    [(sequence, at)] = parts.random.choices(
        places, [0.2 if isinstance(one[at], Init) else 1 for one, at in places]
    )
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
        case Barrier() | SyncWarp():
            _mutate_barrier(parts, sequence, at)
        case _ if parts.chance(0.25):
            sequence.insert(max(0, at + parts.pick(-2, -1, -1, 1, 1, 2)), sequence.pop(at))
        case Fence() if parts.chance(0.4):
            statement.scope = parts.pick("cta", "cta", "cluster")
        case Fence() if parts.chance(0.3):
            statement.semantics = parts.pick("acquire", "release")
        case ClusterWait() if parts.chance(0.4):
            statement.aligned, sequence[at] = False, If(parts.some_threads(), [statement])
        case _ if parts.chance(0.25) or not _mutate_asynchronous(parts, statement):
            del sequence[at]


def _mutate_barrier(parts: Parts, sequence: list[Statement], at: int) -> None:
    match statement := sequence[at]:
        case Barrier() if parts.chance(0.4):
            sequence[at] = SyncWarp() if parts.volatile_data else parts.pick(SyncWarp(), Fence("sc", "gpu"))
        case SyncWarp() if parts.chance(0.3):
            statement.is_vote = True
        case SyncWarp() if statement.group > 1 and parts.chance(0.5):
            statement.group //= 2
            statement.pattern = (1 << statement.group) - 1
        case _:
            del sequence[at]


def _mutate_asynchronous(parts: Parts, statement: Statement) -> bool:
    """False if it can only be deleted."""
    match statement:
        case Copy() if statement.mbarrier and parts.chance(0.2):
            statement.mbarrier = _neighbour(parts, statement.mbarrier)
        case Copy() if statement.source and parts.chance(0.4):
            statement.source = _shifted(parts, statement.source, statement.size)
        case Copy():
            statement.target = _shifted(parts, statement.target, statement.size)
        case WaitGroup(is_bulk=True, reads_only=False) if parts.chance(0.5):
            statement.reads_only = True
        case WaitGroup() if parts.chance(0.15):
            statement.pending, statement.is_bulk, statement.reads_only = 0, not statement.is_bulk, False
        case WaitGroup():
            statement.pending = 0 if statement.pending is None else statement.pending + 1
        case ProxyFence():
            statement.space = "shared" if statement.space == "global" else "global"
        case ClusterArrive():
            statement.semantics = "relaxed"
        case Init():
            statement.count += parts.pick(1, -1)
        case MbarrierStatement() if parts.chance(0.1):
            statement.mbarrier = _neighbour(parts, statement.mbarrier)
        case Arrive() | WaitPhase() if parts.chance(0.55):
            statement.semantics = "relaxed"
        case Arrive() | WaitPhase() if statement.scope != "cta" and parts.chance(0.5):
            statement.scope = "cta"
        case Arrive() | WaitPhase() if parts.cluster > 1 and parts.chance(0.2):
            other = None if statement.mbarrier.peer else asynchronous.peer(parts, 1)
            statement.mbarrier = statement.mbarrier._replace(peer=other)
        case Arrive() | ExpectBytes() if statement.size:
            statement.size = parts.pick(statement.size // 2, statement.size + 16)
        case Arrive():
            statement.count, statement.drops = parts.pick(
                (statement.count + 1, False), (statement.count, True)
            )
        case ArriveAfterCopies():
            statement.increments = not statement.increments
        case WaitPhase(parity=Index() as parity):
            flipped = parity._replace(offset=parity.offset + (1 << parity.shift), mask=1)
            statement.parity = parts.pick(flipped, Index(offset=parts.pick(0, 1)))
        case _:
            return False
    return True


def _shifted(parts: Parts, address: Address, size: int) -> Address:
    """The same place on every trip, or one that is a copy's length away."""
    base, slots = address.base or Index(), max(1, size // address.buffer.stride)
    if base.step and parts.chance(0.5):
        return address._replace(base=base._replace(step=0, scale=parts.pick(0, base.scale)))
    return address._replace(base=base._replace(offset=base.offset + parts.pick(slots, base.step or slots)))


def _neighbour(parts: Parts, mbarrier: Address) -> Address:
    """That of the first stage, or the next mbarrier, whatever it is for."""
    if mbarrier.base and parts.chance(0.7):
        return mbarrier._replace(base=None)
    return mbarrier._replace(index=Index(offset=mbarrier.index.offset + 1))


def _weaken(parts: Parts, access: Access) -> None:
    if access.op in ("ld", "st") and parts.chance(0.3):
        access.semantics, access.hint = (
            "weak",
            parts.pick("", "cg") if access.buffer.space == "global" else "",
        )
    elif access.semantics in ("acquire", "release", "acq_rel") and parts.chance(0.6):
        access.semantics = parts.pick("acquire", "release") if access.semantics == "acq_rel" else "relaxed"
    else:
        access.scope = parts.pick("cta", "cta", "cluster")


def _mutate_data(parts: Parts, access: Access) -> None:
    index, buffer = access.index, access.buffer
    if access.into == "last" or access.value == "last+1":
        access.semantics, access.scope = "relaxed", "cta"
    elif access.base and parts.chance(0.3):
        access.base = _shifted(parts, access.address, 0).base
    elif access.peer and parts.chance(0.4):
        access.peer = parts.pick(None, Index(), asynchronous.peer(parts, 1))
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
