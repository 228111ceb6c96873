"""A progress bar for long launches, on a terminal."""

import time
from typing import TYPE_CHECKING

from warpsan.model.phrases import kernel_name
from warpsan.report.forms.style import printable

if TYPE_CHECKING:
    from rich.progress import Progress

_QUIET_SECONDS = 1.0


class ProgressBar:
    def __init__(self) -> None:
        self._started = time.monotonic()
        self._bar: Progress | None = None

    def update(self, kernel: str, done: int, blocks: int) -> None:
        if time.monotonic() - self._started < _QUIET_SECONDS:
            return
        self._bar = self._bar or _open()
        [task], description = self._bar.task_ids, printable(kernel_name(kernel))
        self._bar.update(task, description=description, completed=done, total=blocks, refresh=True)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()


def _open() -> "Progress":
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("checking {task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("blocks"),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    bar.add_task("")
    bar.start()
    return bar
