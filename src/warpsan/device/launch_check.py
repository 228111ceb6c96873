"""Checks one launch: under one schedule or several, and then with the reruns that explain its races."""

from warpsan.device.launch import Ending, Outcome
from warpsan.device.transaction import Transaction
from warpsan.engine.core.codes import Status
from warpsan.model import causes
from warpsan.model.findings import Finding
from warpsan.model.parties import NearMiss
from warpsan.model.results import Results

USUAL_SCHEDULES = 4
SCHEDULE_STEPS = 6_000_000  # for all the further schedules of one kernel, over all its launches


class LaunchCheck:
    def __init__(
        self, transaction: Transaction, results: Results, explained: dict[object, tuple[NearMiss, ...]],
        replayed: set[object],
    ) -> None:  # fmt: skip
        """`explained` and `replayed` outlast the launch, so that neither is done twice for one fold."""
        self.transaction, self.results, self.options = transaction, results, transaction.context.options
        self._explained, self._replayed = explained, replayed
        self.findings: list[Finding] = []  # so far, should it be interrupted

    def run(self) -> Outcome:
        transaction = self.transaction
        try:
            outcome = self._check() if transaction.launch.checked else self._compute()
        except KeyboardInterrupt:
            is_rerun = transaction.run.probing or transaction.watched
            has_begun = transaction.is_running and transaction.pool.active
            if transaction.launch.checked and has_begun and not is_rerun:
                self.findings += _findings(transaction)
            raise
        transaction.commit()
        return outcome

    def _compute(self) -> Outcome:
        """An unchecked launch reports only what keeps it from finishing."""
        self.transaction.attempt(0)
        if self.transaction.status in (Status.FAULTED, Status.HUNG):
            self.findings += _findings(self.transaction)
        return self._outcome()._replace(checked=False)

    def _check(self) -> Outcome:
        """The first schedule's effects are the ones that the program gets."""
        transaction, findings = self.transaction, self.findings
        transaction.attempt(self.options.seed or 0)
        findings += _findings(transaction)
        outcome = self._outcome()
        transaction.kernel.record_coverage(transaction.linked, self.results)
        steps = transaction.pool.steps
        # A misused mbarrier hangs in one order and races in another, and the race says more.
        stuck = any(_misuses_mbarrier(finding) for finding in findings)
        communicates = transaction.run.communicates or self.options.schedules
        varies = communicates and (stuck or outcome.ending == Ending.FINISHED) and self.options.seed is None
        first_shown = {transaction.run.seed: self._steps_to_last_race()}
        budgets = {transaction.run.seed: 0}
        for seed, budget in self._further_schedules(steps) if varies else ():
            transaction.checkpoint()
            transaction.attempt(seed, budget)
            transaction.kernel.mode.steps_on_schedules += transaction.pool.active[0].steps
            known = {self.results.key(finding) for finding in findings}
            news = [one for one in _findings(transaction) if self.results.key(one) not in known]
            findings += [one for one in news if not stuck or one.cause.kind == "data-race"]
            self._record_ending(f" under --seed {seed}")
            transaction.kernel.record_coverage(transaction.linked, self.results)
            first_shown[seed], budgets[seed] = self._steps_to_last_race(), budget
        self._explain(first_shown)
        if findings and (self.options.confirm or self.options.timelines):
            self._replay(budgets, steps)
        if findings:
            from warpsan.device.grid_barriers import marked

            findings[:] = marked(transaction, findings)
        return outcome

    def _further_schedules(self, steps: int) -> list[tuple[int, int]]:
        """Seeds and their budgets. A schedule that is cut short has still checked the blocks that it ran."""
        if self.options.schedules is not None:
            share, shares = self.options.schedule_share
            return [(seed, 0) for seed in range(1 + share, self.options.schedules, shares)]
        steps_left = SCHEDULE_STEPS - self.transaction.kernel.mode.steps_on_schedules
        budget = steps_left // (2 * (USUAL_SCHEDULES - 1))
        worthwhile = budget >= min(steps, SCHEDULE_STEPS // 32)
        return [(seed, budget) for seed in range(1, USUAL_SCHEDULES) if worthwhile]

    def _steps_to_last_race(self) -> int:
        races = (one for one in self.transaction.evidence() if one.cause == causes.Unordered.code)
        return max((one.steps for one in races), default=0)

    def _explain(self, first_shown: dict[int, int]) -> None:
        transaction, findings = self.transaction, self.findings
        races = [at for at, finding in enumerate(findings) if isinstance(finding.cause, causes.Unordered)]
        if not races:
            return
        from warpsan.device.near_misses import NearMissSearch, with_near_misses

        search = NearMissSearch(transaction, findings)
        for index in races if search.candidates else ():
            finding, key = findings[index], self.results.key(findings[index])
            if key not in self._explained:
                transaction.checkpoint()
                self._explained[key] = search.explain(finding, 2 * first_shown[finding.seed] + 100_000)
            findings[index] = with_near_misses(finding, self._explained[key])

    def _replay(self, budgets: dict[int, int], steps: int) -> None:
        """Only the first of a fold is reported, so only it is replayed."""
        from warpsan.device.replay.replays import replay

        firsts = {}
        for index, finding in enumerate(self.findings):
            if (key := self.results.key(finding)) not in self._replayed:
                self._replayed.add(key)
                firsts[index] = finding
        for index, finding in replay(self.transaction, firsts, budgets, steps):
            self.findings[index] = finding

    def _record_ending(self, schedule: str = "") -> None:
        if self.transaction.status != Status.RUNNING or self.transaction.undecided:
            from warpsan.device.endings import record_ending

            record_ending(self.transaction, self.results, schedule)

    def _outcome(self) -> Outcome:
        transaction, findings = self.transaction, self.findings
        self._record_ending()
        ending = transaction.ending
        if any(isinstance(finding.cause, causes.GridDoesNotFit) for finding in findings):
            ending = Ending.HUNG
        outcome = Outcome(
            ending,
            bytes(transaction.system_calls.output),
            bytes(transaction.system_calls.errors),
            stray_addresses=transaction.stray_addresses(),
            indexed_stores=transaction.kernel.program.indexed_stores,
        )
        if not transaction.launch.footprint:
            return outcome
        from warpsan.device.footprint import footprint

        return outcome._replace(footprint=footprint(transaction))


def _findings(transaction: Transaction) -> list[Finding]:
    if not (transaction.evidence() or transaction.system_calls.invalid_frees):
        return []
    from warpsan.device.diagnosis import Diagnosis

    return Diagnosis(transaction).findings()


def _misuses_mbarrier(finding: Finding) -> bool:
    return isinstance(
        finding.cause, causes.StuckAtMbarrier | causes.MbarrierUninitialised | causes.MbarrierBadCount
    )
