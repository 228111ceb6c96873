"""The simulated device: it loads modules, and checks each launch under one schedule or several."""

import os
from math import prod

from warpsan.device.admission import admit
from warpsan.device.launch import Ending, Launch, Outcome
from warpsan.device.memory import Allocated, GlobalMemory
from warpsan.device.module import LoadedKernel, LoadedModule
from warpsan.device.profile import DeviceProfile, profile_of
from warpsan.device.selection import Selection
from warpsan.device.services import Heap
from warpsan.device.transaction import Setting, Transaction
from warpsan.device.worker_pool import worker_pool
from warpsan.engine.core.codes import Status
from warpsan.engine.library import engine
from warpsan.model import causes
from warpsan.model.findings import Describe, Finding, Progress
from warpsan.model.parties import NearMiss
from warpsan.model.results import Launched, Results
from warpsan.options import Options

USUAL_SCHEDULES = 4
SCHEDULE_STEPS = 6_000_000  # for all the further schedules of one kernel, over all its launches
MOST_BLOCKS = 2**32 - 1
WORKSPACE_BYTES = 256
ENDINGS = {
    Status.RUNNING: Ending.FINISHED,
    Status.TRAPPED: Ending.TRAPPED,
    Status.ASSERTED: Ending.ASSERTED,
    Status.FAULTED: Ending.FAULTED,
    Status.HUNG: Ending.HUNG,
}


class Device:
    def __init__(self, options: Options, results: Results, progress: Progress | None = None) -> None:
        self.options, self.results, self._progress = options, results, progress
        self.memory = GlobalMemory(self.profile.global_bytes)
        self.selection = Selection()
        self._heap = Heap(self.memory)
        self._jobs = options.jobs or len(os.sched_getaffinity(0))
        self._launches = 0
        worker_pool()  # now, while a program is still preparing its input
        self._explained: dict[object, tuple[NearMiss, ...]] = {}
        self._workspace: Allocated | None = None
        self._replayed: tuple[Options, set[object]] = (options, set())

    @property
    def profile(self) -> DeviceProfile:
        return profile_of(self.options)

    def load(self, ptx: str, name: str) -> LoadedModule:
        if self.options.markers:
            from warpsan.markers import switched

            ptx = switched(ptx, self.options.markers)
        return LoadedModule(ptx, name, self.memory)

    def launch(self, kernel: LoadedKernel, launch: Launch, describe: Describe = lambda one: one) -> Outcome:
        """`describe` adds to each finding what only the caller knows. It may raise `LaunchRefused`."""
        name, profile = kernel.entry.name, self.profile
        launch = admit(profile, kernel.entry, launch, kernel.static_shared_bytes)
        if prod(launch.grid) > MOST_BLOCKS:
            self.results.gap(f"a grid of {prod(launch.grid)} blocks is past the limit of {MOST_BLOCKS}")
            return Outcome(Ending.ABANDONED)
        self._launches += 1
        if self.options.markers is not None:
            self.results.launched.add(Launched(name, kernel.module.text, launch.grid, launch.block))
        launch = launch._replace(checked=self.selection.takes(name, self.options))
        counts = self.results.launches if launch.checked else self.results.unchecked
        counts[name] = counts.get(name, 0) + 1
        if not launch.checked:
            launch = launch._replace(footprint=launch.footprint and kernel.program.may_signal)

        def tick() -> None:
            if self._progress:
                self._progress(name, transaction.pool.finished_blocks, prod(launch.grid))

        workspace = self._fresh_workspace() if launch.cooperative else 0
        setting = Setting(self.options, profile, self._jobs, self._heap, self._launches, workspace, tick)
        transaction = Transaction(kernel, launch, setting)
        findings: list[Finding] = []
        try:
            with engine():
                outcome = (self._check if launch.checked else self._compute)(transaction, findings)
        except KeyboardInterrupt:
            if (
                launch.checked
                and transaction.is_running
                and transaction.pool.active
                and not (transaction.run.probing or transaction.watched)
            ):
                findings += _findings(transaction)
            raise
        finally:
            for finding in findings:
                self.results.add(describe(finding))
        return outcome

    def _fresh_workspace(self) -> int:
        """Cooperative groups keep their grid barrier here."""
        self._workspace = self._workspace or self.memory.allocate(WORKSPACE_BYTES)
        self.memory.fill(self._workspace.address, 0, WORKSPACE_BYTES)
        return self._workspace.address

    def _compute(self, transaction: Transaction, findings: list[Finding]) -> Outcome:
        """An unchecked launch reports only what keeps it from finishing."""
        transaction.attempt(0)
        if transaction.status in (Status.FAULTED, Status.HUNG):
            findings += _findings(transaction)
        outcome = self._outcome(transaction, findings)
        transaction.commit()
        return outcome._replace(checked=False)

    def _check(self, transaction: Transaction, findings: list[Finding]) -> Outcome:
        """The first schedule's effects are the ones that the program gets."""
        transaction.attempt(self.options.seed or 0)
        findings += _findings(transaction)
        outcome = self._outcome(transaction, findings)
        self._record_coverage(transaction)
        steps = transaction.pool.steps
        # A misused mbarrier hangs in one order and races in another, and the race says more.
        stuck = any(_misuses_mbarrier(finding) for finding in findings)
        communicates = transaction.run.communicates or self.options.schedules
        varies = communicates and (stuck or outcome.ending == Ending.FINISHED) and self.options.seed is None
        first_shown = {transaction.run.seed: self._steps_to_last_race(transaction)}
        budgets = {transaction.run.seed: 0}
        for seed, budget in self._further_schedules(transaction.kernel, steps) if varies else ():
            transaction.set_aside()
            transaction.attempt(seed, budget)
            transaction.kernel.habits.steps_on_schedules += transaction.pool.active[0].steps
            known = {self.results.key(finding) for finding in findings}
            news = [one for one in _findings(transaction) if self.results.key(one) not in known]
            findings += [one for one in news if not stuck or one.cause.kind == "data-race"]
            self._record_ending(transaction, f" under --seed {seed}")
            self._record_coverage(transaction)
            first_shown[seed], budgets[seed] = self._steps_to_last_race(transaction), budget
        self._explain(transaction, findings, first_shown)
        if findings and (self.options.confirm or self.options.timelines):
            self._replay(transaction, findings, budgets, steps)
        if findings:
            from warpsan.device.grid_barriers import marked

            findings[:] = marked(transaction, findings)
        transaction.commit()
        return outcome

    def _further_schedules(self, kernel: LoadedKernel, steps: int) -> list[tuple[int, int]]:
        """Seeds and their budgets. A schedule that is cut short has still checked the blocks that it ran."""
        if self.options.schedules is not None:
            share, shares = self.options.schedule_share
            return [(seed, 0) for seed in range(1 + share, self.options.schedules, shares)]
        budget = (SCHEDULE_STEPS - kernel.habits.steps_on_schedules) // (2 * (USUAL_SCHEDULES - 1))
        worthwhile = budget >= min(steps, SCHEDULE_STEPS // 32)
        return [(seed, budget) for seed in range(1, USUAL_SCHEDULES) if worthwhile]

    @staticmethod
    def _steps_to_last_race(transaction: Transaction) -> int:
        races = (one for one in transaction.evidence() if one.cause == causes.Unordered.code)
        return max((one.steps for one in races), default=0)

    def _explain(
        self, transaction: Transaction, findings: list[Finding], first_shown: dict[int, int]
    ) -> None:
        races = [
            index for index, finding in enumerate(findings) if isinstance(finding.cause, causes.Unordered)
        ]
        if not races:
            return
        from warpsan.device.near_misses import NearMissSearch, with_near_misses

        search = NearMissSearch(transaction, transaction.kernel.reached, findings)
        for index in races if search.candidates else ():
            finding, key = findings[index], self.results.key(findings[index])
            if key not in self._explained:
                transaction.set_aside()
                self._explained[key] = search.explain(finding, 2 * first_shown[finding.seed] + 100_000)
            findings[index] = with_near_misses(finding, self._explained[key])

    def _replay(
        self, transaction: Transaction, findings: list[Finding], budgets: dict[int, int], steps: int
    ) -> None:
        """Only the first of a fold is reported, so only it is replayed. New options mean a new report."""
        from warpsan.device.replay.replays import replay

        if self._replayed[0] is not self.options:
            self._replayed = (self.options, set())
        done, firsts = self._replayed[1], []
        for index, finding in enumerate(findings):
            if self.results.key(finding) not in done:
                done.add(self.results.key(finding))
                firsts.append(index)
        for index, finding in replay(transaction, {at: findings[at] for at in firsts}, budgets, steps):
            findings[index] = finding

    def _record_coverage(self, transaction: Transaction) -> None:
        linked, kernel = transaction.linked, transaction.kernel
        news = [step for step, site in linked.unreached.items() if linked.is_reached(site)]
        kernel.reached.update(linked.unreached.pop(step).stack for step in news)
        if news or kernel.reported_to is not self.results:
            kernel.reported_to = self.results
            for site in linked.program.sites.values():
                for frame in site.stack if site.action else ():
                    self.results.reached[frame] = (
                        self.results.reached.get(frame) or site.stack in kernel.reached
                    )

    def _record_ending(self, transaction: Transaction, schedule: str = "") -> None:
        if transaction.status != Status.RUNNING or transaction.undecided:
            from warpsan.device.endings import record_ending

            record_ending(transaction, self.results, schedule)

    def _outcome(self, transaction: Transaction, findings: list[Finding]) -> Outcome:
        self._record_ending(transaction)
        ending = ENDINGS.get(transaction.status, Ending.ABANDONED)
        if any(isinstance(finding.cause, causes.GridDoesNotFit) for finding in findings):
            ending = Ending.HUNG
        outcome = Outcome(
            ending,
            bytes(transaction.services.output),
            bytes(transaction.services.errors),
            stray_addresses=transaction.stray_addresses(),
            indexed_stores=transaction.kernel.program.indexed_stores,
        )
        if not transaction.launch.footprint:
            return outcome
        from warpsan.device.footprint import footprint

        return outcome._replace(footprint=footprint(transaction))


def _findings(transaction: Transaction) -> list[Finding]:
    if not (transaction.evidence() or transaction.services.invalid_frees):
        return []
    from warpsan.device.diagnosis import Diagnosis

    return Diagnosis(transaction).findings()


def _misuses_mbarrier(finding: Finding) -> bool:
    return isinstance(
        finding.cause, causes.StuckAtMbarrier | causes.MbarrierUninitialised | causes.MbarrierBadCount
    )
