"""Runs a race's two accesses in the other order, and finds the output that depends on it.

Holding a thread back reorders much else, such as other races and the tickets of an atomic. So each such run
is compared with a control, in which the thread is held just the same but the two accesses keep their order.
"""

import ctypes
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy

from warpsan.device.diagnosis import Diagnosis
from warpsan.device.evidence import chain
from warpsan.device.launch import Ending
from warpsan.device.memory import Allocated
from warpsan.device.replay.watches import Watcher, is_plain
from warpsan.device.transaction import Transaction
from warpsan.engine.core.ops import AccessOp
from warpsan.engine.core.watch_state import Hold, Side
from warpsan.model import causes
from warpsan.model.findings import Finding
from warpsan.model.qualifiers import Space
from warpsan.model.replays import Change, Confirmation, Piece, Reversal

PIECE = 8  # bytes; the widest scalar
PIECES_KEPT = 8  # of each buffer
STEPS_FACTOR, SPARE_STEPS = 8, 20_000_000
Pages = dict[int, bytes]  # by device address


class ReplayOutcome(NamedTuple):
    pages: Pages
    printed: bytes
    ending: Ending
    was_held: bool
    was_reversed: bool


def confirm(
    transaction: Transaction, finding: Finding, example: Side, executions: tuple[int, int], steps: int
) -> Confirmation:
    def run(**settings: int) -> ReplayOutcome:
        transaction.checkpoint()
        transaction.watched = watcher = Watcher(transaction.launch, [finding], example, **settings)
        transaction.compute(finding.seed, STEPS_FACTOR * steps + SPARE_STEPS)
        pages = {
            saved.region.start + saved.offset: ctypes.string_at(saved.region.host + saved.offset, saved.size)
            for saved in chain(transaction.pool.active[0].saved)
        }
        ending, watch = transaction.ending, watcher.watch
        succeeded = bool(watch.succeeded) and ending is not Ending.ABANDONED
        return ReplayOutcome(
            pages, bytes(transaction.system_calls.output), ending, watch.hold > Hold.ARMED, succeeded
        )

    def compared(reversal: Reversal, other: ReplayOutcome, **settings: int) -> Confirmation:
        control = run(control=1, **settings)
        transaction.checkpoint()
        is_news = other.ending not in (control.ending, Ending.FINISHED, Ending.ABANDONED)
        ending = other.ending.value if is_news else ""
        changes = tuple(_changes(transaction, control.pages, other.pages, finding.seed))
        return Confirmation(reversal, changes, _printed(control.printed, other.printed), ending)

    earlier, later = finding.parties
    result = Confirmation(Reversal.ASYNCHRONOUS)
    if is_plain(transaction.linked, earlier) and earlier[2:4] != later[2:4]:
        # Of many writes only the last one shows, so a write is also held for as long as it can be.
        for patient in (0,) if "read" in (earlier.action, later.action) else (0, 1):
            hold = {"hold": Hold.ARMED, "execution": executions[0], "patient": patient}
            hold["later_is_copy"] = not is_plain(transaction.linked, later)
            other = run(**hold)
            if not other.was_reversed:
                failure = Confirmation(Reversal.WAITS if other.was_held else Reversal.NOT_REPEATED)
                result = result if patient else failure
                break
            if (result := compared(Reversal.HELD, other, **hold)) != Confirmation(Reversal.HELD):
                break
    elif is_plain(transaction.linked, earlier):
        result = Confirmation(Reversal.WAITS)
    # No interleaving shows a missing fence or wait, but the memory model lets the read miss the write.
    if result.reversal is not Reversal.HELD and (earlier.action, later.action) == ("write", "read"):
        late = {"late_write": 1, "execution": executions[1]}
        # A wgmma and a tensor map's use are checked as accesses, but take their data directly.
        is_load = not later.effect.holds_registers and not isinstance(finding.cause, causes.NoTensorMapFence)
        if is_load and (other := run(**late)).was_reversed:
            return compared(Reversal.LATE_WRITE, other, **late)
    return result


def _printed(control: bytes, other: bytes) -> tuple[str, str] | None:
    """The order of lines does not count."""
    before, after = (Counter(text.decode(errors="replace").splitlines()) for text in (control, other))
    return None if before == after else (next(iter(before - after), ""), next(iter(after - before), ""))


def _changes(transaction: Transaction, control: Pages, other: Pages, seed: int) -> Iterator[Change]:
    """Memory is as it was before the launch. A piece starts with its address as its distance."""
    memory = transaction.memory
    is_first = seed == (transaction.context.options.seed or 0)
    kept = {one.region.start + one.offset: one.data for one in chain(transaction.run.checkpoint) if is_first}
    found: dict[Allocated, tuple[list[Piece], list[int]]] = {}
    for address in sorted(control.keys() | other.keys()):
        region = memory.find(address)
        if region is None or control.get(address) == other.get(address):
            continue  # the kernel's own allocations are no output
        size = len(control.get(address) or other[address])
        initial = memory.read(address, size)
        first = ctypes.string_at(kept[address], size) if address in kept else initial
        skew = address % PIECE
        before, after, own = (
            numpy.frombuffer(bytes(skew) + data + bytes(-(skew + size) % PIECE), numpy.uint8)
            for data in (control.get(address, initial), other.get(address, initial), first)
        )
        differs = before != after
        pieces, counts = found.setdefault(region, ([], [0, 0, 0, 0]))
        for power in range(len(counts)):
            counts[power] += int(numpy.count_nonzero(differs.view(f"u{1 << power}")))
        for at in numpy.flatnonzero(differs.view("u8"))[: PIECES_KEPT - len(pieces)] * PIECE:
            old, new, got = (values[at : at + PIECE].tobytes() for values in (before, after, own))
            pieces.append(Piece(address - skew + int(at), old, new, got if is_first else old))
    for region, (pieces, counts) in found.items():
        if pieces and (change := _change(transaction, region, pieces, counts)):
            yield change


def _change(
    transaction: Transaction, region: Allocated, pieces: list[Piece], counts: list[int]
) -> Change | None:
    linked = transaction.linked
    stores = {
        step: site
        for step, site in linked.program.sites.items()
        if site.action in ("write", "atomic")
        and any(AccessOp(linked.address + at).region == region.native.address for at in site.ops)
    }
    start, old, new, _ = pieces[0]
    first = start + next(at for at in range(PIECE) if old[at] != new[at])
    step = next(iter(stores), next(iter(linked.program.sites)))
    where = Diagnosis(transaction).memory(Space.GLOBAL, first, step)
    shifted = tuple(piece._replace(distance=piece.distance - first) for piece in pieces)
    return where and Change(where, shifted, tuple(counts), stores[step].opcode if stores else "")
