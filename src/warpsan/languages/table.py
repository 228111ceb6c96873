"""Which language a file is in. A language is imported only when a file may be in it."""

import os
from collections.abc import Iterator
from functools import lru_cache
from importlib import import_module

from warpsan.cache import stamp
from warpsan.errors import BadInput
from warpsan.options import Options
from warpsan.source.text import ASSEMBLY_SUFFIXES, CPP_SUFFIXES, CUDA_SUFFIXES, HOST_SUFFIXES
from warpsan.source_file import Language, SourceFile

_HEADERS = (".h", ".hh", ".hpp", ".hxx", ".clh", ".inc", ".inl")
# By folder: its own suffixes, and those of other files that it may claim by their contents.
_LANGUAGES: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "cuda": (CUDA_SUFFIXES, ()),
    "ptx": ((".ptx",), ()),
    "llvm": ((".ll", ".bc"), ()),
    "opencl": ((".cl",), (".ll", *_HEADERS)),
    "hip": ((".hip",), (*CUDA_SUFFIXES, *CPP_SUFFIXES, *_HEADERS)),
    "okl": ((".okl",), ()),
    "amdgpu": (ASSEMBLY_SUFFIXES, ()),
    "host": (HOST_SUFFIXES, ()),
    "python": ((".py",), ()),
}
# That `check` and `prove` take. A script is for `run`.
SOURCE_SUFFIXES = tuple(suffix for own, _ in _LANGUAGES.values() for suffix in own if suffix != ".py")
_LARGEST_FILE_MIB = 512


def source_file(path: str, options: Options) -> SourceFile:
    """A file that the user named."""
    require_file(path)
    if not (path.endswith(SOURCE_SUFFIXES) and (language := language_of(path, options))):
        advice = "; for an executable, use `warpsan run`" if os.access(path, os.X_OK) else ""
        advice = "; for a Python script, use `warpsan run`" if path.endswith(".py") else advice
        raise BadInput(f"{path}: warpsan reads files that end in {', '.join(SOURCE_SUFFIXES)}{advice}")
    return SourceFile(path, language)


def require_file(path: str) -> None:
    if os.path.isdir(path):
        raise BadInput(f"{path} is a directory; name the files in it")
    if not os.path.isfile(path):
        raise BadInput(f"{path} is not a regular file" if os.path.exists(path) else f"{path} does not exist")
    if os.path.getsize(path) > _LARGEST_FILE_MIB << 20:
        raise BadInput(f"{path} is larger than the limit of {_LARGEST_FILE_MIB} MiB")


def language_of(path: str, options: Options) -> Language | None:
    """That in which the file is compiled, with these options."""
    claimants = (one for one in _sharing(path) if one.claims and one.claims(path, options))
    return next(claimants, None) or _owning(path)


def language_at(path: str) -> Language | None:
    """Of a file that a frame names. It may be a header, and part of a program that was built elsewhere."""
    return _language_at(path, stamp(path))


@lru_cache(maxsize=64)  # a large file may have thousands of findings
def _language_at(path: str, _version: object) -> Language | None:
    return next((one for one in _sharing(path) if one.recognises and one.recognises(path)), _owning(path))


def _owning(path: str) -> Language | None:
    return next((language_in(folder) for folder, (own, _) in _LANGUAGES.items() if path.endswith(own)), None)


def _sharing(path: str) -> Iterator[Language]:
    return (language_in(folder) for folder, (_, shared) in _LANGUAGES.items() if path.endswith(shared))


def language_in(folder: str) -> Language:
    language: Language = import_module(f"warpsan.languages.{folder}.language").LANGUAGE
    return language
