"""Serves the CUDA calls of every process of a program, one call at a time."""

import os
import select
from _socket import AF_UNIX, SO_PEERCRED, SO_SNDBUF, SOL_SOCKET, socket
from collections.abc import Callable
from fcntl import F_SETFL, F_SETOWN, F_SETSIG
from functools import partial
from itertools import count
from signal import SIGKILL
from struct import unpack

from warpsan.driver.calls.dispatch import dispatch
from warpsan.driver.remote.callback_thread import CallbackThread
from warpsan.driver.remote.process import RemoteProcess, RemoteThread
from warpsan.driver.remote.scheduler import rank_of
from warpsan.driver.remote.socket_link import SocketLink
from warpsan.driver.standin import protocol
from warpsan.driver.state.registry import Registry
from warpsan.driver.status import Stop
from warpsan.errors import BadInput, Unsupported
from warpsan.model.findings import Progress
from warpsan.model.results import Results
from warpsan.options import Options

_SEND_BUFFER = 1 << 20
_GETTID = 186
_LOOK_MILLISECONDS = 1
_UNSCHEDULED = (
    "host threads kept spinning or sleeping between CUDA calls, so their later calls were served as they "
    "came, and which races between threads are found may vary"
)


def lifeline_settings(pid: int) -> tuple[tuple[int, int], ...]:
    """fcntl calls on a pipe's reading end that get `pid` killed when the checker's end closes."""
    return (F_SETOWN, pid), (F_SETSIG, SIGKILL), (F_SETFL, os.O_ASYNC)


class Server:
    def __init__(self, options: Options, results: Results, progress: Progress | None) -> None:
        self.options = options
        self.results = results
        self.progress = progress
        self.name = f"warpsan-{os.urandom(12).hex()}"
        self.first_pid = 0  # the command's own
        self.has_stopped_a_process = False
        self.bad_input: BadInput | None = None  # the first; other processes go on
        self._listener = socket(AF_UNIX)
        self._listener.bind(f"\0{self.name}")
        self._listener.listen(4096)
        self._poll = select.poll()
        self._poll.register(self._listener, select.POLLIN)
        self._threads: dict[int, RemoteThread] = {}  # by descriptor
        # By exec and process id. They are kept for late children.
        self._processes: dict[tuple[int, int], RemoteProcess] = {}
        self._lifelines: dict[int, RemoteProcess] = {}
        self._queued: dict[RemoteProcess, None] = {}  # those with threads that wait for their turn

    def run(self, program_end: int) -> None:
        """Serves until `program_end` can be read and every connection has closed."""
        self._poll.register(program_end, select.POLLIN)
        is_running, rounds = True, count()
        while events := self._next_events(is_running):
            # Only one, since serving it may use up what the others announced. Lowest first would starve.
            descriptor = events[next(rounds) % len(events)][0]
            if thread := self._threads.get(descriptor):
                self._attempt(thread.link, partial(self._serve, thread.link))
            elif descriptor == program_end:
                self._poll.unregister(descriptor)
                is_running = False
            elif process := self._lifelines.pop(descriptor, None):
                self._poll.unregister(descriptor)
                os.close(descriptor)
                process.reset(None)
            else:
                self._accept()

    def _serve(self, link: SocketLink) -> None:
        request, thread = link.receive(protocol.REQUEST_BYTES), self._threads[link.channel.fileno()]
        process = thread.process
        if link is process.callbacks.link or not process.scheduler.is_needed():
            self._answer(thread, request)
        else:
            process.scheduler.add(link, rank_of(request), partial(self._answer, thread, request))
            self._queued[process] = None

    def _release(self, process: RemoteProcess) -> None:
        """Lets every synchronising call return now."""
        for link in process.scheduler.returning():
            self._attempt(link, process.scheduler.waiting.pop(link)[1])

    def _next_events(self, is_running: bool) -> list[tuple[int, int]]:
        """Gives threads their turns for as long as there is nothing new."""
        while self._queued:
            if events := self._poll.poll(0):
                return events
            self._queued = {process: None for process in self._queued if process.scheduler.waiting}
            due = [process for process in self._queued if process.scheduler.is_due()]
            # A thread that seemed to be at rest may be waiting for us.
            if events := self._poll.poll(0 if due or not self._queued else _LOOK_MILLISECONDS):
                return events
            for process in due:
                self._attempt(*process.scheduler.take())
                if process.scheduler.has_given_up:
                    process.remark(_UNSCHEDULED)
        return self._poll.poll(None if is_running or self._threads else 0)

    def _attempt(self, link: SocketLink, action: Callable[[], None]) -> None:
        try:
            action()
            link.flush()
        except ConnectionError:
            self._drop(link)

    def _answer(self, thread: RemoteThread, request: bytes) -> None:
        self.results.child = "" if thread.process.pid == self.first_pid else thread.process.command
        try:
            if not thread.process.is_stopped:
                dispatch(thread, request)
        except (Stop, Unsupported, BadInput) as reason:
            if isinstance(reason, BadInput):
                self.bad_input = self.bad_input or reason
            if not isinstance(reason, Stop):
                process = thread.process
                is_named = process.pid == self.first_pid or process.name in str(reason)
                self.results.gap(str(reason) + ("" if is_named else f" (in {process.name})"))
            self._stop(thread)

    def _watch(self, process: RemoteProcess, link: SocketLink) -> None:
        self._threads[link.channel.fileno()] = RemoteThread(process, link)
        self._poll.register(link.channel, select.POLLIN)

    def close(self) -> None:
        """Any process that is still using the runtime dies with its lifeline."""
        self.results.child = ""
        for descriptor, process in self._lifelines.items():
            os.close(descriptor)
            process.reset(None)
        for thread in self._threads.values():
            thread.link.channel.close()
        self._listener.close()

    def _stop(self, thread: RemoteThread) -> None:
        self.has_stopped_a_process = True
        link = thread.link
        thread.process.print_pending(link)
        link.libc("fflush", link.addresses["stdout"], quietly=True)
        link.libc("_exit", protocol.STOPPED_STATUS, quietly=True)
        link.flush()
        thread.process.is_stopped = True

    def _drop(self, link: SocketLink) -> None:
        process = self._threads.pop(link.channel.fileno()).process
        if link is process.callbacks.link:
            process.callbacks.link = None
        process.scheduler.waiting.pop(link, None)
        self._poll.unregister(link.channel)
        link.channel.close()

    def _accept(self) -> None:
        channel = socket(fileno=self._listener._accept()[0])  # type: ignore[attr-defined]
        _, user, _ = unpack("iII", channel.getsockopt(SOL_SOCKET, SO_PEERCRED, 12))
        link = SocketLink(channel, {})
        try:
            if user != os.geteuid():
                raise ConnectionRefusedError
            channel.setsockopt(SOL_SOCKET, SO_SNDBUF, _SEND_BUFFER)
            pid, parent_pid, token, *addresses = protocol.HELLO.unpack(link.receive(protocol.HELLO.size))
            link.addresses.update(zip(protocol.ADDRESSES, addresses, strict=True))
            process = self._processes.get((token, pid))
            if process is None or process not in self._lifelines.values():
                parent = self._processes.get((token, parent_pid))
                registry = Registry(parent.registry if parent else None)
                process = RemoteProcess(self.options, self.results, self.progress, pid, registry)
                watch, release = partial(self._watch, process), partial(self._release, process)
                process.callbacks = CallbackThread(watch, self._serve, release)
                self._processes[token, pid] = process
                self._attach_lifeline(process, link)
                process.diversions.update(link)
            link.task = link.libc("syscall", _GETTID)
            link.finish(0)
        except ConnectionError:
            channel.close()
            return
        self._watch(process, link)

    def _attach_lifeline(self, process: RemoteProcess, link: SocketLink) -> None:
        """A pipe that tells the checker when the process ends, and ends the process with the checker."""
        reading, writing = os.pipe()
        self._lifelines[writing] = process
        self._poll.register(writing, 0)
        there = link.hand_over(reading)
        for setting in lifeline_settings(process.pid):
            link.libc("fcntl", there, *setting, quietly=True)
