"""Turns a module, as LLVM prints it, into one that NVPTX's back end compiles with its meaning intact."""

import re
from collections.abc import Iterator

from warpsan.digraphs import components
from warpsan.languages.llvm import amdgcn, atomics, mathematics, spirv
from warpsan.languages.llvm.body import Helpers, Prototype, assembly
from warpsan.languages.llvm.targets import Triple
from warpsan.source.edits import Edit
from warpsan.source.ir import NAME, IrCall, IrFunction, IrOutline, outline
from warpsan.source.ir_types import ptx_name

_LARGEST_INLINED = 400_000  # characters of IR, with what the function calls in turn
_ACCESSES = ("atomicrmw", "cmpxchg", "fence", "load", "store")
_TYPE_AT_END = re.compile(rf"(?:ptr(?: addrspace\(\d+\))?|<\{{.*\}}>|<.*>|\{{.*\}}|\[.*\]|%?{NAME})$")
_TYPE_AT_START = re.compile(rf"ptr(?: addrspace\(\d+\))?|<\{{.*\}}>|<.*>|\{{.*\}}|\[.*\]|%?{NAME}")
_HARMLESS_ASSEMBLY = r"(?:\s|\\0[9AD]|;[^\\]*+|s_(?:wait\w*+|nop|setprio|sleep)\b[^\\]*+)*+"


def retargeted(text: str, target: Triple) -> str:
    ir = outline(_renamed(_guarded(text, target), target))
    helpers = Helpers(target)
    edits: list[Edit] = []
    replaced = {}
    for declared in declarations(ir):
        write = mathematics.writer(declared) or atomics.writer(declared) or amdgcn.writer(declared, target)
        if write and "metadata" not in declared.parameters:
            replaced[declared.name] = helpers.define(declared.result, declared.parameters, write)
            edits.append(ir.erased(ir.functions[declared.name].start, ir.functions[declared.name].end))
    inlined = _small_enough(ir)
    for function in ir.definitions.values():
        added = " alwaysinline" * (function.name in inlined) + _required_block(ir, function)
        edits.append(Edit(function.attributes[0], function.attributes[0], added))
        edits += _in_body(ir, function, helpers)
    uses = re.finditer(rf"@({NAME})", ir.code)
    edits += (Edit(*use.span(), replaced[use[1]]) for use in uses if use[1] in replaced)
    externals = (line for name, line in helpers.externals.items() if name not in ir.functions)
    return "\n".join([ir.edited(edits), str(helpers), *externals, ""])


def declarations(ir: IrOutline) -> Iterator[Prototype]:
    for function in ir.functions.values():
        if not function.is_defined:
            result = _TYPE_AT_END.search(ir.text[function.start : function.name_at].rstrip())
            kinds = (_TYPE_AT_START.match(item) for item in ir.items(*function.parameters))
            yield Prototype(function.name, result[0] if result else "", tuple(one[0] for one in kinds if one))


def _guarded(text: str, target: Triple) -> str:
    """A pointer that grows from 32 bits to 64 no longer fits the integers and layouts made for it."""
    if not (target.is_32_bit or target.family == "amdgpu"):
        return text
    ir, edits = outline(text), []
    pointer = r"ptr(?: addrspace\(\d+\))?" if target.is_32_bit else r"ptr addrspace\(5\)"
    misfit = re.compile(
        rf"= inttoptr .* to {pointer}(?:,|$)|(?:= load|^store)(?: volatile)? {pointer}(?! addr)[ ,]"
    )
    for function in ir.definitions.values():
        slots: set[str | None] = set()  # variables that hold one pointer, and so grow with it
        for instruction in ir.instructions(function):
            code = ir.code[instruction.start : instruction.end]
            is_alias = instruction.opcode == "addrspacecast" and slots.intersection(code.split())
            if is_alias or "= alloca ptr" in code:
                slots.add(instruction.result)
            elif misfit.search(code) and code.rpartition(", align")[0].rpartition(" ")[2] not in slots:
                stop = assembly(f"{instruction.opcode}.of_a_32_bit_pointer;")
                place = "".join(re.findall(r", !dbg !\d+", code))
                edits.append(Edit(instruction.start, instruction.start, f"{stop}{place}\n  "))
    return ir.edited(edits)


def _renamed(text: str, target: Triple) -> str:
    """Calling conventions, address spaces, attributes and symbols, as NVPTX spells them."""
    ir = outline(text)
    spaces = "|".join(map(str, target.generic_spaces)) or "0"
    changes = {
        r"(?<= )(?:spir|amdgpu)_kernel ": "ptx_kernel ",
        r"(?<= )(?:spir_func|amdgpu_gfx|ptx_device) ": "",
        rf",? addrspace\((?:{spaces})\)": "",
        amdgcn.RESOURCE_IN_TEXT: amdgcn.RESOURCE,
        r"(?<= )byref\(": "byval(",
        r"(?<= )(?:noinline|optnone|noduplicate)(?= )": "nounwind",
        r"(?<=[ (])target\([^)]*\)": "ptr",  # images, samplers and events
        r"(?m)^@llvm\.(?:compiler\.)?used = .*": "",
        r"(?m)^\$.* = comdat .*|,? comdat(?:\([^)]*\))?(?=[ ,\n])": "",
        r"(?m)(?<=^@__oclc_ABI_version = ).*": "constant i32 500",
    }
    edits = ir.substitutions(changes)
    taken: dict[str, str] = {}
    for found in re.finditer(rf"@({NAME})", ir.code):
        name = ir.name(*found.span(1))
        if not name.startswith("llvm."):
            if (new := ptx_name(name, name not in ir.functions)) != name:
                while taken.setdefault(new, name) != name or new in ir.functions:
                    new += "_"
            edits.append(Edit(*found.span(1), new))
    return _without_idle_casts(outline(ir.edited(edits)))


def _without_idle_casts(ir: IrOutline) -> str:
    """A cast between two spaces that have become one."""
    edits = []
    for found in re.finditer(r"\baddrspacecast (\(?)ptr (?!addrspace\()", ir.code):
        end = ir.closing(found.start(1)) if found[1] else ir.code.index("\n", found.end())
        if re.search(r" to ptr(, !.*)?$", ir.code[found.end() : end]):
            edits.append(Edit(found.start(), found.start(1), "bitcast "))
    return ir.edited(edits)


def _small_enough(ir: IrOutline) -> set[str]:
    """The functions to inline. Callees come first, so those that lead into a cycle never get a size."""
    callees = {}
    for name, function in ir.definitions.items():
        called = re.findall(r"@([\w$]+)\(", ir.code[function.attributes[1] : function.end])
        callees[name] = [callee for callee in called if callee in ir.definitions]
    sizes: dict[str, int] = {}
    for name, *_ in components(callees, callees.__getitem__):
        if all(callee in sizes for callee in callees[name]):
            inner = sum(sizes[callee] for callee in callees[name] if sizes[callee] <= _LARGEST_INLINED)
            sizes[name] = ir.definitions[name].end - ir.definitions[name].start + inner
    return {name for name, size in sizes.items() if size <= _LARGEST_INLINED}


def _required_block(ir: IrOutline, function: IrFunction) -> str:
    attributes = ir.attributes(*function.attributes)
    if required := re.search(r"!reqd_work_group_size (!\d+)", attributes):
        sizes = re.findall(r"i\d+ (\d+)", ir.node(required[1]))
        return f' "nvvm.reqntid"="{",".join(sizes)}"'
    bounds = re.search(r'"amdgpu-flat-work-group-size"="\d+, ?(\d+)"', attributes)
    return f' "nvvm.maxntid"="{bounds[1]}"' if bounds and int(bounds[1]) < 1024 else ""


def _in_body(ir: IrOutline, function: IrFunction, helpers: Helpers) -> Iterator[Edit]:
    target = helpers.target
    if target.family == "amdgpu":
        yield from amdgcn.edits(ir, function, helpers)
    for instruction in ir.instructions(function):
        if instruction.opcode in _ACCESSES:
            if edit := atomics.lowered(ir, instruction, helpers) or spirv.lowered(ir, instruction, helpers):
                yield edit
        elif target.family != "nvptx" and (call := ir.call(instruction)) and call.assembly is not None:
            yield call.replaced_by(_foreign_assembly(ir, call, helpers))


def _foreign_assembly(ir: IrOutline, call: IrCall, helpers: Helpers) -> str:
    spelt, result = call.assembly or "", call.instruction.result
    heading = ir.text[call.instruction.start : call.attributes_at].partition(" asm ")[0]
    found = _TYPE_AT_END.search(heading)
    kind = found[0] if found else "void"
    if re.fullmatch(r"pmevent\.mask \d+;|\w+\.of_a_32_bit_pointer;", spelt):  # from `fix`, or `_guarded`
        return assembly(spelt)
    if not result and re.fullmatch(_HARMLESS_ASSEMBLY, rest := re.sub(r"s_barrier\b", "", spelt)):
        return assembly("" if rest == spelt else "bar.sync 0;")
    first = re.search(r"(?<!\\)\b[a-z]\w+", re.sub(r"\\\w\w", " ", spelt))
    stop = helpers.define(kind, [], lambda body: body.refuse(f"asm.{first[0] if first else ''}"))
    return f"{f'{result} = ' if result else ''}call {kind} {stop}()"
