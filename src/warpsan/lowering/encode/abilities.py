"""What a kernel's instructions, taken together, can do. The engine skips the work that none calls for."""

from warpsan.model.effects.effect import Effect, Kind
from warpsan.model.qualifiers import Scope, Semantics, Space

_TRAITS = (
    "release_accesses",
    "acquire_accesses",
    "volatile",
    "flag_stores",
    "asynchronous",
    "proxies",
    "flagged",
)


class Abilities:
    def __init__(self, effects: set[Effect]) -> None:
        self.smallest_shared_store = 4
        self.shared_atomic_sizes: set[int] = set()
        self.group_depth = 0
        self.present: set[str] = set()
        self._scopes = 1 << Scope.DEVICE  # of its releases and acquires, a bit each
        self.note(asynchronous=any(effect.is_asynchronous for effect in effects))
        self.note(proxies=any(effect.proxies and effect.reads for effect in effects))

    def note(self, **abilities: object) -> None:
        self.present.update(name for name, present in abilities.items() if present)

    def note_ordering(self, effect: Effect, scope: Scope) -> None:
        acquires, releases = effect.semantics.acquires, effect.semantics.releases
        self.note(acquire=acquires, release=releases)
        self._scopes |= (acquires or releases) << scope

    def note_access(self, effect: Effect, scope: Scope, size: int, *, is_flag: bool) -> None:
        if effect.writes and effect.space in (Space.SHARED, Space.GENERIC):
            self.smallest_shared_store = min(self.smallest_shared_store, size)
            if effect.kind is Kind.ATOMIC:
                self.shared_atomic_sizes.add(size)
        if effect.semantics.strong:
            self.note_ordering(effect, scope)
            self.note(acquire_accesses=effect.semantics.acquires, release_accesses=effect.semantics.releases)
            self.note(strong_read=effect.reads, strong_write=effect.writes, volatile=effect.is_volatile)
        self.note(
            flagged=effect.opencl,
            flag_stores=is_flag and effect.writes,
            signals=effect.writes and effect.semantics.strong,
        )

    def note_relaxed(self, effect: Effect) -> None:
        """With a fence, a relaxed arrival or wait makes a pattern, which the other end can meet alone."""
        if effect.semantics is Semantics.RELAXED and effect.operation not in ("expect_tx", "complete_tx"):
            self.note(strong_read=True, strong_write=True, acquire=not effect.reads, release=effect.reads)

    def traits(self) -> dict[str, int]:
        """Fields of `Traits`."""
        synchronises = {"acquire", "release", "strong_read", "strong_write"} <= self.present
        return {
            "granule_shift": self.smallest_shared_store.bit_length() - 1,
            "scopes": self._scopes if synchronises else 0,
            "group_depth": self.group_depth,
            **{name: name in self.present for name in _TRAITS},
        }
