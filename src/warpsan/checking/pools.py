"""Hands jobs to local processes or to a Dask cluster, and gives their answers in the jobs' order."""

import os
import pickle
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor

from warpsan.checking.job_process import JobProcess, JobResult, answer_remotely, fingerprint, lost
from warpsan.checking.jobs import Job
from warpsan.errors import BadInput

Receive = Callable[[Job, JobResult], None]
_CONNECTION_SECONDS = 15
_WORKER_SECONDS = 60


def on_cores(jobs: Sequence[Job], cores: int, receive: Receive) -> None:
    count, own = min(cores, len(jobs)), threading.local()
    workers: list[JobProcess] = []

    def answer(job: Job) -> JobResult:
        if not (hasattr(own, "worker") and own.worker.poll() is None):
            own.worker = JobProcess(os.getcwd())
            workers.append(own.worker)
        worker: JobProcess = own.worker
        return worker.ask(pickle.dumps(job._replace(options=job.options._replace(jobs=cores // count))))

    pool = ThreadPoolExecutor(count)
    waiting = [(job, pool.submit(answer, job)) for job in jobs]
    try:
        while waiting:
            waiting[0][1].exception()
            job, future = waiting.pop(0)
            receive(job, future.result())
    except BaseException as stop:
        pool.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.terminate()
        for job, future in waiting if isinstance(stop, KeyboardInterrupt) else ():
            if not future.cancelled():
                receive(job, future.result())
        raise
    finally:
        pool.shutdown()
        for worker in workers:
            worker.communicate()


def on_cluster(jobs: Sequence[Job], address: str, receive: Receive) -> None:
    """Dask gives a dead worker's jobs to another."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise BadInput("--cluster ADDRESS needs Dask: install warpsan with its `dask` extra") from None

    try:
        client = Client(address, timeout=_CONNECTION_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BadInput(f"--cluster {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            raise BadInput(f"--cluster {address}: it has no workers") from None
        expected = {path: fingerprint(path) for path in {job.path for job in jobs}}
        futures = [
            client.submit(
                answer_remotely, pickle.dumps(job), os.getcwd(), job.path, expected[job.path], pure=False
            )
            for job in jobs
        ]
        for job, future in zip(jobs, futures, strict=True):
            try:
                answer = future.result()
            except KilledWorker:
                answer = lost(f"every worker that took {job.path} died")
            except CancelledError:
                answer = lost(f"the cluster dropped {job.path}")
            receive(job, answer)
