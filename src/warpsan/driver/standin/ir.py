"""The stand-in library as LLVM IR, for Linux on x86-64. It holds no CUDA logic: see `protocol`."""

import errno
import signal
import socket
from collections.abc import Iterable, Sequence

from warpsan.driver.standin import protocol
from warpsan.driver.standin.protocol import Command

RUNTIME_START = "start_runtime"
DRIVER_START = "start_driver"
LOCAL_FUNCTIONS = ("__cudaPushCallConfiguration", "__cudaPopCallConfiguration")

_AT_RANDOM = 25
_PENDING_LAUNCHES = 64  # a launch's arguments may themselves launch
_WORDS = ", ".join(f"i64 %a{number}" for number in range(protocol.ARGUMENT_WORDS))
_ZEROS = ", ".join(["i64 0"] * (protocol.ARGUMENT_WORDS - 1))
_LOST = "warpsan: this process cannot reach the checker, which has ended or was never started\n"


def module(functions: Sequence[str], entry_points: Sequence[str]) -> str:
    own = (protocol.DRIVER_LOADED, protocol.WORKER_IDLE, protocol.UNCONFIGURED)
    parts = [_DECLARATIONS, _TRANSFER, _CONNECTION, _OBEY, _ASK, _ENTRY_POINTS, *map(_name, own)]
    table = [f"ptr @{name}" for name in entry_points]
    parts.append(f"@{protocol.DRIVER_TABLE} = internal constant [{len(table)} x ptr] [{', '.join(table)}]")
    return "\n".join([*parts, *(_name(name) + _forwarder(name) for name in functions)])


def local_module(functions: Sequence[str], handler: str) -> str:
    """For a checker in the same process: each request goes to the function in the variable `handler`."""
    ask = f"""
@{handler} = protected global ptr null
declare ptr @memcpy(ptr, ptr, i64)
declare ptr @llvm.returnaddress(i32)
{_REQUEST}
  %handler = load ptr, ptr @{handler}
  %gone = icmp eq ptr %handler, null
  br i1 %gone, label %ignore, label %serve
ignore:
  ret i64 0
serve:
  %result = call i64 %handler(ptr %request)
  ret i64 %result
}}"""
    return "\n".join([ask, *(_name(name) + _forwarder(name) for name in functions)])


def _text(symbol: str, text: str, size: int) -> str:
    escaped = text.replace("\n", "\\0A") + "\\00" * (size - len(text))
    return f'@{symbol} = private constant [{size} x i8] c"{escaped}"\n'


def _name(function: str) -> str:
    return _text(f"name.{function}", function, protocol.NAME_BYTES)


def _forwarder(function: str) -> str:
    return f"""define i64 @{function}({_WORDS}) noinline optnone {{
  %caller = call ptr @llvm.returnaddress(i32 0)
  %result = call i64 @ask({_WORDS}, ptr @name.{function}, ptr %caller)
  ret i64 %result
}}"""


def _store_words(base: str, values: Iterable[str], first: int = 0) -> str:
    return "\n".join(
        f"  {base}.{at} = getelementptr i64, ptr {base}, i64 {at}\n  store {value}, ptr {base}.{at}"
        for at, value in enumerate(values, first)
    )


def _load_words(base: str, count: int) -> str:
    return "\n".join(
        f"  {base}.{at} = getelementptr i64, ptr {base}, i64 {at}\n  %w{at} = load i64, ptr {base}.{at}"
        for at in range(count)
    )


_ONLY_ADDRESS_TAKEN = [name for name in protocol.LIBC_FUNCTIONS if name not in ("_exit", "close", "strlen")]
_DECLARATIONS = (
    "".join(f"declare void @{name}(...)\n" for name in _ONLY_ADDRESS_TAKEN)
    + _text("variable", protocol.SOCKET_VARIABLE, len(protocol.SOCKET_VARIABLE) + 1)
    + _text("lost", _LOST, len(_LOST))
    + f"""
@stdout = external global ptr
@stderr = external global ptr
@key = internal global i32 0
@last_pid = internal global i64 0
@worker_id = internal global i64 0
@pending = internal thread_local global [{_PENDING_LAUNCHES} x [6 x i64]] zeroinitializer
@depth = internal thread_local global i64 0
declare ptr @__errno_location()
declare void @_exit(i32)
declare i32 @close(i32)
declare i32 @connect(i32, ptr, i32)
declare i64 @getauxval(i64)
declare ptr @getenv(ptr)
declare i32 @getpid()
declare ptr @memcpy(ptr, ptr, i64)
declare i32 @pthread_atfork(ptr, ptr, ptr)
declare ptr @pthread_getspecific(i32)
declare i32 @pthread_key_create(ptr, ptr)
declare i32 @pthread_setspecific(i32, ptr)
declare i32 @raise(i32)
declare i64 @recv(i32, ptr, i64, i32)
declare i64 @recvmsg(i32, ptr, i32)
declare i64 @send(i32, ptr, i64, i32)
declare i32 @socket(i32, i32, i32)
declare i64 @strlen(ptr)
declare i64 @write(i32, ptr, i64)
declare ptr @llvm.returnaddress(i32)
"""
)

_TRANSFER = f"""
define internal void @give_up() noreturn {{
  call i64 @write(i32 2, ptr @lost, i64 {len(_LOST)})
  call void @_exit(i32 {protocol.STOPPED_STATUS})
  unreachable
}}

; Returns only if the system call that just failed was merely interrupted.
define internal void @survive(i32 %fd, i64 %outcome) {{
  %where = call ptr @__errno_location()
  %code = load i32, ptr %where
  %closed = icmp eq i64 %outcome, 0
  %reason = select i1 %closed, i32 0, i32 %code
  switch i32 %reason, label %fatal [i32 {errno.EINTR}, label %retry  i32 {errno.EFAULT}, label %crash]
retry:
  ret void
crash:  ; as the real runtime does on a bad host pointer
  call i32 @close(i32 %fd)
  call i32 @raise(i32 {signal.SIGSEGV:d})
  br label %fatal
fatal:
  call void @give_up()
  unreachable
}}

define internal void @move(i32 %fd, i1 %sending, ptr %start, i64 %size) noinline {{
entry:
  br label %more
more:
  %done = phi i64 [0, %entry], [%done, %failed], [%sum, %moved]
  %left = sub i64 %size, %done
  %finished = icmp eq i64 %left, 0
  br i1 %finished, label %end, label %step
step:
  %at = getelementptr i8, ptr %start, i64 %done
  %how = select i1 %sending, ptr @send, ptr @recv
  %count = call i64 %how(i32 %fd, ptr %at, i64 %left, i32 {socket.MSG_NOSIGNAL:d})
  %good = icmp sgt i64 %count, 0
  br i1 %good, label %moved, label %failed
moved:
  %sum = add i64 %done, %count
  br label %more
failed:
  call void @survive(i32 %fd, i64 %count)
  br label %more
end:
  ret void
}}

define internal i64 @take_descriptor(i32 %fd) {{
entry:
  %byte = alloca i8
  %vector = alloca [2 x i64]
  %control = alloca [3 x i64]
  %message = alloca [7 x i64]
{_store_words("%vector", ["ptr %byte", "i64 1"])}
{_store_words("%control", ["i64 0", "i64 0", "i64 -1"])}
{_store_words("%message", ["i64 0", "i64 0", "ptr %vector", "i64 1", "ptr %control", "i64 24", "i64 0"])}
  br label %try
try:
  %count = call i64 @recvmsg(i32 %fd, ptr %message, i32 {socket.MSG_CMSG_CLOEXEC:d})
  %good = icmp sgt i64 %count, 0
  br i1 %good, label %end, label %failed
failed:
  call void @survive(i32 %fd, i64 %count)
  br label %try
end:
  %taken = load i32, ptr %control.2
  %wide = sext i32 %taken to i64
  ret i64 %wide
}}
"""

_HELLO = ["i64 %pid", "i64 %parent", "i64 %token", "ptr %out", "ptr %err"]
_HELLO += [f"ptr @{name}" for name in protocol.ADDRESSES[2:]]
_CONNECTION = f"""
; A thread keeps its socket's number plus one under @key.
define internal void @keep(i32 %fd) {{
  %number = add i32 %fd, 1
  %kept = inttoptr i32 %number to ptr
  %key = load i32, ptr @key
  call i32 @pthread_setspecific(i32 %key, ptr %kept)
  ret void
}}

define internal void @hang_up(ptr %kept) {{
  %number = ptrtoint ptr %kept to i32
  %fd = sub i32 %number, 1
  call i32 @close(i32 %fd)
  ret void
}}

define internal void @after_fork() {{
  %key = load i32, ptr @key
  %kept = call ptr @pthread_getspecific(i32 %key)
  call void @hang_up(ptr %kept)
  call void @keep(i32 -1)
  ret void
}}

define internal i32 @connection() {{
  %address = alloca [112 x i8], align 8
  %hello = alloca [{protocol.HELLO_WORDS} x i64]
  %key = load i32, ptr @key
  %kept = call ptr @pthread_getspecific(i32 %key)
  %none = icmp eq ptr %kept, null
  br i1 %none, label %find, label %known
known:
  %number = ptrtoint ptr %kept to i32
  %old = sub i32 %number, 1
  ret i32 %old
find:
  %name = call ptr @getenv(ptr @variable)
  %unset = icmp eq ptr %name, null
  br i1 %unset, label %failed, label %open
open:
  store i32 {socket.AF_UNIX:d}, ptr %address
  %path = getelementptr i8, ptr %address, i64 3
  %whole = call i64 @strlen(ptr %name)
  %length = and i64 %whole, 63
  call ptr @memcpy(ptr %path, ptr %name, i64 %length)
  %short = trunc i64 %length to i32
  %size = add i32 %short, 3
  %fd = call i32 @socket(i32 {socket.AF_UNIX:d}, i32 {socket.SOCK_STREAM | socket.SOCK_CLOEXEC:d}, i32 0)
  %status = call i32 @connect(i32 %fd, ptr %address, i32 %size)
  %connected = icmp eq i32 %status, 0
  br i1 %connected, label %greet, label %failed
greet:
  call void @keep(i32 %fd)
  %narrow = call i32 @getpid()
  %pid = zext i32 %narrow to i64
  %parent = atomicrmw xchg ptr @last_pid, i64 %pid seq_cst
  %random = call i64 @getauxval(i64 {_AT_RANDOM})
  %source = inttoptr i64 %random to ptr
  %token = load i64, ptr %source, align 1
  %out = load ptr, ptr @stdout
  %err = load ptr, ptr @stderr
{_store_words("%hello", _HELLO)}
  call void @move(i32 %fd, i1 true, ptr %hello, i64 {protocol.HELLO.size})
  call i64 @obey(i32 %fd)
  ret i32 %fd
failed:
  call void @give_up()
  unreachable
}}
"""

_OBEY = f"""
define internal i64 @obey(i32 %fd) {{
entry:
  %command = alloca [{protocol.COMMAND_WORDS} x i64]
  br label %next
next:
  call void @move(i32 %fd, i1 false, ptr %command, i64 {protocol.COMMAND.size})
{_load_words("%command", protocol.COMMAND_WORDS)}
  %target = inttoptr i64 %w1 to ptr
  switch i64 %w0, label %return [
    i64 {Command.RECEIVE}, label %row  i64 {Command.SEND}, label %row
    i64 {Command.SEND_INDIRECT}, label %indirect  i64 {Command.TAKE_DESCRIPTOR}, label %take
    i64 {Command.CALL}, label %call  i64 {Command.CALL_QUIETLY}, label %call]
return:
  ret i64 %w1
row:
  %index = phi i64 [0, %next], [0, %next], [%following, %row]
  %offset = mul i64 %index, %w4
  %start = getelementptr i8, ptr %target, i64 %offset
  %sending = icmp eq i64 %w0, {Command.SEND}
  call void @move(i32 %fd, i1 %sending, ptr %start, i64 %w2)
  %following = add i64 %index, 1
  %again = icmp ult i64 %following, %w3
  br i1 %again, label %row, label %next
indirect:
  %pointer = load ptr, ptr %target
  call void @move(i32 %fd, i1 true, ptr %pointer, i64 %w2)
  br label %next
take:
  %taken = call i64 @take_descriptor(i32 %fd)
  br label %answer
call:
  %returned = call i64 (...) %target(i64 %w2, i64 %w3, i64 %w4, i64 %w5, i64 %w6, i64 %w7)
  %quiet = icmp eq i64 %w0, {Command.CALL_QUIETLY}
  br i1 %quiet, label %next, label %answer
answer:
  %result = phi i64 [%taken, %take], [%returned, %call]
  store i64 %result, ptr %command
  call void @move(i32 %fd, i1 true, ptr %command, i64 8)
  br label %next
}}
"""

_REQUEST = f"""
define internal i64 @ask({_WORDS}, ptr %name, ptr %caller) noinline {{
  %request = alloca [{protocol.REQUEST_BYTES} x i8], align 8
  call ptr @memcpy(ptr %request, ptr %name, i64 {protocol.NAME_BYTES})
{_store_words("%request", ["ptr %caller", *_WORDS.split(", ")], protocol.NAME_BYTES // 8)}"""

_ASK = f"""{_REQUEST}
  %fd = call i32 @connection()
  call void @move(i32 %fd, i1 true, ptr %request, i64 {protocol.REQUEST_BYTES})
  %result = call i64 @obey(i32 %fd)
  ret i64 %result
}}
"""

_ENTRY_POINTS = f"""
define hidden void @{RUNTIME_START}() {{
  call i32 @pthread_key_create(ptr @key, ptr @hang_up)
  call i32 @pthread_atfork(ptr null, ptr null, ptr @after_fork)
  ret void
}}

define hidden void @{DRIVER_START}() {{
  call void @{RUNTIME_START}()
  call i64 @ask(i64 0, {_ZEROS}, ptr @name.{protocol.DRIVER_LOADED}, ptr null)
  ret void
}}

; The thread on which host functions run. It is given its socket, and the checker fills in each job.
define internal ptr @worker(i32 %fd) {{
  %job = alloca [4 x i64]
  %address = ptrtoint ptr %job to i64
  call void @keep(i32 %fd)
  br label %idle
idle:
  call i64 @ask(i64 %address, {_ZEROS}, ptr @name.{protocol.WORKER_IDLE}, ptr null)
{_load_words("%job", 4)}
  %function = inttoptr i64 %w0 to ptr
  call void %function(i64 %w1, i64 %w2, i64 %w3)
  br label %idle
}}

define internal ptr @configuration(i64 %step, i64 %bias) {{
  %depth = load i64, ptr @depth
  %new = add i64 %depth, %step
  store i64 %new, ptr @depth
  %position = add i64 %depth, %bias
  %index = urem i64 %position, {_PENDING_LAUNCHES}
  %slot = getelementptr [6 x i64], ptr @pending, i64 %index
  ret ptr %slot
}}

define i32 @{LOCAL_FUNCTIONS[0]}(i64 %a0, i64 %a1, i64 %a2, i64 %a3, i64 %a4, i64 %a5) {{
  %slot = call ptr @configuration(i64 1, i64 0)
{_store_words("%slot", _WORDS.split(", ")[:6])}
  ret i32 0
}}

define i32 @{LOCAL_FUNCTIONS[1]}(ptr %grid, ptr %block, ptr %shared, ptr %stream) {{
  %depth = load i64, ptr @depth
  %missing = icmp eq i64 %depth, 0
  br i1 %missing, label %refuse, label %pop
refuse:
  %status = call i64 @ask(i64 0, {_ZEROS}, ptr @name.{protocol.UNCONFIGURED}, ptr null)
  %narrow = trunc i64 %status to i32
  ret i32 %narrow
pop:
  %slot = call ptr @configuration(i64 -1, i64 -1)
{_load_words("%slot", 6)}
  call ptr @memcpy(ptr %grid, ptr %slot.0, i64 12)
  call ptr @memcpy(ptr %block, ptr %slot.2, i64 12)
  store i64 %w4, ptr %shared
  store i64 %w5, ptr %stream
  ret i32 0
}}
"""
