"""What the checked code prints."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress


def relay(output: bytes, errors: bytes) -> None:
    """Shows what kernels or a job printed while their output was held back."""
    for stream, data in ((sys.stdout, output), (sys.stderr, errors)):
        with suppress(BrokenPipeError):
            print(data.decode(errors="replace"), end="", file=stream, flush=True)


@contextmanager
def muted() -> Iterator[None]:
    """For launches that repeat one whose output has been shown, or that the user did not ask for."""
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        yield
