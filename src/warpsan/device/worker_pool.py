"""The engine's memory and worker threads. A process has one pool, which all its devices share."""

import os
import resource
from array import array
from collections.abc import Callable
from functools import cache

from warpsan.device.memory import Storage
from warpsan.engine.core.codes import Pause, Status
from warpsan.engine.core.records import CHUNK, PAGE
from warpsan.engine.core.state import NODE, Run, Worker
from warpsan.engine.library import IS_CHECKED, engine, entry
from warpsan.native.guard import GuardedThread
from warpsan.sizes import round_up

MOST_HISTORY = 16 << 30
NODES = 1 << 24
SLACK = 4 << 30  # what a worker may take between finding the limit reached and stopping
FIRST_STEPS = 10_000  # they show whether blocks communicate, and how long the launch will be
SHORT_LAUNCH = 200_000  # steps; it is over before threads would help
STEPS_BETWEEN_PAUSES = 10_000_000


class WorkerPool:
    def __init__(self) -> None:
        history = min(MOST_HISTORY, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2)
        wanted = 3 * history + 2 * SLACK + 2 * NODE * NODES * len(os.sched_getaffinity(0))
        # All this is only address space, but `ulimit -v` counts it. Half of that is left for the rest.
        allowed = resource.getrlimit(resource.RLIMIT_AS)[0]
        share = min(1, allowed / 2 / wanted) if allowed > 0 else 1
        self.history_limit, self._node_count = int(history * share) & -PAGE, int(NODES * share)
        arena_bytes = 3 * self.history_limit + (int(2 * SLACK * share) & -PAGE)
        self._arena = Storage(arena_bytes + CHUNK)
        start = round_up(self._arena.address, CHUNK)
        self._kept_end = start + arena_bytes
        self._nodes: list[Storage] = []
        self._workers: list[Worker] = []
        self.active: list[Worker] = []
        self.run = Run.new()
        self.run.arena, self.run.arena_limit = start, self.history_limit
        self.run.most_nodes = self._node_count
        self._enlist()
        engine()
        if IS_CHECKED:
            entry("watch_arena")(start, arena_bytes)

    def forget_kept(self) -> None:
        self.run.kept_from = self._kept_end

    def _enlist(self) -> Worker:
        if len(self.active) == len(self._workers):
            worker = Worker.new()
            spare, nodes = (Storage(NODE * self._node_count, huge=False) for _ in range(2))
            self._nodes += [spare, nodes]
            worker.nodes, worker.spare_nodes, worker.run = nodes.address, spare.address, self.run
            self._workers.append(worker)
        self.active.append(self._workers[len(self.active)])
        return self.active[-1]

    @property
    def finished_blocks(self) -> int:
        return sum(worker.finished for worker in self.active)

    @property
    def steps(self) -> int:
        return sum(worker.steps for worker in self.active)

    def execute(
        self, jobs: int, serve: Callable[[Worker], None], tick: Callable[[], None], steps_alone: int = 0
    ) -> Status:
        """One run. It starts on this thread alone, in block order, and spreads if that proves harmless."""
        run = self.run
        run.number += 1
        run.arena_used = CHUNK  # a link of zero means none
        run.next_chain = 64
        run.status = run.parallel = run.next_block = run.communicates = run.polled_late = run.released = 0
        self.active = []
        first = self._enlist()
        entry("prepare")(first.address)
        pause = self._work(first, max(steps_alone, FIRST_STEPS), serve)
        while pause == Pause.TIME and not first.finished and first.steps < SHORT_LAUNCH:
            pause = self._work(first, 1, serve)
        if pause == Pause.TIME and first.steps * run.blocks < SHORT_LAUNCH * first.finished:
            pause = self._work(first, SHORT_LAUNCH, serve)
        if pause == Pause.TIME:
            others = 0 if run.serial or first.crowded else min(jobs - 1, run.blocks - run.next_block)
            self._finish(first, others, serve, tick)
        return Status(run.status)

    def _work(self, worker: Worker, steps: int, serve: Callable[[Worker], None]) -> int:
        until = worker.steps + steps
        while (pause := entry("work")(worker.address, until)) == Pause.CALL:
            serve(worker)
        return pause

    def _finish(
        self, first: Worker, others: int, serve: Callable[[Worker], None], tick: Callable[[], None]
    ) -> None:
        self.run.parallel = others + 1 if others else 0
        helpers: list[GuardedThread] = []
        try:
            for _ in range(others):
                helpers.append(GuardedThread(engine(), "help_out", self._enlist().address))
            while self._work(first, STEPS_BETWEEN_PAUSES, serve) == Pause.TIME:
                tick()
            for helper in helpers:
                helper.join()
        except BaseException:
            self.run.status = Status.INTERRUPTED
            for helper in helpers:
                helper.join()
            raise
        engine().raise_if_crashed()
        if helpers and not self.run.status:
            workers = array("q", [worker.address for worker in self.active])
            entry("apply_deferred")(*workers.buffer_info())


worker_pool = cache(WorkerPool)
