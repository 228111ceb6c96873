"""The engine's memory and worker threads. A process has one crew, which all its devices share."""

import os
import resource
from collections.abc import Callable
from functools import cache

from warpsan.engine.codes import Pause, Status
from warpsan.engine.library import entry
from warpsan.engine.records import PAGE
from warpsan.engine.state import NODE, Run, Worker
from warpsan.machine.memory import Storage

MOST_HISTORY = 16 << 30
NODES = 1 << 24
SLACK = 4 << 30  # what a worker may take between finding the limit reached and stopping
STEPS_ALONE = 300_000  # a launch this short is over before threads would help
STEPS_BETWEEN_PAUSES = 10_000_000


class Crew:
    def __init__(self) -> None:
        history = min(MOST_HISTORY, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2)
        wanted = 3 * history + 2 * SLACK + 2 * NODE * NODES * len(os.sched_getaffinity(0))
        # All this is only address space, but `ulimit -v` counts it. Half of that is left for the rest.
        allowed = resource.getrlimit(resource.RLIMIT_AS)[0]
        share = min(1, allowed / 2 / wanted) if allowed > 0 else 1
        self.history_limit, self._node_count = int(history * share) & -PAGE, int(NODES * share)
        arena_bytes = 3 * self.history_limit + (int(2 * SLACK * share) & -PAGE)
        self._arena = Storage(arena_bytes)
        self._kept_end = self._arena.address + arena_bytes
        self._nodes: list[Storage] = []
        self._workers: list[Worker] = []
        self.active: list[Worker] = []
        self.run = Run.new()
        self.run.arena, self.run.arena_limit = self._arena.address, self.history_limit
        self.run.most_nodes = self._node_count

    def forget_kept(self) -> None:
        self.run.kept_from = self._kept_end

    def _enlist(self) -> Worker:
        if len(self.active) == len(self._workers):
            worker = Worker.new()
            self._nodes += [
                Storage(NODE * self._node_count, huge=False),
                Storage(NODE * self._node_count, huge=False),
            ]
            worker.nodes, worker.spare_nodes, worker.run = (
                self._nodes[-1].address,
                self._nodes[-2].address,
                self.run,
            )
            self._workers.append(worker)
        worker = self._workers[len(self.active)]
        entry("prepare", 1)(worker.address)
        self.active.append(worker)
        return worker

    @property
    def finished_blocks(self) -> int:
        return sum(worker.finished for worker in self.active)

    def execute(self, jobs: int, serve: Callable[[Worker], None], tick: Callable[[], None]) -> Status:
        """One run. It starts on this thread alone, in block order, and spreads if that proves harmless."""
        run = self.run
        run.number += 1
        run.arena_used = run.next_chain = 64
        run.status = run.parallel = run.next_block = run.communicates = run.polled_late = run.released = 0
        self.active = []
        first = self._enlist()
        if self._work(first, STEPS_ALONE, serve) == Pause.TIME:
            others = 0 if run.serial or first.crowded else min(jobs - 1, run.blocks - run.next_block)
            self._finish(first, others, serve, tick)
        return Status(run.status)

    def _work(self, worker: Worker, steps: int, serve: Callable[[Worker], None]) -> int:
        until = worker.steps + steps
        while (pause := entry("work", 2)(worker.address, until)) == Pause.CALL:
            serve(worker)
        return pause

    def _finish(
        self, first: Worker, others: int, serve: Callable[[Worker], None], tick: Callable[[], None]
    ) -> None:
        from threading import Thread

        helpers = [
            Thread(target=entry("work", 2), args=(self._enlist().address, 1 << 62)) for _ in range(others)
        ]
        self.run.parallel = bool(helpers)
        try:
            for helper in helpers:
                helper.start()
            while self._work(first, STEPS_BETWEEN_PAUSES, serve) == Pause.TIME:
                tick()
            for helper in helpers:
                helper.join()
        except BaseException:
            self.run.status = Status.INTERRUPTED
            for helper in filter(Thread.is_alive, helpers):
                helper.join()
            raise


crew = cache(Crew)
