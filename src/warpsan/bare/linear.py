"""What a register holds, roughly: a linear sum of atoms, and every atom that it depends on."""

from collections.abc import Iterable
from typing import NamedTuple

Path = tuple[int, ...]  # (8,) is the parameter at offset 8, and (8, 0) what is loaded through it
Atom = str | Path  # the first is a special register's name


class LinearValue(NamedTuple):
    terms: dict[Atom, float]
    sources: frozenset[Atom] = frozenset()
    offset: float = 0

    @property
    def is_constant(self) -> bool:
        return not self.sources

    @property
    def paths(self) -> list[Path]:
        return sorted(atom for atom in self.sources if isinstance(atom, tuple))

    def depends_on(self, *prefixes: str) -> bool:
        return any(isinstance(atom, str) and atom.startswith(prefixes) for atom in self.sources)

    def plus(self, other: "LinearValue") -> "LinearValue":
        terms = {
            atom: self.terms.get(atom, 0) + other.terms.get(atom, 0) for atom in self.terms | other.terms
        }
        kept = {atom: factor for atom, factor in terms.items() if factor}
        return LinearValue(kept, self.sources | other.sources, self.offset + other.offset)

    def scaled(self, by: float) -> "LinearValue":
        return LinearValue(
            {atom: factor * by for atom, factor in self.terms.items() if by}, self.sources, self.offset * by
        )

    def times(self, other: "LinearValue") -> "LinearValue":
        if other.is_constant:
            return self.scaled(other.offset)
        return other.scaled(self.offset) if self.is_constant else opaque([self, other])


def constant(number: int) -> LinearValue:
    return LinearValue({}, offset=number)


def atom(name: Atom) -> LinearValue:
    return LinearValue({name: 1}, frozenset([name]))


def opaque(values: Iterable[LinearValue]) -> LinearValue:
    return LinearValue({}, frozenset(["?"]).union(*(value.sources for value in values)))
