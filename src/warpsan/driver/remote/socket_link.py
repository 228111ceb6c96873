"""The checker's end of one thread's socket: reads, writes and calls in the program's process.

All bytes travel on the socket, since containers often forbid reaching into another process's memory.
"""

import os
from _socket import MSG_NOSIGNAL, MSG_WAITALL, SCM_RIGHTS, SOL_SOCKET, socket
from collections.abc import Sequence
from itertools import accumulate, pairwise
from struct import pack

from warpsan.driver.host.link import Link
from warpsan.driver.standin.protocol import COMMAND, Command
from warpsan.driver.status import require

_WORD = 2**64 - 1


class SocketLink(Link):
    """Commands are held back until an answer is needed, so most calls cost one round trip."""

    def __init__(self, channel: socket, addresses: dict[str, int]) -> None:
        super().__init__(addresses)
        self.channel = channel
        self.task = 0  # the thread's number in /proc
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
        self.command(Command.SEND, require(address), size)
        return self.receive(size)

    def read_rows(self, address: int, pitch: int, rows: list[memoryview]) -> None:
        self.command(Command.SEND, address, len(rows[0]), len(rows), pitch)
        for row in rows:
            self.receive_into(row)

    def read_through(self, pointers: int, sizes: Sequence[int]) -> list[bytes]:
        for index, size in enumerate(sizes):
            self.command(Command.SEND_INDIRECT, require(pointers) + 8 * index, size)
        data = self.receive(sum(sizes)) if any(sizes) else b""
        return [data[start:end] for start, end in pairwise(accumulate(sizes, initial=0))]

    def write(self, address: int, data: bytes) -> None:
        self.command(Command.RECEIVE, require(address), len(data))
        self._unsent.append(data)

    def write_rows(self, address: int, pitch: int, rows: list[memoryview]) -> None:
        self.command(Command.RECEIVE, address, len(rows[0]), len(rows), pitch)
        self.flush()
        for row in rows:
            self.channel.sendall(row, MSG_NOSIGNAL)

    def call(self, function: int, *arguments: int, quietly: bool = False) -> int:
        words = (argument & _WORD for argument in arguments)
        self.command(Command.CALL_QUIETLY if quietly else Command.CALL, function, *words)
        return 0 if quietly else int.from_bytes(self.receive(8), "little", signed=True)

    def print(self, output: bytes, errors: bytes) -> None:
        for text, file in filter(all, ((output, "stdout"), (errors, "stderr"))):
            buffer = self.place(text)
            self.libc("fwrite", buffer, 1, len(text), self.addresses[file], quietly=True)
            self.libc("fflush", self.addresses[file], quietly=True)
            self.libc("free", buffer, quietly=True)

    def hand_over(self, descriptor: int) -> int:
        try:
            self.command(Command.TAKE_DESCRIPTOR)
            self.flush()
            self.channel.sendmsg([b"\0"], [(SOL_SOCKET, SCM_RIGHTS, pack("i", descriptor))], MSG_NOSIGNAL)
        finally:
            os.close(descriptor)
        return int.from_bytes(self.receive(8), "little", signed=True)
