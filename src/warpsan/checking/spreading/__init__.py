"""Splits a check into jobs, and joins their results. The split never depends on who does them."""

import io
import os
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr, redirect_stdout, suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from warpsan.errors import BadInput, Unsupported
from warpsan.model.findings import Progress
from warpsan.model.results import Results
from warpsan.options import Options

if TYPE_CHECKING:
    from warpsan.checking.spreading.worker import JobResult

Work = Callable[[Any, Options, Results, Progress | None], object]

_SECONDS_ALONE = 0.15  # about what it costs to start other processes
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
        with (
            redirect_stdout(io.StringIO() if self.is_repeat else sys.stdout),
            redirect_stderr(io.StringIO() if self.is_repeat else sys.stderr),
        ):
            try:
                self.work(self.subject, self.options, results, None if self.is_repeat else progress)
            except Unsupported as reason:
                results.gap(str(reason))


def by_schedule(job: Job) -> list[Job]:
    """Each share repeats the first schedule, which is why it is not made smaller."""
    shares = min(max((job.options.schedules or 0) // _SCHEDULES_IN_A_SHARE, 1), _MOST_SHARES)
    return [job._replace(options=job.options._replace(schedule_share=(k, shares))) for k in range(shares)]


def spread(jobs: Sequence[Job], options: Options, results: Results, progress: Progress | None) -> None:
    cores = options.jobs or len(os.sched_getaffinity(0))
    waiting = [job._replace(options=job.options._replace(scheduler=None)) for job in jobs]
    started = time.monotonic()
    while waiting and not options.scheduler:
        if cores > 1 and len(waiting) > 1 and time.monotonic() - started > _SECONDS_ALONE:
            break
        job, news = waiting.pop(0), Results()
        try:
            job.do(news, progress)
        finally:
            job.join(news, results)
    if not waiting:
        return
    from warpsan.checking.spreading import pools

    def receive(job: Job, answer: "JobResult") -> None:
        relay(answer.output, answer.errors)
        if answer.complaint:
            raise BadInput(answer.complaint)
        job.join(answer.results, results)

    if options.scheduler:
        pools.on_cluster(waiting, options.scheduler, receive)
    else:
        pools.on_cores(waiting, cores, receive)


def relay(output: bytes, errors: bytes) -> None:
    """Shows what a job printed while its output was held back."""
    for stream, data in ((sys.stdout, output), (sys.stderr, errors)):
        with suppress(BrokenPipeError):
            print(data.decode(errors="replace"), end="", file=stream, flush=True)
