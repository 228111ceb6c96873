"""Whether a program's threads have come to rest, as Linux shows in /proc."""

import os
import time

# A thread that makes no CUDA call is waited for until it has used one of these allowances.
RUNNING_SECONDS = 0.2  # of its own processor time, so that the machine's load does not matter
SLEEPING_SECONDS = 1.0
IDLE_TURNS = 200

_TICKS_A_SECOND = os.sysconf("SC_CLK_TCK")
_TIMED_SLEEPS = (b"35 ", b"230 ")  # nanosleep and clock_nanosleep
_FUTEX = b"202 "


class _Task:
    """What one thread has used since its last call."""

    def __init__(self) -> None:
        self.first_ticks: int | None = None
        self.slept = 0.0
        self.asleep_at: float | None = None
        self.idle_turns = 0


class Tasks:
    def __init__(self, pid: int) -> None:
        self._folder = f"/proc/{pid}/task"
        self._tasks: dict[int, _Task] = {}
        self._ignored: set[int] = set()
        self.overruns = 0  # how often a thread has outlasted its allowance

    def live(self) -> set[int]:
        try:
            return set(map(int, os.listdir(self._folder)))
        except OSError:  # the process has ended
            return set()

    def renew(self, task: int) -> None:
        self._tasks.pop(task, None)
        self._ignored.discard(task)

    def are_at_rest(self, callers: set[int]) -> bool:
        """Whether all but `callers` are blocked. It looks twice, since one may wake another as it blocks."""
        for _ in range(2):
            live = self.live()
            self._ignored &= live
            others = live - callers - self._ignored
            if not others:
                break
            if [task for task in others if self._is_busy(task)]:
                return False
        return True

    def end_turn(self) -> None:
        for number, task in list(self._tasks.items()):
            task.asleep_at = None
            task.idle_turns += 1
            if task.idle_turns > IDLE_TURNS:
                self._ignore(number)

    def _ignore(self, number: int) -> None:
        del self._tasks[number]
        self._ignored.add(number)

    def _is_busy(self, number: int) -> bool:
        task = self._tasks.get(number) or self._tasks.setdefault(number, _Task())
        call = self._read(number, "syscall")
        if call.startswith(_FUTEX):  # as an idle pool's threads are, and `stat` costs more
            return False
        fields = self._read(number, "stat").rpartition(b")")[2].split()
        if not fields:
            return False
        state, ticks = fields[0], int(fields[11]) + int(fields[12])
        if task.first_ticks is None:
            task.first_ticks = ticks
        if state == b"D" or call.startswith(_TIMED_SLEEPS):
            now = time.monotonic()
            task.slept += now - (task.asleep_at or now)
            task.asleep_at = now
        else:
            task.asleep_at = None
            if state != b"R" and not call.startswith(b"running"):
                return False
        if task.slept < SLEEPING_SECONDS and ticks - task.first_ticks < RUNNING_SECONDS * _TICKS_A_SECOND:
            return True
        self._ignore(number)
        self.overruns += 1
        return False

    def _read(self, task: int, name: str) -> bytes:
        try:
            descriptor = os.open(f"{self._folder}/{task}/{name}", os.O_RDONLY)
            try:
                return os.read(descriptor, 1024)
            finally:
                os.close(descriptor)
        except OSError:  # the thread has ended, or a container hides the file
            return b""
