"""The stand-in library, in the dialect, for Linux on x86-64. It holds no CUDA logic: see `protocol`.

`linkage` has its variables, and the CUDA functions, each of which calls `ask` or `ask_in_process`.
"""

import errno
import signal
import socket
from typing import Annotated

from warpsan.driver.standin import protocol
from warpsan.driver.standin.protocol import Command
from warpsan.native.dialect import U32, Ptr, Struct, export, size_of
from warpsan.native.primitives import c_string, call_c, copy, exchange, on_stack, symbol, wrapping_shift

_LOST = "warpsan: this process cannot reach the checker, which has ended or was never started\n"
_AT_RANDOM = 25
_SOCKET_ADDRESS_BYTES = 110
_NAME_OFFSET = 3  # in a socket's address: after the family, and the zero that starts an abstract name
_DIM3_BYTES = 12
_MOST_PENDING = 64  # a launch's arguments may themselves launch

Words = Ptr[int]


class Configuration(Struct):
    grid: Annotated[Ptr[int], 2]
    block: Annotated[Ptr[int], 2]
    shared: int
    stream: int


class PendingLaunches(Struct):
    depth: int
    configurations: Annotated[Ptr[Configuration], _MOST_PENDING]


def _c_int(register: int) -> int:
    return wrapping_shift(register, 32) >> 32


def _give_up() -> None:
    call_c("write", 2, c_string(_LOST), call_c("strlen", c_string(_LOST)))
    call_c("_exit", protocol.STOPPED_STATUS)


def _survive(fd: int, outcome: int) -> None:
    """Returns only if the system call that just failed was merely interrupted."""
    reason = Ptr[U32](call_c("__errno_location"))[0] if outcome else 0
    if reason == errno.EFAULT:  # crash, as the real runtime does on a bad host pointer
        call_c("close", fd)
        call_c("raise", signal.SIGSEGV)
    if reason != errno.EINTR:
        _give_up()


def _move(fd: int, sending: bool, start: int, size: int) -> None:
    done = 0
    while done != size:
        how = symbol("send") if sending else symbol("recv")
        count = call_c(how, fd, start + done, size - done, socket.MSG_NOSIGNAL)
        if count > 0:
            done += count
        else:
            _survive(fd, count)


def _take_descriptor(fd: int) -> int:
    vector = on_stack(16, on_stack(1), 1)  # an iovec
    control = on_stack(24, 0, 0, -1)  # a cmsghdr, and the descriptor
    message = on_stack(56, 0, 0, vector, 1, control, 24)  # a msghdr
    while True:
        count = call_c("recvmsg", fd, message, socket.MSG_CMSG_CLOEXEC)
        if count > 0:
            return _c_int(Words(control)[2])
        _survive(fd, count)


def _obey(fd: int) -> int:
    words = Words(on_stack(protocol.COMMAND.size))
    while True:
        _move(fd, False, words.address, protocol.COMMAND.size)
        command = words[0]
        if command == Command.RETURN:
            return words[1]
        if command == Command.RECEIVE or command == Command.SEND:
            for row in range(words[3] or 1):
                _move(fd, command == Command.SEND, words[1] + row * words[4], words[2])
        elif command == Command.SEND_INDIRECT:
            _move(fd, True, Words(words[1])[0], words[2])
        elif command == Command.TAKE_DESCRIPTOR:
            _move(fd, True, on_stack(8, _take_descriptor(fd)), 8)
        else:
            result = call_c(words[1], words[2], words[3], words[4], words[5], words[6], words[7])
            if command == Command.CALL:
                _move(fd, True, on_stack(8, result), 8)


def _keep(fd: int) -> None:
    """A thread keeps its socket's number plus one under the key."""
    call_c("pthread_setspecific", Words(symbol("key"))[0], fd + 1)


def _kept() -> int:
    return call_c("pthread_getspecific", Words(symbol("key"))[0])


@export
def hang_up(kept: int) -> None:
    call_c("close", kept - 1)


@export
def after_fork() -> None:
    hang_up(_kept())
    _keep(-1)


def _connect() -> int:
    name = call_c("getenv", c_string(protocol.SOCKET_VARIABLE))
    if not name:
        _give_up()
    address = on_stack(_SOCKET_ADDRESS_BYTES, socket.AF_UNIX)
    length = call_c("strnlen", name, _SOCKET_ADDRESS_BYTES - _NAME_OFFSET)
    copy(address + _NAME_OFFSET, name, length)
    fd = _c_int(call_c("socket", socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_CLOEXEC, 0))
    if _c_int(call_c("connect", fd, address, _NAME_OFFSET + length)):
        _give_up()
    _keep(fd)
    pid = _c_int(call_c("getpid"))
    token = Words(call_c("getauxval", _AT_RANDOM))[0]
    hello = Words(on_stack(protocol.HELLO.size, pid, exchange(symbol("last_pid"), pid), token))
    copy(hello.address + 24, symbol("addresses"), protocol.HELLO.size - 24)
    for stream in range(3, 5):  # stdout and stderr are variables, and the checker needs their values
        hello[stream] = Words(hello[stream])[0]
    _move(fd, True, hello.address, protocol.HELLO.size)
    _obey(fd)
    return fd


@export
def ask(name: int, request: int) -> int:
    """The request lacks only its name."""
    call_c("strncpy", request, name, protocol.NAME_BYTES)
    fd = _kept() - 1 if _kept() else _connect()
    _move(fd, True, request, protocol.REQUEST_BYTES)
    return _obey(fd)


@export
def ask_in_process(name: int, request: int) -> int:
    call_c("strncpy", request, name, protocol.NAME_BYTES)
    handler = Words(symbol(protocol.HANDLER))[0]
    return call_c(handler, request) if handler else 0


def _ask_for_itself(name: int, argument: int) -> int:
    request = on_stack(protocol.REQUEST_BYTES)
    Words(request + protocol.NAME_BYTES)[1] = argument
    return ask(name, request)


@export
def worker(fd: int) -> None:
    """The thread on which host functions run. It is given its socket, and the checker fills in each job."""
    _keep(fd)
    job = Words(on_stack(32))
    while True:
        _ask_for_itself(c_string(protocol.WORKER_IDLE), job.address)
        call_c(job[0], job[1], job[2], job[3])


@export
def start_runtime() -> None:
    call_c("pthread_key_create", symbol("key"), symbol("hang_up"))
    call_c("pthread_atfork", 0, 0, symbol("after_fork"))


@export
def start_driver() -> None:
    start_runtime()
    _ask_for_itself(c_string(protocol.DRIVER_LOADED), 0)


@export
def __cudaPushCallConfiguration(
    grid_xy: int, grid_z: int, block_xy: int, block_z: int, shared: int, stream: int
) -> int:
    pending = PendingLaunches(call_c("pending_launches"))
    given = on_stack(size_of(Configuration), grid_xy, grid_z, block_xy, block_z, shared, stream)
    copy(pending.configurations[pending.depth % _MOST_PENDING].address, given, size_of(Configuration))
    pending.depth += 1
    return 0


@export
def __cudaPopCallConfiguration(grid: int, block: int, shared: Words, stream: Words) -> int:
    pending = PendingLaunches(call_c("pending_launches"))
    if not pending.depth:
        return _ask_for_itself(c_string(protocol.UNCONFIGURED), 0)
    pending.depth -= 1
    last = pending.configurations[pending.depth % _MOST_PENDING]
    copy(grid, last.grid.address, _DIM3_BYTES)
    copy(block, last.block.address, _DIM3_BYTES)
    shared[0] = last.shared
    stream[0] = last.stream
    return 0
