"""`torch.cuda` for one simulated device, on which all work is done by the time that its call returns."""

import sys
import threading
import time
from contextlib import nullcontext
from itertools import count
from types import SimpleNamespace
from typing import Any

import torch

from warpsan.device.profile import WARP_SIZE, profile_of
from warpsan.frameworks.session import session

_DO_NOTHING = (
    "synchronize", "set_device", "init", "empty_cache", "ipc_collect", "reset_peak_memory_stats",
    "reset_max_memory_allocated",
)  # fmt: skip
_ARE_ZERO = (
    "current_device", "memory_allocated", "max_memory_allocated", "memory_reserved", "max_memory_reserved",
)  # fmt: skip
_handles = count(1)


class Event:
    def __init__(self, *_: object, **__: object) -> None:
        self._seconds = 0.0

    def record(self, stream: object = None) -> None:
        self._seconds = time.perf_counter()

    def elapsed_time(self, end_event: "Event") -> float:
        return 1000 * (end_event._seconds - self._seconds)

    def query(self) -> bool:
        return True

    def wait(self, stream: object = None) -> None:
        pass

    synchronize = wait


class Stream:
    device, device_index, priority = torch.device("cuda", 0), 0, 0

    def __init__(self, *_: object, **__: object) -> None:
        self.cuda_stream = next(_handles)

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record()
        return event

    def query(self) -> bool:
        return True

    def synchronize(self, other: object = None) -> None:
        pass

    wait_event = wait_stream = synchronize

    def __enter__(self) -> "Stream":
        _current.streams.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        _current.streams.pop()


_DEFAULT_STREAM = Stream()
_DEFAULT_STREAM.cuda_stream = 0


class _Current(threading.local):
    def __init__(self) -> None:
        self.streams = [_DEFAULT_STREAM]


_current = _Current()


def _set_stream(stream: Stream) -> None:
    _current.streams[-1] = stream


def _devices() -> int:
    """PyTorch's own code is told of none, since it would go on to call CUDA."""
    return int(not sys._getframe(2).f_globals.get("__name__", "").startswith("torch."))


def _properties(device: object = None) -> SimpleNamespace:
    profile = profile_of(session.options)
    major, minor = session.capability
    return SimpleNamespace(
        name=f"{profile.name} (simulated by warpsan)",
        gcnArchName="",
        major=major,
        minor=minor,
        multi_processor_count=profile.multiprocessors,
        total_memory=profile.global_bytes,
        warp_size=WARP_SIZE,
        max_threads_per_block=profile.max_threads_per_block,
        max_threads_per_multi_processor=profile.threads_per_multiprocessor,
        regs_per_multiprocessor=profile.registers_per_multiprocessor,
        shared_memory_per_block=profile.shared_bytes_per_block,
        shared_memory_per_block_optin=profile.max_shared_bytes_per_block,
        shared_memory_per_multiprocessor=profile.shared_bytes_per_multiprocessor,
    )


class _AnyGenerator(type(torch.Generator)):  # type: ignore[misc]
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, torch._C.Generator)


class _Generator(torch._C.Generator, metaclass=_AnyGenerator):  # type: ignore[misc]
    def __new__(cls, device: object = "cpu") -> Any:
        return torch._C.Generator()


def install() -> None:
    replacements: dict[str, object] = {
        "is_available": lambda: bool(_devices()),
        "device_count": lambda: _devices(),
        "device": _Selection,
        "get_device_properties": _properties,
        "get_device_name": lambda device=None: _properties().name,
        "get_device_capability": lambda device=None: session.capability,
        "mem_get_info": lambda device=None: (_properties().total_memory,) * 2,
        "is_bf16_supported": lambda including_emulation=True: True,
        "is_current_stream_capturing": lambda: False,
        "get_rng_state": lambda device=None: torch.get_rng_state(),
        "set_rng_state": lambda new_state, device=None: torch.set_rng_state(new_state),
        "manual_seed": torch.default_generator.manual_seed,
        "Event": Event,
        "Stream": Stream,
        "stream": lambda stream: stream or nullcontext(),
        "set_stream": _set_stream,
        "current_stream": lambda device=None: _current.streams[-1],
        "default_stream": lambda device=None: _DEFAULT_STREAM,
    }
    replacements |= {name: lambda *_, **__: None for name in _DO_NOTHING}
    replacements |= {name: lambda *_, **__: 0 for name in _ARE_ZERO}
    vars(torch.cuda).update(replacements)
    vars(torch)["Generator"] = _Generator
    _mirror_autocast()


def _mirror_autocast() -> None:
    """Casting for CUDA turns on casting for the CPU as well, where the operators run."""
    torch.cuda.amp.common.amp_definitely_not_available = lambda: False
    enter, leave = torch.autocast.__enter__, torch.autocast.__exit__

    def enter_both(self: Any) -> Any:
        if self.device == "cuda":
            self.twin = torch.autocast("cpu", self.fast_dtype, self._enabled, self._cache_enabled)
            enter(self.twin)
        return enter(self)

    def leave_both(self: Any, *error: object) -> None:
        leave(self, *error)
        if self.device == "cuda":
            leave(self.twin, *error)

    torch.autocast.__enter__, torch.autocast.__exit__ = enter_both, leave_both


class _Selection(nullcontext[None]):
    def __init__(self, device: object) -> None:
        super().__init__()
