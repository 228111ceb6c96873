"""Does jobs here, on other cores or on a cluster, and joins their results in order."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from warpsan.checking.jobs import Job
from warpsan.errors import BadInput
from warpsan.model.findings import Progress
from warpsan.model.results import Results
from warpsan.options import Options
from warpsan.printing import relay

if TYPE_CHECKING:
    from warpsan.checking.job_process import JobResult

_SECONDS_ALONE = 0.15  # about what it costs to start other processes


def spread(jobs: Sequence[Job], options: Options, results: Results, progress: Progress | None) -> None:
    waiting = [job._replace(options=job.options._replace(scheduler=None)) for job in jobs]
    started = time.monotonic()
    while waiting and not options.scheduler:
        if options.cores > 1 and len(waiting) > 1 and time.monotonic() - started > _SECONDS_ALONE:
            break
        job, news = waiting.pop(0), Results()
        try:
            job.do(news, progress)
        finally:
            job.join(news, results)
    if not waiting:
        return
    from warpsan.checking import pools

    def receive(job: Job, answer: "JobResult") -> None:
        relay(answer.output, answer.errors)
        if answer.complaint:
            raise BadInput(answer.complaint)
        job.join(answer.results, results)

    if options.scheduler:
        pools.on_cluster(waiting, options.scheduler, receive)
    else:
        pools.on_cores(waiting, options.cores, receive)
