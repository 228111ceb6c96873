"""Makes `device="cuda"` work on any build of PyTorch, with every tensor in ordinary memory.

The program is told which tensors it put on the device, and PyTorch's own code is told the truth.
"""

import sys
import threading
from collections.abc import Callable, Iterator
from functools import wraps
from types import FrameType, ModuleType
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils import _device

from warpsan.frameworks.session import session
from warpsan.frameworks.torch import cuda as torch_cuda
from warpsan.frameworks.torch.tensors import host_array

# Set on the storage of a host tensor. One made out of sight, such as a gradient, counts as the device's.
_HOST_MARK = "_warpsan_is_on_host"
_CPU, _CUDA = torch.device("cpu"), torch.device("cuda", 0)
_Tensor: Any = torch.Tensor
_WHEREABOUTS = {
    _Tensor.device.__get__: _CUDA,
    _Tensor.is_cuda.__get__: True,
    _Tensor.is_cpu.__get__: False,
    _Tensor.get_device: 0,
}
_MOVES = {_Tensor.to, _Tensor.cuda, _Tensor.cpu}
_IDLE: dict[object, Callable[..., object]] = {
    _Tensor.pin_memory: lambda tensor, *_: tensor,
    _Tensor.record_stream: lambda *_: None,
}
_PLAIN = {_Tensor.dtype.__get__, _Tensor.shape.__get__, _Tensor.stride, _Tensor.size, _Tensor.numel}
# CUDA sums their gradients in single precision, and the CPU does not, which fails tests that compare.
_NORMALISATIONS = {torch.nn.functional.layer_norm, torch.nn.functional.group_norm}
_HALVES = (torch.float16, torch.bfloat16)
_PRODUCTS = {torch.mm, torch.bmm, torch.addmm, torch.baddbmm}  # the CPU's lack `out_dtype`
_ONLY_LOOK_AT_ADDRESSES = ("torch.", "triton.runtime.", "triton.tools.", "warpsan.")


def install(_: ModuleType) -> None:
    mode = _Placement()
    mode.__enter__()
    # A mode belongs to one thread, and is off inside the calls that it handles.
    graph: Any = torch.autograd
    graph._engine_run_backward = _within(mode, graph._engine_run_backward)
    thread: Any = threading.Thread
    thread._bootstrap_inner = _within(mode, thread._bootstrap_inner)
    from_numpy = torch.from_numpy
    torch.from_numpy = wraps(from_numpy)(lambda array: _marked(from_numpy(array)))
    _keep_from_compiler(_Placement.__torch_function__)
    torch.serialization.register_package(0, lambda storage: None, _loaded)
    torch_cuda.install()


def _loaded(storage: object, location: str) -> object:
    return storage if location.startswith("cuda") else None


def _keep_from_compiler(function: Any) -> None:
    """Inside a compiled function, torch.compile tries to compile every call that Python makes."""
    frames: Any = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))


def _within(mode: TorchFunctionMode, function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if mode in torch.overrides._get_current_function_mode_stack():
            return function(*args, **kwargs)
        with mode:
            return function(*args, **kwargs)

    return wrapper


def _tensors(value: object) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, tuple | list):
        for item in value:
            if isinstance(item, torch.Tensor | tuple | list):
                yield from _tensors(item)


def _storage(tensor: Any) -> Any:
    with torch._C.DisableTorchFunction():
        try:
            return tensor.untyped_storage() if tensor.is_cpu else None
        except RuntimeError:  # sparse and batched tensors have none
            return None


def _is_on_host(tensor: Any) -> bool:
    storage = _storage(tensor)
    return storage is None or hasattr(storage, _HOST_MARK)


def _marked(result: Any) -> Any:
    for tensor in _tensors(result):
        if (storage := _storage(tensor)) is not None:
            setattr(storage, _HOST_MARK, True)
    return result


def _kind(device: Any) -> str:
    return "cuda" if isinstance(device, int) else torch.device(device).type


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", "torch."))  # Triton's generated binder has no name


def _move(func: Any, tensor: Any, *args: Any, **kwargs: Any) -> Any:
    if func is not _Tensor.to:
        args = ("cuda" if func is _Tensor.cuda else "cpu",)
        kwargs = {name: value for name, value in kwargs.items() if name == "memory_format"}
    elif kwargs.get("device") is not None:
        args = (kwargs.pop("device"), *args)
    was_on_host = to_host = _is_on_host(tensor)
    if args and isinstance(args[0], torch.Tensor):
        to_host = _is_on_host(args[0])
    elif args and isinstance(args[0], str | int | torch.device):
        to_host = _kind(args[0]) != "cuda"
        args = args if to_host else (_CPU, *args[1:])
    moved = tensor.to(*args, **kwargs)
    if moved is tensor and to_host != was_on_host:
        moved = tensor.clone()
    return _marked(moved) if to_host else moved


class _Placement(TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if torch.compiler.is_dynamo_compiling():
            return _traced(func, args, kwargs)
        if func in _PLAIN or torch._guards.CompileContext.try_get():
            return func(*args, **kwargs)
        if func in _WHEREABOUTS:
            is_told_truth = _module(sys._getframe(1)).startswith("torch.") or _is_on_host(args[0])
            return func(*args) if is_told_truth else _WHEREABOUTS[func]
        if func is _Tensor.data_ptr:
            if not _module(sys._getframe(1)).startswith(_ONLY_LOOK_AT_ADDRESSES) and _storage(args[0]):
                with session.lock:  # it may reach a kernel in a table, or as a number
                    session.arrays.register(host_array(args[0]), at_own_address=True)
            return func(*args)
        if func in _MOVES:
            return _move(func, *args, **kwargs)
        if func in _IDLE:
            return _IDLE[func](*args)
        if func is torch.device or func is torch._C._nn._parse_to:
            return func(*args, **kwargs)
        if func in _NORMALISATIONS and args[0].dtype in _HALVES and not _is_on_host(args[0]):
            options = {name: _widened(value) for name, value in kwargs.items()}
            return func(*map(_widened, args), **options).to(args[0].dtype)
        if func in _PRODUCTS and (wider := kwargs.pop("out_dtype", None)):
            args = [operand.to(wider) for operand in args]
        kwargs.pop("pin_memory", None)
        if kwargs.get("device") is None and _device.CURRENT_DEVICE and func in _device._device_constructors():
            kwargs["device"] = _device.CURRENT_DEVICE  # the mode that would add the default comes after ours
        if kwargs.get("device") is None:
            is_for_host = all(map(_is_on_host, _tensors((*args, *kwargs.values()))))
        elif _kind(kwargs["device"]) == "cuda":
            kwargs, is_for_host = kwargs | {"device": _CPU}, False
            if func in (torch.as_tensor, torch.asarray):
                tensor = func(*args, **kwargs)
                return _move(_Tensor.cuda, tensor if isinstance(args[0], torch.Tensor) else _marked(tensor))
        else:
            is_for_host = not _module(sys._getframe(1)).startswith("torch.")
        result = func(*args, **kwargs)
        return _marked(result) if is_for_host else result


def _widened(value: Any) -> Any:
    return value.float() if isinstance(value, torch.Tensor) else value


def _traced(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """torch.compile follows this code, and sees every tensor on the CPU."""
    if func is _Tensor.cuda:
        return args[0]
    if func is _Tensor.to and len(args) > 1 and isinstance(args[1], (str, torch.device)):
        args = (args[0], _CPU, *args[2:]) if _kind(args[1]) == "cuda" else args
    if kwargs.get("device") is not None and _kind(kwargs["device"]) == "cuda":
        kwargs = {**kwargs, "device": _CPU}
    return func(*args, **kwargs)
