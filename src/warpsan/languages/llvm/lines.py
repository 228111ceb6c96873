"""Replaces a module's debug information with a line table of its own text."""

import re
from collections.abc import Iterator

from warpsan.digraphs import closure
from warpsan.source.edits import Edit
from warpsan.source.ir import IrOutline, outline

_KEPT = ("mmra", "reqd_work_group_size")  # the other attachments only guide an optimiser
_ATTACHMENT = re.compile(r"(?:,\s*)?!([A-Za-z_][-\w.]*)\s+(?:!\d+|!\w*(?P<bracket>[({]))")
_NODE = re.compile(r"(?<![\w])(![-\w.]+)\s*=\s*(?:distinct\s+)?!\w*[({]")


def with_own_lines(text: str, path: str) -> str:
    """Every line keeps its number, so LLVM's complaints are about the user's lines too."""
    ir = outline(_without_debug_information(text))
    first = 1 + max(map(int, re.findall(r"!(\d+)", ir.code)), default=0)
    file, unit, kind, version = (f"!{first + number}" for number in range(4))
    spelt = "".join(f"\\{byte:02X}" for byte in path.encode(errors="surrogateescape"))
    nodes = [
        f'!DIFile(filename: "{spelt}", directory: "")',
        f"distinct !DICompileUnit(language: DW_LANG_C, file: {file}, emissionKind: LineTablesOnly)",
        "!DISubroutineType(types: !{})",
        '!{i32 2, !"Debug Info Version", i32 3}',
    ]
    edits = []
    for function in ir.definitions.values():
        scope, line, body = f"!{first + len(nodes)}", ir.line(function.start), function.attributes[1]
        nodes.append(
            f'distinct !DISubprogram(name: "f", file: {file}, line: {line}, scopeLine: {line}, '
            f"type: {kind}, spFlags: DISPFlagDefinition, unit: {unit})"
        )
        edits.append(Edit(body, body, f" !dbg {scope} "))
        for instruction in ir.instructions(function):
            place = f", !dbg !DILocation(line: {ir.line(instruction.start)}, scope: {scope})"
            edits.append(Edit(instruction.end, instruction.end, place))
    table = "".join(f"!{first + number} = {node}\n" for number, node in enumerate(nodes))
    return f"{ir.edited(edits)}\n{table}!llvm.dbg.cu = !{{{unit}}}\n!llvm.module.flags = !{{{version}}}\n"


def _without_debug_information(text: str) -> str:
    ir = outline(text)
    ir = outline(ir.edited([*_attachments(ir), *_records(ir)]))
    nodes = {found[1]: (found.start(), ir.closing(found.end() - 1) + 1) for found in _NODE.finditer(ir.code)}
    rest = IrOutline(ir.edited(ir.erased(*span) for span in nodes.values())).code
    wanted = closure(
        ["!nvvm.annotations", *re.findall(r"!\d+", rest)],
        lambda name: re.findall(r"!\d+", ir.code[slice(*nodes[name])]) if name in nodes else (),
    )
    return ir.edited(ir.erased(*span) for name, span in nodes.items() if name not in wanted)


def _attachments(ir: IrOutline) -> Iterator[Edit]:
    for found in _ATTACHMENT.finditer(ir.code):
        if found[1] not in _KEPT:
            end = ir.closing(found.end() - 1) + 1 if found["bracket"] else found.end()
            yield ir.erased(found.start(), end)


def _records(ir: IrOutline) -> Iterator[Edit]:
    if re.search(r"#dbg_|llvm\.dbg\.|uselistorder", ir.code):
        for function in ir.functions.values():
            for one in ir.instructions(function):
                if re.search(r"#dbg_|@llvm\.dbg\.|^uselistorder", ir.code[one.start : one.end]):
                    yield ir.erased(one.start, one.end)
