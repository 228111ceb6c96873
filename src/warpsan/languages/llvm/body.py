"""Writes the text of LLVM functions."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from typing import NamedTuple

from warpsan.languages.llvm.targets import Triple

_BITS = {"half": 16, "bfloat": 16, "float": 32, "double": 64}
_CONSTRAINTS = {"i8": "h", "i16": "h", "i32": "r", "float": "f", "double": "d"}
_HELPER = "warpsan_helper_"
_SPACES = {"ptr addrspace(1)": ".global", "ptr addrspace(3)": ".shared"}
_ELEMENT_BYTES = {**dict.fromkeys("cah", 1), **dict.fromkeys(("s", "t", "Dh"), 2), **dict.fromkeys("ijf", 4)}


class Prototype(NamedTuple):
    """A function with no body. Its types are as NVPTX has them: address space 1 is global and 3 is local."""

    name: str
    result: str
    parameters: tuple[str, ...]


class IrValue(NamedTuple):
    type: str
    text: str

    def __str__(self) -> str:
        return f"{self.type} {self.text}"


def i32(number: int) -> IrValue:
    return IrValue("i32", str(number))


_UNUSED = i32(0)


def element_of(kind: str) -> tuple[str, int]:
    """A vector's type of element and its length; for any other type, itself and 1."""
    found = re.fullmatch(r"<(\d+) x (\w+)>", kind)
    return (found[2], int(found[1])) if found else (kind, 1)


def bits_of(kind: str) -> int:
    return _BITS.get(kind) or int(kind[1:])


def is_real(kind: str) -> bool:
    return element_of(kind)[0] in _BITS


def state_space(pointer: IrValue) -> str:
    """As a PTX modifier, which a generic pointer lacks."""
    return _SPACES.get(pointer.type, "")


class IrBody:
    def __init__(self, declared: Prototype, target: Triple, letter: str = "", lanes: int = 1) -> None:
        self.declared, self.result, self.target = declared, declared.result, target
        self.arguments = [
            IrValue(kind, f"%a{at}") for at, kind in enumerate(declared.parameters) if kind != "..."
        ]
        self.is_signed = letter in ("c", "a", "s", "i", "l", "x")  # these two are of the first parameter
        self.element_bytes = _ELEMENT_BYTES.get(letter, 8) * (4 if lanes == 3 else lanes)
        self.externals: dict[str, str] = {}
        self._numbers = count()
        self._block = "start"
        self._lines = ["start:"]

    def finished(self, result: IrValue | None) -> str:
        returned = "void" if result is None or self.result == "void" else self.resized(result, self.result)
        self.do(f"ret {returned}")
        variadic = "..." in self.declared.parameters
        parameters = ", ".join([*map(str, self.arguments), *["..."] * variadic])
        heading = f"define {self.result} @{self.declared.name}({parameters}) convergent"
        return "\n".join([f"{heading}{' alwaysinline' * (not variadic)} {{", *self._lines, "}"])

    def do(self, instruction: str) -> None:
        self._lines.append(f"  {instruction}")

    def value(self, kind: str, instruction: str) -> IrValue:
        made = IrValue(kind, f"%v{next(self._numbers)}")
        self.do(instruction if kind == "void" else f"{made.text} = {instruction}")
        return made

    def binary(self, operator: str, left: IrValue, right: IrValue | int) -> IrValue:
        """A comparison too, such as `icmp ult`."""
        kind = "i1" if "cmp " in operator else left.type
        return self.value(kind, f"{operator} {left}, {right if isinstance(right, int) else right.text}")

    def negated(self, value: IrValue) -> IrValue:
        return self.value(
            value.type, f"fneg {value}" if is_real(value.type) else f"sub {value.type} 0, {value.text}"
        )

    def select(self, condition: IrValue, chosen: IrValue, otherwise: IrValue) -> IrValue:
        return self.value(chosen.type, f"select {condition}, {chosen}, {otherwise}")

    def cast(self, how: str, value: IrValue, kind: str) -> IrValue:
        return value if value.type == kind else self.value(kind, f"{how} {value} to {kind}")

    def resized(self, value: IrValue, kind: str, *, signed: bool = False) -> IrValue:
        """Between two integer types, or two real ones."""
        if value.type == kind:
            return value
        narrows = bits_of(kind) < bits_of(value.type)
        if is_real(kind):
            return self.cast("fptrunc" if narrows else "fpext", value, kind)
        return self.cast("trunc" if narrows else "sext" if signed else "zext", value, kind)

    def as_bits(self, value: IrValue) -> IrValue:
        if value.type.startswith("ptr"):
            return self.cast("ptrtoint", value, "i64")
        return self.cast("bitcast", value, f"i{bits_of(value.type)}")

    def from_bits(self, bits: IrValue, kind: str) -> IrValue:
        return self.cast("bitcast", self.resized(bits, f"i{bits_of(kind)}"), kind)

    def call(self, kind: str, name: str, *arguments: IrValue) -> IrValue:
        self.externals[name] = f"declare {kind} @{name}({', '.join(one.type for one in arguments)})"
        return self.value(kind, f"call {kind} @{name}({', '.join(map(str, arguments))})")

    def intrinsic(self, name: str, *arguments: IrValue) -> IrValue:
        kind = arguments[0].type
        return self.call(kind, f"llvm.{name}.{'f' if is_real(kind) else 'i'}{bits_of(kind)}", *arguments)

    def special(self, register: str) -> IrValue:
        return self.call("i32", f"llvm.nvvm.read.ptx.sreg.{register}")

    def ptx(self, kind: str, text: str, *operands: IrValue) -> IrValue:
        """Inline PTX, in which $0 is the result, or else the first operand."""
        constraints = [] if kind == "void" else ["=" + self._constraint(kind)]
        constraints += [*(self._constraint(one.type) for one in operands), "~{memory}"]
        listed = ", ".join(map(str, operands))
        return self.value(kind, f'call {kind} asm sideeffect "{text};", "{",".join(constraints)}"({listed})')

    def access(self, kind: str, opcode: str, pointer: IrValue, *values: IrValue) -> IrValue:
        """A load, store or atomic in inline PTX."""
        if opcode.startswith("st."):
            return self.ptx("void", f"{opcode} [$0], $1", pointer, *values)
        rest = "".join(f", ${at + 2}" for at in range(len(values)))
        return self.ptx(kind, f"{opcode} $0, [$1]{rest}", pointer, *values)

    def _constraint(self, kind: str) -> str:
        return _CONSTRAINTS.get(self.address_type(kind) if kind.startswith("ptr") else kind, "l")

    def address_type(self, pointer: str) -> str:
        return "i32" if self.target.short_pointers and re.search(r"\([345]\)", pointer) else "i64"

    def refuse(self, name: str) -> IrValue:
        """Makes the check inconclusive, by that name, if a thread gets here."""
        self.ptx("void", ".".join(re.findall(r"\w+", name, re.ASCII)))
        return IrValue(self.result, "zeroinitializer")

    def offset(self, pointer: IrValue, index: IrValue, kind: str) -> IrValue:
        return self.value(pointer.type, f"getelementptr {kind}, {pointer}, {index}")

    def load(self, kind: str, pointer: IrValue) -> IrValue:
        return self.value(kind, f"load {kind}, {pointer}")

    def lanewise(self, compute: Callable[..., IrValue], *arguments: IrValue) -> IrValue:
        """The result, lane by lane if it is a vector. A scalar argument goes to every lane."""
        if element_of(self.result)[1] == 1:
            return compute(*arguments)
        return self.vector(lambda lane: compute(*(self.lane(one, lane) for one in arguments)))

    def vector(self, lane_value: Callable[[int], IrValue]) -> IrValue:
        whole = IrValue(self.result, "zeroinitializer")
        for lane in range(element_of(self.result)[1]):
            whole = self.value(self.result, f"insertelement {whole}, {lane_value(lane)}, i32 {lane}")
        return whole

    def lane(self, value: IrValue, lane: int) -> IrValue:
        kind, lanes = element_of(value.type)
        return value if lanes == 1 else self.value(kind, f"extractelement {value}, i32 {lane}")

    def _start(self, label: str) -> None:
        self._block = label
        self._lines.append(f"{label}:")

    def _fall_into(self, label: str) -> None:
        self.do(f"br label %{label}")
        self._start(label)

    def _phi(self, kind: str, arms: Sequence[tuple[str, str]]) -> IrValue:
        """Each arm is a value and the block that it comes from."""
        return self.value(kind, f"phi {kind} " + ", ".join(f"[{value}, %{block}]" for value, block in arms))

    def choose(
        self, selector: IrValue, cases: Mapping[int, Callable[[], IrValue]], otherwise: Callable[[], IrValue]
    ) -> IrValue:
        """Inlining leaves only one arm where the selector is a constant."""
        name = f"choice{next(self._numbers)}"
        targets = " ".join(f"{selector.type} {key}, label %{name}.{key}" for key in cases)
        self.do(f"switch {selector}, label %{name}.otherwise [{targets}]")
        arms = []
        for label, write in (*cases.items(), ("otherwise", otherwise)):
            self._start(f"{name}.{label}")
            result = write()
            arms.append((result.text, self._block))
            self.do(f"br label %{name}")
        self._start(name)
        return result if result.type == "void" else self._phi(result.type, arms)

    def when(self, condition: IrValue, write: Callable[[], IrValue]) -> None:
        self.choose(condition, {0: nothing}, lambda: nothing(write()))

    def loop(
        self, span: Sequence[IrValue], step: Callable[[IrValue, IrValue], IrValue], carried: IrValue = _UNUSED
    ) -> IrValue:
        """`span` is the first index, the end and the stride. `step` gets an index and its last result."""
        first, end, stride = span
        name, before = f"loop{next(self._numbers)}", self._block
        self._fall_into(name)
        index = self._phi(first.type, [(first.text, before), (f"%{name}.i", f"{name}.end")])
        held = self._phi(carried.type, [(carried.text, before), (f"%{name}.v", f"{name}.end")])
        self.do(f"br {self.binary('icmp ult', index, end)}, label %{name}.body, label %{name}.after")
        self._start(f"{name}.body")
        following = step(index, held)
        self._fall_into(f"{name}.end")
        self.do(f"%{name}.v = bitcast {following} to {following.type}")
        self.do(f"%{name}.i = add {index}, {stride.text}")
        self.do(f"br label %{name}")
        self._start(f"{name}.after")
        return held

    def until_unchanged(self, first: IrValue, step: Callable[[IrValue], IrValue]) -> IrValue:
        """Gives `step` its own last result until it returns the same, as a compare-and-swap does."""
        name, before = f"retry{next(self._numbers)}", self._block
        self._fall_into(name)
        known = self._phi(first.type, [(first.text, before), (f"%{name}.v", name)])
        seen = step(known)
        self.do(f"%{name}.v = bitcast {seen} to {seen.type}")
        self.do(f"br {self.binary('icmp eq', seen, known)}, label %{name}.after, label %{name}")
        self._start(f"{name}.after")
        return known


Writer = Callable[[IrBody], IrValue | None]


def nothing(*_: IrValue | None) -> IrValue:
    return IrValue("void", "")


class Helpers:
    """Small functions that stand in for what NVPTX lacks. Inlined, they take the line of their call."""

    def __init__(self, target: Triple) -> None:
        self.target = target
        self._names: dict[str, str] = {}  # by text
        self.externals: dict[str, str] = {}  # the declarations that they need, by name

    def define(self, result: str, parameters: Sequence[str], write: Writer) -> str:
        """Returns its name."""
        body = IrBody(Prototype(_HELPER, result, tuple(parameters)), self.target)
        text = body.finished(write(body))
        self.externals |= body.externals
        return self._names.setdefault(text, f"@{_HELPER}{len(self._names)}")

    def __str__(self) -> str:
        return "\n".join(text.replace(f"@{_HELPER}", name, 1) for text, name in self._names.items())


def assembly(ptx: str) -> str:
    """An instruction for the user's own functions."""
    return f'call void asm sideeffect "{ptx}", "~{{memory}}"() convergent'
