"""Everything that a check has learned."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from warpsan.errors import Unsupported
from warpsan.model import policy
from warpsan.model.findings import Describe, Finding
from warpsan.options import Dim3, Options
from warpsan.source.frames import Frame, lines_of


class Launched(NamedTuple):
    kernel: str  # mangled
    ptx: str
    grid: Dim3
    block: Dim3


class Results:
    """It is filled as the check goes, so it survives a crash or Ctrl-C."""

    def __init__(self, *, gaps: Iterable[str] = (), remarks: Iterable[str] = ()) -> None:
        self._findings: dict[object, Finding] = {}
        self.gaps = list(gaps)  # why the verdict cannot be clean
        self.failures: list[str] = []  # traps, failed asserts, a non-zero exit status
        self.program_status = 0  # the command's own exit status, as a shell gives it
        self.child = ""  # the command line of the process being served, unless it is the user's own command
        self.remarks = list(remarks)
        self.launches = Counter[str]()  # by mangled kernel name
        self.launched: set[Launched] = set()  # only for `fix`
        self.unchecked = Counter[str]()  # launches that the user chose to leave out; 0 for a bare kernel
        self.analysed: list[str] = []  # kernels that were checked without a launch
        self.proved: dict[str, tuple[str, ...]] = {}  # what each kernel's proof assumes
        self.reached: dict[Frame, bool] = {}  # synchronisation and memory lines of launched kernels

    @property
    def findings(self) -> Mapping[object, Finding]:
        """Notes too. Each came in through `policy`."""
        return self._findings

    def hazards(self, options: Options) -> list[Finding]:
        return [finding for finding in self._findings.values() if policy.counts(finding, options)]

    @staticmethod
    def key(finding: Finding) -> object:
        """Findings of one cause on the same source lines are folded."""
        lines = (lines_of(party.stack) or ((party.action, 0),) for party in finding.parties)
        return (finding.cause.slug, policy.is_only_counted(finding), *sorted(lines))

    def add(self, finding: Finding) -> None:
        judged = policy.judged(finding)
        if isinstance(judged, str):
            self.gap(judged)
            return
        finding, key = judged, self.key(judged)
        if self.child:
            finding = finding._replace(programs=(self.child,))
        if first := self.findings.get(key):
            origin = first.origin
            if origin and finding.origin:
                both = dict.fromkeys(origin.configurations + finding.origin.configurations)
                origin = origin._replace(configurations=tuple(both))
            finding = first._replace(
                occurrences=first.occurrences + finding.occurrences,
                origin=origin,
                programs=tuple(dict.fromkeys(first.programs + finding.programs)),
            )
        self._findings[key] = finding

    def revise(self, describe: Describe) -> None:
        """Adds to what is known of each finding, which is then judged again."""
        findings, self._findings = self._findings, {}
        for finding in findings.values():
            self.add(describe(finding))

    def narrow(self, kinds: Collection[str]) -> None:
        """For a command whose verdict speaks of these kinds alone."""
        self._findings = {key: one for key, one in self._findings.items() if one.cause.kind in kinds}

    def take(self) -> "Results":
        """Hands everything over, and starts afresh."""
        taken = Results()
        taken.__dict__, self.__dict__ = self.__dict__, taken.__dict__
        return taken

    def merge(self, other: "Results") -> None:
        for finding in other.findings.values():
            self.add(finding)
        for reason in other.gaps:
            self.gap(reason)
        self.failures += other.failures
        self.remarks += other.remarks
        self.launches.update(other.launches)
        self.unchecked.update(other.unchecked)
        self.launched |= other.launched
        self.analysed += other.analysed
        self.proved |= other.proved
        for frame, was_reached in other.reached.items():
            self.reached[frame] = was_reached or self.reached.get(frame, False)

    def merge_repeat(self, other: "Results") -> None:
        """`other` ran the same launches under more schedules, so what both saw is counted once."""
        other._findings = {key: one for key, one in other._findings.items() if key not in self._findings}
        other.launches, other.remarks = Counter(), other.remarks if other._findings else []
        self.merge(other)

    def gap(self, reason: str) -> None:
        if reason not in self.gaps:
            self.gaps.append(reason)

    @contextmanager
    def recording_gaps(self) -> Iterator[None]:
        """What is not modelled, or past a limit, ends the work inside and becomes a gap."""
        try:
            yield
        except Unsupported as reason:
            self.gap(str(reason))
