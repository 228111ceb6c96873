"""Kernels with copies, mbarriers and clusters that synchronise properly. Each scenario gives a body."""

from dataclasses import replace
from itertools import pairwise

from oracle_language import (
    Access,
    Address,
    Arrive,
    ArriveAfterCopies,
    Below,
    Buffer,
    ClusterArrive,
    ClusterWait,
    Commit,
    Copy,
    ExpectBytes,
    Fence,
    If,
    Index,
    Init,
    InitFence,
    ProxyFence,
    Repeat,
    Statement,
    SyncWarp,
    Wait,
    WaitGroup,
    WaitPhase,
    power_of_two,
)
from oracle_parts import Parts, among, word
from oracle_scenarios import either, handover

MBARRIERS = Buffer("mbarriers", "shared", 16, 8)
MOST_TILES = 8  # that a block takes from a global buffer
PIECE = 16  # bytes, of a bulk copy


def peer(parts: Parts, distance: int) -> Index:
    return Index("block", 1, distance, parts.cluster - 1)


def mbarriers(parts: Parts, count: int, stages: int = 1) -> Address:
    """One for each stage. The prologue initialises them."""
    first = sum(several for _, several, _ in parts.mbarrier_counts)
    parts.mbarrier_counts.append((Address(MBARRIERS, word(first)), stages, count))
    return Address(MBARRIERS, word(first), Index(step=1, mask=stages - 1) if stages > 1 else None)


def prologue(parts: Parts, zeroing: list[Statement]) -> list[Statement]:
    """Makes the mbarriers, and what was zeroed, known to the block or the cluster."""
    inits: list[Statement] = [
        Init(first._replace(index=word(first.index.offset + stage)), count)
        for first, stages, count in parts.mbarrier_counts
        for stage in range(stages)
    ]
    leader = among(parts.pick(0, 0, parts.threads - 1), of="tid")
    body = [*zeroing, ProxyFence()] if zeroing else []
    if parts.cluster > 1 and not zeroing and parts.chance(0.5):
        opening = [ClusterArrive("relaxed", parts.chance(0.5)), ClusterWait(parts.chance(0.5))]
        return [If(leader, [*inits, InitFence()]), *opening] if inits else opening
    body += [If(leader, inits)] if inits else []
    if parts.cluster > 1:
        return body + cluster_barrier(parts)
    return [*body, parts.block_barrier()] if body else []


def cluster_barrier(parts: Parts, between: tuple[Statement, ...] = ()) -> list[Statement]:
    aligned = parts.chance(0.4)
    if parts.chance(0.2):
        fence = Fence(parts.pick("acq_rel", "release", "sc"), parts.pick("cluster", "cluster", "gpu"))
        return [fence, ClusterArrive("relaxed", aligned), *between, ClusterWait(aligned)]
    return [ClusterArrive(aligned=aligned), *between, ClusterWait(aligned)]


def _farewell(parts: Parts) -> list[Statement]:
    """No block exits while another may still reach it. One waiter in each is enough for that."""
    wait = ClusterWait()
    waiting = If(among(parts.pick(0, parts.threads - 1), of="tid"), [wait]) if parts.chance(0.2) else wait
    return [ClusterArrive(parts.pick("release", "relaxed")), waiting] if parts.cluster > 1 else []


def _scope(parts: Parts, is_remote: bool) -> str:
    return (
        parts.pick("cluster", "cluster", "cluster", "cta")
        if is_remote
        else parts.pick("cta", "cta", "cluster")
    )


def arriving(parts: Parts, mbarrier: Address, **fields) -> list[Statement]:
    is_remote = mbarrier.peer is not None
    arrival = Arrive(mbarrier, scope=_scope(parts, is_remote), **fields)
    if parts.chance(0.15):
        arrival.semantics = "relaxed"
        return [Fence(parts.pick("release", "acq_rel"), "cluster" if is_remote else arrival.scope), arrival]
    return [arrival]


def waiting(
    parts: Parts, mbarrier: Address, parity: Index | None, *, is_remote: bool = False
) -> list[Statement]:
    test = parts.pick("try_wait", "try_wait", "test_wait")
    wait = WaitPhase(mbarrier._replace(peer=None), parity, scope=_scope(parts, is_remote), test=test)
    if parts.chance(0.15):
        wait.semantics = "relaxed"
        return [wait, Fence(parts.pick("acquire", "acq_rel"), "cluster" if is_remote else wait.scope)]
    return [wait]


def proxy_fence(parts: Parts, space: str) -> ProxyFence:
    return ProxyFence(parts.pick("", space))


class Team:
    """Neighbouring threads of each block, one for each slot of a tile. They may lie in two warps."""

    def __init__(self, parts: Parts, first: int, width: int) -> None:
        self.parts, self.first, self.width = parts, first, width
        self.members = among(first, width, "tid")
        self.leader = among(first + parts.pick(0, 0, width - 1), of="tid")

    @property
    def is_in_one_warp(self) -> bool:
        return self.first // 32 == (self.first + self.width - 1) // 32

    def do(self, body: list[Statement]) -> list[Statement]:
        return [If(self.members, body)] if self.width < self.parts.threads else body

    def lead(self, body: list[Statement]) -> list[Statement]:
        return [If(self.leader, body)] if self.width > 1 else body

    def slot(self, *, own: bool) -> Index:
        """Each member has a different one."""
        scale, offset = (1, 0) if own else (self.parts.pick(1, -1, 5), self.parts.pick(0, 1, 1, 2))
        return Index("tid", scale, offset, self.width - 1)

    def meet(self) -> list[Statement]:
        """A barrier for the members alone."""
        parts = self.parts
        if self.width == 1:
            return []
        if self.width == parts.threads and parts.chance(0.6):
            return [parts.block_barrier()]
        if self.is_in_one_warp and parts.chance(0.8):
            return [SyncWarp(((1 << self.width) - 1) << self.first % 32)]
        mbarrier = mbarriers(parts, self.width)
        return [*arriving(parts, mbarrier), *waiting(parts, mbarrier, None)]

    def signal(
        self, stages: int, to: Index | None = None, fans_out: int = 1
    ) -> tuple[Address, list[Statement]]:
        """An mbarrier, and how the members arrive on it: each for itself, or one for all."""
        parts, one_for_all = self.parts, self.parts.chance(0.5)
        weight = parts.pick(1, 1, 1, 2)
        mbarrier = mbarriers(parts, (1 if one_for_all else self.width) * weight * fans_out, stages)
        peers = [to] if fans_out == 1 else [word(rank) for rank in range(fans_out)]
        body = [one for each in peers for one in arriving(parts, mbarrier._replace(peer=each), count=weight)]
        return mbarrier, [*self.meet(), *self.lead(body)] if one_for_all else body


class Tiles:
    """A ring of stages in shared memory, and a run of tiles in global memory for each block."""

    def __init__(self, parts: Parts, width: int, *, is_bulk: bool) -> None:
        self.parts, self.width = parts, width
        self.stages = parts.pick(1, 2, 2, 2, 4)
        self.trips = self.stages + parts.pick(0, 1, 1, 2) if self.stages > 1 else parts.pick(2, 3)
        parts.stride = parts.pick(*(each for each in (4, 8, 16) if not is_bulk or each * width >= PIECE))
        self.size = width * parts.stride

    def stage(self, ahead: int = 0, name: str = "tile") -> Address:
        buffer = Buffer(name, "shared", self.width * self.stages, self.parts.stride)
        return Address(buffer, word(0), Index(offset=ahead * self.width, step=self.width))

    def in_global(self, name: str, ahead: int = 0) -> Address:
        each = self.width * MOST_TILES
        buffer = Buffer(name, "global", each * power_of_two(self.parts.blocks), self.parts.stride)
        return Address(buffer, word(0), Index("block", each, ahead * self.width, step=self.width))

    def parity(self, flipped: bool = False) -> Index:
        return Index(offset=flipped * self.stages, step=1, shift=self.stages.bit_length() - 1, mask=1)


def touch(parts: Parts, op: str, tile: Address, slot: Index) -> Access:
    access = parts.touch(op, tile.buffer, slot)
    access.base, access.peer = tile.base, tile.peer
    if op == "st" and tile.buffer.space == "shared":  # all of the slot, or what is read is uninitialised
        access.width = min(tile.buffer.stride, parts.pick(4, 8, 8))
        access.count, access.offset = tile.buffer.stride // access.width, 0
    return access


def copy_slot(target: Address, source: Address, slot: Index) -> Copy:
    return Copy("cp.async", target._replace(index=slot), source._replace(index=slot), target.buffer.stride)


def bulk_load(parts: Parts, target: Address, source: Address, size: int, full: Address) -> list[Statement]:
    """One arrival, and the bytes in one copy or two."""
    signal = full._replace(peer=target.peer)
    copies: list[Statement] = [Copy("bulk", target, source, size, signal)]
    if size > PIECE and parts.chance(0.25):
        half = word(size // 2 // target.buffer.stride)
        copies[0].size //= 2
        copies.append(
            replace(copies[0], target=target._replace(index=half), source=source._replace(index=half))
        )
    if parts.chance(0.25):
        return [ExpectBytes(signal, size), *copies, *arriving(parts, signal)]
    arrival = arriving(parts, signal, size=size)
    return [*copies, *arrival] if parts.chance(0.15) else [*arrival, *copies]


def _width(parts: Parts) -> int:
    return 32 if parts.chance(0.03) else parts.pick(1, 2, 2, 4, 4, 8)


def _lone_team(parts: Parts, blocks: int, cluster: int = 1) -> Team:
    width = _width(parts)
    first = 32 - width // 2 if width > 1 and parts.chance(0.3) else 0
    parts.launch(blocks, first + width, cluster)
    return Team(parts, first, width)


def multistage(parts: Parts) -> list[Statement]:
    """cp.async keeps some stages ahead of the reads, and waits for all but the newest groups."""
    team = _lone_team(parts, parts.pick(1, 1, 2))
    tiles, own = Tiles(parts, team.width, is_bulk=False), parts.chance(0.2)
    ahead = tiles.stages - 1

    def fetch(lead: int) -> list[Statement]:
        return [copy_slot(tiles.stage(lead), tiles.in_global("input", lead), team.slot(own=True)), Commit()]

    def meet() -> list[Statement]:
        return [] if own else team.meet()

    work = [touch(parts, "ld", tiles.stage(), team.slot(own=own))]
    if parts.chance(0.3):  # the result goes to the output, or replaces what was copied
        work.append(touch(parts, "st", tiles.in_global(parts.pick("input", "output")), team.slot(own=True)))
    if ahead and parts.chance(0.5):
        loop = [WaitGroup(ahead - 1), *meet(), *fetch(ahead), *work]
    else:
        loop = [*fetch(ahead), WaitGroup(ahead), *meet(), *work, *meet()]
    body = [*([Repeat(ahead, fetch(0))] if ahead else []), Repeat(tiles.trips, loop)]
    if parts.chance(0.4):  # the stages are put to another use
        body += [
            WaitGroup(parts.pick(0, None)),
            *meet(),
            touch(parts, "st", tiles.stage(1), team.slot(own=own)),
        ]
    return team.do(body)


def pipeline(parts: Parts) -> list[Statement]:
    """Producers fill stages and consumers empty them, in one block or two, with an mbarrier each way."""
    means = parts.pick(
        "bulk", "bulk", "bulk", "cp.async", "cp.async", "stores", "st.async", "multicast", "forwarded"
    )
    is_remote = means in ("multicast", "forwarded", "st.async") or (
        means != "cp.async" and parts.chance(0.25)
    )
    cluster = parts.pick(2, 2, 2, 4) if is_remote and means != "multicast" else 2 if is_remote else 1
    width = min(_width(parts), 32 // cluster**2)
    firsts = parts.pick((0, width), (width, 0), (0, 32), (32, 0), (0, max(width, 32 - width // 2)))
    firsts = (0, width) if cluster == 4 else firsts
    parts.launch(cluster * (parts.pick(1, 1, 2) if max(firsts) < 8 else 1), max(firsts) + width, cluster)
    producers, consumers = (Team(parts, first, width) for first in firsts)
    tiles = Tiles(parts, width, is_bulk=True)
    if means == "st.async":
        parts.stride = max(8, parts.stride)
        tiles.size = width * parts.stride
    onward, back = (peer(parts, 1), peer(parts, -1)) if is_remote else (None, None)
    has_header = parts.chance(0.4)  # an ordinary store, which the end of a copy does not publish
    full, filling = _filling(producers, tiles, means, onward, must_release=has_header and parts.chance(0.6))
    empty, releasing = consumers.signal(tiles.stages, back, cluster if means == "multicast" else 1)
    if means in ("bulk", "multicast", "forwarded") and parts.chance(0.8):
        parts.pick(releasing, filling).insert(0, proxy_fence(parts, "shared"))
    using: list[Statement] = [touch(parts, "ld", tiles.stage(), consumers.slot(own=False))]
    if parts.chance(0.2):  # the stage goes out again in a bulk copy
        store = Copy("bulk", tiles.in_global("output"), tiles.stage(), tiles.size)
        outgoing = [proxy_fence(parts, "shared"), store, Commit(True), WaitGroup(0, True, parts.chance(0.7))]
        using = consumers.lead(outgoing) + using[: parts.pick(0, 1)]
    if has_header:
        header = tiles.stage(name="header")
        where = header._replace(peer=None if means == "multicast" else onward)
        filling[:0] = producers.lead([touch(parts, "st", where, word(0))])
        using.append(touch(parts, "ld", header, word(0)))
    producing = [*waiting(parts, empty, tiles.parity(True), is_remote=is_remote), *filling]
    consuming = [*waiting(parts, full, tiles.parity(), is_remote=is_remote), *using, *releasing]
    active = producers.leader if means in ("bulk", "multicast") else producers.members
    loops = [[Repeat(tiles.trips, each)] for each in (producing, consuming)]
    if parts.chance(0.5):
        return [either(active, loops[0], consumers.members, loops[1]), *_farewell(parts)]
    return [either(consumers.members, loops[1], active, loops[0]), *_farewell(parts)]


def _filling(
    team: Team, tiles: Tiles, means: str, to: Index | None, *, must_release: bool
) -> tuple[Address, list[Statement]]:
    parts, target, source = team.parts, tiles.stage()._replace(peer=to), tiles.in_global("input")
    slot = team.slot(own=False)
    if means == "stores" or (means == "cp.async" and parts.chance(0.3)):
        full, signalling = team.signal(tiles.stages, to)
        work = [copy_slot(target, source, slot), WaitGroup(None)]
        return full, ([touch(parts, "st", target, slot)] if means == "stores" else work) + signalling
    if means == "cp.async":
        increments = parts.chance(0.5)
        releases = increments or must_release
        full = mbarriers(parts, team.width * (releases + (not increments)), tiles.stages)
        copying = [copy_slot(target, source, slot), ArriveAfterCopies(full, increments)]
        return full, copying + (arriving(parts, full) if releases else [])
    full = mbarriers(parts, team.width if means == "st.async" else 1, tiles.stages)
    if means == "st.async":
        signal = full._replace(peer=to)
        store = Copy("st.async", target._replace(index=slot), None, 8, signal)
        return full, [*arriving(parts, signal, size=8), store]
    if means == "multicast":  # each block expects the whole tile, and the first fetches it for all
        fetch = Copy("bulk", tiles.stage(), source, tiles.size, full, (1 << parts.cluster) - 1)
        return full, [*arriving(parts, full, size=tiles.size), If(Below(peer(parts, 0), 1), [fetch])]
    if means == "bulk":
        return full, bulk_load(parts, target, source, tiles.size, full)
    source = tiles.stage(name="outgoing")
    sending = team.lead(bulk_load(parts, target, source, tiles.size, full))
    return full, [touch(parts, "st", source, slot), proxy_fence(parts, "shared"), *team.meet(), *sending]


def prefetch(parts: Parts) -> list[Statement]:
    """One of the readers issues the bulk copies, some stages ahead, and a barrier frees each stage."""
    team = _lone_team(parts, parts.pick(1, 1, 2))
    tiles = Tiles(parts, team.width, is_bulk=True)
    full = mbarriers(parts, 1, tiles.stages)

    def fetch(lead: int) -> list[Statement]:
        return bulk_load(parts, tiles.stage(), tiles.in_global("input", lead), tiles.size, full)

    work: list[Statement] = [touch(parts, "ld", tiles.stage(), team.slot(own=True))]
    if parts.chance(0.3):
        work.append(touch(parts, "st", tiles.stage(), team.slot(own=True)))
    refill = fetch(tiles.stages)
    if parts.chance(0.85):
        side, at = parts.pick((work, len(work)), (refill, 0))
        side.insert(at, proxy_fence(parts, "shared"))
    more = Below(Index(step=1), max(1, tiles.trips - tiles.stages))
    loop = [*waiting(parts, full, tiles.parity()), *work, *team.meet(), If(more, team.lead(refill))]
    trips = max(tiles.trips, tiles.stages + 1)
    return team.do([*team.lead([Repeat(tiles.stages, fetch(0))]), Repeat(trips, loop)])


def epilogue(parts: Parts) -> list[Statement]:
    """Stages are written and go out in bulk copies, whose reads must end before a stage is written again."""
    team = _lone_team(parts, parts.pick(1, 1, 2))
    tiles, result = Tiles(parts, team.width, is_bulk=True), None
    output, slot = tiles.in_global("output"), team.slot(own=False)
    each_its_own = parts.stride == PIECE and parts.chance(0.3)
    lead, meet = (list, list) if each_its_own else (team.lead, team.meet)
    store = Copy("bulk", output, tiles.stage(), tiles.size)
    if each_its_own:
        store = Copy("bulk", output._replace(index=slot), tiles.stage()._replace(index=slot), PIECE)
    writing, sending = [touch(parts, "st", tiles.stage(), slot)], [store, Commit(True)]
    if parts.chance(0.7):
        writing.append(proxy_fence(parts, "shared"))
    else:
        sending.insert(0, proxy_fence(parts, "shared"))
    freeing = WaitGroup(tiles.stages - 1, True, parts.chance(0.8))
    loop = [*lead([freeing]), *meet(), *writing, *meet(), *lead(sending)]
    if parts.chance(0.5):
        result = touch(parts, parts.pick("ld", "ld", "st"), tiles.in_global("output", tiles.trips - 1), slot)
    last = WaitGroup(0, True, not result and parts.chance(0.5))
    return team.do([Repeat(tiles.trips, loop), *lead([last]), *([*meet(), result] if result else [])])


def exchange(parts: Parts) -> list[Statement]:
    """The blocks of a cluster work in each other's shared memory, with a cluster barrier between phases."""
    cluster = parts.pick(2, 2, 2, 4)
    team = _lone_team(parts, cluster * parts.pick(1, 1, 1, 2), cluster)
    if parts.threads > 8:
        parts.launch(2, parts.threads, 2)
    tiles = Tiles(parts, team.width, is_bulk=False)
    tile = tiles.stage()._replace(base=None, buffer=Buffer("tile", "shared", team.width, parts.stride))

    def somewhere() -> Address:
        return tile._replace(peer=parts.pick(None, peer(parts, 1), peer(parts, 1), peer(parts, -1)))

    body = team.do([touch(parts, "st", somewhere(), team.slot(own=False))])
    for _ in range(parts.pick(1, 2, 2, 3)):
        place, slot, mode = somewhere(), team.slot(own=False), parts.pick("own", "own", "read", "sum", "copy")
        if mode == "sum":
            work = [touch(parts, parts.pick("red.add", "atom.add"), tile._replace(peer=word(0)), slot)]
            work[0].scope, work[0].into = parts.pick("cluster", "cluster", "gpu"), None
        elif mode == "read":
            work = [touch(parts, "ld", where, slot) for where in (place, somewhere())]
        elif mode == "copy":
            work = [copy_slot(tile, tiles.in_global("input"), slot), WaitGroup(None)]
        else:
            work = [
                touch(parts, op, place, slot) for op in (parts.any_op(), parts.any_op())[: parts.pick(1, 2)]
            ]
        elsewhere = team.do([touch(parts, "st", tiles.in_global("output"), team.slot(own=True))])
        body += [*cluster_barrier(parts, tuple(elsewhere) if parts.chance(0.15) else ()), *team.do(work)]
    if parts.chance(0.25):  # the last exchange is by messages, whose arrival keeps each block alive
        inbox, full = Address(Buffer("inbox", "shared", team.width, 8), word(0)), mbarriers(parts, team.width)
        onward, slot = peer(parts, 1), team.slot(own=False)
        send = Copy("st.async", inbox._replace(index=slot, peer=onward), None, 8, full._replace(peer=onward))
        receiving = [
            *waiting(parts, full, word(0)),
            Access("ld", inbox.buffer, team.slot(own=False), into="sum"),
        ]
        return [*body, *cluster_barrier(parts), *team.do([*arriving(parts, full, size=8), send, *receiving])]
    return body + _farewell(parts)


def mixed_relay(parts: Parts) -> list[Statement]:
    """Teams hand one tile on, by any means that orders them. Each uses it directly or through a copy."""
    width = parts.pick(1, 1, 2, 4)
    blocks, cluster = parts.pick((1, 1), (1, 1), (2, 1), (2, 2), (2, 2), (4, 2))
    parts.launch(blocks, parts.pick(2 * width, 4 * width, *[32 + width] * (blocks < 4)), cluster)
    parts.stride, parts.cooperative = PIECE, True
    in_shared = blocks == cluster and parts.chance(0.5)
    tile = Address(Buffer("a", "shared" if in_shared else "global", width, PIECE), word(0))
    firsts = [0, width, parts.threads - width]
    teams = [
        parts.random.randrange(blocks) * parts.pitch + parts.pick(*firsts) for _ in range(parts.pick(2, 3, 3))
    ]
    turns = [_turn(parts, tile, team, width, number) for number, team in enumerate(teams)]
    body: list[Statement] = [turns[0]]
    for number, (giver, taker) in enumerate(pairwise(teams), 1):
        if any(isinstance(each, Copy) and each.kind == "bulk" for each in turns[number].body):
            giving, taking = turns[number - 1].body, turns[number].body
            side, at = parts.pick((giving, len(giving)), (taking, 0))
            side.insert(at, proxy_fence(parts, tile.buffer.space))
        body += [*_any_handover(parts, giver, taker, width, number), turns[number]]
    return body + (_farewell(parts) if in_shared or parts.mbarrier_counts else [])


def _turn(parts: Parts, tile: Address, team: int, width: int, number: int) -> If:
    """Each member has one slot of the tile, which lies in the first block if it is shared."""
    slot, in_shared = Index("tid", 1, 0, width - 1), tile.buffer.space == "shared"
    is_remote = in_shared and team >= parts.pitch
    mine = tile._replace(index=slot, peer=word(0) if is_remote else None)
    other = Address(Buffer(f"own{number}", "global" if in_shared else "shared", width, PIECE), slot)
    shared, outside = (mine, other) if in_shared else (other, mine)
    means = parts.pick("direct", "load", "store", "cp.async") if not is_remote else "direct"
    if in_shared and not number and means == "store":  # there is nothing in it yet
        means = "load"
    if means == "direct":
        ops = ("st" if not number else parts.any_op(), parts.any_op())[: parts.pick(1, 2)]
        work: list[Statement] = [touch(parts, op, mine, slot) for op in ops]
    elif means == "cp.async":
        work = [
            Copy("cp.async", shared, outside, PIECE),
            *parts.pick([WaitGroup(None)], [Commit(), WaitGroup(0)]),
        ]
    elif means == "load":
        full = mbarriers(parts, width)
        work = [*bulk_load(parts, shared, outside, PIECE, full), *waiting(parts, full, word(0))]
    else:
        work = [] if in_shared else [touch(parts, "st", shared, slot), proxy_fence(parts, "shared")]
        work += [Copy("bulk", outside, shared, PIECE), Commit(True), WaitGroup(0, True, in_shared)]
    if means in ("load", "cp.async") and parts.chance(0.6):
        work.append(touch(parts, "ld", shared, slot))
    return If(among(team, width), work)


def _any_handover(parts: Parts, giver: int, taker: int, width: int, number: int) -> list[Statement]:
    source, target = giver // parts.pitch, taker // parts.pitch
    if source // parts.cluster != target // parts.cluster or parts.chance(0.35):
        return handover(parts, giver, taker, width, number)
    if parts.cluster > 1 and parts.chance(0.25):
        return cluster_barrier(parts)
    to = word(target % parts.cluster) if source != target else None
    if to and parts.chance(0.2):  # a counter in the taker's shared memory
        flags, at = parts.shared_flags, word(parts.words_taken[parts.shared_flags])
        parts.words_taken[flags] += 1
        add = Access("red.add", flags, at, semantics="release", scope="cluster", peer=to)
        giving, taking = [add], [Wait(Access("ld", flags, at, semantics="acquire", scope="cluster"), width)]
    else:
        mbarrier = mbarriers(parts, width)
        giving = arriving(parts, mbarrier._replace(peer=to), drops=parts.chance(0.1))
        taking = waiting(parts, mbarrier, word(0), is_remote=bool(to))
    return [If(among(giver, width), giving), If(among(taker, width), taking)]
