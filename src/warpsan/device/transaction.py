"""A launch as a transaction: it is run, rolled back and run again until a run needs no stronger setting."""

from array import array
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from math import prod
from typing import NamedTuple

from warpsan.device.evidence import cause_of, merged_evidence
from warpsan.device.launch import Ending, Launch
from warpsan.device.module import LoadedKernel
from warpsan.device.profile import DeviceProfile
from warpsan.device.program import Linked
from warpsan.device.system_calls import Heap, SystemCalls
from warpsan.device.worker_pool import worker_pool
from warpsan.engine.core.codes import REPEATED, Status
from warpsan.engine.core.ops import AccessOp, Preset
from warpsan.engine.core.records import LINE, Evidence, HashTable, SavedPage
from warpsan.engine.core.state import ASYNCHRONOUS_CHAINS, CHAINS
from warpsan.engine.core.watch_state import Watch
from warpsan.engine.library import entry
from warpsan.lowering.program import Site
from warpsan.model import causes
from warpsan.model.findings import Finding
from warpsan.model.qualifiers import Space
from warpsan.native.abi import RESERVED_SHARED_BYTES
from warpsan.native.dialect import Ptr
from warpsan.options import Options
from warpsan.sizes import round_up
from warpsan.source.frames import lines_of

FIRST_SUSPECTS = 1 << 10  # for each pair of lines
MOST_SUSPECTS = 1 << 22
SUSPECT_GROWTH = 64
PROBE_STEPS = 30_000_000  # for all the probes of a launch
SAMPLE_STEPS = 200_000
FEWEST_SAMPLED_BLOCKS = 16
UNCHECKED = {"unchecked": 1, "filtering": 0, "observing": 0, "scopes": 0, "volatile": 0}
ENDINGS = {
    Status.RUNNING: Ending.FINISHED,
    Status.TRAPPED: Ending.TRAPPED,
    Status.ASSERTED: Ending.ASSERTED,
    Status.FAULTED: Ending.FAULTED,
    Status.HUNG: Ending.HUNG,
}


class LaunchContext(NamedTuple):
    """What a launch needs of its device."""

    options: Options
    profile: DeviceProfile
    jobs: int
    heap: Heap
    number: int
    workspace: int
    tick: Callable[[], None]


def finding_lines(finding: Finding) -> frozenset[object]:
    """As `Transaction.lines` gives them for its evidence."""
    return frozenset({finding.cause.code, *(lines_of(party.stack) for party in finding.parties)})


class Transaction:
    """Memory holds the effects of the latest run, until `roll_back` or `commit`."""

    linked: Linked
    system_calls: SystemCalls

    def __init__(self, kernel: LoadedKernel, launch: Launch, context: LaunchContext) -> None:
        self.kernel, self.launch, self.context = kernel, launch, context
        self.memory = kernel.module.memory
        self.pool = worker_pool()
        self.run = run = self.pool.run
        self.status = Status.RUNNING
        self.undecided = False  # too many racing loads to learn whether any was used
        self.is_running = self._applied = False
        self.watched: Callable[[Linked], AbstractContextManager[Watch]] | None = None  # during replays
        self._evidence: list[Evidence] | None = None
        self._undone: list[SystemCalls] = []
        self._checkpointed: SystemCalls | None = None
        program, traits = kernel.program, kernel.program.traits
        extents = [(start, start + size) for _, start, size in program.shared]
        if launch.shared_bytes:
            extents.append((program.dynamic_shared, program.dynamic_shared + launch.shared_bytes))
        self._extents = array("q", [bound for extent in extents for bound in extent])
        run.shared_extents, run.shared_extent_count = Ptr[int](self._extents.buffer_info()[0]), len(extents)
        run.shared_bytes = round_up(
            max([*self._extents, traits.reserved_shared + RESERVED_SHARED_BYTES]), LINE
        )
        for native, sizes in (
            (run.grid, launch.clusters),
            (run.cluster, launch.cluster),
            (run.shape, launch.block),
        ):
            native[0], native[1], native[2] = sizes
        run.cluster_size = self.cluster_size = prod(launch.cluster)
        run.chain_limit = (ASYNCHRONOUS_CHAINS if traits.asynchronous else CHAINS) + prod(launch.clusters)
        blocks, threads = prod(launch.grid), prod(launch.block)
        warps = round_up(threads, 32) // 32
        run.blocks, run.threads, run.warps = blocks, threads, warps
        keys = round_up(blocks, 32) + blocks * warps * 32 + run.chain_limit
        run.clock_depth = round_up(keys.bit_length(), 5) // 5 + (traits.proxies | traits.flagged)
        profile = context.profile
        resident = profile.occupancy(threads, kernel.static_shared_bytes + launch.shared_bytes)
        run.capacity = self.capacity = round_up(max(1, resident) * profile.multiprocessors, self.cluster_size)
        run.multiprocessors, run.max_steps = profile.multiprocessors, context.options.max_steps
        run.cooperative, run.checkpoint = launch.cooperative, SavedPage(0)
        run.polled = self._polled = self._kept_table()
        self.pool.forget_kept()

    @staticmethod
    def _kept_table() -> HashTable:
        table = HashTable.new()
        table.kept = 1
        return table

    @property
    def ending(self) -> Ending:
        return ENDINGS.get(self.status, Ending.ABANDONED)

    def describe_thread(self, thread: int) -> str:
        block, within = self.launch.thread_at(thread)
        return "block: [{},{},{}], thread: [{},{},{}]".format(*block, *within)

    def evidence(self) -> list[Evidence]:
        if self._evidence is None:
            self._evidence = merged_evidence(self.pool.active)
        return self._evidence

    def site(self, step: int) -> Site:
        return self.linked.program.sites[step]

    def lines(self, evidence: Evidence) -> frozenset[object]:
        """What two pieces of evidence share if they fold into one finding."""
        stacks = self.site(evidence.step).stack, self.site(evidence.other_step).stack
        return frozenset({evidence.cause, *map(lines_of, stacks)})

    def _execute(self, tracking: bool, steps_alone: int = 0, **settings: int) -> None:
        run, mode, launch = self.run, self.kernel.mode, self.launch
        self.linked = linked = self.kernel.linked(tracking)
        linked.set_launch(launch, self.run.multiprocessors, self.context.number, self.context.workspace)
        if region := self.kernel.parameters:
            self.memory.write(region.address, launch.parameters[: region.size])
        run.program, run.presets = linked.address, Ptr[Preset](linked.address + linked.program.presets)
        run.regions, run.region_count = self.memory.native_table()
        usual: dict[str, int] = {
            "serial": mode.serial,
            "filtering": mode.filtering and self.cluster_size == 1,
            "observing": mode.observing,
            "tracking": tracking,
            "probing": False,
            "exits_publish": False,
            "footprint": launch.footprint,
            "unchecked": False,
            "settled": 0,
        }
        if not launch.checked:
            usual |= UNCHECKED
        for name, value in (linked.program.traits._asdict() | usual | settings).items():
            setattr(run, name, value)
        self.system_calls = SystemCalls(linked.program, self.context.heap, self.describe_thread)
        self._applied = self.is_running = True
        self._evidence = None
        with self.watched(linked) if self.watched else nullcontext(Watch(0)) as run.watch:
            self.status = self.pool.execute(
                self.context.jobs, self.system_calls.serve, self._tick, steps_alone
            )
        self.is_running = False

    def _is_long_probe(self) -> bool:
        return bool(self.run.probing) and self.pool.active[0].steps > PROBE_STEPS

    def _tick(self) -> None:
        if self._is_long_probe():
            self.run.status = Status.BUDGET_SPENT
        self.context.tick()

    def _strengthen(self) -> bool:
        """Rolls back if the run asked for a stronger setting."""
        mode = self.kernel.mode
        if self.status not in REPEATED:
            return False
        self.roll_back()
        mode.serial |= self.status == Status.NEEDS_SERIAL
        mode.filtering &= self.status != Status.NEEDS_EXACT_SHARED
        if self.status == Status.NEEDS_TRACKING and not mode.tracking:
            mode.tracking, mode.serial = True, False  # it may have been serial only to show this
        mode.observing |= self.status == Status.NEEDS_OBSERVATION
        if self.status == Status.NEEDS_DEFINED_MAP:
            region = self.memory.find(self.run.wanted_region.start)
            if region:
                region.track_defined_bytes()
        return True

    def _races(self) -> list[Evidence]:
        """Those that count only if what they loaded is used."""
        return [one for one in self.evidence() if cause_of(one).is_racing_load]

    def stray_addresses(self) -> tuple[int, ...]:
        """The extremes of the accesses outside each object in global memory."""
        strays = (one for one in self.evidence() if cause_of(one) is causes.OutOfBounds)
        return tuple(
            one.facts[end]
            for one in strays
            if one.space == Space.GLOBAL
            for end in (causes.OutOfBounds.lowest, causes.OutOfBounds.highest)
        )

    def confirmed_races(self) -> set[frozenset[object]]:
        return {self.lines(one) for one in self._races() if one.confirmed}

    def _unsettled(self) -> list[Evidence]:
        """Races whose earlier loads may or may not have been used."""
        certain = self.confirmed_races()
        return [one for one in self._races() if one.suspects and self.lines(one) not in certain]

    def _keep_superseded_loads(self) -> bool:
        """A racing load that was not used may have stood for one that was. True, and rolled back, if so."""
        places = (at for one in self._unsettled() for at in self.site(one.step).ops)
        ops = (AccessOp(self.linked.address + at) for at in places)
        doubtful = [op for op in ops if op.superseded and not op.keeps_loads]
        for op in doubtful:
            op.keeps_loads = 1
        if doubtful:
            self.roll_back()
        return bool(doubtful)

    def attempt(self, seed: int, budget: int = 0) -> None:
        """Runs one schedule to its end, or for `budget` steps."""
        mode = self.kernel.mode
        if not (mode.tracking and self.launch.checked) and self._repeat(False, seed, budget):
            return
        is_usual = not (seed or budget or self.watched)
        if is_usual and mode.sampling and self.run.blocks >= FEWEST_SAMPLED_BLOCKS:
            if self._from_sample():
                return
            mode.sampling = self.undecided = False
        self._repeat(True, seed, budget)

    def _from_sample(self) -> bool:
        """Tracks the first blocks. If every race there is certain, more of the same needs no tracking."""
        self._repeat(True, 0, SAMPLE_STEPS)
        if self.status != Status.BUDGET_SPENT:
            return True
        certain, steps = self.confirmed_races(), self.pool.steps
        suspects, has_bad_values = self._races(), any(cause_of(one).is_bad_value for one in self.evidence())
        self.roll_back()
        if has_bad_values or not suspects or any(self.lines(one) not in certain for one in suspects):
            return False
        settled = self._kept_table()
        for evidence in suspects:
            entry("settle")(self.pool.active[0].address, settled.address, evidence.address)
        if not self._repeat(False, 0, 0, settled=settled.address, steps_alone=steps):
            return False
        if certain <= self.confirmed_races():
            return True
        self.roll_back()
        return False

    def _repeat(self, tracking: bool, seed: int, budget: int, **settings: int) -> bool:
        """Runs until nothing stronger is needed. False, and rolled back, if that would be tracking."""
        self.run.suspects = self._suspects = self._kept_table()
        limit, replayed = FIRST_SUSPECTS, 0
        if seed or budget or self.watched:
            settings["serial"] = True
        while True:
            self._execute(
                tracking, seed=seed, budget=budget, suspect_limit=limit, replaying=replayed, **settings
            )
            if self._strengthen():
                if self.status == Status.NEEDS_TRACKING:
                    return False
                continue
            if self.run.polled_late and self._races():
                self.roll_back()
                self.run.suspects = self._suspects = self._kept_table()
                continue
            if all(evidence.suspects <= replayed for evidence in self._unsettled()):
                return not self._keep_superseded_loads() or self._repeat(tracking, seed, budget, **settings)
            if replayed == MOST_SUSPECTS:
                self.undecided = True
                return True
            self.roll_back()
            replayed, limit = limit, min(MOST_SUSPECTS, limit * SUSPECT_GROWTH if replayed else limit * 2)

    def probe(self, seed: int, budget: int, **settings: int) -> set[frozenset[object]] | None:
        """The pairs of lines that race under these settings, used or not; None if the run gave up."""
        ordering = {"scopes": 0b111, "release_accesses": 1, "acquire_accesses": 1}
        exact = {"serial": 1, "probing": 1, "observing": 1, "filtering": 0, "replaying": 0, "footprint": 0}
        while True:
            self._execute(False, seed=seed, budget=budget, suspect_limit=0, **ordering, **exact, **settings)
            if not self._strengthen():
                break
        races = {self.lines(evidence) for evidence in self._races()}
        self.roll_back()
        return None if self.status == Status.MEMORY_LIMIT or self._is_long_probe() else races

    def compute(self, seed: int, budget: int) -> None:
        """Runs a schedule for its effects alone."""
        while True:
            self._execute(False, seed=seed, budget=budget, serial=1, replaying=0, footprint=0, **UNCHECKED)
            if not self._strengthen():
                return

    def roll_back(self) -> None:
        self._applied = False
        for worker in self.pool.active:
            entry("restore")(worker.saved.address)
        self.system_calls.undo()
        self._undone.append(self.system_calls)

    def checkpoint(self) -> None:
        """Makes way for another run. `commit` will bring back the effects of the first that made way."""
        if self._checkpointed is None:
            for worker in self.pool.active:
                entry("checkpoint")(worker.address)
            self._checkpointed = self.system_calls
        if self._applied:
            self.roll_back()

    def commit(self) -> None:
        final = self._checkpointed or self.system_calls
        if self._checkpointed:
            self.checkpoint()
            final.redo()
            entry("restore")(self.run.checkpoint.address)
        chains = [self.run.checkpoint] if self._checkpointed else [one.saved for one in self.pool.active]
        for saved in chains:
            entry("commit")(saved.address)
        for region in final.freed:
            self.memory.discard(region)
        for system_calls in self._undone:
            if system_calls is not final:
                self.memory.rolled_back += [region.native for region in system_calls.allocated]
