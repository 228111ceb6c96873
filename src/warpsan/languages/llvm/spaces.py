"""Gives a generic access the state space that its address can only lie in.

LLVM does so only when it optimises. The engine checks such accesses faster, and launches are chosen better.
"""

import re
from collections import defaultdict

_FUNCTION = re.compile(r"^\{\n.*?^\}", re.MULTILINE | re.DOTALL)
_WIDE = r"%rd\d+"
_ACCESS = re.compile(
    rf"^\t(ld|st|atom|red)((?:\.(?!global|shared|local|const|param|async)\w+)+\s[^\[;]*\[)({_WIDE})(?=[+\]])",
    re.MULTILINE,
)
_DEFINITION = re.compile(
    rf"(?<![^\s;{{])(@\S+\s+)?([a-z][\w.:]*)\s+(\{{[^}}]*\}}|{_WIDE}),([^;]*);", re.MULTILINE
)
_ELSEWHERE = "elsewhere"  # a number, or a pointer of unknown origin
_TANGLED = "tangled"  # made from pointers, in a way that may lead to any space


def with_spaces(ptx: str) -> str:
    pointers = set(re.findall(r"\.param \.u64 \.ptr \.align \d+ ([\w$]+)", ptx))
    return _FUNCTION.sub(lambda body: _specialised(body[0], pointers), ptx)


def _specialised(body: str, pointers: set[str]) -> str:
    """Each such address gets a twin, which is computed in the same way within its space."""
    spaces = {
        register: space
        for register, held in _spaces(body, pointers).items()
        for space in ("global", "shared")
        if held == {space}
    }

    def twins(operands: str) -> str:
        return re.sub(_WIDE, lambda one: f"%own{one[0][3:]}" if one[0] in spaces else one[0], operands)

    def defined(found: re.Match[str]) -> str:
        guard, opcode, result, operands = found.groups("")
        if result not in spaces:
            return found[0]
        if opcode.startswith("ld"):
            opcode, operands = "cvta.to.global.u64", f" {result}"
        elif opcode.startswith("cvta"):
            opcode = "mov.b64"
        else:
            operands = twins(operands)
        return f"{found[0]}\n\t{guard}{opcode} {twins(result)},{operands};"

    def accessed(found: re.Match[str]) -> str:
        return (
            f"\t{found[1]}.{spaces[found[3]]}{found[2]}{twins(found[3])}" if found[3] in spaces else found[0]
        )

    declared = re.sub(r"%rd(<\d+>);", r"%rd\1, %own\1;", body, count=1)
    return _ACCESS.sub(accessed, _DEFINITION.sub(defined, declared))


def _spaces(body: str, pointers: set[str]) -> dict[str, set[str]]:
    """Everything that each 64-bit register may hold."""
    definitions = [
        (opcode.split("."), register, [operand.strip() for operand in operands.split(",")])
        for _, opcode, results, operands in _DEFINITION.findall(body)
        for register in re.findall(_WIDE, results)
    ]
    users = defaultdict(list)
    for definition in definitions:
        for operand in definition[2]:
            users[operand].append(definition)
    written = {register for _, register, _ in definitions}
    spaces: dict[str, set[str]] = {register: set() for register in written}
    waiting = definitions[::-1]
    while waiting:
        opcode, register, operands = waiting.pop()
        inputs = [spaces.get(operand, {_ELSEWHERE}) for operand in operands]
        if opcode[:2] == ["ld", "param"] and operands[0][1:-1] in pointers:
            new = {"global"}
        else:
            new = _result(opcode, inputs)
        if not new <= spaces[register]:
            spaces[register] |= new
            waiting += users[register]
    return spaces


def _result(opcode: list[str], inputs: list[set[str]]) -> set[str]:
    match opcode:
        case ["cvta", "global" | "shared" as space, _]:
            return {space}
        case ["cvta", *_]:
            return {_TANGLED}
        case ["mov" | "selp", *_]:
            return set().union(*inputs[:2])
        case ["add", *_]:
            return {_sum(first, second) for first in inputs[0] for second in inputs[1]}
    return {_ELSEWHERE if held == _ELSEWHERE else _TANGLED for one in inputs for held in one}


def _sum(first: str, second: str) -> str:
    return second if first == _ELSEWHERE else first if second == _ELSEWHERE else _TANGLED
