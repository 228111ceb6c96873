"""Kernels that synchronise properly, or very nearly. Each function gives the body of one."""

from dataclasses import replace
from itertools import pairwise

from oracle_language import (
    Access,
    Among,
    Barrier,
    Below,
    Buffer,
    Exit,
    Fence,
    If,
    Index,
    LastIs,
    Repeat,
    Statement,
    SyncWarp,
    Wait,
)
from oracle_parts import Parts, among, word


def phases(parts: Parts) -> list[Statement]:
    """Groups of threads trade slots, with a barrier for the group between one phase and the next."""
    group = parts.pick(2, 4, 16, 32, 32, parts.pitch, parts.pitch, parts.pitch, parts.slots, parts.slots)
    if parts.threads == 100 and parts.chance(0.6):
        group = 64
    group = min(group, parts.slots)
    in_block = group <= parts.pitch
    parts.volatile_data = in_block and parts.chance(0.15)
    buffers = [parts.data(name, may_be_shared=in_block) for name in ("a", "b")[: parts.pick(1, 1, 2)]]
    active = (
        Below(Index(scale=1, mask=31), parts.pick(2, 4)) if parts.threads > 32 and parts.chance(0.5) else None
    )
    body: list[Statement] = []
    for _ in range(parts.pick(2, 2, 3)):
        work = [statement for buffer in buffers for statement in _phase(parts, buffer, group)]
        body += [If(active, work)] if active else work
        body += _separator(parts, group)
    if parts.chance(0.25):
        return [Repeat(parts.pick(2, 3), body)]
    if in_block and parts.chance(0.15):
        body.insert(parts.pick(0, 0, 1, 2), If(parts.some_threads(), [Exit()]))
    return body


def _phase(parts: Parts, buffer: Buffer, group: int) -> list[Statement]:
    mode = parts.pick("own", "own", "own", "own", "read", "read", "atomic", "one value")
    if mode == "read":
        work = [parts.touch("ld", buffer, parts.within(buffer, group, distinct=False)) for _ in range(2)]
    elif mode == "atomic" and buffer.stride >= 4:
        first = parts.touch("red.add", buffer, parts.within(buffer, group, distinct=False))
        first.scope = parts.scope(group <= parts.pitch)
        other = parts.within(buffer, group, distinct=False)
        work = [first, replace(first, op=parts.pick("atom.add", "atom.add", "ld"), index=other)]
    elif mode == "one value":
        first = parts.touch("st", buffer, parts.within(buffer, group, distinct=False))
        first.value = parts.pick(0, 1, 2)
        work = [first, replace(first, op=parts.pick("ld", "st"))]
        work[1].into = "sum" if work[1].op == "ld" else None
        return parts.maybe_for_some(work[: parts.pick(1, 2)], 0.3)
    else:
        index = parts.within(buffer, group, distinct=True)
        work = [parts.touch(op, buffer, index) for op in (parts.any_op(), parts.any_op(), parts.any_op())]
    work = work[: parts.pick(1, 1, 2, 2, 3)]
    if len(work) == 2 and parts.chance(0.2):
        return [If(parts.some_threads(), work[:1], work[1:])]
    if parts.chance(0.2):
        work[0].guard = parts.some_threads()
    return parts.maybe_for_some(work, 0.15)


def _separator(parts: Parts, group: int) -> list[Statement]:
    if group > parts.pitch:
        return _grid_barrier(parts)
    if group <= 32 and parts.chance(0.8):
        lanes = parts.pick(group, 32)
        barrier = SyncWarp((1 << lanes) - 1, lanes)
    elif group == 64 and parts.threads == 100:
        return [Barrier(1, 64, per_pair=True)]
    else:
        barrier = parts.block_barrier()
    if parts.chance(0.15):  # the threads meet from two different instructions
        if isinstance(barrier, Barrier):
            barrier.aligned = False
        return [
            If(parts.some_threads(), [replace(barrier, essential=True)], [replace(barrier, essential=True)])
        ]
    return [barrier]


def _grid_barrier(parts: Parts) -> list[Statement]:
    parts.cooperative = True
    buffer, first = parts.flag_words(3, one_block=False)
    counter = word(first)._replace(step=1)
    everyone = parts.threads <= 4 and parts.chance(0.4)
    arrival = parts.relaxed(parts.pick("atom.add", "red.add"), buffer, counter, False)
    wait = Wait(
        parts.relaxed("ld", buffer, counter, False), parts.blocks * (parts.threads if everyone else 1)
    )
    leader = among(parts.pick(0, parts.threads - 1), of="tid")
    if not everyone and parts.chance(0.3):  # the fences are every thread's own, on one side or both
        before, after = parts.pick((1, 1), (1, 0), (0, 1))
        inner = [Fence("sc", "gpu"), arrival, wait, Fence("sc", "gpu")][before : 4 - after]
        middle = [parts.block_barrier(), If(leader, inner), parts.block_barrier()]
        return [Fence("sc", "gpu"), *middle, Fence("sc", "gpu")][1 - before : 4 + after]
    meeting = parts.releasing(arrival, False) + parts.acquiring(wait, False)
    if everyone:
        return meeting
    return [parts.block_barrier(), If(leader, meeting), parts.block_barrier()]


def relay(parts: Parts) -> list[Statement]:
    """Teams of lanes hand the same slots on, each to the next, by any means that orders them."""
    width, teams, buffer = _teams(parts)
    body = [_turn(parts, buffer, teams[0], width, parts.pick("st", "st", "ld"), parts.any_op())]
    for number, (giver, taker) in enumerate(pairwise(teams), 1):
        body += handover(parts, giver, taker, width, number)
        if number == len(teams) - 1 or parts.chance(0.5):
            body.append(_turn(parts, buffer, taker, width, parts.any_op(), parts.any_op()))
    return body


def gather(parts: Parts) -> list[Statement]:
    """Teams read, or add to, the same slots at once. Each then tells one more, which overwrites them."""
    width, [*givers, taker], buffer = _teams(parts)
    op = parts.pick("ld", "ld", "red.add", "atom.add") if parts.stride >= 4 else "ld"
    first = _turn(parts, buffer, givers[0], width, op)
    first.body[0].scope = "gpu"
    if op != "ld":
        first.body[0].into = None
    body = [If(among(team, width), [replace(first.body[0])]) for team in givers]
    if parts.chance(0.5):  # from one line
        body = [If(Among(tuple(givers), width), first.body)]
    for number, giver in enumerate(givers, 1):
        body += handover(parts, giver, taker, width, number)
    return [*body, _turn(parts, buffer, taker, width, "st")]


def _teams(parts: Parts) -> tuple[int, list[int], Buffer]:
    width = parts.pick(*(each for each in (1, 1, 1, 2, 4, 32) if each <= parts.threads))
    teams = [_team(parts, width) for _ in range(parts.pick(2, 2, 3, 3, 4, 5))]
    blocks = [team // parts.pitch for team in teams]
    parts.cooperative |= blocks != sorted(blocks)
    return width, teams, parts.data("a", may_be_shared=len(set(blocks)) == 1)


def _turn(parts: Parts, buffer: Buffer, team: int, width: int, *ops: str) -> If:
    index = Index("gid", 1, 0, width - 1)
    return If(among(team, width), [parts.touch(op, buffer, index) for op in ops[: parts.pick(1, 1, 2)]])


def _team(parts: Parts, width: int) -> int:
    firsts = range(0, parts.threads - width + 1, width)
    return parts.random.randrange(parts.blocks) * parts.pitch + parts.pick(*firsts[:2], *firsts[-2:])


def handover(parts: Parts, giver: int, taker: int, width: int, number: int) -> list[Statement]:
    block = giver // parts.pitch
    if block != taker // parts.pitch or parts.chance(0.45):
        return _signal(parts, giver, taker, width)
    warps = [team - team % parts.pitch % 32 for team in (giver, taker)]
    span = min(32, parts.pitch)
    if parts.chance(0.35):
        return [parts.block_barrier()]
    if warps[0] == warps[1]:
        lanes = sum({((1 << width) - 1) << (team - warps[0]) for team in (giver, taker)})
        meeting = SyncWarp(lanes, essential=True)
        return [either(among(giver, width), [meeting], among(taker, width), [replace(meeting)])]
    modes = parts.pick(("arrive", "sync"), ("arrive", "sync"), ("sync", "sync"), ("sync", "arrive"))
    sides = [[Barrier(number, 64, mode, essential=True)] for mode in modes]
    return [either(among(warps[0], span), sides[0], among(warps[1], span), sides[1])]


def either(first: Below, then: list[Statement], second: Below, otherwise: list[Statement]) -> If:
    return If(first, then, [If(second, otherwise)])


def _signal(parts: Parts, giver: int, taker: int, width: int) -> list[Statement]:
    one_block = giver // parts.pitch == taker // parts.pitch
    style = parts.pick("flag", "flag", "flag", "twice", "passed on", "counter")
    buffer, first = parts.flag_words(width, one_block=one_block and style != "passed on")
    index = Index("gid", 0, first, keep=0 if style == "counter" else width - 1)
    op = parts.pick("atom.add", "red.add", *(() if style == "counter" else ("st", "st", "st", "atom.exch")))
    giving = parts.releasing(parts.relaxed(op, buffer, index, one_block), one_block)
    between: list[Statement] = []
    if style == "twice":
        giving.append(parts.relaxed("st", buffer, index, one_block, value=2))
    elif style == "passed on":  # an atomic carries the release on; a store does not
        parts.cooperative = True
        op = parts.pick("atom.add", "red.add", "atom.exch", "st")
        onward = parts.relaxed(op, buffer, index, False, value=1 if op.endswith("add") else 2)
        seen = Wait(parts.relaxed("ld", buffer, index, False), 1, essential=True)
        between.append(If(among(_team(parts, width), width), [seen, onward]))
    poll = parts.relaxed(parts.pick("ld", "ld", "ld", "atom.add"), buffer, index, one_block, value=0)
    until = {"flag": 1, "counter": width}.get(style, 2)
    taking = parts.acquiring(Wait(poll, until), one_block)
    if style == "flag" and parts.chance(0.15):  # the flag is reset, with a plain store
        taking.append(Access("st", buffer, index, value=0, essential=True))
    if giver != taker and not between and parts.chance(0.4):  # the wait comes first in the text
        return [either(among(taker, width), taking, among(giver, width), giving)]
    return [If(among(giver, width), giving), *between, If(among(taker, width), taking)]


def _increment(parts: Parts, buffer: Buffer, index: Index) -> list[Statement]:
    load = Access("ld", buffer, index, width=min(4, buffer.stride), into="last", generic=parts.chance(0.2))
    return [load, replace(load, op="st", value="last+1", into=None)]


def lock(parts: Parts) -> list[Statement]:
    """A few threads of each block add to one slot under a spin lock, or under a ticket lock."""
    one_block = parts.blocks == 1
    flags, first = parts.flag_words(2, one_block=one_block)
    held, buffer = word(first), parts.data("a", may_be_shared=one_block)
    work = _increment(parts, buffer, word(0))
    if parts.chance(0.3):
        parts.cooperative = True
        ticket = parts.relaxed("atom.add", flags, word(first + 1), one_block, into="last", essential=True)
        enter = [
            ticket,
            *parts.acquiring(Wait(parts.relaxed("ld", flags, held, one_block), "last"), one_block),
        ]
        leave = parts.relaxed(parts.pick("atom.add", "red.add"), flags, held, one_block)
    else:
        attempt = parts.relaxed(parts.pick("atom.cas", "atom.cas", "atom.exch"), flags, held, one_block)
        enter = parts.acquiring(Wait(attempt, 0), one_block)
        leave = parts.relaxed(parts.pick("atom.exch", "st"), flags, held, one_block, value=0)
    leave = parts.releasing(leave, one_block)
    if parts.chance(0.25):  # one thread holds the lock for its whole block
        leader, worker = among(0, of="tid"), among(parts.threads - 1, of="tid")
        return [
            If(leader, enter),
            parts.block_barrier(),
            If(worker, work),
            parts.block_barrier(),
            If(leader, leave),
        ]
    turn = [*enter, *work, *leave]
    contenders = Below(Index(scale=1, mask=31), 2 if parts.threads <= 32 else parts.pick(1, 2))
    return [If(contenders, [Repeat(2, turn)] if parts.chance(0.2) else turn)]


def last_block(parts: Parts) -> list[Statement]:
    """Each block stores its results and takes a ticket. The last to do so updates another block's."""
    buffer, one_block = parts.data("a", may_be_shared=False), parts.blocks == 1
    flags, first = parts.flag_words(1, one_block=False)
    ticket = parts.relaxed("atom.add", flags, word(first), one_block, into="last")
    if parts.chance(0.4):
        ticket.semantics = "acq_rel"
        taking = [ticket]
    else:
        taking = [parts.fence(one_block, "release"), ticket, parts.fence(one_block, "acquire")]
    parts.words_taken[parts.shared_flags] = 1
    broadcast = Access("ld", parts.shared_flags, word(0), into="last", essential=True)
    taking.append(replace(broadcast, op="st", value="last+1", into=None))
    leader, few = among(0, of="tid"), among(0, min(parts.threads, 4), "tid")
    everyones = Index("tid", 0, 0, parts.slots - 1, parts.pitch - 1, parts.pitch)
    finish = [If(few, [Repeat(parts.blocks, _increment(parts, buffer, everyones))])]
    if parts.chance(0.5):
        finish.append(If(leader, [Access("st", flags, word(first), value=0)]))
    return [
        If(few, [parts.touch("st", buffer, Index("gid", 1))]),
        *([parts.fence(one_block, "release")] if parts.chance(0.3) else []),
        parts.block_barrier(),
        If(leader, taking),
        Barrier(essential=True),
        broadcast,
        If(LastIs(parts.blocks), finish),
    ]


def store_buffering(parts: Parts) -> list[Statement]:
    """Dekker's protocol: each of two threads raises its flag, and goes in if the other's is down."""
    first, second = parts.random.sample(
        [block * parts.pitch + tid for block in range(parts.blocks) for tid in (0, parts.threads - 1)], 2
    )
    one_block = first // parts.pitch == second // parts.pitch
    flags, base = parts.flag_words(2, one_block=one_block)
    buffer, scope = parts.data("a", may_be_shared=one_block), parts.scope(one_block)

    def side(own: int) -> list[Statement]:
        mine, theirs = word(base + own), word(base + 1 - own)
        lower = Access("st", flags, mine, semantics="release", scope=scope, value=0)
        return [
            Access("st", flags, mine, semantics="relaxed", scope=scope),
            Fence("sc", scope),
            Access("ld", flags, theirs, semantics="acquire", scope=scope, into="last"),
            If(LastIs(0), _increment(parts, buffer, word(0))),
            lower,
        ]

    return [either(among(first), side(0), among(second), side(1))]
