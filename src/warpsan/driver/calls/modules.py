"""The driver's functions for modules and linking."""

import os
from typing import TYPE_CHECKING, NamedTuple

from warpsan.driver.calls.table import Int32, alias, destructor, served, succeed
from warpsan.driver.host.fatbin import ptx_text, ptx_texts
from warpsan.driver.state.registry import RegisteredKernel, architecture, linked
from warpsan.driver.state.thread import Thread
from warpsan.driver.status import CudaError, ErrorCode, require
from warpsan.errors import Unsupported

if TYPE_CHECKING:
    from warpsan.device.module import LoadedModule

_FAT_BINARY, _WRAPPER = b"\x50\xed\x55\xba", b"\xb1\x43\x62\x46"
_MACHINE_CODE = (b"\x7fELF", b"!<ar")
_LOG_BUFFERS = (3, 5)  # `CUjit_option`; the option after each is its size

alias(succeed, "cuLibraryUnload", "cuModuleUnload")


class DriverModule(NamedTuple):
    loaded: "LoadedModule"
    functions: dict[str, int]  # their handles


class Linker(NamedTuple):
    texts: list[str]


def _texts(thread: Thread, image: int, size: int = 0) -> list[str]:
    link, newest = thread.link, architecture(thread.process.options)
    magic = link.read(image, 4)
    if magic == _WRAPPER:
        texts = ptx_texts(link, image, newest)
    elif magic == _FAT_BINARY:
        texts = [ptx_text(link, image, newest)]
    elif magic not in _MACHINE_CODE:
        data = link.read(image, size or link.libc("strlen", image))
        texts = [data.partition(b"\0")[0].decode(errors="replace")]
    if magic in _MACHINE_CODE or not any(texts):
        raise Unsupported("the program loads a module of machine code (a cubin); warpsan needs its PTX")
    return texts


def _texts_in_file(thread: Thread, path: int) -> list[str]:
    try:
        with open(
            os.path.join(f"/proc/{thread.process.pid}/cwd", thread.link.read_string(path)), "rb"
        ) as file:
            image = thread.link.place(file.read() + bytes(4))
    except OSError:
        raise CudaError(ErrorCode.FILE_NOT_FOUND) from None
    texts = _texts(thread, image)
    thread.link.libc("free", image, quietly=True)
    return texts


def _load(thread: Thread, result: int, texts: list[str]) -> None:
    thread.give(result, DriverModule(thread.process.load(texts), {}))


def _empty_the_logs(thread: Thread, count: int, options: int, values: int) -> None:
    if count:
        keys, words = thread.link.get(options, f"<{count}i"), thread.link.get(values, f"<{count}Q")
        given = dict(zip(keys, words, strict=True))
        for option in _LOG_BUFFERS:
            if given.get(option) and given.get(option + 1):
                thread.link.write(given[option], b"\0")


@served("cuModuleLoadFatBinary", "cuLibraryLoadData")
def cuModuleLoadData(thread: Thread, result: int, image: int) -> None:
    _load(thread, result, _texts(thread, image))


@served()
def cuModuleLoadDataEx(
    thread: Thread, result: int, image: int, count: Int32, options: int, values: int
) -> None:
    _empty_the_logs(thread, count, options, values)
    cuModuleLoadData(thread, result, image)


@served("cuLibraryLoadFromFile")
def cuModuleLoad(thread: Thread, result: int, path: int) -> None:
    _load(thread, result, _texts_in_file(thread, path))


@served()
def cuLinkCreate(thread: Thread, count: Int32, options: int, values: int, result: int) -> None:
    _empty_the_logs(thread, count, options, values)
    thread.give(result, Linker([]))


@served()
def cuLinkAddData(thread: Thread, linker: Linker, _: Int32, image: int, size: int) -> None:
    linker.texts.extend(_texts(thread, image, size))


@served()
def cuLinkAddFile(thread: Thread, linker: Linker, _: Int32, path: int) -> None:
    linker.texts.extend(_texts_in_file(thread, path))


@served()
def cuLinkComplete(thread: Thread, linker: Linker, result: int, size: int) -> None:
    """The image is PTX, where a GPU's driver gives machine code."""
    require(linker.texts, "nothing was added")
    image = linked(linker.texts).encode()
    thread.link.put(result, "<Q", thread.lasting_string(image))
    thread.link.put_optional(size, "<Q", len(image) + 1)


destructor(Linker, "cuLinkDestroy")


@served("cuLibraryGetKernel")
def cuModuleGetFunction(thread: Thread, result: int, holder: DriverModule, name: int) -> None:
    (module, functions), entry = holder, thread.link.read_string(name)
    if entry not in module.declarations.entries:
        raise CudaError(ErrorCode.NOT_FOUND)
    if entry not in functions:
        kernel = RegisteredKernel(thread.process.device, module, entry, thread.lasting_string(entry.encode()))
        functions[entry] = thread.process.handles.new(kernel)
    thread.link.put(result, "<Q", functions[entry])


@served()
def cuKernelGetFunction(thread: Thread, result: int, handle: int) -> None:
    thread.link.put(result, "<Q", handle)


@served("cuLibraryGetGlobal")
def cuModuleGetGlobal(thread: Thread, address: int, size: int, holder: DriverModule, name: int) -> None:
    module, variable = holder.loaded, thread.link.read_string(name)
    if variable not in module.declarations.variables:
        raise CudaError(ErrorCode.NOT_FOUND)
    region = module.variable(variable)
    thread.link.put_optional(address, "<Q", region.address)
    thread.link.put_optional(size, "<Q", region.size)
