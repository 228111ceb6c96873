"""Conditions as SMT-LIB text, over integers or over bit-vectors that are wide enough never to wrap."""

from warpsan.prove.symbolic.terms import FALSE, TRUE, Term, subterms

_CONNECTIVES = {"all": "and", "any": "or"}
_INTEGER_RELATIONS = {"le": "<=", "eq": "=", "ne": "distinct"}
_VECTOR_RELATIONS = _INTEGER_RELATIONS | {"le": "bvsle"}


def is_beyond_linear(term: Term) -> bool:
    if term.kind in ("div", "mod"):
        return not term.operands[1].is_number
    return term.kind in ("product", "power", "and_bits", "xor_bits")


class Script:
    """A term is named after its place in `terms`, so that equal questions get equal text."""

    def __init__(self, condition: Term, *, multiplies: bool = True) -> None:
        """Products are left free unless `multiplies`."""
        self._multiplies = multiplies
        self.terms = subterms([condition])
        self.names = {term: f"t{index}" for index, term in enumerate(self.terms)}
        self._lines: list[str] = []
        self._bindings: list[str] = []
        self._asserted: list[str] = ["true"]
        for term in self.terms:
            if term in (TRUE, FALSE):
                self._define(term, "true" if term is TRUE else "false")
            elif term.kind in _CONNECTIVES:
                operands = " ".join([self.names[one] for one in term.operands])
                self._define(term, f"({_CONNECTIVES[term.kind]} {operands})")
            else:
                self._add(term)
        body = f"(and {' '.join(self._asserted)} {self.names[condition]})"
        bound = "".join(self._bindings) + body + ")" * len(self._bindings)
        self.text = f"{''.join(self._lines)}(assert {bound})"

    def _define(self, term: Term, text: str) -> None:
        self._bindings.append(f"(let (({self.names[term]} {text}))")

    def _add(self, term: Term) -> None:
        raise NotImplementedError


def _integer(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"


class IntegerScript(Script):
    """Bit operations, powers and quotients by unknowns are left free."""

    def _add(self, term: Term) -> None:
        kind, name, operands = term.kind, self.names[term], [self.names[one] for one in term.operands]
        if term.is_number:
            self.names[term] = _integer(term.low)
        elif kind == "sum":
            scaled = [
                one if times == 1 else f"(* {_integer(times)} {one})"
                for one, times in zip(operands, term.detail[1:], strict=True)
            ]
            self._define(term, f"(+ {' '.join(scaled)} {_integer(term.detail[0])})")
        elif kind in _INTEGER_RELATIONS:
            self._define(term, f"({_INTEGER_RELATIONS[kind]} {operands[0]} 0)")
        elif kind == "choice":
            self._define(term, f"(ite {' '.join(operands)})")
        elif kind in ("div", "mod") and not is_beyond_linear(term):
            self._define(term, f"({kind} {' '.join(operands)})")
        else:
            bounds = f"(<= {_integer(term.low)} {name} {_integer(term.high)})"
            self._lines.append(f"(declare-const {name} Int)(assert {bounds})")
            if kind == "product" and self._multiplies:
                self._asserted.append(f"(= {name} (* {' '.join(operands)}))")


def width_of(term: Term) -> int:
    return max(term.high, ~term.low, 0).bit_length() + 1


def _vector(value: int, width: int) -> str:
    return f"(_ bv{value % (1 << width)} {width})"


class VectorScript(Script):
    def _at(self, term: Term, width: int) -> str:
        name, own = self.names[term], width_of(term)
        if term.is_number:
            return _vector(term.low, width)
        if own > width:
            return f"((_ extract {width - 1} 0) {name})"
        extension = "sign_extend" if term.low < 0 else "zero_extend"
        return f"((_ {extension} {width - own}) {name})" if own < width else name

    def _add(self, term: Term) -> None:
        kind, width, name = term.kind, width_of(term), self.names[term]
        if kind in ("leaf", "apply") or (kind == "product" and not self._multiplies):
            bounds = f"(bvsle {_vector(term.low, width)} {name}) (bvsle {name} {_vector(term.high, width)})"
            self._lines.append(f"(declare-const {name} (_ BitVec {width}))(assert (and {bounds}))")
        elif kind in _VECTOR_RELATIONS:
            width = width_of(side := term.operands[0])
            self._define(term, f"({_VECTOR_RELATIONS[kind]} {self._at(side, width)} {_vector(0, width)})")
        elif not term.is_number:
            self._define(term, self._value(term, width))

    def _exponent(self, power: Term, width: int) -> str:
        exponent = power.operands[0]
        own = max(width_of(exponent), width, 8)
        text, (zero, most) = self._at(exponent, own), (_vector(0, own), _vector(64, own))
        if exponent.low < 0 or exponent.high > 64:
            text = f"(ite (bvslt {text} {zero}) {zero} (ite (bvsgt {text} {most}) {most} {text}))"
        return f"((_ extract {width - 1} 0) {text})"

    def _value(self, term: Term, width: int) -> str:
        kind, operands = term.kind, term.operands
        if kind == "sum":
            text = _vector(term.detail[0], width)
            for part, times in zip(operands, term.detail[1:], strict=True):
                scaled = f"(bvmul {_vector(abs(times), width)} {self._at(part, width)})"
                text = f"({'bvadd' if times > 0 else 'bvsub'} {text} {scaled})"
            return text
        if kind == "choice":
            chosen, other = (self._at(one, width) for one in operands[1:])
            return f"(ite {self.names[operands[0]]} {chosen} {other})"
        if kind in ("div", "mod"):
            return f"((_ extract {width - 1} 0) {self._division(kind, operands[0], operands[1], width)})"
        if kind in ("and_bits", "xor_bits"):
            return f"(bv{kind[:3]} {self._at(operands[0], width)} {self._at(operands[1], width)})"
        wide = max(width, 8)
        atoms = (term,) if kind == "power" else operands
        others = " ".join([self._at(one, wide) for one in atoms if one.kind != "power"])
        text = f"(bvmul {_vector(1, wide)} {others} {_vector(1, wide)})"
        for power in (one for one in atoms if one.kind == "power"):
            text = f"(bvshl {text} {self._exponent(power, wide)})"
        return f"((_ extract {width - 1} 0) {text})"

    def _division(self, kind: str, dividend: Term, divisor: Term, least: int) -> str:
        width = max(width_of(dividend), width_of(divisor), least, 7) + 1
        a, b, one = self._at(dividend, width), self._at(divisor, width), _vector(1, width)
        if divisor.kind == "power" or (divisor.is_number and divisor.low.bit_count() == 1):
            zeros = _vector(divisor.low.bit_length() - 1, width)
            shift = zeros if divisor.is_number else self._exponent(divisor, width)
            return f"(bvashr {a} {shift})" if kind == "div" else f"(bvand {a} (bvsub {b} {one}))"
        if divisor.low < 1:
            b = f"(ite (bvslt {b} {one}) {one} {b})"
        if dividend.low >= 0:
            return f"({'bvudiv' if kind == 'div' else 'bvurem'} {a} {b})"
        return f"(bvsdiv (bvsub {a} (bvsmod {a} {b})) {b})" if kind == "div" else f"(bvsmod {a} {b})"
