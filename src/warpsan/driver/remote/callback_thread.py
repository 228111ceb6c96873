"""Runs a program's host functions on a thread of their own, as CUDA does.

The call that queues one returns at once, since the caller may hold a lock that the function needs. The
next call that issues or waits for work lets the function finish first.
"""

import select
from _socket import socketpair
from collections.abc import Callable

from warpsan.driver.host.link import Link
from warpsan.driver.remote.socket_link import SocketLink
from warpsan.driver.status import CudaError, ErrorCode
from warpsan.errors import Unsupported

PATIENCE_SECONDS = 30
_GRACE_MILLISECONDS = 20


class CallbackThread:
    def __init__(
        self,
        watch: Callable[[SocketLink], None],
        serve: Callable[[SocketLink], None],
        release: Callable[[], None],
    ) -> None:
        """The server can `watch` a new thread, `serve` its next call, and `release` synchronising calls."""
        self._watch, self._serve, self._release = watch, serve, release
        self.link: SocketLink | None = None  # until the first function, and once the thread has ended
        self.job: int | None = None  # while it is idle: where it expects its next function and arguments

    def start(self, caller: Link, function: int, *arguments: int) -> None:
        if self.link is None:
            self.link = self._create(caller)
        self.finish(caller)
        assert self.job is not None
        caller.read(self.job, 1)  # once it answers, earlier copies have reached the host's memory
        self.link.put(self.job, f"<{1 + len(arguments)}Q", function, *arguments)
        self.link.finish(0)
        self.job = None

    def finish(self, caller: Link) -> None:
        if caller is self.link:
            raise CudaError(ErrorCode.NOT_PERMITTED, "a host function may not issue or wait for work")
        while self.link and self.job is None:
            waiting = select.poll()
            waiting.register(self.link.channel, select.POLLIN)
            if not waiting.poll(_GRACE_MILLISECONDS):
                self._release()  # it may need a lock that a waiting thread holds
            if not waiting.poll(1000 * PATIENCE_SECONDS):
                raise Unsupported(
                    f"a host function had not returned after {PATIENCE_SECONDS} s; warpsan runs work in the "
                    "order that it is issued, so one that waits for later work never returns"
                )
            self._serve(self.link)

    def _create(self, caller: Link) -> SocketLink:
        ours, theirs = socketpair()
        addresses, descriptor = caller.addresses, caller.hand_over(theirs.detach())
        caller.libc("pthread_create", addresses["worker_id"], 0, addresses["worker"], descriptor)
        self.job, link = None, SocketLink(ours, addresses)
        self._watch(link)
        return link
