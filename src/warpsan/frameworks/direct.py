"""One launch of a CUDA or PTX kernel, on the caller's own arrays."""

import os
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy
from numpy.lib.array_utils import byte_bounds

from warpsan.bare.subjects import subjects
from warpsan.device.admission import admit
from warpsan.device.launch import UNSTATED, Launch
from warpsan.device.module import LoadedModule
from warpsan.errors import BadInput
from warpsan.frameworks.generated_source import relocated, saved
from warpsan.frameworks.host_arrays import HostArray
from warpsan.frameworks.session import origin, session
from warpsan.frameworks.torch.tensors import host_array, is_tensor, layout
from warpsan.model.findings import Finding
from warpsan.model.origins import Array
from warpsan.options import Options
from warpsan.ptx.declarations import Parameter
from warpsan.source import signature
from warpsan.source.types import Scalar, SourceType, ptx_scalar
from warpsan.source_file import SourceFile

_NUMPY_NUMBERS = (numpy.integer, numpy.floating, numpy.bool_)


def launch(file: SourceFile, values: Sequence[object], options: Options) -> None:
    """What it shows goes to the session's sink."""
    if options.grid is None or options.block is None or options.arguments:
        raise BadInput("a launch takes `grid` and `block`, and the kernel's arguments in order")
    found = subjects([file], options, session.news)
    if len(found) != 1:
        gaps = session.news.take().gaps
        raise BadInput("; ".join(gaps) or f"name one of {', '.join(one.name for one in found)} as `kernel`")
    module = _load(found[0].ptx, file.path)
    entry = module.declarations.entries[found[0].entry.name]
    kernel = module.kernel(entry.name)
    kernel.reported_to = None  # each report lists the lines that have not been reached
    shape = Launch(
        options.grid, options.block, b"", options.shared_bytes or 0, cluster=options.cluster or UNSTATED
    )
    # An impossible shape is the caller's mistake. A cooperative grid that does not fit is reported.
    admit(session.device.profile, entry, shape, kernel.static_shared_bytes)
    if len(values) != len(entry.parameters):
        raise BadInput(f"`{found[0].name}` takes {len(entry.parameters)} arguments, and got {len(values)}")
    written = signature.matching(entry.name, entry.frame, len(entry.parameters))
    declared = [(one.name or ptx.name, one.type) for one, ptx in zip(written, entry.parameters, strict=True)]
    packed = [_pack(*parts) for parts in zip(values, entry.parameters, declared, strict=True)]

    def describe(finding: Finding) -> Finding:
        at = finding.memory.parameter if finding.memory else None
        array = None if at is None else _layout(declared[at][0], values[at])
        return finding._replace(
            origin=origin("ptx" if file.language.name == "PTX" else "nvcc")._replace(array=array)
        )

    session.launch(module, entry.name, shape._replace(cooperative=options.cooperative), describe, packed)


def path_of(source: str | os.PathLike[str]) -> str:
    """Text is saved in a file."""
    if isinstance(source, str) and re.search(r"[{\n]", source):
        return saved(source, "kernel.ptx" if re.search(r"^\s*\.version\s", source, re.M) else "kernel.cu")
    return os.fspath(source)


@lru_cache(maxsize=64)
def _load(ptx: str, path: str) -> LoadedModule:
    return session.device.load(relocated(ptx), path)


def _layout(name: str, value: Any) -> Array | None:
    if is_tensor(value):
        return layout(name, value)
    if isinstance(value, numpy.ndarray):
        return Array(name, value.itemsize, value.shape, value.strides, value.dtype.name)
    return None


def _pack(value: Any, parameter: Parameter, declared: tuple[str, SourceType]) -> bytes | HostArray:
    name, spelt = declared
    is_array = is_tensor(value) or isinstance(value, numpy.ndarray)
    if is_array or value is None:
        if parameter.size != 8 or (spelt.scalar and not spelt.indirection):
            raise BadInput(f"`{name}` is not a pointer")
        return _array(value, name, spelt) if is_array else bytes(8)
    if spelt.indirection:
        raise BadInput(f"`{name}` takes a NumPy array, a tensor or None, and got {type(value).__name__}")
    scalar = (spelt.scalar if spelt.lanes == 1 else None) or ptx_scalar(parameter.type)
    is_number = spelt.scalar if isinstance(value, _NUMPY_NUMBERS) else isinstance(value, int | float)
    if is_number and scalar and scalar.size == parameter.size:
        return _number(value, name, scalar, is_certain=spelt.scalar is not None)
    data = value.tobytes() if isinstance(value, numpy.generic) else value
    if not isinstance(data, bytes) or len(data) != parameter.size:
        raise BadInput(f"`{name}` takes {parameter.size} bytes: pass `bytes` or a NumPy scalar of that size")
    return data


def _number(value: Any, name: str, scalar: Scalar, *, is_certain: bool) -> bytes:
    """PTX alone may give a parameter as mere bits. Then a float stands for a float of that size."""
    is_float = isinstance(value, float | numpy.floating)
    if scalar.family == "bfloat":
        raise BadInput(f"`{name}` is a bfloat16: pass its 2 bytes as `bytes`")
    if scalar.family == "float" or (is_float and not is_certain and scalar.size > 1):
        return bytes(numpy.array(value, f"f{scalar.size}").tobytes())
    bits = 8 * scalar.size
    if is_float or not -(2 ** (bits - 1)) <= value < 2**bits:
        raise BadInput(f"`{name}` takes an integer of {bits} bits, and got {value}")
    return (int(value) % (1 << bits)).to_bytes(scalar.size, "little")


def _array(value: Any, name: str, spelt: SourceType) -> HostArray:
    if is_tensor(value):
        _require_type(name, spelt, value.is_floating_point(), value.element_size(), value.dtype)
        try:
            return host_array(value)
        except ValueError as error:
            raise BadInput(f"`{name}`: {error}") from None
    if value.dtype.hasobject or not value.dtype.isnative or not value.flags.writeable:
        raise BadInput(f"`{name}` must be a writable array of numbers in this machine's byte order")
    if value.dtype.kind in "iubf":
        _require_type(name, spelt, value.dtype.kind == "f", value.itemsize, value.dtype)
    owner = value
    while isinstance(owner.base, numpy.ndarray):
        owner = owner.base
    start, end = byte_bounds(owner)
    return HostArray(value.ctypes.data, start, end - start, owner)


def _require_type(name: str, spelt: SourceType, is_real: bool, size: int, dtype: object) -> None:
    """Giving NumPy's default of 64 bits to a `float*` is a common slip. Bytes can stand for anything."""
    scalar = spelt.scalar if spelt.indirection == 1 else None
    if scalar and 1 not in (size, scalar.size) and (is_real, size) != (scalar.is_real, scalar.size):
        wanted = f"{8 * scalar.size}-bit {'floats' if scalar.is_real else 'integers'}"
        raise BadInput(f"`{name}` points to {wanted}, and the array holds {dtype}")
