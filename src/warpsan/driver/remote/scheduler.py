"""Serves a process's threads in an order that does not depend on timing.

Threads may signal each other in ways that cannot be seen from here, so once a synchronising call has
returned it must order the later calls of every thread. It therefore returns as late as it can: whatever
the others issue until then is certainly concurrent with the work that it waits for.
"""

import time
from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

from warpsan.driver.remote.socket_link import SocketLink
from warpsan.driver.remote.tasks import Tasks
from warpsan.driver.standin.protocol import NAME_BYTES

MOST_WASTED_SECONDS = 5.0  # in waiting for threads that never came to rest
_MOST_OVERTAKES, _FEWEST_OVERTAKES = 1024, 4
_WIDE_CALLS = (
    b"Memcpy",
    b"Memset",
    b"Free",
    b"DeviceSynchronize",
    b"CtxSynchronize",
    b"HostFunc",
    b"Callback",
    b"Unregister",
)


class Rank(IntEnum):
    CALL = 0
    WIDE_CALL = 1  # it may order the work of other threads
    RETURN = 2  # from a synchronising call


def rank_of(request: bytes) -> Rank:
    name = request[:NAME_BYTES]
    is_wide = b"Async" not in name and any(word in name for word in _WIDE_CALLS)
    return Rank.WIDE_CALL if is_wide else Rank.CALL


class _Priority(NamedTuple):
    rank: Rank
    turn: int
    task: int


class Scheduler:
    def __init__(self, pid: int) -> None:
        self.waiting: dict[SocketLink, tuple[_Priority, Callable[[], None]]] = {}
        self.in_force = False
        self._tasks = Tasks(pid)
        self._turn = 0
        self._overtakes = _MOST_OVERTAKES
        self._waiting_since: float | None = None
        self._wasted = 0.0

    @property
    def has_given_up(self) -> bool:
        return self._wasted > MOST_WASTED_SECONDS

    def is_needed(self) -> bool:
        self.in_force = not self.has_given_up and (bool(self.waiting) or len(self._tasks.live()) > 1)
        return self.in_force

    def add(self, thread: SocketLink, rank: Rank, action: Callable[[], None]) -> None:
        self._tasks.renew(thread.task)
        self.waiting[thread] = _Priority(rank, self._turn, thread.task), action

    def is_due(self) -> bool:
        """Whether no more threads can join those that wait."""
        if self.has_given_up:
            return True
        now, overruns = time.monotonic(), self._tasks.overruns
        self._waiting_since = self._waiting_since or now
        at_rest = self._tasks.are_at_rest({thread.task for thread in self.waiting})
        if self._tasks.overruns > overruns:
            self._wasted += now - self._waiting_since
            self._waiting_since = now
        return at_rest

    def take(self) -> tuple[SocketLink, Callable[[], None]]:
        priorities = {thread: priority for thread, (priority, _) in self.waiting.items()}
        thread = min(priorities, key=priorities.__getitem__)
        oldest = min(priorities, key=lambda other: priorities[other][1:])
        if self._turn - priorities[oldest].turn > self._overtakes * len(priorities):
            # The others may be making calls only to pass the time until this one returns.
            thread, self._overtakes = oldest, max(_FEWEST_OVERTAKES, self._overtakes // 2)
        self._turn += 1
        self._waiting_since = None
        self._tasks.end_turn()
        return thread, self.waiting.pop(thread)[1]

    def returning(self) -> list[SocketLink]:
        return [thread for thread, (priority, _) in self.waiting.items() if priority.rank is Rank.RETURN]
