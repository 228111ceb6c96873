"""The disposable on-disk cache. An entry appears whole or not at all, so processes may share it."""

import os
import pickle
from _blake2 import blake2b  # the one that hashlib offers, without the 2 ms of loading OpenSSL
from binascii import crc32
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")
Stamp = tuple[int, int, int, int] | None
PACKAGE = os.path.dirname(os.path.dirname(__file__))
_CHECKSUM_BYTES = 4


@cache
def folder() -> str:
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    path = os.path.abspath(os.environ.get("WARPSAN_CACHE") or os.path.join(base, "warpsan"))
    os.makedirs(path, exist_ok=True)
    return path


def digest(*parts: str | bytes) -> str:
    summary = blake2b(digest_size=16)
    for part in parts:
        data = part if isinstance(part, bytes) else part.encode(errors="surrogatepass")
        summary.update(len(data).to_bytes(8, "little"))
        summary.update(data)
    return summary.hexdigest()


def key(maker: str, *parts: str | bytes) -> str:
    """A digest that also changes with the module `maker`, usually `__name__`, or anything that it imports."""
    return digest(_source_digest(maker), *parts)


def stamp(path: str) -> Stamp:
    try:
        stat = os.stat(path)
    except OSError:
        return None
    return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


@cache
def processor_stamp() -> str:
    """For the key of generated code, which is good for this machine's processor alone."""
    with open("/proc/cpuinfo", "rb") as info:
        return digest(next(line for line in info if line.startswith((b"flags", b"Features"))))


_source_stamp = cache(stamp)  # makers share most of their files


@cache
def _source_digest(module: str) -> str:
    """The files are read only when a stamp changes. One that was merely touched gives the same digest."""
    index = os.path.join(folder(), "sources", digest(PACKAGE, module))
    kept = load(index)
    if kept is None or any(_source_stamp(path) != old for path, old in kept[0].items()):
        from pathlib import Path

        from warpsan.cache.imports import reachable

        stamps = {path: _source_stamp(path) for path in reachable(PACKAGE, module)}
        files = sorted(filter(os.path.isfile, stamps))
        with making(index):
            store(index, kept := (stamps, digest(*files, *(Path(path).read_bytes() for path in files))))
    return str(kept[1])


def file(name: str, make: Callable[[str], object]) -> str:
    """The path of the entry `name`. If it is missing or cut short, `make` is given a path to write it to."""
    path = os.path.join(folder(), name)
    if not is_whole(path):
        with making(path):
            if not is_whole(path):
                with _draft_of(path) as draft:
                    make(draft)
                    open(f"{path}-{os.stat(draft).st_size}", "wb").close()
    return path


def value(name: str, make: Callable[[], T]) -> T:
    """The object kept as the entry `name`, made on first use."""
    path = os.path.join(folder(), name)
    if (kept := load(path)) is None:
        with making(path):
            if (kept := load(path)) is None:
                store(path, kept := (make(),))
    result: T = kept[0]
    return result


def is_whole(path: str) -> bool:
    """A power cut or a broken copy can shorten a file, so an empty one beside it is named for its size."""
    try:
        return os.path.exists(f"{path}-{os.stat(path).st_size}")
    except OSError:
        return False


def load(path: str) -> tuple[Any, ...] | None:
    """What `store` put there, unless it is missing or damaged."""
    try:
        with open(path, "rb") as kept:
            checksum, data = kept.read(_CHECKSUM_BYTES), kept.read()
    except FileNotFoundError:
        return None
    return pickle.loads(data) if checksum == _checksum(data) else None


def store(path: str, objects: tuple[object, ...]) -> None:
    data = pickle.dumps(objects, pickle.HIGHEST_PROTOCOL)
    with _draft_of(path) as draft, open(draft, "wb") as out:
        out.write(_checksum(data) + data)


@contextmanager
def making(path: str) -> Iterator[None]:
    """Those who want the same entry wait for the first. That only saves work, so the lock may fail."""
    import errno
    import fcntl

    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(f"{path}-lock", "wb") as lock:
            with suppress(OSError):
                fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                yield
            finally:
                with suppress(OSError):
                    os.unlink(lock.name)
                with suppress(OSError):
                    fcntl.flock(lock, fcntl.LOCK_UN)  # closing is not enough if a fork holds it too
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise OSError(
            f"{error.strerror}; make room for the cache ({folder()}) and for temporary files, "
            "or move them with WARPSAN_CACHE and TMPDIR"
        ) from None


def _checksum(data: bytes) -> bytes:
    return crc32(data, 1).to_bytes(_CHECKSUM_BYTES, "little")


@contextmanager
def _draft_of(path: str) -> Iterator[str]:
    draft = f"{path}-{os.urandom(6).hex()}.draft"
    try:
        yield draft
        os.replace(draft, path)
    finally:
        if os.path.exists(draft):
            os.unlink(draft)
