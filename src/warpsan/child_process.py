"""A child process that answers pickled requests, one at a time, on its standard streams."""

import os
import pickle
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any


class ChildProcess(subprocess.Popen[bytes]):
    def __init__(self, command: Sequence[str], **settings: Any) -> None:
        super().__init__(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **settings)

    def answer(self, request: bytes) -> Any:
        """None if the child ends first."""
        assert self.stdin and self.stdout
        with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
            self.stdin.write(request)
            self.stdin.flush()
            return pickle.load(self.stdout)
        return None


def answer_requests(answer: Callable[[Any], object]) -> None:
    """The child's part, until its parent hangs up. What it prints goes to standard error."""
    with (
        suppress(EOFError, BrokenPipeError),
        open(os.dup(0), "rb") as requests,
        open(os.dup(1), "wb") as answers,
    ):
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        while True:
            pickle.dump(answer(pickle.load(requests)), answers)
            answers.flush()
