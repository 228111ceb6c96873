"""What a process and its threads have besides, when they are not the checker's own."""

from functools import cached_property, partial

from warpsan.driver.calls.table import always_served
from warpsan.driver.host.link import Link
from warpsan.driver.ordering.happens_before import Clock, StreamOrder
from warpsan.driver.remote.callback_thread import CallbackThread
from warpsan.driver.remote.scheduler import Rank, Scheduler
from warpsan.driver.remote.socket_link import SocketLink
from warpsan.driver.state.process import Process
from warpsan.driver.state.thread import Thread
from warpsan.driver.status import ErrorCode


class RemoteProcess(Process):
    callbacks: CallbackThread  # the server's to make, since it serves that thread too
    is_stopped = False

    @cached_property
    def scheduler(self) -> Scheduler:
        return Scheduler(self.pid)

    def start_host_function(self, link: Link, function: int, *arguments: int) -> None:
        self.callbacks.start(link, function, *arguments)

    def finish_host_functions(self, link: Link) -> None:
        self.callbacks.finish(link)


class RemoteThread(Thread):
    process: RemoteProcess
    link: SocketLink

    def __init__(self, process: RemoteProcess, link: SocketLink) -> None:
        super().__init__(process, link)
        self._awaited: list[Clock] = []

    def _finish(self, clock: Clock) -> None:
        """Beside other threads, a synchronising call returns as late as it can."""
        process = self.process
        if process.scheduler.in_force:
            self._awaited.append(clock)
            self.answered = True
            process.scheduler.add(self.link, Rank.RETURN, partial(self._return, process.streams.ordering))
        else:
            super()._finish(clock)

    def _return(self, ordering: StreamOrder) -> None:
        while self._awaited:
            ordering.finish(self._awaited.pop())
        self.link.finish(ErrorCode.SUCCESS)


@always_served()
def __warpsanWorkerIdle(thread: RemoteThread, job: int) -> None:
    thread.process.callbacks.job = job
    thread.answered = True
