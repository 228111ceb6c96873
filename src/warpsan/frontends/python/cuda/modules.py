"""The driver's functions for modules, kernels and launches."""

import ctypes
import os
from struct import pack, unpack_from

from warpsan.errors import Unsupported
from warpsan.frontends.python.cuda.driver import FUNCTIONS, served
from warpsan.frontends.python.cuda.generated import relocated
from warpsan.frontends.python.session import session
from warpsan.machine import profile
from warpsan.machine.launch import Launch
from warpsan.machine.module import LoadedModule
from warpsan.runtime.calls import kernels
from warpsan.runtime.calls.configuration import Configuration, read_configuration
from warpsan.runtime.calls.launches import launch_kernel
from warpsan.runtime.calls.table import Int32
from warpsan.runtime.fatbin import ptx_texts
from warpsan.runtime.process import Thread
from warpsan.runtime.registry import Function
from warpsan.runtime.status import CudaError, Status

_ELF, _FAT_BINARY = b"\x7fELF", b"\x50\xed\x55\xba"
# Where each `CUfunction_attribute` lies in a `cudaFuncAttributes`.
_ATTRIBUTE_OFFSETS = (24, 0, 8, 16, 28, 32, 36, 40, 44, 48, 52, 56, 60, 64, 72, 68)

FUNCTIONS["cuFuncSetAttribute"] = kernels.cudaFuncSetAttribute
FUNCTIONS["cuFuncGetParamInfo"] = FUNCTIONS["cuKernelGetParamInfo"] = kernels.cudaFuncGetParamInfo
for _suffix in ("", "WithFlags"):
    FUNCTIONS[f"cuOccupancyMaxActiveBlocksPerMultiprocessor{_suffix}"] = (
        kernels.cudaOccupancyMaxActiveBlocksPerMultiprocessor
    )


@served("cuModuleLoadDataEx", "cuModuleLoadFatBinary", "cuLibraryLoadData")
def cuModuleLoadData(thread: Thread, result: int, image: int) -> None:
    magic = thread.link.read(image, 4)
    if magic == _FAT_BINARY:
        wrapper = ctypes.create_string_buffer(pack("<4xIQQ", 1, image, 0))
        texts = ptx_texts(thread.link, ctypes.addressof(wrapper), 90)
    else:
        texts = [] if magic == _ELF else [ctypes.string_at(image).decode(errors="replace")]
    if not texts:
        raise Unsupported("the program loads a module of machine code (a cubin); warpsan needs its PTX")
    module = thread.process.device.load(relocated(texts[0]), "module.ptx")
    thread.link.put(result, "<Q", thread.process.streams.new_handle(module))


@served("cuLibraryLoadFromFile")
def cuModuleLoad(thread: Thread, result: int, path: int) -> None:
    try:
        with open(ctypes.string_at(path), "rb") as file:
            image = ctypes.create_string_buffer(file.read(), os.fstat(file.fileno()).st_size + 4)
    except OSError:
        raise CudaError(Status.FILE_NOT_FOUND) from None
    cuModuleLoadData(thread, result, ctypes.addressof(image))


@served("cuLibraryGetKernel")
def cuModuleGetFunction(thread: Thread, result: int, handle: int, name: int) -> None:
    streams, entry = thread.process.streams, thread.read_string(name)
    module = streams.find(handle, LoadedModule)
    if entry not in module.declarations.entries:
        raise CudaError(Status.NOT_FOUND)
    thread.link.put(result, "<Q", streams.new_handle(Function(module, entry, 0)))


@served()
def cuKernelGetFunction(thread: Thread, result: int, handle: int) -> None:
    thread.link.put(result, "<Q", handle)


@served("cuLibraryGetGlobal")
def cuModuleGetGlobal(thread: Thread, address: int, size: int, handle: int, name: int) -> None:
    module, variable = thread.process.streams.find(handle, LoadedModule), thread.read_string(name)
    if variable not in module.declarations.variables:
        raise CudaError(Status.NOT_FOUND)
    region = module.variable(variable)
    for result, value in ((address, region.address), (size, region.size)):
        if result:
            thread.link.put(result, "<Q", value)


@served("cuKernelGetAttribute")
def cuFuncGetAttribute(thread: Thread, result: int, attribute: Int32, handle: int) -> None:
    if not 0 <= attribute < len(_ATTRIBUTE_OFFSETS):
        raise CudaError(Status.INVALID_VALUE)
    attributes = ctypes.create_string_buffer(256)
    kernels.cudaFuncGetAttributes(thread, ctypes.addressof(attributes), handle)
    thread.link.put(result, "<i", *unpack_from("<i", attributes.raw, _ATTRIBUTE_OFFSETS[attribute]))


@served()
def cuKernelSetAttribute(thread: Thread, attribute: Int32, value: Int32, handle: int) -> None:
    kernels.cudaFuncSetAttribute(thread, handle, attribute, value)


@served("cuOccupancyMaxPotentialBlockSizeWithFlags")
def cuOccupancyMaxPotentialBlockSize(
    thread: Thread, blocks: int, threads: int, handle: int, _: int, shared_bytes: int, limit: Int32
) -> None:
    function = thread.process.streams.find(handle, Function)
    most = profile.MAX_THREADS_PER_BLOCK
    size = min(limit or most, function.entry.max_threads or most)
    each = function.blocks_per_multiprocessor(size, shared_bytes)
    thread.link.put(blocks, "<i", each * thread.process.options.multiprocessors)
    thread.link.put(threads, "<i", size)


def _launch(thread: Thread, handle: int, configuration: Configuration, arguments: int) -> None:
    entry = thread.process.streams.find(handle, Function).entry
    if entry.parameters and not arguments:
        raise Unsupported("a launch passes its parameters in `extra`, which warpsan does not support")
    session.announce(entry.name)
    launch_kernel(thread, handle, configuration, arguments)


@served("cuLaunchCooperativeKernel")
def cuLaunchKernel(
    thread: Thread, handle: int, grid_x: Int32, grid_y: Int32, grid_z: Int32, x: Int32, y: Int32, z: Int32,
    shared_bytes: Int32, stream: int, arguments: int,
) -> None:  # fmt: skip
    launch = Launch((grid_x, grid_y, grid_z), (x, y, z), b"", shared_bytes, "Cooperative" in thread.function)
    _launch(thread, handle, Configuration(launch, stream), arguments)


@served()
def cuLaunchKernelEx(thread: Thread, address: int, handle: int, arguments: int) -> None:
    configuration = read_configuration(thread.link, address)
    # It is laid out as the runtime's is, except that this size has 32 bits and then padding.
    launch = configuration.launch._replace(shared_bytes=configuration.launch.shared_bytes % 2**32)
    _launch(thread, handle, configuration._replace(launch=launch), arguments)
