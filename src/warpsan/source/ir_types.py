"""What the text of LLVM IR says of a kernel's parameters and of its variables."""

import re
from math import prod

from warpsan.source import text
from warpsan.source.frames import Frame
from warpsan.source.ir import NAME, IrFunction, IrOutline, outline
from warpsan.source.mangling import variable_name
from warpsan.source.types import Scalar, SourceParameter, SourceType

_REALS = {
    "half": Scalar("float", 2),
    "bfloat": Scalar("bfloat", 2),
    "float": Scalar("float", 4),
    "double": Scalar("float", 8),
}
_POINTER = r"ptr\b|[^=]*?\*"


def ptx_name(name: str, is_variable: bool) -> str:
    """PTX allows fewer characters. clang calls a kernel's `tile` `kernel.tile`, which becomes a C++ scope."""
    if re.fullmatch(r"[A-Za-z][\w$]*|_[\w$]+", name, re.ASCII):
        return name
    if is_variable and re.fullmatch(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)+", name, re.ASCII):
        return f"_ZN{''.join(f'{len(part)}{part}' for part in name.split('.'))}E"
    plain = re.sub(r"[^\w$]", "_", name, flags=re.ASCII)
    return plain if plain[:1].isalpha() else f"_${plain}"


def parameters(kernel: str, frame: Frame) -> list[SourceParameter]:
    ir = outline(text.read(frame.file))
    function = next((one for name, one in ir.functions.items() if ptx_name(name, False) == kernel), None)
    if function is None:
        return []
    found = []
    recorded = _recorded_names(ir, function)
    for position, item in enumerate(ir.items(*function.parameters)):
        written = re.search(rf"(?<=\s)%({NAME})$", item)
        name = written[1].strip('"') if written else ""
        # A kernel argument of HIP is called `out.coerce`.
        shown = recorded.get(position) if name.isdigit() or not name else name.removesuffix(".coerce")
        found.append(
            SourceParameter(shown, _parameter_type(ir, function, item, written[0] if written else ""))
        )
    return found


def _recorded_names(ir: IrOutline, function: IrFunction) -> dict[int, str]:
    """A compiler that numbers its values may still name the parameters in metadata."""
    attached = dict(re.findall(r"!(\w+) (!\d+)", ir.code[slice(*function.attributes)]))
    if "kernel_arg_name" in attached:
        return dict(enumerate(re.findall(r'!"([^"]*)"', ir.node(attached["kernel_arg_name"]))))
    variable = rf'DILocalVariable\(name: "([^"]*)", arg: (\d+), scope: {attached.get("dbg")},'
    return {int(number) - 1: name for name, number in re.findall(variable, ir.text)}


def _parameter_type(ir: IrOutline, function: IrFunction, item: str, value: str) -> SourceType:
    if re.search(r"\bby(val|ref)\b", item):
        return SourceType(None)
    if not re.match(_POINTER, item):
        if item.startswith("<"):
            return _element(item)
        # An integer may hold an address, so how it is used decides.
        return SourceType(_REALS.get(item.split()[0]))
    element = _element(item) if "*" in item else SourceType(None)
    if element.scalar in (None, Scalar("signed", 1)):  # i8* also stands for void*
        element = _accessed(ir, function, value) or element
    return element._replace(indirection=element.indirection + 1)


def _accessed(ir: IrOutline, function: IrFunction, value: str) -> SourceType | None:
    """The type of the first access through a pointer, followed through casts, offsets and spill slots."""
    pointers, slots = {value}, set[str]()
    for instruction in ir.instructions(function):
        code = ir.text[instruction.start : instruction.end]
        values = re.findall(rf"%{NAME}", code)[instruction.result is not None :]
        if instruction.opcode.startswith("#") or (pointers | slots).isdisjoint(values):
            continue
        operands = ir.items(
            instruction.start + code.index(instruction.opcode, len(instruction.result or "")), instruction.end
        )
        named = [operand.split()[-1] for operand in operands]
        if instruction.opcode == "store" and named[0] in pointers:
            slots.add(values[-1])
        elif instruction.opcode in ("load", "store") and not pointers.isdisjoint(values):
            return _element(re.sub(r"^\w+( atomic| volatile)* ", "", operands[0]))
        elif instruction.opcode in ("atomicrmw", "cmpxchg") and operands[1:]:
            return _element(operands[1])
        elif instruction.opcode == "getelementptr" and not re.search(r"\bi8$", operands[0]):
            return _element(re.sub(r"^\w+( inbounds| nuw| nusw)* ", "", operands[0]))
        elif instruction.result and instruction.opcode.endswith(("load", "cast", "getelementptr", "phi")):
            pointers.add(instruction.result)
    return None


def _element(spelt: str) -> SourceType:
    """Of a type that `spelt` starts with, past any array brackets."""
    found = re.match(r"(?:\[\s*\d+ x )*(?:<(\d+) x )?(\w*)", spelt)
    assert found
    if found[2] == "ptr":
        return SourceType(None, 1, 1)
    integer = re.fullmatch(r"i(8|16|32|64)", found[2])
    scalar = Scalar("signed", int(integer[1]) // 8) if integer else _REALS.get(found[2])
    lanes = int(found[1] or 1)
    return SourceType(scalar, lanes + (lanes == 3))


def variable(name: str, size: int | None, path: str) -> tuple[int | None, tuple[int, ...]] | None:
    """The size of an element, and the dimensions."""
    declaration = rf"^\s*@({NAME})\s*=.*?\b(?:global|constant) +((?:\[\s*\d+ x )*)(.*)"
    for written, brackets, rest in re.findall(declaration, text.read(path), re.MULTILINE):
        if variable_name(ptx_name(written.strip('"'), True)) == name:
            dimensions = tuple(map(int, re.findall(r"\d+", brackets)))
            element_size, count = _element(rest).element_size, prod(dimensions)
            if not (size and count):
                return (None if element_size == 1 else element_size), dimensions
            if size % count == 0 and element_size in (None, size // count):
                return size // count, dimensions
    return None
