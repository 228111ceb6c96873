"""Reruns a launch to learn more of its races: the threads' events, the bytes, and the effect on output."""

from collections.abc import Iterable, Iterator

from warpsan.device.diagnosis import OF_WAITERS, Diagnosis
from warpsan.device.evidence import cause_of
from warpsan.device.footprint import add_bits, cells
from warpsan.device.program import ACCESSES
from warpsan.device.replay.timelines import traced
from warpsan.device.replay.watches import Watcher
from warpsan.device.transaction import Transaction, finding_lines
from warpsan.engine.core.records import PAGE, Evidence, HashTable
from warpsan.engine.core.watch_state import Sample, Side
from warpsan.model import policy
from warpsan.model.findings import Finding
from warpsan.model.parties import Party
from warpsan.model.replays import Confirmation, Raced, Reversal

MOST_REPLAYED = 32  # races in one launch
OTHER_PAIRS = 5
FORCED = (Reversal.HELD, Reversal.LATE_WRITE)


def replay(
    transaction: Transaction, findings: dict[int, Finding], budgets: dict[int, int], steps: int
) -> Iterator[tuple[int, Finding]]:
    """`budgets` are those of the schedules that showed the findings, and `steps` what the first one took."""
    races = sorted(
        (at for at in findings if _is_pair(findings[at])), key=lambda at: not policy.counts(findings[at])
    )
    for index in races[MOST_REPLAYED:]:
        yield index, findings[index]._replace(confirmation=Confirmation(Reversal.TOO_MANY))
    for seed, budget in budgets.items():
        if chosen := [index for index in races[:MOST_REPLAYED] if findings[index].seed == seed]:
            replayed = _of_schedule(transaction, [findings[index] for index in chosen], budget, steps)
            yield from zip(chosen, replayed, strict=True)
    transaction.watched = None


def _is_pair(finding: Finding) -> bool:
    accesses = [party for party in finding.parties if party.thread and party.action in ACCESSES]
    return finding.cause.kind == "data-race" and len(accesses) == 2


class _Trace:
    """One run of a schedule, with the threads of these findings watched."""

    def __init__(self, transaction: Transaction, findings: list[Finding], budget: int) -> None:
        self._transaction, self._findings = transaction, findings
        transaction.checkpoint()
        transaction.watched = self._watcher = watcher = Watcher(transaction.launch, findings)
        transaction.attempt(findings[0].seed, budget)
        self.traces = [traced(watcher, transaction.linked, pair, one) for pair, one in enumerate(findings)]
        self.examples = [watcher.watch.sides[2 * pair + 1] for pair in range(len(findings))]

    def _records(self, table: HashTable) -> Iterator[tuple[int, Evidence, int, int]]:
        """Each with the place of the finding that its evidence folds into. Good until the next run."""
        places = {finding_lines(one): at for at, one in enumerate(self._findings)}
        place_of, sites = {}, self._transaction.linked.program.sites
        for evidence in self._transaction.evidence():
            if cause_of(evidence) not in OF_WAITERS and evidence.other_step in sites:
                place_of[evidence.address] = places.get(self._transaction.lines(evidence))
        for address, key, record in cells(table):
            if (place := place_of.get(address)) is not None:
                yield place, Evidence(address), key, record

    def raced(self) -> list[Raced | None]:
        pages: list[dict[int, int]] = [{} for _ in self._findings]
        for place, _, page, bits in self._records(self._watcher.watch.raced):
            add_bits(pages[place], page, bits)
        return list(map(_raced, pages, self._findings, self.examples))

    def other_pairs(self) -> list[list[Finding]]:
        """For each finding, the same race between some other threads; those that came last first."""
        party = Diagnosis(self._transaction).party
        pairs: list[list[tuple[Party, Party]]] = [[] for _ in self._findings]
        records = self._records(self._watcher.watch.samples)
        for place, evidence, _, record in sorted(records, key=lambda one: (-one[2], one[1].step)):
            sample = Sample(record)
            pairs[place].append(
                (party(evidence.step, sample.earlier), party(evidence.other_step, sample.later))
            )
        return [
            [one._replace(parties=pair) for pair in dict.fromkeys(found) if pair != one.parties][:OTHER_PAIRS]
            for one, found in zip(self._findings, pairs, strict=True)
        ]

    def confirmations(self, steps: int) -> Iterator[Confirmation]:
        from warpsan.device.replay.reversal import confirm

        for finding, trace, example in zip(self._findings, self.traces, self.examples, strict=True):
            if trace:
                yield confirm(self._transaction, finding, example, trace.executions, steps)
            else:
                yield Confirmation(Reversal.NOT_REPEATED)


def _of_schedule(transaction: Transaction, findings: list[Finding], budget: int, steps: int) -> list[Finding]:
    options, run = transaction.context.options, _Trace(transaction, findings, budget)
    if options.timelines:
        findings = [
            one._replace(timeline=trace.events if trace else (), raced=raced)
            for one, trace, raced in zip(findings, run.traces, run.raced(), strict=True)
        ]
    if not options.confirm:
        return findings
    others = run.other_pairs()
    for place, result in enumerate(run.confirmations(steps)):
        # One pair may happen to see equal values, or to be kept in order by something that others lack.
        if not _has_effect(result) and others[place] and policy.counts(findings[place]):
            more = _Trace(transaction, others[place], budget).confirmations(steps)
            result = _best(result, zip(others[place], more, strict=True))
        findings[place] = findings[place]._replace(confirmation=result)
    return findings


def _has_effect(result: Confirmation) -> bool:
    return bool(result.changes or result.printed or result.ending)


def _best(own: Confirmation, others: Iterable[tuple[Finding, Confirmation]]) -> Confirmation:
    forced = [own] if own.reversal in FORCED else []
    for other, result in others:
        if _has_effect(result):
            return result._replace(parties=other.parties)
        forced += [result] if result.reversal in FORCED else []
    return forced[0]._replace(pairs=len(forced)) if forced else own


def _raced(pages: dict[int, int], finding: Finding, example: Side) -> Raced | None:
    memory = finding.memory
    if not (example.met and memory and memory.size):
        return None
    start = example.location - memory.offset
    inside = [page for page in pages if start // PAGE <= page <= (start + memory.size - 1) // PAGE]
    if not inside:
        return None
    span = range(min(inside), max(inside) + 1)
    bits = b"".join(pages.get(page, 0).to_bytes(PAGE // 8, "little") for page in span)
    return Raced(span[0] * PAGE - example.location, bits)
