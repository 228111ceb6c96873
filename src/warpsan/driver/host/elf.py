"""The little that warpsan needs to know about a 64-bit ELF file, read without starting a tool."""

import os
from struct import iter_unpack, unpack_from
from typing import NamedTuple

MAGIC = b"\x7fELF\x02\x01"
_DT_NEEDED, _DT_RPATH = 1, 15
_PT_LOAD = 1
_WHOLE_ADDRESSES = (1, 6, 7)  # R_X86_64_64, GLOB_DAT and JUMP_SLOT


class _Section(NamedTuple):
    offset: int
    size: int
    address: int = 0  # at link time


class Elf:
    """Anything that is no such file, a script or a cut-off download say, seems to be empty."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.sections: dict[str, _Section] = {}
        self._header = self._read(0, 64)
        if len(self._header) < 64 or not self._header.startswith(MAGIC):
            return
        table, count, names_index = unpack_from("<40xQ12xHH", self._header)
        rows = list(iter_unpack("<I12xQQQ24x", self._read(table, 64 * count)))
        if names_index < len(rows):
            names = self._read(*rows[names_index][2:])
            self.sections = {
                _string(names, name): _Section(start, size, at) for name, at, start, size in rows
            }

    def needed(self) -> list[str]:
        return self._dynamic_strings(_DT_NEEDED)

    def has_rpath(self) -> bool:
        return bool(self._dynamic_strings(_DT_RPATH))

    def symbols(self, *, defined: bool) -> set[str]:
        """The dynamic symbols that it exports, or those that it imports."""
        names, rows = self._section(".dynstr"), iter_unpack("<I2xH16x", self._section(".dynsym", 24))
        return {_string(names, name) for name, section in rows if name and bool(section) == defined}

    def all_names(self) -> bytes:
        """Those of every symbol, each after a zero byte; none if the file is stripped."""
        return self._section(".strtab")

    def exports(self) -> dict[str, int]:
        """The link-time address of each dynamic symbol that it defines."""
        names, rows = self._section(".dynstr"), iter_unpack("<I2xHQ8x", self._section(".dynsym", 24))
        return {_string(names, name): address for name, section, address in rows if name and section}

    def import_slots(self) -> list[tuple[int, str]]:
        """Each word that the loader points at an imported symbol: its link-time address, and the name."""
        names, rows = self._section(".dynstr"), list(iter_unpack("<I2xH16x", self._section(".dynsym", 24)))
        relocations = self._section(".rela.dyn", 24) + self._section(".rela.plt", 24)
        return [
            (address, _string(names, rows[symbol][0]))
            for address, kind, symbol in iter_unpack("<QII8x", relocations)
            if kind in _WHOLE_ADDRESSES and 0 < symbol < len(rows) and not rows[symbol][1]
        ]

    def address_of(self, offset: int) -> int:
        """The link-time address of the byte at this offset in the file."""
        table, count = unpack_from("<32xQ16xH", self._header)
        for kind, start, address, size in iter_unpack("<I4xQQ8xQ16x", self._read(table, 56 * count)):
            if kind == _PT_LOAD and start <= offset < start + size:
                return int(address + offset - start)
        return offset

    def _dynamic_strings(self, wanted: int) -> list[str]:
        values = [value for tag, value in iter_unpack("<QQ", self._section(".dynamic", 16)) if tag == wanted]
        names = self._section(".dynstr") if values else b""
        return [_string(names, value) for value in values]

    def _section(self, name: str, row_bytes: int = 1) -> bytes:
        offset, size, _ = self.sections.get(name, _Section(0, 0))
        return self._read(offset, size - size % row_bytes)

    def _read(self, offset: int, size: int) -> bytes:
        try:
            with open(self.path, "rb", buffering=0) as file:
                inside = offset + size <= os.fstat(file.fileno()).st_size
                return os.pread(file.fileno(), size, offset) if inside else b""
        except OSError:
            return b""


def _string(table: bytes, start: int) -> str:
    return os.fsdecode(table[start : table.find(0, start)])
