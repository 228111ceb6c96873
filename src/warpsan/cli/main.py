"""The `warpsan` command."""

import io
import os
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NoReturn

from warpsan import cache
from warpsan.cli import commands
from warpsan.cli.crashes import INCONCLUSIVE, report_crashes
from warpsan.cli.output import INTERRUPTED
from warpsan.errors import BadInput, Unsupported, within_limits
from warpsan.report.forms.style import printable_lines

_BAD_INPUT = 2


def main() -> NoReturn:
    exit_after(_obey)


def exit_after(obey: Callable[[Sequence[str]], int]) -> NoReturn:
    """Runs a command on the words it was given, and turns whatever goes wrong into a message and a status."""
    for stop in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(stop) is signal.SIG_DFL:
            signal.signal(stop, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with within_limits():
            status = obey(sys.argv[1:])
    except BadInput as error:
        status = _complain(str(error))
    except Unsupported as reason:
        print(f"warpsan: inconclusive: {printable_lines(str(reason))}", file=sys.stderr)
        status = INCONCLUSIVE
    except OSError as error:
        status = _complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except KeyboardInterrupt:
        status = INTERRUPTED
    except Exception:  # Python's own status for this is 1, which would pass for a hazard
        import traceback

        traceback.print_exc()
        print("warpsan: inconclusive: this is a fault in warpsan itself", file=sys.stderr)
        status = INCONCLUSIVE
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, AttributeError):
            stream.flush()
    os._exit(status)  # the interpreter's tidying up would be a tenth of a small check


def _obey(words: Sequence[str]) -> int:
    command, values = parse(words)
    if command in commands.PRINTING:
        print(commands.PRINTING[command](values), end="", flush=True)
        return 0
    require_cache()
    report_crashes()
    return commands.CHECKING[command](values)


def parse(words: Sequence[str]) -> tuple[str, commands.Values]:
    end = words.index("--") if "--" in words else len(words)
    if end > 1 and words[0] == "check" and not any(word.startswith("-") for word in words[:end]):
        # With no options there is nothing for argparse to do, and it costs a tenth of a small check.
        return "check", {"files": words[1:end], "args": words[end + 1 :]}
    from warpsan.cli import grammar

    return grammar.parse(words)


def require_cache() -> None:
    try:
        folder = cache.folder()
    except OSError as error:
        folder = error.filename
    if not (os.path.isdir(folder) and os.access(folder, os.W_OK)):
        raise BadInput(
            f"cannot write the cache in {folder}; set WARPSAN_CACHE to a folder that you can write"
        )


def _complain(message: str) -> int:
    with suppress(OSError):
        print(f"warpsan: error: {printable_lines(message)}", file=sys.stderr)
    return _BAD_INPUT
