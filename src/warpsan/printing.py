"""What the checked code prints."""

import io
import os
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


@contextmanager
def silenced() -> Iterator[None]:
    """As `muted`, for child processes too: they run many times, and standard output is for the patch."""
    for stream in (sys.stdout, sys.stderr):
        stream.flush()
    saved = [os.dup(descriptor) for descriptor in range(3)]
    try:
        with open(os.devnull, "r+") as nowhere, redirect_stdout(nowhere), redirect_stderr(nowhere):
            for descriptor in range(3):
                os.dup2(nowhere.fileno(), descriptor)
            yield
    finally:
        for descriptor, copy in enumerate(saved):
            os.dup2(copy, descriptor)
            os.close(copy)
