"""The checker's end of one thread's socket: reads, writes and calls in the program's process.

All bytes travel on the socket, since containers often forbid reaching into another process's memory.
"""

import os
from _socket import MSG_NOSIGNAL, MSG_WAITALL, SCM_RIGHTS, SOL_SOCKET, socket
from collections.abc import Iterable
from struct import calcsize, pack, unpack
from typing import Any

from warpsan.driver.standin.protocol import COMMAND, Command
from warpsan.driver.status import CudaError, ErrorCode

_WORD = 2**64 - 1


class Link:
    """Commands are held back until an answer is needed, so most calls cost one round trip."""

    def __init__(self, channel: socket) -> None:
        self.channel = channel
        self._unsent: list[bytes] = []

    def receive(self, size: int) -> bytes:
        self.flush()
        data = self.channel.recv(size, MSG_WAITALL)
        if len(data) < size:
            rest = bytearray(size - len(data))
            self.receive_into(memoryview(rest))
            data += rest
        return data

    def receive_into(self, view: memoryview) -> None:
        self.flush()
        while view:
            count = self.channel.recv_into(view, min(len(view), 1 << 30), MSG_WAITALL)
            if not count:
                raise ConnectionResetError
            view = view[count:]

    def flush(self) -> None:
        if self._unsent:
            data, self._unsent = b"".join(self._unsent), []
            self.channel.sendall(data, MSG_NOSIGNAL)

    def command(self, kind: Command, *words: int) -> None:
        self._unsent.append(COMMAND.pack(kind, *words, *(0,) * (7 - len(words))))

    def finish(self, value: int) -> None:
        self.command(Command.RETURN, value)
        self.flush()

    def read(self, address: int, size: int) -> bytes:
        self.command(Command.SEND, not_null(address), size)
        return self.receive(size)

    def read_rows(self, address: int, pitch: int, rows: list[memoryview]) -> None:
        self.command(Command.SEND, address, len(rows[0]), len(rows), pitch)
        for row in rows:
            self.receive_into(row)

    def read_through(self, pointers: int, sizes: Iterable[int]) -> bytes:
        """The objects that an array of pointers points to, end to end."""
        total = 0
        for index, size in enumerate(sizes):
            self.command(Command.SEND_INDIRECT, not_null(pointers) + 8 * index, size)
            total += size
        return self.receive(total) if total else b""

    def get(self, address: int, layout: str) -> tuple[Any, ...]:
        return unpack(layout, self.read(address, calcsize(layout)))

    def write(self, address: int, data: bytes) -> None:
        self.command(Command.RECEIVE, not_null(address), len(data))
        self._unsent.append(data)

    def write_rows(self, address: int, pitch: int, rows: list[memoryview]) -> None:
        self.command(Command.RECEIVE, address, len(rows[0]), len(rows), pitch)
        self.flush()
        for row in rows:
            self.channel.sendall(row, MSG_NOSIGNAL)

    def put(self, address: int, layout: str, *values: object) -> None:
        self.write(address, pack(layout, *values))

    def call(self, function: int, *arguments: int) -> int:
        self.command(Command.CALL, function, *(argument & _WORD for argument in arguments))
        return int.from_bytes(self.receive(8), "little", signed=True)

    def call_quietly(self, function: int, *arguments: int) -> None:
        self.command(Command.CALL_QUIETLY, function, *arguments)

    def hand_over(self, descriptor: int) -> int:
        """Moves a descriptor into the program, and gives its number there."""
        try:
            self.command(Command.TAKE_DESCRIPTOR)
            self.flush()
            self.channel.sendmsg([b"\0"], [(SOL_SOCKET, SCM_RIGHTS, pack("i", descriptor))], MSG_NOSIGNAL)
        finally:
            os.close(descriptor)
        return int.from_bytes(self.receive(8), "little", signed=True)


def not_null(address: int) -> int:
    if not address:
        raise CudaError(ErrorCode.INVALID_VALUE)
    return address
