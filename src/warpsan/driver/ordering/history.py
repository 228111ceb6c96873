"""Which bytes a stream's unfinished work has touched, merged by the instruction or call that did it."""

from collections.abc import Iterable
from typing import Generic, NamedTuple, TypeVar

from warpsan.device.launch import FOOTPRINT_PAGE
from warpsan.model.morally_strong import morally_strong
from warpsan.model.parties import Party
from warpsan.model.qualifiers import Scope
from warpsan.source.frames import Frame

Owner = TypeVar("Owner")
Pages = dict[int, int]  # by address // FOOTPRINT_PAGE: one bit a byte

_WHOLE_PAGE = (1 << FOOTPRINT_PAGE) - 1
_FEW_EPOCHS = 8


class Accessor(NamedTuple):
    """One instruction of a kernel, or one side of a call by the host."""

    party: Party
    writes: bool
    size: int = 1
    scope: Scope | None = None  # None if it is weak
    caller: int = 0  # the return address of the host's call
    kernel_frame: Frame | None = None

    @property
    def spans_device(self) -> bool:
        return morally_strong(self, self, Scope.DEVICE)

    def conflicts_with(self, other: "Accessor") -> bool:
        return (self.writes or other.writes) and not morally_strong(self, other, Scope.DEVICE)

    def may_signal_with(self, other: "Accessor") -> bool:
        """Whether these could be the two ends of a flag or a lock, and not just updates of one total."""
        if not (self.spans_device and other.spans_device and (self.writes or other.writes)):
            return False
        return self.writes != other.writes or any(
            effect.operation in ("cas", "exch") or effect.semantics.acquires
            for effect in (self.party.effect, other.party.effect)
        )


class AccessHistory:
    """What one site touched in each epoch of a stream. A later touch of a byte replaces an earlier one."""

    def __init__(self) -> None:
        self.ever: Pages = {}
        self._epochs: list[tuple[int, Pages]] = []
        self._limit = _FEW_EPOCHS

    def __len__(self) -> int:
        return len(self._epochs)

    def add(self, epoch: int, pages: Pages) -> None:
        _merge(self.ever, pages)
        if self._epochs and self._epochs[-1][0] == epoch:
            _merge(self._epochs[-1][1], pages)
            return
        self._epochs.append((epoch, dict(pages)))
        if len(self._epochs) > self._limit:
            self._compact()

    def overlap_after(self, epoch: int, pages: Pages) -> Pages:
        """The bytes of `pages` that were touched in the latest epoch after `epoch` to touch any."""
        if self._epochs and self._epochs[-1][0] > epoch and (suspects := overlap(self.ever, pages)):
            for touched_in, touched in reversed(self._epochs):
                if touched_in <= epoch:
                    break
                if found := overlap(touched, suspects):
                    return found
        return {}

    def forget(self, pages: Pages) -> None:
        for page in self.ever.keys() & pages.keys():
            del self.ever[page]
            self._epochs[-1][1].pop(page, None)

    def _compact(self) -> None:
        unclaimed = dict(self.ever)
        kept: list[tuple[int, Pages]] = []
        for epoch, pages in reversed(self._epochs):
            latest = overlap(pages, unclaimed)
            for page, bits in latest.items():
                unclaimed[page] ^= bits
            if latest or not kept:
                kept.append((epoch, latest))
        self._epochs = kept[::-1]
        self._limit = max(_FEW_EPOCHS, 2 * len(kept))


class Directory(Generic[Owner]):
    """Who has touched each page, so that an operation need not look at every stream."""

    def __init__(self) -> None:
        self._owners: dict[int, dict[Owner, None]] = {}
        self._pages: dict[Owner, set[int]] = {}

    def add(self, owner: Owner, pages: Pages) -> None:
        listed = self._pages.setdefault(owner, set())
        for page in pages.keys() - listed:
            self._owners.setdefault(page, {})[owner] = None
        listed.update(pages)

    def owners(self, pages: Pages, besides: Owner) -> dict[Owner, None]:
        found: dict[Owner, None] = {}
        if len(self._pages) > (besides in self._pages):
            for page in self._owners.keys() & pages.keys():
                found |= self._owners[page]
            found.pop(besides, None)
        return found

    def remove(self, owner: Owner, pages: Pages | None = None) -> None:
        """From these pages, or from all."""
        listed = self._pages.pop(owner, set())
        dropped = listed if pages is None else listed.intersection(pages)
        for page in dropped:
            del self._owners[page][owner]
            if not self._owners[page]:
                del self._owners[page]
        if len(dropped) < len(listed):
            listed -= dropped
            self._pages[owner] = listed


def overlap(first: Pages, second: Pages) -> Pages:
    return {page: bits for page in first.keys() & second.keys() if (bits := first[page] & second[page])}


def pages_of(starts: Iterable[int], size: int) -> Pages:
    """`size` bytes from each of `starts`."""
    pages: Pages = {}
    for start in starts:
        first, skipped = divmod(start, FOOTPRINT_PAGE)
        last, final = divmod(start + size - 1, FOOTPRINT_PAGE)
        span = dict.fromkeys(range(first, last + 1), _WHOLE_PAGE)
        span[first] = _WHOLE_PAGE >> skipped << skipped
        span[last] &= (2 << final) - 1
        _merge(pages, span)
    return pages


def lowest_address(pages: Pages) -> int:
    page = min(pages)
    return page * FOOTPRINT_PAGE + (pages[page] & -pages[page]).bit_length() - 1


def _merge(into: Pages, pages: Pages) -> None:
    if into != pages:
        both = {page: into[page] | pages[page] for page in into.keys() & pages.keys()}
        into.update(pages)
        into.update(both)
