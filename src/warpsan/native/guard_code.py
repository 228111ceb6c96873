"""What is linked with the engine: it survives a crash, and knows a checked build's allocations.

The structs and numbers are those of glibc on x86-64.
"""

import mmap
from signal import SIGBUS, SIGFPE, SIGILL, SIGSEGV
from typing import Annotated

from warpsan.native.dialect import U32, Ptr, Struct, export, size_of
from warpsan.native.primitives import below, call_c, each, exchange, load_acquire, on_stack, symbol

_FATAL = 1 << SIGSEGV | 1 << SIGBUS | 1 << SIGILL | 1 << SIGFPE
_SA_SIGINFO, _SA_ONSTACK, _SA_NODEFER, _SA_RESETHAND = 4, 1 << 27, 1 << 30, 1 << 31
_SIG_IGN, _SS_DISABLE, _MAP_NORESERVE = 1, 2, 0x4000
_JUMP_BYTES, _STACK_BYTES, _GRAIN = 200, 1 << 16, 32


class SignalAction(Struct):
    handler: int
    mask: Annotated[Ptr[int], 16]
    flags: U32
    restorer: int


class SignalStack(Struct):
    memory: int
    flags: U32
    size: int


class Guard(Struct):
    signal: int  # of the first crash; or zero, and the texts of the check that failed
    where: int
    what: int
    holds: int
    mutex: Annotated[Ptr[int], 5]
    displaced: Annotated[Ptr[SignalAction], _FATAL.bit_length()]
    keys: Annotated[Ptr[int], 2]  # not thread-local variables, which may allocate inside a handler
    arena: int
    arena_bytes: int
    ends: Ptr[U32]  # for each grain of the arena, where its allocation ends; zero if it is in none


_WAY_OUT, _SIGNAL_STACK = range(2)
_ACTION_BYTES, _SIGNAL_STACK_BYTES = size_of(SignalAction), size_of(SignalStack)
# What the dialect cannot say: variables, and a call that returns twice.
LINKAGE = f"""
@guard = global [{size_of(Guard)} x i8] zeroinitializer, align 8
@is_crashing = global i64 0
@crashed = global i64 0
declare i32 @__sigsetjmp(ptr, i32) returns_twice
define i64 @call_or_escape(ptr %way_out, ptr %function, i64 %a, i64 %b, i64 %c, i64 %d) {{
  %jumped = call i32 @__sigsetjmp(ptr %way_out, i32 0)
  switch i32 %jumped, label %escaped [i32 0, label %enter]
enter:
  %result = call i64 %function(i64 %a, i64 %b, i64 %c, i64 %d)
  ret i64 %result
escaped:
  ret i64 0
}}"""


def _guard() -> Guard:
    return Guard(symbol("guard"))


@export
def start_guard() -> None:
    call_c("pthread_key_create", _guard().keys.address + 8 * _WAY_OUT, 0)
    call_c("pthread_key_create", _guard().keys.address + 8 * _SIGNAL_STACK, symbol("free_signal_stack"))


def _give_up(signal: int, where: int, what: int) -> None:
    """Only the first reason counts: other threads may crash because of it."""
    guard = _guard()
    if not exchange(symbol("is_crashing"), 1):
        guard.signal = signal
        guard.where = where
        guard.what = what
        exchange(symbol("crashed"), 1)
    while not load_acquire(symbol("crashed")):
        continue
    call_c("siglongjmp", call_c("pthread_getspecific", guard.keys[_WAY_OUT]), 1)


@export
def fail_check(where: int, what: int) -> None:
    _give_up(0, where, what)


@export
def on_signal(register: int, info: Ptr[U32], context: int) -> None:
    number = register & 0xFF
    was_sent = info[2] == 0 or info[2] >> 31 != 0  # si_code is not positive
    if not was_sent and call_c("pthread_getspecific", _guard().keys[_WAY_OUT]):
        _give_up(number, 0, 0)
    theirs = _guard().displaced[number]
    if theirs.handler > _SIG_IGN and not theirs.flags & _SA_RESETHAND:
        call_c(theirs.handler, number, info.address, context)
        return
    call_c("sigaction", number, theirs.address, 0)
    if was_sent:  # a fault comes again by itself
        call_c("raise", number)


@export
def hold_signals() -> None:
    """The handlers are ours only while someone holds them, so a program never finds its own replaced."""
    guard = _guard()
    ours = SignalAction(on_stack(_ACTION_BYTES, symbol("on_signal")))
    ours.flags = _SA_SIGINFO | _SA_ONSTACK | _SA_NODEFER
    call_c("pthread_mutex_lock", guard.mutex.address)
    for number in each(0 if guard.holds else _FATAL):
        call_c("sigaction", number, ours.address, guard.displaced[number].address)
    guard.holds += 1
    call_c("pthread_mutex_unlock", guard.mutex.address)


@export
def release_signals() -> None:
    guard = _guard()
    latest = SignalAction(on_stack(_ACTION_BYTES))
    call_c("pthread_mutex_lock", guard.mutex.address)
    guard.holds -= 1
    for number in each(0 if guard.holds else _FATAL):
        call_c("sigaction", number, guard.displaced[number].address, latest.address)
        if latest.handler != symbol("on_signal"):  # it was set meanwhile
            call_c("sigaction", number, latest.address, 0)
    call_c("pthread_mutex_unlock", guard.mutex.address)


def _ensure_signal_stack() -> None:
    """When a stack overflows, the handler needs another."""
    if not call_c("pthread_getspecific", _guard().keys[_SIGNAL_STACK]):
        memory = call_c("malloc", _STACK_BYTES)
        theirs = SignalStack(on_stack(_SIGNAL_STACK_BYTES))
        call_c("pthread_setspecific", _guard().keys[_SIGNAL_STACK], memory)
        call_c("sigaltstack", 0, theirs.address)
        if memory and theirs.flags & _SS_DISABLE:
            call_c("sigaltstack", on_stack(_SIGNAL_STACK_BYTES, memory, 0, _STACK_BYTES), 0)


@export
def free_signal_stack(memory: int) -> None:
    current = SignalStack(on_stack(_SIGNAL_STACK_BYTES))
    call_c("sigaltstack", 0, current.address)
    if current.memory == memory:
        call_c("sigaltstack", on_stack(_SIGNAL_STACK_BYTES, 0, _SS_DISABLE), 0)
    call_c("free", memory)


@export
def call_guarded(function: int, a: int, b: int, c: int, d: int) -> int:
    way_out = on_stack(_JUMP_BYTES)
    result = 0
    _ensure_signal_stack()
    hold_signals()
    call_c("pthread_setspecific", _guard().keys[_WAY_OUT], way_out)
    if not load_acquire(symbol("crashed")):
        result = call_c("call_or_escape", way_out, function, a, b, c, d)
    call_c("pthread_setspecific", _guard().keys[_WAY_OUT], 0)
    release_signals()
    return result


@export
def start_guarded(call: Ptr[int]) -> int:
    return call_guarded(call[0], call[1], 0, 0, 0)


@export
def watch_arena(start: int, size: int) -> None:
    guard = _guard()
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE
    ends = call_c("mmap", 0, size // _GRAIN * 4, mmap.PROT_READ | mmap.PROT_WRITE, flags, -1, 0)
    guard.ends = Ptr[U32](ends)
    guard.arena = start
    guard.arena_bytes = 0 if ends == -1 else size


@export
def note_allocation(address: int, size: int, is_live: bool) -> None:
    guard = _guard()
    offset = address - guard.arena
    end = (offset + size + _GRAIN - 1) // _GRAIN
    if offset >= 0:
        for grain in range(offset // _GRAIN, min(end, guard.arena_bytes // _GRAIN)):
            guard.ends[grain] = end if is_live else 0


@export
def is_allocated(address: int, size: int, base: int) -> bool:
    guard = _guard()
    offset = address - guard.arena
    if not size or not below(offset, guard.arena_bytes):
        return True
    end = guard.ends[offset // _GRAIN]
    meant = guard.ends[(base - guard.arena) // _GRAIN] if below(base - guard.arena, guard.arena_bytes) else 0
    return (
        (meant == 0 or meant == end) and below(size, guard.arena_bytes + 1) and offset + size <= _GRAIN * end
    )
