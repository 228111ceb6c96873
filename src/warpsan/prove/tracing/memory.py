"""Which object an address lies in, and what a load from it gives."""

from collections.abc import Hashable, Iterator, Sequence, Set
from typing import NamedTuple

from warpsan.isa.windows import LOCAL_WINDOW, SHARED_WINDOW
from warpsan.lowering.kernel import Kernel
from warpsan.prove.symbolic.launch import HIGHEST_ADDRESS
from warpsan.prove.symbolic.logic import at_least, both, choice, negation
from warpsan.prove.symbolic.terms import FALSE, TRUE, Leaf, Sort, Term, leaf, number, subterms
from warpsan.prove.symbolic.words import interpreted
from warpsan.prove.tracing.trace import Object
from warpsan.ptx.declarations import PARAMETERS, Variable
from warpsan.ptx.instruction import Symbol
from warpsan.source import text
from warpsan.source.mangling import variable_name
from warpsan.source.syntax.declarations import is_const

_WINDOWS = {"shared": SHARED_WINDOW, "local": LOCAL_WINDOW}
_LOWEST_ADDRESS = 4096
_LARGEST_TABLE = 256  # elements
_FARTHEST = 1 << 30  # a constant offset past this is a window's


class Located(NamedTuple):
    condition: Term
    target: Object
    offset: Term

    def at(self, distance: int) -> "Located":
        return self._replace(offset=self.offset + distance)


class Contents(NamedTuple):
    """The name of the function from an offset, its first operand, to what is loaded there."""

    target: Object
    size: int
    version: Hashable  # None if the launch never writes the object


def loads_in(term: Term) -> list[Term]:
    return [one for one in subterms([term]) if one.kind == "apply" and isinstance(one.detail.name, Contents)]


def may_alias(one: Object, other: Object) -> bool:
    if one.space != other.space and "any" not in (one.space, other.space):
        return False
    return one.name == other.name or one.name is None or other.name is None


class SymbolicMemory:
    def __init__(self, kernel: Kernel, variables: dict[str, Variable], written: Set[Object]) -> None:
        self._kernel, self._variables, self._written = kernel, variables, written
        self._objects: dict[Leaf, Object] = {}

    def address_of(self, symbol: Symbol) -> Term:
        name = symbol.name
        if home := self._kernel.homes.get(name):
            window = home.address >> 32 << 32
            address = home.address - window
            pointer = Leaf(Sort.POINTER, f"&{home.storage}", address, address)
            self._objects[pointer] = Object("shared" if home.shared else "local", pointer.name)
            return leaf(pointer) + (window + symbol.offset)
        pointer = Leaf(Sort.POINTER, f"&{name}", _LOWEST_ADDRESS, HIGHEST_ADDRESS, sized=True)
        constant = name == PARAMETERS or (name in self._variables and self._variables[name].space == "const")
        self._objects[pointer] = Object("const" if constant else "global", pointer.name)
        return leaf(pointer) + symbol.offset

    def locate(self, address: Term, space: str | None, condition: Term = TRUE) -> Iterator[Located]:
        """`space` is the instruction's; None for a generic address."""
        if condition is FALSE:
            return
        coefficients = address.coefficients
        pointers = [atom for atom in address.atoms if atom.sort is Sort.POINTER]
        for part, times in coefficients.items():
            if part.kind == "choice" and any(arm.has_pointer for arm in part.operands[1:]):
                test, chosen, other = part.operands
                for holds, value in ((test, chosen), (negation(test), other)):
                    yield from self.locate(address + (value - part) * times, space, both(condition, holds))
                return
        if len(pointers) == 1 and coefficients.get(pointers[0]) == 1:
            pointer = pointers[0].detail
            target = self._objects.get(pointer) or Object("global", pointer.name)
            if space in (None, target.space) or (
                space in ("global", "const") and target.space not in _WINDOWS
            ):
                offset = address - pointers[0] - (0 if space else _WINDOWS.get(target.space, 0))
                offset = interpreted(offset, 32 if space in _WINDOWS else 64, True, index=True)
                if space or target.space not in _WINDOWS or abs(offset.constant) < _FARTHEST:
                    yield Located(condition, target, offset)
                    return
        whole = interpreted(address, 32 if space in _WINDOWS else 64, False, index=True)
        yield Located(condition, Object(space or "any", None), whole)

    def is_constant(self, target: Object) -> bool:
        """Whether it holds the same all through the launch."""
        if target.space in ("shared", "local", "any"):
            return False
        return target.space == "const" or not any(may_alias(target, other) for other in self._written)

    def table(self, target: Object, offset: Term, size: int) -> Term | None:
        """The element of a small variable that not even the host can change."""
        variable = self._variables.get((target.name or "")[1:]) if (target.name or "")[:1] == "&" else None
        if not variable or not any(variable.initial) or variable.relocations or not self._is_const(variable):
            return None
        if variable.size > size * _LARGEST_TABLE and not offset.is_number:
            return None
        places = [offset.low] if offset.is_number else range(0, variable.size, size)
        values = [
            int.from_bytes(variable.initial[at : at + size], "little", signed=size > 2) for at in places
        ]
        return _looked_up(offset, places, values)

    def _is_const(self, variable: Variable) -> bool:
        """PTX does not say, so it takes the compiler's own names, or the declaration in the source."""
        if variable.name.startswith(("__const", "$", "switch_$_table")):
            return True
        frame = self._kernel.frame
        return frame is not None and is_const(text.source_of(frame.file), variable_name(variable.name))


def _looked_up(offset: Term, places: Sequence[int], values: list[int]) -> Term:
    if len(set(values)) == 1:
        return number(values[0])
    half = len(values) // 2
    lower = _looked_up(offset, places[:half], values[:half])
    upper = _looked_up(offset, places[half:], values[half:])
    return choice(at_least(offset, places[half]), upper, lower)
