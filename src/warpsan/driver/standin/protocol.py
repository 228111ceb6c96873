"""What the stand-in library and the checker say to each other.

Each thread of the program has its own socket. It sends a hello, and then a request for each CUDA call.
The checker answers each with commands, which the library obeys until one of them is RETURN.
"""

from enum import IntEnum
from struct import Struct

SOCKET_VARIABLE = "WARPSAN_SOCKET"  # the name of an abstract Unix socket
HANDLER = "cuWarpsan_cuda_handler"  # takes the socket's place within one process; both libraries export it
STOPPED_STATUS = 70  # of a process that the checker ends, or that has lost the checker

# The calls that the library makes on its own behalf.
DRIVER_LOADED = "__warpsanDriverLoaded"
UNCONFIGURED = "__warpsanUnconfigured"
WORKER_IDLE = "__warpsanWorkerIdle"
DRIVER_TABLE = "driver_table"  # each driver function in the order of their names, then its per-thread form
PER_THREAD_SUFFIXES = ("_ptsz", "_ptds")  # of the forms in which stream 0 is the thread's own

LIBC_FUNCTIONS = (
    "_exit", "close", "fcntl", "fflush", "free", "fwrite", "malloc", "mmap", "munmap", "pthread_create",
    "strlen", "syscall",
)  # fmt: skip
# A hello holds the process id, the id of the process that it was forked from, a word that differs for
# each exec, and then these addresses.
ADDRESSES = ("stdout", "stderr", "worker", "worker_id", DRIVER_TABLE, *LIBC_FUNCTIONS)
HELLO = Struct(f"<{3 + len(ADDRESSES)}Q")

# A request holds the function's name, its return address, the six integer argument registers and the
# first words of the stack. No function that is served takes or returns a floating-point value.
NAME_BYTES = 64
ARGUMENT_WORDS = 14
REQUEST_BYTES = NAME_BYTES + 8 + 8 * ARGUMENT_WORDS

COMMAND_WORDS = 8
COMMAND = Struct(f"<{COMMAND_WORDS}Q")


class Command(IntEnum):
    RETURN = 0  # value
    RECEIVE = 1  # address, width, rows, pitch: the bytes follow
    SEND = 2  # address, width, rows, pitch
    SEND_INDIRECT = 3  # the address of a pointer, size
    CALL = 4  # function, six arguments: the result is sent
    CALL_QUIETLY = 5  # the same, and nothing is sent
    TAKE_DESCRIPTOR = 6  # one byte follows, with a descriptor attached: its number there is sent


def is_driver_function(name: str) -> bool:
    return name.startswith("cu") and name[2:3].isupper()


def plain_name(name: str) -> str:
    """A driver function without its version, and without the mark of its per-thread form."""
    return name.partition("_")[0] if is_driver_function(name) else name
