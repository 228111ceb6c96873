"""Rewrites the syntax of LLVM 3 and later that no current LLVM parses. Every line keeps its number."""

import re
from collections.abc import Iterator

from warpsan.source.edits import Edit
from warpsan.source.ir import NAME, WORD_START, IrOutline, outline

RELAXED_PREFIX = "warpsan_relaxed_"

_TYPE_START = re.compile(rf"\s*(?:(?P<bracket>[\[<{{])|%?{NAME})")
_TYPE_SUFFIX = re.compile(r"\s*(?:(?:addrspace\(\d+\)\s*)?\*|addrspace\(\d+\)|(?P<bracket>\())")
_STAR = re.compile(r"\s*(?:addrspace\(\d+\)\s*)?\*$")
_ACCESS = re.compile(
    rf"{WORD_START}(?:load(?:\s+(?:atomic|volatile))*\s+|getelementptr\b(?:\s+inbounds)?\s*\(?\s*)"
)
_ORDER = r"(?:monotonic|acquire|release|acq_rel|seq_cst)"
# LLVM would make these sequentially consistent, and so hide a missing fence.
_RELAXED = re.compile(r'@"?(llvm\.nvvm\.atomic\.load\.)(?=add|inc|dec)')
_RENAMED = {
    rf"{WORD_START}singlethread\b": 'syncscope("singlethread")',
    rf"{WORD_START}linker_private(?:_weak)?\b": "private",
    r"@llvm\.ptx\.read\.": "@llvm.nvvm.read.ptx.sreg.",
    r"@llvm\.ptx\.bar\.sync\b": "@llvm.nvvm.bar.sync",
    r"@llvm\.cuda\.syncthreads\b": "@llvm.nvvm.barrier0",
}


def modernised(text: str) -> str:
    ir = outline(text)
    renamed = ir.substitutions(_RENAMED)
    renamed += (Edit(*old.span(1), RELAXED_PREFIX) for old in _RELAXED.finditer(text))
    return ir.edited([*_metadata(ir), *_pointers(ir), *_compare_and_swaps(ir), *renamed])


def predates_convergent(text: str) -> bool:
    """LLVM 3.7 brought the attribute, and gave `load` and `getelementptr` a type of their own."""
    ir = outline(text)
    return any(_metadata(ir)) or any(_accesses(ir))


def _metadata(ir: IrOutline) -> Iterator[Edit]:
    for node in re.finditer(r"!\d+\s*=\s*metadata\s*!(?=\{)", ir.code):
        for word in re.compile(r"\bmetadata\b").finditer(ir.code, node.start(), ir.closing(node.end())):
            yield Edit(*word.span(), "")


def _accesses(ir: IrOutline) -> Iterator[Edit]:
    for found in _ACCESS.finditer(ir.code) if "*" in ir.code else ():
        end = _type_end(ir, found.end())
        star = _STAR.search(ir.code, found.end(), end)
        if star and not ir.code[end : end + 80].lstrip().startswith(","):
            pointee = ir.uncommented(found.end(), star.start()).replace("\n", " ")
            yield Edit(found.end(), found.end(), f"{pointee}, ")


def _pointers(ir: IrOutline) -> Iterator[Edit]:
    yield from _accesses(ir)
    for found in re.finditer(rf"\bcall\b[^@\n]*?\)(\*)\s*[@%]{NAME}\(", ir.code):
        yield Edit(*found.span(1), "")
    untyped = (
        rf"(%{NAME}|\w+|[\[<{{][^()]*?[\]>}}])\s*(?:addrspace\(\d+\))?\*[\w\s]*?\b(?:byval|sret)\b(?!\()"
    )
    for found in re.finditer(untyped, ir.code) if re.search(r"\b(byval|sret)\b(?!\()", ir.code) else ():
        yield Edit(found.end(), found.end(), f"({ir.text[slice(*found.span(1))]})")


def _compare_and_swaps(ir: IrOutline) -> Iterator[Edit]:
    """Until 3.5 it had one ordering, and gave the old value alone."""
    old = rf"(?:(%{NAME})\s*=\s*)?\bcmpxchg\b[^\n]*,\s*(i\d+)\s[^,\n]*?(?<!\w)({_ORDER})\b(?!\s+{_ORDER})"
    for found in re.finditer(old, ir.code) if "cmpxchg" in ir.code else ():
        if len(re.findall(rf"\s{_ORDER}\b", found[0])) > 1:
            continue
        failure = {"release": "monotonic", "acq_rel": "acquire"}.get(found[3], found[3])
        ending = f" {failure}"
        if found[1]:
            pair = f"%warpsan.pair.{found.start()}"
            ending += f" {ir.text[slice(*found.span(1))]} = extractvalue {{ {found[2]}, i1 }} {pair}, 0"
            yield Edit(*found.span(1), pair)
        yield Edit(found.end(), found.end(), ending)


def _type_end(ir: IrOutline, at: int) -> int:
    found = _TYPE_START.match(ir.code, at)
    while found:
        at = ir.closing(found.start("bracket")) + 1 if found["bracket"] else found.end()
        found = _TYPE_SUFFIX.match(ir.code, at)
    return at
