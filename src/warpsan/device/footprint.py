"""The global bytes that a run touched, for comparing with other launches."""

import ctypes

from warpsan.device.launch import FOOTPRINT_PAGE, SiteFootprint
from warpsan.device.transaction import Transaction
from warpsan.engine.core.records import HashTable
from warpsan.model.parties import Party
from warpsan.model.qualifiers import Scope


def cells(table: HashTable) -> list[tuple[int, int, int]]:
    """The two keys and the value of each record."""
    words = (ctypes.c_int64 * (3 * table.capacity)).from_address(table.cells.address)[:] if table.used else []
    return [cell for cell in zip(words[::3], words[1::3], words[2::3], strict=True) if cell[2]]


def add_bits(pages: dict[int, int], page: int, bits: int) -> None:
    pages[page] = pages.get(page, 0) | int.from_bytes(ctypes.string_at(bits, FOOTPRINT_PAGE // 8), "little")


def footprint(transaction: Transaction) -> tuple[SiteFootprint, ...]:
    pages: dict[tuple[int, int], dict[int, int]] = {}
    for worker in transaction.pool.active:
        for step, key, bits in cells(worker.footprint):
            page, after_wait = divmod(key, 2)
            add_bits(pages.setdefault((step, after_wait), {}), page, bits)
    touches = []
    for (step, after_wait), touched in sorted(pages.items()):
        site = transaction.site(step)
        op = transaction.linked.access(site)
        party = Party(site.action, site.stack, opcode=site.opcode, kernel=transaction.kernel.entry.name)
        scope = Scope(op.scope) if op.strong else None
        touches.append(SiteFootprint(party, op.size, scope, not after_wait, touched))
    return tuple(touches)
