"""Small pieces of wording that several kinds of finding share."""

import re
from typing import NamedTuple

from warpsan.model.findings import Finding
from warpsan.model.parties import Party
from warpsan.options import Dim3
from warpsan.report.data import Label, Suggestion
from warpsan.source.frames import Frame
from warpsan.source.mangling import function_name
from warpsan.source.text import shown_path

_VERBS = {
    "read": "read",
    "poll": "polled",
    "write": "written",
    "atomic": "updated atomically",
    "free": "freed",
    "init": "initialised",
    "arrive": "arrived on",
    "wait": "waited on",
}
_OPERATIONS = (
    (r"cp\.(reduce\.)?async\.bulk\.tensor", "tensor copy"),
    (r"cp\.(reduce\.)?async\.bulk", "bulk copy"),
    (r"cp\.async|(ld|st)\.in_flight", "copy"),
    (r"wgmma\.mma_async", "wgmma"),
)


class Wording(NamedTuple):
    """What is particular to one cause."""

    headline: str
    labels: tuple[Label, ...]
    why: str
    cures: tuple[str, ...]
    details: tuple[str, ...] = ()
    suggestion: Suggestion | None = None


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def kernel_name(mangled: str) -> str:
    return function_name(mangled).short


def position(frame: Frame) -> str:
    return f"{shown_path(frame.file)}:{frame.line}"


def triple(index: Dim3) -> str:
    return "({},{},{})".format(*index)


def who(party: Party) -> str:
    """Such as `thread (1,0,0) of block (0,0,0), warp 0`."""
    if party.thread is None:
        return f"kernel `{kernel_name(party.kernel)}`" if party.kernel else "some threads"
    words = f"thread {triple(party.thread)}"
    if party.block is not None:
        words += f" of block {triple(party.block)}"
    if party.threads > 1:
        return f"{party.threads:,} threads, such as {words}"
    return words if party.warp is None else f"{words}, warp {party.warp}"


def label(party: Party, text: str) -> Label:
    return Label(text, party.stack, party.action, party.opcode, party.thread, party.block)


def operation(party: Party) -> str | None:
    """What kind of asynchronous operation made this access, if one did."""
    if "mbarrier.arrive" in party.opcode:
        return None
    return next((name for start, name in _OPERATIONS if re.match(start, party.opcode)), None)


def access_label(party: Party) -> Label:
    if party.action.startswith("cu"):
        return label(party, f"accessed by the host's call of `{party.action}`")
    actor = f"a {what} from {who(party)}" if (what := operation(party)) else who(party)
    if ".in_flight" in party.opcode and party.block:  # OpenCL's copies are the whole block's
        actor = f"the asynchronous copy of block {triple(party.block)}"
    return label(party, f"{_VERBS.get(party.action, 'used')} by {actor}")


def number(finding: Finding, name: str) -> int:
    value = dict(finding.facts)[name]
    assert isinstance(value, int)
    return value


def listed(finding: Finding, name: str) -> tuple[int | str, ...]:
    value = dict(finding.facts)[name]
    assert isinstance(value, tuple)
    return value
