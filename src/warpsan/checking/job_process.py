"""A process that does jobs, and the handle on one. Run as a module, this is that process."""

import os
import sys
import tempfile
from contextlib import suppress
from typing import NamedTuple

from warpsan import __version__, cache
from warpsan.checking.jobs import Job
from warpsan.child_process import ChildProcess, answer_requests
from warpsan.errors import BadInput, within_limits
from warpsan.model.results import Results


class JobResult(NamedTuple):
    results: Results
    output: bytes = b""
    errors: bytes = b""
    complaint: str | None = None  # of a BadInput, or a full disk


class JobProcess(ChildProcess):
    """A process, not a thread: a check takes over signals and standard output."""

    def __init__(self, folder: str) -> None:
        super().__init__([sys.executable, "-P", "-m", __name__], cwd=folder)

    def ask(self, request: bytes) -> JobResult:
        return self.answer(request) or lost("its process ended early")


def lost(reason: str) -> JobResult:
    return JobResult(Results(gaps=[f"a part of the check was lost: {reason}"]))


def fingerprint(path: str) -> tuple[str, str | None]:
    """What a remote worker must agree with: the release, and the file's contents."""
    with suppress(OSError), open(path, "rb") as file:
        return __version__, cache.digest(file.read())
    return __version__, None


def answer_remotely(request: bytes, folder: str, path: str, expected: tuple[str, str | None]) -> JobResult:
    if not os.path.isdir(folder) or fingerprint(os.path.join(folder, path)) != expected:
        return JobResult(
            Results(),
            complaint=f"each Dask worker needs warpsan {expected[0]}, and the same {path} in {folder}",
        )
    worker = JobProcess(folder)
    try:
        return worker.ask(request)
    finally:
        worker.communicate()


def _answer(job: Job) -> JobResult:
    results, complaint = Results(), None
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        os.dup2(output.fileno(), 1)
        os.dup2(errors.fileno(), 2)
        try:
            with results.recording_gaps(), within_limits():
                job.do(results, None)
        except (BadInput, OSError) as error:
            complaint = str(error)
        except KeyboardInterrupt:
            results.gap("the check was interrupted")
        except Exception as error:
            results.gap(f"{job.path}: {error!r}, which is a fault in warpsan itself")
        sys.stdout.flush()
        sys.stderr.flush()
        output.seek(0)
        errors.seek(0)
        return JobResult(results, output.read(), errors.read(), complaint)


if __name__ == "__main__":
    import signal

    from warpsan.checking import job_process  # whose classes the parent can unpickle

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        answer_requests(job_process._answer)
