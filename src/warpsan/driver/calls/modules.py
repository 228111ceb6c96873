"""The driver's functions for modules, linking, kernels and launches."""

import os
from typing import TYPE_CHECKING, NamedTuple

from warpsan.device import profile
from warpsan.device.launch import Launch
from warpsan.driver.calls import kernels
from warpsan.driver.calls.configuration import Configuration, read_configuration
from warpsan.driver.calls.launches import launch_kernel
from warpsan.driver.calls.table import HANDLERS, Int32, alias, served, succeed
from warpsan.driver.host.fatbin import ptx_text, ptx_texts
from warpsan.driver.state.process import Thread
from warpsan.driver.state.registry import RegisteredKernel, linked
from warpsan.driver.status import CudaError, ErrorCode
from warpsan.errors import Unsupported

if TYPE_CHECKING:
    from warpsan.device.module import LoadedModule

_FAT_BINARY, _WRAPPER = b"\x50\xed\x55\xba", b"\xb1\x43\x62\x46"
_MACHINE_CODE = (b"\x7fELF", b"!<ar")
# Where each `CUfunction_attribute` comes in a `cudaFuncAttributes`.
_ATTRIBUTE_PLACES = (3, 0, 1, 2, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 15, 14)
_LOG_BUFFERS = (3, 5)  # `CUjit_option`; the option after each is its size

alias(succeed, "cuFuncSetCacheConfig", "cuKernelSetCacheConfig", "cuLibraryUnload", "cuModuleUnload")
alias(kernels.cudaFuncGetParamInfo, "cuFuncGetParamInfo", "cuKernelGetParamInfo")
HANDLERS.update(
    cuFuncSetAttribute=kernels.cudaFuncSetAttribute,
    cuOccupancyMaxActiveBlocksPerMultiprocessor=kernels.cudaOccupancyMaxActiveBlocksPerMultiprocessor,
    cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags=kernels.cudaOccupancyMaxActiveBlocksPerMultiprocessor,
)


class ModuleHandle(NamedTuple):
    loaded: "LoadedModule"
    functions: dict[str, int]  # their handles


class Linker(NamedTuple):
    texts: list[str]


def _texts(thread: Thread, image: int, size: int = 0) -> list[str]:
    link, architecture = thread.link, thread.process.architecture
    magic = link.read(image, 4)
    if magic == _WRAPPER:
        texts = ptx_texts(link, image, architecture)
    elif magic == _FAT_BINARY:
        texts = [ptx_text(link, image, architecture)]
    elif magic not in _MACHINE_CODE:
        data = link.read(image, size or link.call(thread.addresses["strlen"], image))
        texts = [data.partition(b"\0")[0].decode(errors="replace")]
    if magic in _MACHINE_CODE or not any(texts):
        raise Unsupported("the program loads a module of machine code (a cubin); warpsan needs its PTX")
    return texts


def _texts_in_file(thread: Thread, path: int) -> list[str]:
    try:
        with open(os.path.join(f"/proc/{thread.process.pid}/cwd", thread.read_string(path)), "rb") as file:
            image = thread.place(file.read() + bytes(4))
    except OSError:
        raise CudaError(ErrorCode.FILE_NOT_FOUND) from None
    texts = _texts(thread, image)
    thread.link.call_quietly(thread.addresses["free"], image)
    return texts


def _load(thread: Thread, result: int, texts: list[str]) -> None:
    module = ModuleHandle(thread.process.loader.load_texts(thread, texts), {})
    thread.link.put(result, "<Q", thread.process.streams.new_handle(module))


def _empty_the_logs(thread: Thread, count: int, options: int, values: int) -> None:
    if count:
        keys, words = thread.link.get(options, f"<{count}i"), thread.link.get(values, f"<{count}Q")
        given = dict(zip(keys, words, strict=True))
        for option in _LOG_BUFFERS:
            if given.get(option) and given.get(option + 1):
                thread.link.write(given[option], b"\0")


@served
def cuModuleLoadData(thread: Thread, result: int, image: int) -> None:
    _load(thread, result, _texts(thread, image))


alias(cuModuleLoadData, "cuModuleLoadFatBinary", "cuLibraryLoadData")


@served
def cuModuleLoadDataEx(
    thread: Thread, result: int, image: int, count: Int32, options: int, values: int
) -> None:
    _empty_the_logs(thread, count, options, values)
    cuModuleLoadData(thread, result, image)


@served
def cuModuleLoad(thread: Thread, result: int, path: int) -> None:
    _load(thread, result, _texts_in_file(thread, path))


alias(cuModuleLoad, "cuLibraryLoadFromFile")


@served
def cuLinkCreate(thread: Thread, count: Int32, options: int, values: int, result: int) -> None:
    _empty_the_logs(thread, count, options, values)
    thread.link.put(result, "<Q", thread.process.streams.new_handle(Linker([])))


@served
def cuLinkAddData(thread: Thread, handle: int, _: Int32, image: int, size: int) -> None:
    thread.process.streams.find(handle, Linker).texts.extend(_texts(thread, image, size))


@served
def cuLinkAddFile(thread: Thread, handle: int, _: Int32, path: int) -> None:
    thread.process.streams.find(handle, Linker).texts.extend(_texts_in_file(thread, path))


@served
def cuLinkComplete(thread: Thread, handle: int, result: int, size: int) -> None:
    """The image is PTX, where a GPU's driver gives machine code."""
    if not (texts := thread.process.streams.find(handle, Linker).texts):
        raise CudaError(ErrorCode.INVALID_VALUE, "nothing was added")
    image = linked(texts).encode()
    thread.link.put(result, "<Q", thread.lasting_string(image))
    if size:
        thread.link.put(size, "<Q", len(image) + 1)


@served
def cuLinkDestroy(thread: Thread, handle: int) -> None:
    thread.process.streams.destroy(handle, Linker)


@served
def cuModuleGetFunction(thread: Thread, result: int, handle: int, name: int) -> None:
    streams, entry = thread.process.streams, thread.read_string(name)
    module, functions = streams.find(handle, ModuleHandle)
    if entry not in module.declarations.entries:
        raise CudaError(ErrorCode.NOT_FOUND)
    if entry not in functions:
        functions[entry] = streams.new_handle(
            RegisteredKernel(module, entry, thread.lasting_string(entry.encode()))
        )
    thread.link.put(result, "<Q", functions[entry])


alias(cuModuleGetFunction, "cuLibraryGetKernel")


@served
def cuKernelGetFunction(thread: Thread, result: int, handle: int) -> None:
    thread.link.put(result, "<Q", handle)


@served
def cuModuleGetGlobal(thread: Thread, address: int, size: int, handle: int, name: int) -> None:
    module, variable = thread.process.streams.find(handle, ModuleHandle).loaded, thread.read_string(name)
    if variable not in module.declarations.variables:
        raise CudaError(ErrorCode.NOT_FOUND)
    region = module.variable(variable)
    for result, value in ((address, region.address), (size, region.size)):
        if result:
            thread.link.put(result, "<Q", value)


alias(cuModuleGetGlobal, "cuLibraryGetGlobal")


@served
def cuFuncGetAttribute(thread: Thread, result: int, attribute: Int32, handle: int) -> None:
    if not 0 <= attribute < len(_ATTRIBUTE_PLACES):
        raise CudaError(ErrorCode.INVALID_VALUE)
    attributes = kernels.attributes_of(kernels.find_function(thread, handle))
    thread.link.put(result, "<i", attributes[_ATTRIBUTE_PLACES[attribute]])


alias(cuFuncGetAttribute, "cuKernelGetAttribute")


@served
def cuKernelSetAttribute(thread: Thread, attribute: Int32, value: Int32, handle: int) -> None:
    kernels.cudaFuncSetAttribute(thread, handle, attribute, value)


@served
def cuOccupancyMaxPotentialBlockSize(
    thread: Thread, blocks: int, threads: int, handle: int, bytes_for: int, shared_bytes: int, limit: Int32
) -> None:
    """The largest of the sizes that keep the most threads resident."""
    function, most = kernels.find_function(thread, handle), profile.MAX_THREADS_PER_BLOCK
    largest = min(limit or most, function.entry.max_threads or most)
    fitting = {
        size: function.blocks_per_multiprocessor(
            size, thread.link.call(bytes_for, size) if bytes_for else shared_bytes
        )
        for size in (largest, *reversed(range(profile.WARP_SIZE, largest, profile.WARP_SIZE)))
    }
    best = max(fitting, key=lambda size: size * fitting[size])
    thread.link.put(blocks, "<i", fitting[best] * thread.process.options.multiprocessors)
    thread.link.put(threads, "<i", best)


alias(cuOccupancyMaxPotentialBlockSize, "cuOccupancyMaxPotentialBlockSizeWithFlags")


def _launch(thread: Thread, handle: int, configuration: Configuration, arguments: int, extra: int) -> None:
    if function := thread.process.streams.get(handle, RegisteredKernel):
        thread.announce(function.entry.name)
    launch_kernel(thread, handle, configuration, arguments, extra)


@served
def cuLaunchKernel(
    thread: Thread, handle: int, grid_x: Int32, grid_y: Int32, grid_z: Int32, x: Int32, y: Int32, z: Int32,
    shared_bytes: Int32, stream: int, arguments: int, extra: int,
) -> None:  # fmt: skip
    cooperative = "Cooperative" in thread.function
    launch = Launch((grid_x, grid_y, grid_z), (x, y, z), b"", shared_bytes, cooperative)
    _launch(thread, handle, Configuration(launch, stream), arguments, 0 if cooperative else extra)


alias(cuLaunchKernel, "cuLaunchCooperativeKernel")


@served
def cuLaunchKernelEx(thread: Thread, address: int, handle: int, arguments: int, extra: int) -> None:
    configuration = read_configuration(thread.link, address)
    # It is laid out as the runtime's is, except that this size has 32 bits and then padding.
    launch = configuration.launch._replace(shared_bytes=configuration.launch.shared_bytes % 2**32)
    _launch(thread, handle, configuration._replace(launch=launch), arguments, extra)
