"""A run, and its workers, blocks and warps."""

from __future__ import annotations

from typing import Annotated

from warpsan.engine.core import records
from warpsan.engine.core.ops import AccessOp, BarrierOp, CallOp, Op, Preset
from warpsan.engine.core.watch_state import Watch
from warpsan.native.dialect import U8, U32, Ptr, Ref, Struct

CHAINS = 1 << 24  # chains of strong writes in one launch
ASYNCHRONOUS_CHAINS = 1 << 29  # and keys of asynchronous operations, in a kernel that has them
NODE = 128  # bytes in a node of a clock
REVERSE_SEED = 1
MEETINGS_KEPT = 128


class Mbarrier(records.Location):
    """Its chain is the key of the copies that it counts, and its length is its phase.

    Its clocks are what has arrived so far, and what had when the last phase ended: from its own block and
    from copies, and then the same two from other blocks.
    """

    valid: U8
    owner: Block
    location: int
    expected: int
    pending: int
    bytes: int
    fenced_by: int  # warps whose fence.mbarrier_init followed its initialisation
    published: int  # the cluster barrier after which fence.mbarrier_init has made it visible
    copies_until: int  # one past the last phase that counted bytes
    seen: int  # phases whose end some thread has seen
    initialisation: Annotated[Ptr[records.HistoryEntry], 1]
    # Other blocks' arrivals and changes to its bytes, latest first, in phases that its own has not seen end.
    remote_uses: Annotated[Ptr[U32], 1]
    users: int  # the warps of its own block that have waited on it or arrived
    uses: Annotated[Ptr[records.HistoryEntry], 32]  # the last time that each did


class LaneGroup(Struct):
    """Lanes of a warp that are at the same place."""

    resume: int
    lanes: int


class Parked(LaneGroup):
    op: Op
    reason: U32
    key: U32  # the barrier's number, or the collective's member mask
    detail: int  # the address polled, or the lanes that brought another mask
    value: int  # the value polled, or that mask


class WarpProgress(Struct):
    """The fields of a warp that start each block as zero."""

    held: int  # the op at which it waits for the rest of its wavefront
    lags: int  # the other half has taken a backward branch that it has yet to take
    touched: U32  # lanes with history since the block's epoch
    filtered: U32  # lanes with accesses in the shared filter since its epoch
    synced: U32  # accesses of this warp before this time are ordered before all its lanes
    synced_stamp: U32
    private: U32  # lanes with a clock of their own
    after_dependency: U32  # lanes ordered after a griddepcontrol.wait
    ticks: int
    local_used: int
    poll_kind: int
    failed_test: int  # the op that was last made to fail
    slices: U32
    cluster_arrived: U32  # lanes, in the cluster barrier's present round
    cluster_passed: U32  # lanes that arrived in a round that is complete, and have not yet waited
    cluster_rounds: U32  # that all its lanes have waited for together
    releasers: U32  # lanes that have fenced or released
    unfenced: Annotated[Ptr[U32], 2]  # by `Space`, lanes with an access since their last proxy fence
    exposed: Annotated[Ptr[U32], 2]  # those that then released it
    exposed_at: U32  # the last time that one did
    init_fenced: U32  # lanes
    keys: U32  # the first of three runs of 32 keys, by `Actor`; zero until it needs them
    bulk_issuers: U32
    copies_waited: U32  # lanes with something in `waited`
    wgmma_key: U32
    wgmma_fenced: U32
    open_events: U32  # a bit for each OpenCL event that it has not waited for
    unshared_fences: U32  # lanes with a fence.sc since their last barrier
    meeting_count: int
    # By scope: what came before the fence.sc of threads that it has met at barriers, and what its own next
    # fence.sc will acquire because of what they read and wrote.
    sequenced: Annotated[Ptr[U32], 6]


class Warp(WarpProgress):
    block: Block
    worker: Worker
    run: Run
    registers: int
    next_resume: int  # of the earliest queued group
    fuel: int
    awaited: int  # the lanes of the other half that its mask names where it is `held`
    queued: U32
    parked_count: U32
    index: U32
    live: U32
    at_barrier: U32
    local: int
    fences: Ptr[records.Fences]  # by `patterns.channel`
    poll: Op
    polled_address: int
    polled_value: int
    wgmma_fences: U32  # how many it has run; this goes on counting from block to block
    wgmma_unfenced: U32  # whether a wait has come since the last of them
    wgmma_committed: U32  # groups; these two go on counting from block to block
    wgmma_waited: U32
    wgmma_signalled: U32  # how many it had waited for when it last arrived on an mbarrier
    commits: int  # for cp.async and then for bulk copies, the times of each lane's latest commits
    waited: Annotated[Ptr[U32], 32]  # each lane has seen its own cp.async end up to this time
    queue: Annotated[Ptr[LaneGroup], 32]  # latest first
    parked: Annotated[Ptr[Parked], 32]
    clocks: Annotated[Ptr[U32], 32]
    event: U32  # of the copy under way
    event_steps: Ptr[U32]
    meetings: Annotated[Ptr[U32], MEETINGS_KEPT]  # the times of its warpgroup's latest wgmmas, in a ring


class Barrier(Struct):
    arrivals: U32
    arrived: U32  # warps
    waiting: U32  # warps
    count: U32  # threads, or zero for the whole block
    op: BarrierOp  # of the first to arrive
    thread: int
    iteration: U32
    flags: U32
    clock: U32
    voters: U32
    votes: U32
    after_dependency: U32
    sequenced: Annotated[Ptr[U32], 6]


class LoggedRead(Struct):
    offsets: Annotated[Ptr[U32], 32]
    lanes: U32
    bytes: U32
    warp: Warp


class Cluster(Struct):
    members: Annotated[Ptr[Ref[Block]], 16]
    running: int  # blocks
    missing: int  # live threads that have not arrived at its barrier
    rounds: int
    chain: int  # the key whose time, in a clock, is the rounds that it follows
    clocks: Annotated[Ptr[U32], 4]  # by `clusters.Clock`


class BlockProgress(Struct):
    """The fields of a block that start as zero."""

    yielded: U32  # a mask of warps
    turn: U32
    epoch: U32  # accesses of this block before this time are ordered before all its threads
    epochs: Annotated[Ptr[U32], 2]  # the same by `Space`; barriers that name only one raise only that
    clock: U32  # what else they all know
    dead_before: U32  # shared history older than this can race with nothing
    final_clock: U32  # what the threads that have exited knew
    gathered: U32  # warps at a wgmma
    logged: U32
    written_variables: U32
    wrote: U8  # to shared memory, since its epoch stamp
    released: U8  # some flag in its shared memory may carry a release
    exited: U8
    unpublished: U8  # a thread has exited with history since the epoch
    unpublished_stamps: U8
    steps: int


class Block(BlockProgress):
    index: int  # the blocks of a cluster are numbered together
    rank: int
    cluster: Cluster
    own_cluster: Cluster  # storage, for when its rank is zero
    warps: Ptr[Ref[Warp]]
    ready: U32  # masks of warps
    alive: U32
    used_barriers: U32
    time: U32
    first_group: U32  # later than any wgmma group of the blocks that had this storage before
    stamp: U32  # the shared filter's time
    epoch_stamp: U32
    start_stamp: U32
    reads_until_survey: U32
    shared: int
    write_stamps: int
    read_stamps: int
    log: Ptr[LoggedRead]  # its worker's, and empty between visits
    lines: Ptr[records.Line]
    locations: records.HashTable
    mbarriers: records.HashTable
    next_free: Block
    barriers: Annotated[Ptr[Barrier], 16]


class Reach(Struct):
    """The access in hand, for those of its lanes that fall in one piece of memory."""

    op: AccessOp
    warp: Warp
    space: int
    region: records.Region
    owner: Block  # of shared memory
    issuer: int  # the lane for which all lanes act, or -1
    key: int  # and the key and time by which an mbarrier or a wgmma makes the access known
    time: int
    clock: int  # the private clock of all its lanes, if they have the same
    start: int  # the address that `offsets` count from; a multiple of the page size
    host: int  # these three are where `start` lies in the data and its maps; a map may be zero
    defined: int
    origins: int
    recorded: int
    racy: int  # lanes that loaded a racing value
    # The stride in hand: lanes that are evenly spaced in one line.
    lanes: int
    line_offset: int
    base: int
    stride: int
    low: int
    high: int
    list: int
    changed: int  # lanes that store a new value
    own: int  # lanes that load bytes which they stored
    own_bytes: int  # and which bytes of their loads those are
    chain: int
    position: int
    patience: int
    reported: int  # the entry in hand adds nothing to what is known to race
    only_counts: int  # its race is certain and has an example, so further lanes are counted together
    uncounted: int
    offsets: Annotated[Ptr[U32], 32]
    racy_origins: Annotated[Ptr[int], 32]


class Offers(Struct):
    """What the lanes bring to a collective."""

    values: Annotated[Ptr[int], 32]
    words: Annotated[Ptr[U32], 32]
    taint: Annotated[Ptr[U32], 32]
    origins: Annotated[Ptr[int], 32]


class Pieces(Struct):
    """Of a copy, one for each lane."""

    sources: Annotated[Ptr[int], 32]
    targets: Annotated[Ptr[int], 32]
    loaded: Annotated[Ptr[U32], 32]  # bytes; the rest are filled in
    stored: Annotated[Ptr[U32], 32]
    filler: int
    element_type: int
    request: Annotated[Ptr[int], 6]  # of a wgmma, and the shared addresses that it answers with
    chunks: Annotated[Ptr[U32], 1056]


class Worker(Struct):
    """Python sets the fields before `run`. The rest start each run as zero."""

    nodes: int
    spare_nodes: int
    run: Run
    events: int  # counts what shows that threads are not merely waiting
    digest: int  # of all that waiting loops have changed in memory
    steps: int
    finished: int
    arena_next: int
    arena_end: int
    free_entries: int
    free_locations: int
    free_blocks: Block
    saved: records.SavedPage
    deferred: records.Deferred
    last_deferred: records.Deferred
    deferred_bytes: int
    reach: Reach
    offers: Offers
    log: Ptr[LoggedRead]
    pieces: Pieces
    accesses: int
    reads_flags: int  # it has polled global memory
    evidence: records.HashTable
    last_evidence: records.Evidence
    footprint: records.HashTable
    locations: records.HashTable
    next_chain: int
    last_chain: int
    node_count: int
    node_limit: int
    joins: Ptr[records.Memo]
    leaves: Annotated[Ptr[records.Memo], 64]
    random: int
    first_lane: int  # for a warp's whole turn, so that the elements of a vector are stored in one order
    next_block: int
    last_block: int
    residents: Ptr[Ref[Block]]
    resident_count: int
    peak_residents: int
    cursor: int
    left_waiting: int  # some block visited in this pass has yielded
    idle_passes: int
    departures: int  # counts what shows that a thread has left its waiting loop
    waiters_write: int
    shaking: int  # passes in which waiters stop after each write
    shaken_at: int
    pass_events: int
    pass_digest: int
    crowded: int  # more blocks than one must be resident
    call: CallOp
    call_warp: Warp
    call_lanes: int
    last_op: Op  # the one that ended the run
    last_addresses: Annotated[Ptr[int], 16]
    origin_counts: Annotated[Ptr[int], 2]
    origins: Annotated[Ptr[Ref[records.Evidence]], 64]


class Run(Struct):
    # The machine.
    arena: int
    arena_limit: int
    most_nodes: int
    kept_from: int  # what outlives a run grows down from the end of the arena's address range
    regions: Annotated[Ptr[Ref[records.Region]], "region_count"]
    region_count: int
    multiprocessors: int
    max_steps: int
    # The kernel.
    program: int
    length: int
    register_bytes: int
    presets: Annotated[Ptr[Preset], "preset_count"]
    preset_count: int
    local_bytes: int
    granule_shift: int
    scopes: int  # a bit for each `Scope` at which it releases and acquires
    asynchronous: int
    proxies: int
    flagged: int  # something in it may order one state space and not the other
    group_depth: int  # the most groups that a wait leaves pending, plus one
    may_split: int  # nothing in it asks which lanes are together
    release_accesses: int
    acquire_accesses: int  # becomes 2 once a relaxed read has left something for one to acquire
    volatile: int
    flag_stores: int
    reserved_shared: int  # the address of what belongs to cooperative groups, or zero
    sub_groups: int  # its scopes are all one step wider than written, so that `Scope.BLOCK` can mean a warp
    # The launch.
    grid: Annotated[Ptr[int], 3]  # in clusters
    cluster: Annotated[Ptr[int], 3]
    cluster_size: int
    chain_limit: int
    shape: Annotated[Ptr[int], 3]
    blocks: int
    threads: int
    warps: int
    shared_bytes: int
    shared_extents: Ptr[int]  # the start and end of each variable
    shared_extent_count: int
    cooperative: int
    capacity: int
    footprint: int
    clock_depth: int
    polled: records.HashTable
    suspects: records.HashTable
    checkpoint: records.SavedPage
    # The settings of this run.
    seed: int
    budget: int
    tracking: int
    filtering: int
    observing: int
    replaying: int
    suspect_limit: int
    probing: int  # only races matter, used or not
    exits_publish: int
    unchecked: int  # it only computes, and keeps no history
    watch: Watch  # only in replays
    settled: records.HashTable  # races, keyed as evidence is; only in a run that follows a tracked sample
    parallel: int  # how many workers there are, once several have started
    # Its course.
    number: int
    status: int
    serial: int
    communicates: int
    released: int  # some flag in global memory may carry a release
    polled_late: int
    wanted_region: records.Region
    shown: records.HashTable  # races that showed while the first worker was alone
    padding: Annotated[Ptr[int], 8]  # keeps what workers write off the cache lines they read
    lock: int
    arena_used: int
    next_block: int
    next_chain: int
