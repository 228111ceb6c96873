"""Generated functions are refused or do what CPython does. A checked build also stops where it does."""

import ast
import operator
import random
import re
import traceback
from collections import Counter

import pytest
from native_bench import Library, imported

from warpsan.native.compiler import compile_functions
from warpsan.native.guard import EngineCrash

FUNCTIONS, CALLS = 60, 40
SMALL = [*range(-9, 10), 31, 32, 63, 64, 65, 100, 128, 255, 256]
LARGE = [sign * 2**power + near for power in (31, 32, 62) for sign in (1, -1) for near in (-1, 0, 1)]
LARGE += [2**63 - 1, -(2**63), 1 - 2**63]
OPERATORS = ["+", "-", "*", "&", "|", "^", "<<", ">>", "//", "%"]
PRELUDE = """
from typing import Annotated
from warpsan.native.dialect import I8, U16, Ptr, Struct, export

class Memory(Struct):
    order: int
    signed: I8
    unsigned: U16
    items: Annotated[Ptr[int], 4]

def note(memory: Memory, value: int) -> int:
    memory.order = (memory.order * 31 + (value & 0xFF) + 1) & 0xFFFFFFFF
    return value
"""


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice

    def constant(self):
        return f"({self.pick(self.pick([SMALL, SMALL, SMALL, LARGE, [True, False]]))})"

    def variable(self):
        return self.pick("abc") if self.random.random() < 0.98 else self.pick("xi")  # these may be unassigned

    def operand(self, depth):
        return self.constant() if self.random.random() < 0.4 else self.expression(depth)

    def expression(self, depth=3):
        """It always names a variable, since the compiler leaves constants to Python."""
        if not depth:
            return self.variable()
        first, others = self.expression(depth - 1), [self.operand(depth - 1) for _ in range(2)]
        some, relations = others[: self.pick([1, 1, 2])], ["<", "<=", "==", "!=", ">", ">="]
        forms = [
            *[f"({first} {self.pick(OPERATORS)} {others[0]})"] * 5,
            f"({others[0]} {self.pick(OPERATORS)} {first})",
            f"({self.pick(['-', '~', 'not '])}{first})",
            f"({first} {' '.join(f'{self.pick(relations)} {one}' for one in some)})",
            f"({first} {' '.join(self.pick(['and ', 'or ']) + one for one in some)})",
            f"({others[0]} if {first} else {others[1]})",
            f"{self.pick(['min', 'max'])}({first}, {', '.join(some)})",
            f"bool({first})",
            f"note(memory, {first})",
            f"memory.items[{first} & 3]",
            f"memory.{self.pick(['order', 'signed', 'unsigned'])}",
            self.variable(),
        ]
        return self.pick(forms)

    def loop(self):
        bound = [f"{self.expression(1)} % 9 - 3" for _ in range(2)]
        step = self.pick(["-1", "2", "-3", f"{self.expression(1)} % 5 - 2"])
        ranges = [bound[0], ", ".join(bound), f"{', '.join(bound)}, {step}"]
        ranges.append(f"{self.variable()}, {self.pick(LARGE)}, {self.pick([2**62, -(2**62), 2**63 - 1])}")
        counts = f"for {self.pick('iic')} in range({self.pick(ranges)}):"
        return self.pick([[counts], [counts], [f"while fuel and {self.expression(2)}:", "    fuel -= 1"]])

    def statement(self, depth, in_loop):
        target = self.pick(["a", "b", "c", "x", f"memory.items[note(memory, {self.expression(1)}) & 3]"])
        match self.random.randrange(10 if depth else 7):
            case 0 | 1:
                return [f"{target} = {self.pick(['', '', 'c = '])}{self.expression()}"]
            case 2 | 3:
                return [f"{target} {self.pick(OPERATORS)}= {self.operand(2)}"]
            case 4:
                return [f"memory.signed = {self.expression(2)} % 256 - 128"]
            case 5:
                return [f"memory.unsigned = {self.expression(2)} & 0xFFFF"]
            case 6:
                leave = self.pick(["break", "continue"]) if in_loop else f"return {self.expression()}"
                return [f"if {self.expression(2)}:", f"    {leave}"]
            case 7:
                arms = [self.block(depth - 1, in_loop) for _ in range(2)]
                return [f"if {self.expression()}:", *arms[0], "else:", *arms[1]]
        return [*self.loop(), *self.block(depth - 1, True)]

    def block(self, depth, in_loop=False):
        statements = [self.statement(depth, in_loop) for _ in range(self.random.randint(1, 3))]
        return [f"    {line}" for lines in statements for line in lines]

    def function(self, name):
        head = ["@export", f"def {name}(memory: Memory, a: int, b: int, c: int) -> int:", "    fuel = 9"]
        last = f"    {'if a: ' * (self.random.random() < 0.05)}return {self.expression()}"
        return "\n".join([*head, *self.block(2), last])


class Right:
    """A right operand that makes Python's own operator raise if its result needs more than 64 bits."""

    def __init__(self, value):
        self.value = value


def reflected(name):
    def apply(right, left):
        count = min(right.value, 200) if name == "lshift" else right.value
        result = getattr(operator, name)(left, count)
        if not -(2**63) <= result < 2**63:
            raise OverflowError
        return result

    return apply


for _name in ("add", "sub", "mul", "floordiv", "lshift"):
    setattr(Right, f"__r{_name}__", reflected(_name))


class WatchingForOverflow(ast.NodeTransformer):
    GROWING = (ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.LShift)

    def watched(self, node, field):
        self.generic_visit(node)
        if isinstance(node.op, self.GROWING):
            setattr(node, field, ast.Call(ast.Name("Right", ast.Load()), [getattr(node, field)], []))
        return node

    def visit_BinOp(self, node):
        return self.watched(node, "right")

    def visit_AugAssign(self, node):
        return self.watched(node, "value")

    def visit_UnaryOp(self, node):
        if isinstance(node.op, ast.USub) and not isinstance(node.operand, ast.Constant):
            return self.visit(ast.copy_location(ast.BinOp(ast.Constant(0), ast.Sub(), node.operand), node))
        return self.generic_visit(node)


def is_accepted(function):
    try:
        return bool(compile_functions([function]))
    except SyntaxError as refusal:
        assert re.search("may not have been assigned|is not defined|may end without", refusal.msg)
        return False


def contents(memory):
    return memory.order, memory.signed, memory.unsigned, [memory.items[index] for index in range(4)]


@pytest.mark.parametrize("seed", range(3))
def test_generated_functions(tmp_path, seed):
    generator, names = Generator(seed), [f"sample{number}" for number in range(FUNCTIONS)]
    text = "\n".join([PRELUDE, *map(generator.function, names)])
    module = imported(tmp_path, text)
    tree = ast.fix_missing_locations(WatchingForOverflow().visit(ast.parse(text)))
    exec(compile(tree, "<python>", "exec"), python := {"Right": Right, "__name__": module.__name__})
    accepted = list(filter(is_accepted, (getattr(module, name) for name in names)))
    usual, checked = (Library(accepted, tmp_path, checked) for checked in (False, True))
    seen = Counter(refused=FUNCTIONS - len(accepted))
    for function in accepted * CALLS:
        arguments = [generator.pick(generator.pick([SMALL, SMALL, SMALL, LARGE])) for _ in range(3)]
        theirs, ours = module.Memory.new(), [module.Memory.new() for _ in range(2)]
        try:
            wanted = python[function.__name__](theirs, *arguments)
        except (OverflowError, ZeroDivisionError, ValueError) as error:
            seen[type(error)] += 1
            frames = traceback.extract_tb(error.__traceback__)
            line = next(frame.lineno for frame in frames if frame.name == function.__name__)
            with pytest.raises(EngineCrash, match=f"sample.py:{line}: "):
                checked.run(function, ours[0].address, *arguments)
            continue
        seen["returned"] += 1
        for library, memory in zip((usual, checked), ours, strict=True):
            got = library.run(function, memory.address, *arguments)
            assert (got, contents(memory)) == (wanted, contents(theirs)), (function.__name__, arguments)
    assert len(+seen) == 5 and seen["returned"] > FUNCTIONS * CALLS // 4, seen


@pytest.mark.parametrize("symbol", OPERATORS)
def test_each_operator_at_the_edges(tmp_path, symbol):
    edges = [0, 1, -1, 2, -2, 7, -7, 63, 64, *LARGE[-6:]]
    rights = ["b", *map(str, edges)]
    texts = (
        f"@export\ndef by{number}(a: int, b: int) -> int: return a {symbol} {right}"
        for number, right in enumerate(rights)
    )
    module = imported(tmp_path, "\n".join([PRELUDE, *texts]))
    functions = [getattr(module, f"by{number}") for number in range(len(rights))]
    usual, checked = (Library(functions, tmp_path, checked) for checked in (False, True))
    for a in edges:
        for b, by_constant in zip(edges, functions[1:], strict=True):
            try:
                wanted = functions[0](a, min(b, 200) if symbol == "<<" else b)
            except (ZeroDivisionError, ValueError):
                wanted = 2**63
            for function in (functions[0], by_constant):
                if -(2**63) <= wanted < 2**63:
                    assert usual.run(function, a, b) == checked.run(function, a, b) == wanted, (a, b)
                else:
                    with pytest.raises(EngineCrash):
                        checked.run(function, a, b)
