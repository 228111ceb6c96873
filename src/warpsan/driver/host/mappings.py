"""What a running program has loaded, and which of its source lines made a call."""

import os
from typing import NamedTuple

from warpsan.driver.host.elf import Elf
from warpsan.source.frames import Frame, Stack


class _Mapping(NamedTuple):
    start: int
    end: int
    offset: int
    path: str
    is_code: bool


def imported_functions(pid: int, library: str) -> set[str]:
    """Everything that the program and its libraries import, of those that are linked with `library`."""
    files = [Elf(path) for path in {code.path for code in _code(pid)}]
    users = [file for file in files if any(name.startswith(library) for name in file.needed())]
    return {name for file in users for name in file.symbols(defined=False)}


def loaded_files(pid: int) -> dict[str, int]:
    """Where the program and each of its libraries start."""
    mappings = _mappings(pid)
    with_code = {mapping.path for mapping in mappings if mapping.is_code}
    return {
        path: start for start, _, offset, path, _ in reversed(mappings) if not offset and path in with_code
    }


def file_of(pid: int, address: int) -> str:
    """The path of the program or library whose code is at this address, or nothing."""
    return next((code.path for code in _code(pid) if code.start <= address < code.end), "")


def source_of(pid: int, return_address: int) -> Stack:
    """Empty if the program has no debug information. It starts addr2line, so it is for findings alone."""
    import subprocess

    for start, end, offset, path, _ in _code(pid):
        if start <= return_address < end:
            address = Elf(path).address_of(return_address - 1 - start + offset)
            command = ["addr2line", "--inlines", "--exe", path, hex(address)]
            listing = os.fsdecode(subprocess.run(command, capture_output=True, check=False).stdout)
            places = [line.split(" (discriminator")[0].rpartition(":") for line in listing.splitlines()]
            return tuple(Frame(file, int(line)) for file, _, line in places if line.isdigit() and line != "0")
    return ()


def _code(pid: int) -> list[_Mapping]:
    return [mapping for mapping in _mappings(pid) if mapping.is_code]


def _mappings(pid: int) -> list[_Mapping]:
    try:
        with open(f"/proc/{pid}/maps", "rb") as maps:
            rows = [line.rstrip(b"\n").split(None, 5) for line in maps]
    except OSError:
        return []
    found = []
    for span, permissions, offset, _, _, *path in rows:
        if path and path[0].startswith(b"/"):
            start, end = span.split(b"-")
            name, is_code = os.fsdecode(path[0]), b"x" in permissions
            found.append(_Mapping(int(start, 16), int(end, 16), int(offset, 16), name, is_code))
    return found
