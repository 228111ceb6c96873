"""The PTX manual's §8.7, for the prover and the order between launches. The engine has it in native code."""

from typing import Protocol

from warpsan.model.qualifiers import Scope


class ScopedAccess(Protocol):
    @property
    def scope(self) -> Scope | None: ...  # None if it is weak

    @property
    def size(self) -> int: ...


def morally_strong(one: ScopedAccess, other: ScopedAccess, nearest: Scope) -> bool:
    """For accesses that overlap, by two threads. `nearest` is the narrowest scope that holds them both.

    Accesses are aligned, so two of one size overlap completely.
    """
    if one.scope is None or other.scope is None:
        return False
    return min(one.scope, other.scope) >= nearest and one.size == other.size
