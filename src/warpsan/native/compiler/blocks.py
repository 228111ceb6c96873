"""One function's LLVM instructions, and which of its variables are sure to have been assigned."""

from itertools import count
from types import NoneType
from typing import Any, NamedTuple

from warpsan.native.primitives import Vector


class TypedValue(NamedTuple):
    text: str
    type: Any = int  # a bool is an int, as it is in Python
    base: str = ""  # of a sum, its first term: as an address, it must lie in the same allocation

    @property
    def typed(self) -> str:
        return f"{llvm_type(self.type)} {self.text}"


def is_a(kind: Any, family: type) -> bool:
    return isinstance(kind, type) and issubclass(kind, family)


def llvm_type(kind: Any) -> str:
    if kind is NoneType:
        return "void"
    return f"<32 x i{kind.BITS}>" if is_a(kind, Vector) else "i64"


def constant(number: object) -> TypedValue:
    if not isinstance(number, int) or not -(2**63) <= number < 2**63:
        raise TypeError(f"{number!r} is not a signed 64-bit integer")
    return TypedValue(str(int(number)))


def expect(value: TypedValue, kind: Any) -> TypedValue:
    if not (is_a(value.type, kind) or (value.type is int and is_a(kind, int))):
        raise TypeError(f"expected {kind.__name__}, not {value.type.__name__}")
    return value


class Blocks:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.variables: dict[str, Any] = {}
        self.assigned: frozenset[str] | None = frozenset()  # None where no path leads
        self._assigned_at: dict[str, frozenset[str]] = {}  # by label, on every jump to it so far
        self._numbers = count()

    def fresh(self) -> str:
        return f"t.{next(self._numbers)}"

    def emit(self, instruction: str, kind: Any = int) -> TypedValue:
        name = f"%{self.fresh()}"
        self.lines.append(instruction if kind is NoneType else f"{name} = {instruction}")
        return TypedValue(name, kind)

    def end(self, terminator: str, *targets: str, then: str = "") -> None:
        """Ends this block, and begins the one labelled `then`."""
        if self.assigned is not None:
            for target in targets:
                self._assigned_at[target] = self._assigned_at.get(target, self.assigned) & self.assigned
        self.lines += [terminator, f"{then or self.fresh()}:"]
        self.assigned = self._assigned_at.get(then)

    def jump(self, target: str, then: str = "") -> None:
        self.end(f"br label %{target}", target, then=then)

    def branch(self, test: TypedValue, yes: str, no: str) -> None:
        """Begins the block `yes`."""
        if test.text.isdecimal():
            return self.jump(yes if int(test.text) else no, then=yes)
        holds = self.emit(f"icmp ne {test.typed}, 0").text
        self.end(f"br i1 {holds}, label %{yes}, label %{no}", yes, no, then=yes)

    def compare(self, relation: str, left: TypedValue, right: TypedValue) -> TypedValue:
        return self.emit(f"zext i1 {self.emit(f'icmp {relation} i64 {left.text}, {right.text}').text} to i64")

    def set_variable(self, name: str, value: TypedValue) -> None:
        expect(value, self.variables.setdefault(name, value.type))
        if value.type is NoneType:
            raise TypeError("None cannot be kept")
        self.lines.append(f"store {value.typed}, ptr %{name}.at")
        if self.assigned is not None:
            self.assigned |= {name}

    def variable(self, name: str) -> TypedValue:
        if name not in (self.variables if self.assigned is None else self.assigned):
            raise TypeError(f"{name} may not have been assigned")
        return self.emit(f"load {llvm_type(self.variables[name])}, ptr %{name}.at", self.variables[name])

    def text(self) -> str:
        slots = [f"%{name}.at = alloca {llvm_type(kind)}" for name, kind in self.variables.items()]
        return "\n".join([*slots, *self.lines, "unreachable"])
