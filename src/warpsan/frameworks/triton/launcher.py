"""Launches of one compiled Triton kernel."""

import ctypes
import struct
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple

import triton
from triton.backends.nvidia.driver import make_tensordesc_arg
from triton.runtime import _allocation

from warpsan.device.launch import Launch
from warpsan.frameworks.session import origin, session
from warpsan.frameworks.torch.tensors import host_array, is_tensor, layout
from warpsan.frameworks.triton.line_info import located
from warpsan.model.findings import Circumstance, Finding

if TYPE_CHECKING:
    from warpsan.device.module import LoadedModule
    from warpsan.frameworks.host_arrays import HostArray

ptx_files: dict[str, str] = {}  # by the hash of a compiled kernel

_TENSOR_MAP = "nvTmaDesc"
_FLOAT_FORMATS = {"fp16": "<e", "fp32": "<f", "f32": "<f", "fp64": "<d"}


class _Argument(NamedTuple):
    """What goes into one parameter of the PTX."""

    name: str
    type: str  # Triton's, such as *fp16 or i32
    value: Any


class Launcher:
    def __init__(self, source: Any, metadata: Any) -> None:
        self._source, self._metadata = source, metadata

    @cached_property
    def _module(self) -> "LoadedModule":
        path = ptx_files[self._metadata.hash]
        function = getattr(self._source, "fn", None)  # a kernel given as IR has none
        with open(path, encoding="utf-8") as file:
            return session.load(located(file.read(), function and function.fn.__code__.co_filename), path)

    def __call__(
        self, x: int, y: int, z: int, stream: int, function: object, packed: object, launch_metadata: object,
        on_entry: Any, on_exit: Any, *args: object,
    ) -> None:  # fmt: skip
        if on_entry:
            on_entry(launch_metadata)
        if x and y and z:
            with session.checking():
                self._launch((int(x) * self._metadata.num_ctas, int(y), int(z)), stream, args)
        if on_exit:
            on_exit(launch_metadata)

    def _launch(self, grid: tuple[int, int, int], stream: int, args: tuple[object, ...]) -> None:
        metadata, signature = self._metadata, self._source.signature
        if stream or metadata.launch_pdl:
            how = "on a stream other than the default" if stream else "with `launch_pdl`"
            session.gap(f"`{metadata.name}` was launched {how}; races with other launches are not checked")
        descriptors = iter(getattr(metadata, "tensordesc_meta", None) or ())
        arguments = list(_flatten(map(str, signature), signature.values(), args, descriptors))
        scratch = None
        if size := metadata.global_scratch_size * prod(grid):
            scratch = _allocation._allocator.get()(size, metadata.global_scratch_align, stream)
        arguments += [_Argument("scratch", "*i8", scratch), _Argument("profile", "*i8", None)]
        launch = Launch(
            grid, (32 * metadata.num_warps, 1, 1), b"", metadata.shared,
            cooperative=metadata.launch_cooperative_grid, cluster=(metadata.num_ctas, 1, 1),
        )  # fmt: skip
        describe, values = partial(self._describe, arguments), [_encoded(argument) for argument in arguments]
        session.launch(self._module, metadata.name, launch, describe, values, Circumstance.COMPILERS_MEMORY)

    def _describe(self, arguments: list[_Argument], finding: Finding) -> Finding:
        array, memory = None, finding.memory
        finding = finding.given(Circumstance.REPLICATED_LANES)
        if finding.space == "shared" and _is_poll_of_a_broadcast(finding):
            finding = finding._replace(memory=None)
        if memory and memory.parameter is not None:
            name, _, value = arguments[memory.parameter]
            if (tensor := _tensor(value)) is not None:
                array = layout(name, tensor)
        known = origin(f"Triton {triton.__version__}", "triton", "torch")
        return finding._replace(origin=known._replace(array=array, configurations=(self._configuration,)))

    @cached_property
    def _configuration(self) -> str:
        source, metadata = self._source, self._metadata
        parameters = source.fn.params if hasattr(source, "fn") else ()
        settings = {
            parameter.name: source.constants[parameter.num,]
            for parameter in parameters
            if parameter.is_constexpr and (parameter.num,) in source.constants
        }
        settings |= {"num_warps": metadata.num_warps, "num_stages": metadata.num_stages}
        settings |= {"num_ctas": metadata.num_ctas} if metadata.num_ctas > 1 else {}
        return ", ".join(f"{name}={getattr(value, 'value', value)}" for name, value in settings.items())


def _is_poll_of_a_broadcast(finding: Finding) -> bool:
    """One thread does a scalar atomic, and the rest get its result through the compiler's shared memory."""
    polls = (party.effect for party in finding.parties if party.action == "poll")
    return any(not (effect.writes or effect.is_asynchronous) for effect in polls)


def _flatten(
    names: Iterable[str], types: Iterable[Any], values: Iterable[Any], descriptors: Iterator[object]
) -> Iterator[_Argument]:
    for name, kind, value in zip(names, types, values, strict=False):
        if isinstance(kind, tuple):
            yield from _flatten((f"{name}[{at}]" for at in range(len(kind))), kind, value, descriptors)
        elif kind.startswith("tensordesc"):
            yield from _descriptor_parts(name, value, next(descriptors, None))
        elif kind != "constexpr":
            yield _Argument(name, kind, value)


def _descriptor_parts(name: str, descriptor: Any, tiling: object) -> Iterator[_Argument]:
    """A tensor map, or a pointer and what a map would hold; then the shape and the strides."""
    given = (descriptor, tiling, None)[: make_tensordesc_arg.__code__.co_argcount]  # the third came in 3.8
    first, *numbers = make_tensordesc_arg(*given)
    yield _Argument(name, _TENSOR_MAP if tiling else "*i8", first)
    rank = len(descriptor.shape)
    for to_go, number in zip(range(len(numbers), 0, -1), numbers, strict=True):
        kind = "i1" if isinstance(number, bool) else "i32" if rank < to_go <= 2 * rank else "i64"
        yield _Argument(name, kind, number)


def _tensor(value: Any) -> Any:
    value = value.base if isinstance(value, triton.TensorWrapper) else value
    return value if is_tensor(value) else None


def _encoded(argument: _Argument) -> "bytes | HostArray":
    _, kind, value = argument
    if kind == _TENSOR_MAP:
        return bytes(value)
    if kind[0] == "*":
        if (tensor := _tensor(value)) is not None:
            return host_array(tensor)
        return int(value.data_ptr() if hasattr(value, "data_ptr") else value or 0).to_bytes(8, "little")
    if kind == "bf16":  # Triton's own launcher truncates
        return bytes(ctypes.c_float(value))[2:]
    if kind in _FLOAT_FORMATS:
        try:
            return struct.pack(_FLOAT_FORMATS[kind], value)
        except OverflowError:
            return struct.pack(_FLOAT_FORMATS[kind], value * float("inf"))
    size = max(1, int(kind[1:]) // 8)
    return int(int(value) % 256**size).to_bytes(size, "little")
