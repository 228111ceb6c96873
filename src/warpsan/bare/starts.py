"""Finds the buffers that say where runs of output start, as the prefix sums of a sort do.

Values one apart make such runs overlap. An index that is scaled, or used alone, is no start.
"""

from warpsan.bare.linear import Atom, LinearValue, atom, opaque
from warpsan.lowering.kernel import Kernel

Path = tuple[int, ...]


class Starts:
    def __init__(self, kernel: Kernel) -> None:
        self.tiles = kernel.shared
        self.staged: dict[Atom, Path] = {}  # what was copied to each shared array
        self.found: set[Path] = set()

    def _tile(self, address: LinearValue) -> str | None:
        inside = (tile for tile in self.tiles if 0 <= address.offset - tile.offset < tile.size)
        return next((f"tile {tile.offset}" for tile in inside), None)

    def stage(self, address: LinearValue, copied: Path | None) -> None:
        if copied and len(copied) > 1 and (tile := self._tile(address)):
            self.staged[tile] = copied

    def looked_up(self, address: LinearValue) -> LinearValue:
        """What a shared load gives. A table, unlike a tile of indices, hands one start to many threads."""
        tile, loaded = self._tile(address), opaque([address])
        is_table = tile in self.staged and "%tid.x" not in address.terms
        return loaded.plus(atom(tile)) if tile and is_table else loaded

    def store(self, address: LinearValue, base: Path, size: int) -> None:
        for term, factor in address.terms.items():
            if term == base or not 0 < factor <= size:
                continue
            if term in self.staged:
                self.found.add(self.staged[term])
            elif isinstance(term, tuple) and len(term) > 1 and address.depends_on("%tid"):
                self.found.add(term)
