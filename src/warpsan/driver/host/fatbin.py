"""Finds the PTX in a fat binary that a program registered. The layout is the same in CUDA 12 and 13."""

from collections.abc import Iterator
from typing import NamedTuple

from warpsan.driver.host.link import Link

_PRELINKED_WRAPPER = 2  # from separate compilation: it also lists the fat binary of each object file
_PTX = 1
_LZ4, _ZSTD, _ARCHITECTURE_SPECIFIC = 0x2000, 0x8000, 0x100000


class _Image(NamedTuple):
    architecture: int
    is_specific: bool
    address: int
    stored_size: int
    plain_size: int
    flags: int


def ptx_texts(link: Link, wrapper: int, architecture: int) -> list[str]:
    """One for each source file that has PTX."""
    version, own, prelinked = link.get(wrapper, "<4xIQQ")
    binaries = _listed(link, prelinked) if version == _PRELINKED_WRAPPER else [own]
    return [text for binary in binaries if (text := ptx_text(link, binary, architecture))]


def ptx_text(link: Link, binary: int, architecture: int) -> str:
    """The newest that `architecture` can run, or else the oldest, or else nothing."""
    images = list(_images(link, binary))
    runnable = [image for image in images if image.architecture <= architecture]
    return _text(link, max(runnable) if runnable else min(images)) if images else ""


def _listed(link: Link, address: int) -> Iterator[int]:
    while pointer := link.get(address, "<Q")[0]:
        yield pointer
        address += 8


def _images(link: Link, binary: int) -> Iterator[_Image]:
    header_size, size = link.get(binary, "<6xHQ")
    at = binary + header_size
    while at < binary + header_size + size:
        kind, skip, padded, packed, architecture, flags, plain = link.get(at, "<H2xIQI8xI8xQ8xQ")
        if kind == _PTX:
            is_specific = bool(flags & _ARCHITECTURE_SPECIFIC)
            yield _Image(architecture, is_specific, at + skip, packed or padded, plain, flags)
        at += skip + padded


def _text(link: Link, image: _Image) -> str:
    data = link.read(image.address, image.stored_size)
    if image.flags & _ZSTD:
        import zstandard

        data = zstandard.decompress(data, image.plain_size)
    elif image.flags & _LZ4:
        import lz4.block

        data = lz4.block.decompress(data, image.plain_size)
    return data.rstrip(b"\0").decode(errors="replace")
