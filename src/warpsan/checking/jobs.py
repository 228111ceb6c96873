"""The parts that a check is split into. The split never depends on who does them."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, NamedTuple

from warpsan.model.findings import Progress
from warpsan.model.results import Results
from warpsan.options import Options
from warpsan.printing import muted

Work = Callable[[Any, Options, Results, Progress | None], object]

_SCHEDULES_IN_A_SHARE = 32
_MOST_SHARES = 64


class Job(NamedTuple):
    work: Work
    subject: object
    path: str
    options: Options

    @property
    def is_repeat(self) -> bool:
        """Whether another job has given the first schedule's launches, output and findings."""
        return self.options.schedule_share[0] > 0

    def join(self, news: Results, results: Results) -> None:
        (results.merge_repeat if self.is_repeat else results.merge)(news)

    def do(self, results: Results, progress: Progress | None) -> None:
        with muted() if self.is_repeat else nullcontext(), results.recording_gaps():
            self.work(self.subject, self.options, results, None if self.is_repeat else progress)


def by_schedule(job: Job) -> list[Job]:
    """Each share repeats the first schedule, which is why it is not made smaller."""
    shares = min(max((job.options.schedules or 0) // _SCHEDULES_IN_A_SHARE, 1), _MOST_SHARES)
    return [job._replace(options=job.options._replace(schedule_share=(k, shares))) for k in range(shares)]
