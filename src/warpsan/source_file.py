"""A file with its language, which is all that the layers below `languages` know of either."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple, Protocol

from warpsan.errors import BadInput
from warpsan.model.findings import Finding, Progress
from warpsan.model.results import Results
from warpsan.options import Options
from warpsan.source.text import read

if TYPE_CHECKING:
    from warpsan.model.words import Words

FileCommand = Callable[[str, Options, Results, Progress | None], None]


class TranslationUnit(NamedTuple):
    """One compiled file of C++."""

    folder: str
    ptx: str | None  # a path; None for host code
    object: str | None  # a path; None if only the PTX was wanted
    has_main: bool = False
    link_flags: tuple[str, ...] = ()
    is_relocatable: bool = False  # compiled with -rdc
    needs_other_units: bool = False  # its device code uses something that it does not define

    def read_ptx(self, source: str) -> str:
        if self.ptx is None:
            raise BadInput(f"{source} is host code, so it has no kernels")
        with open(self.ptx, encoding="utf-8", errors="replace") as file:
            return file.read()


class Editable(Protocol):
    """The file that `fix` is given, or a changed copy of it."""

    path: str
    text: str
    options: Options

    def counts(self, finding: Finding) -> bool: ...

    def changed(self, text: str) -> "Editable": ...


class Mended(NamedTuple):
    text: str | None  # None if no repair was found
    stuck: Sequence[Finding] = ()  # what the last attempt left
    kept_because: str | None = None  # why barriers could not be trimmed
    remarks: tuple[str, ...] = ()  # on the patch


class Language(NamedTuple):
    """Its functions are module-level ones, as jobs are pickled, and import what only they need."""

    name: str
    words: str = ""  # `module:name` of its table, if it has one, or of a function of a file's text
    # Whether a file is in it, given a suffix that it shares: one that the user named, or one in a frame.
    claims: Callable[[str, Options], bool] | None = None
    recognises: Callable[[str], bool] | None = None
    # C++ has templates and may be part of a program, so it gives the first, like `toolchain.compile_unit`.
    compile_unit: Callable[..., TranslationUnit] | None = None
    compile_ptx: Callable[[str, Options], str] | None = None
    examine: "Callable[[SourceFile, Options, Results], None] | None" = None  # the checks that need no launch
    # In place of the usual ways, which start from each kernel of the PTX.
    check: FileCommand | None = None
    prove: FileCommand | None = None
    mend: Callable[[Editable, bool], Mended] | None = None  # is told whether to trim too
    has_kernels: bool = True
    is_editable: bool = False  # by the usual way of `fix`, statement by statement
    is_output: bool = False  # of a compiler, so `fix` only adds what is missing
    is_script: bool = False  # it is run, and compiles its own kernels

    def words_for(self, path: str) -> "Words":
        module, name = self.words.split(":")
        table: Words | Callable[[str], Words] = getattr(import_module(module), name)
        return table(read(path)) if callable(table) else table


class SourceFile(NamedTuple):
    path: str
    language: Language

    def ptx(self, options: Options, extra_source: str = "", flags: Sequence[str] = ()) -> str:
        """For C++, `extra_source` is compiled as if it followed the last line, and `flags` are nvcc's."""
        path, language = self
        if language.compile_unit:
            ptx = language.compile_unit(path, options, extra_source=extra_source, flags=flags).read_ptx(path)
        elif language.compile_ptx:
            ptx = language.compile_ptx(path, options)
        else:
            raise BadInput(f"{path} is {language.name}, which warpsan can neither launch nor prove")
        if options.markers:
            from warpsan.markers import switched

            return switched(ptx, options.markers)
        return ptx

    def unit(self, options: Options, *, alone: bool = True, flags: Sequence[str] = ()) -> TranslationUnit:
        assert self.language.compile_unit
        return self.language.compile_unit(self.path, options, alone=alone, flags=flags)

    def examine(self, options: Options, results: Results) -> None:
        if self.language.examine:
            self.language.examine(self, options, results)
