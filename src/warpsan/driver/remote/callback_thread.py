"""Runs a program's host functions on a thread of their own, as CUDA does.

The call that queues one returns at once, since the caller may hold a lock that the function needs. The
next call that issues or waits for work lets the function finish first.
"""

import select
from _socket import socketpair
from typing import TYPE_CHECKING

from warpsan.driver.status import CudaError, ErrorCode
from warpsan.errors import Unsupported

if TYPE_CHECKING:
    from warpsan.driver.remote.server import Server
    from warpsan.driver.state.process import Thread

PATIENCE_SECONDS = 30
_GRACE_MILLISECONDS = 20


class CallbackThread:
    def __init__(self, server: "Server") -> None:
        self._server = server
        self._thread: Thread | None = None
        self.job: int | None = None  # while it is idle: where it expects its next function and arguments

    def start(self, caller: "Thread", function: int, *arguments: int) -> None:
        if self._thread is None:
            self._thread = self._create(caller)
        self.settle(caller)
        assert self.job is not None
        caller.link.read(self.job, 1)  # once it answers, earlier copies have reached the host's memory
        self._thread.link.put(self.job, f"<{1 + len(arguments)}Q", function, *arguments)
        self._thread.link.finish(0)
        self.job = None

    def settle(self, caller: "Thread") -> None:
        if caller is self._thread:
            raise CudaError(ErrorCode.NOT_PERMITTED, "a host function may not issue or wait for work")
        while self._thread and self.job is None:
            waiting = select.poll()
            waiting.register(self._thread.link.channel, select.POLLIN)
            if not waiting.poll(_GRACE_MILLISECONDS):
                self._server.release(caller.process)  # it may need a lock that a waiting thread holds
            if not waiting.poll(1000 * PATIENCE_SECONDS):
                raise Unsupported(
                    f"a host function had not returned after {PATIENCE_SECONDS} s; warpsan runs work in the "
                    "order that it is issued, so one that waits for later work never returns"
                )
            self._server.serve(self._thread)

    def runs_on(self, thread: "Thread") -> bool:
        return thread is self._thread

    def forget(self, thread: "Thread") -> None:
        if thread is self._thread:
            self._thread = None

    def _create(self, caller: "Thread") -> "Thread":
        ours, theirs = socketpair()
        addresses = caller.addresses
        descriptor = caller.link.hand_over(theirs.detach())
        caller.link.call(
            addresses["pthread_create"], addresses["worker_id"], 0, addresses["worker"], descriptor
        )
        self.job = None
        return self._server.watch(caller.process, ours, addresses)
