"""Writes `isa` values as LLVM IR, on vectors with one element a lane."""

from collections.abc import Sequence
from itertools import count

from warpsan.isa.types import F32, F64, Type, integer
from warpsan.isa.values import Value
from warpsan.native.abi import FUNCTION_ATTRIBUTES

_ROUNDING_MODES = {"rz": 0, "rp": 2, "rm": 3}  # as llvm.set.rounding numbers them
_INTEGRALS = {"rn": "rint", "rz": "trunc", "rm": "floor", "rp": "ceil"}
_INTRINSICS = {"popcount": "ctpop", "reverse": "bitreverse", "fma": "fma", "sqrt": "sqrt"}
_REAL_RELATIONS = {"eq": "oeq", "ne": "une", "lt": "olt", "le": "ole"}
_Known = dict[int, tuple[Value, str]]  # names by id. It holds each value, so that its id is not reused.


def _numbers(numbers: Sequence[int]) -> str:
    return f"<{', '.join(f'i32 {number}' for number in numbers)}>"


class Emitter:
    """The body of one function.

    The detail of an `input` value is the IR name of a vector, and that of a `mask` the name of an integer.
    """

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        self._stack: list[str] = []
        self._lines: list[str] = []
        self._block = "entry"
        self._numbers = count()
        self._known: _Known = {}
        self._known_at: dict[str, _Known] = {}  # by label, on every jump to it so far

    def function(self, head: str) -> str:
        start = f"define {head} {FUNCTION_ATTRIBUTES} align 32 {{"
        return "\n".join((start, "entry:", *self._stack, *self._lines, "}"))

    def reserve(self, size: int, alignment: int = 64) -> str:
        """The address of new room on the stack."""
        place = f"%{self.fresh()}"
        self._stack.append(f"{place} = alloca [{size} x i8], align {alignment}")
        return place

    def fresh(self) -> str:
        return f"v{next(self._numbers)}"

    def do(self, statement: str) -> None:
        self._lines.append(statement)

    def let(self, expression: str) -> str:
        name = f"%{self.fresh()}"
        self.do(f"{name} = {expression}")
        return name

    def begin(self, block: str) -> None:
        self._block, self._known = block, self._known_at.get(block, self._known)
        self.do(f"{block}:")

    def jump(self, block: str) -> None:
        before = self._known_at.get(block, self._known)
        self._known_at[block] = {key: named for key, named in self._known.items() if before.get(key) is named}
        self.do(f"br label %{block}")

    def branch(self, usual: str) -> str:
        """Goes on in a new block if `usual` holds. Returns the label of the other, for `begin`."""
        here, other = self.fresh(), self.fresh()
        self.do(f'br i1 {usual}, label %{here}, label %{other}, !prof !{{!"branch_weights", i32 20, i32 1}}')
        self._known_at[other] = dict(self._known)
        self.begin(here)
        return other

    def vector(self, type: Type) -> str:
        return f"<{self.lanes} x {'float' if type == F32 else 'double' if type == F64 else f'i{type.bits}'}>"

    def typed(self, value: Value) -> str:
        return f"{self.vector(value.type)} {self.name(value)}"

    def mask(self, predicate: Value) -> str:
        """A predicate as one integer. Its logic stays scalar: AVX2 has no vectors of bits."""
        scalar = f"i{self.lanes}"
        match predicate.operation:
            case "mask":
                return str(predicate.detail)
            case "constant":
                return "-1" if predicate.detail else "0"
            case "and" | "or" | "xor" as logic:
                return self.let(f"{logic} {scalar} {', '.join(map(self.mask, predicate.operands))}")
        return self.let(f"bitcast {self.typed(predicate)} to {scalar}")

    def splat(self, word: str, type: Type) -> Value:
        """The low bits of an i64, in every lane."""
        vector = self.vector(integer(type.bits))
        scalar = word if type.bits == 64 else self.let(f"trunc i64 {word} to i{type.bits}")
        first = self.let(f"insertelement {vector} poison, i{type.bits} {scalar}, i32 0")
        zeros = _numbers([0] * self.lanes)
        every = self.let(f"shufflevector {vector} {first}, {vector} poison, <{self.lanes} x i32> {zeros}")
        return Value("input", integer(type.bits), detail=every).view(type)

    def name(self, value: Value) -> str:
        if id(value) not in self._known:
            self._known[id(value)] = value, self._write(value)
        return self._known[id(value)][1]

    def _write(self, value: Value) -> str:
        operation, type, operands = value.operation, value.type, value.operands
        match operation:
            case "input":
                return str(value.detail)
            case "mask":
                return self.let(f"bitcast i{self.lanes} {value.detail} to {self.vector(type)}")
            case "constant":
                bits = f"splat (i{type.bits} {value.detail})"
                return self.let(f"bitcast {self.vector(integer(type.bits))} {bits} to {self.vector(type)}")
            case "lane":
                return _numbers(range(self.lanes))
            case "shuffle":
                assert isinstance(value.detail, tuple)
                return self._shuffle(operands[0], value.detail)
            case "view":
                return self.let(f"bitcast {self.typed(operands[0])} to {self.vector(type)}")
            case "convert":
                return self._convert(operands[0], type)
            case "select":
                return self._select_seldom(*operands) if value.detail else self._select(*operands)
            case "eq" | "ne" | "lt" | "le":
                return self._compare(operation, *operands)
            case "shl" | "shr":
                return self._shift(operation, *operands)
            case "integral":
                return self._call(_INTEGRALS[str(value.detail)], type, [self.typed(operands[0])])
            case "leading_zeros":
                return self._call("ctlz", type, [self.typed(operands[0]), "i1 false"])
            case "div" if not type.is_real and type.bits <= 32:
                # Exact, and unlike integer division it has vector instructions.
                return self.name((operands[0].to(F64) / operands[1].to(F64)).to(type))
        names = [self.name(operand) for operand in operands]
        if value.detail in _ROUNDING_MODES:
            return self._directed(operation, type, names, _ROUNDING_MODES[str(value.detail)])
        return self._arithmetic(operation, type, names)

    def _arithmetic(self, operation: str, type: Type, names: list[str]) -> str:
        vector = self.vector(type)
        if operation in _INTRINSICS:
            return self._call(_INTRINSICS[operation], type, [f"{vector} {name}" for name in names])
        prefix = "f" if type.is_real else "" if operation != "div" else "s" if type.signed else "u"
        return self.let(f"{prefix}{operation} {vector} {', '.join(names)}")

    def _directed(self, operation: str, type: Type, names: list[str], mode: int) -> str:
        """Volatile copies pin the operation between the two changes of rounding mode."""
        vector = self.vector(type)

        def put(name: str) -> str:
            place = self.reserve(self.lanes * type.bits // 8, 16)
            self.do(f"store volatile {vector} {name}, ptr {place}, align 16")
            return place

        def take(place: str) -> str:
            return self.let(f"load volatile {vector}, ptr {place}, align 16")

        places = [put(name) for name in names]
        self.do(f"call void @llvm.set.rounding(i32 {mode})")
        result = put(self._arithmetic(operation, type, [take(place) for place in places]))
        self.do("call void @llvm.set.rounding(i32 1)")
        return take(result)

    def _call(self, intrinsic: str, type: Type, arguments: list[str]) -> str:
        return self.let(f"call {self.vector(type)} @llvm.{intrinsic}({', '.join(arguments)})")

    def _convert(self, value: Value, target: Type) -> str:
        source = value.type
        if source.is_real and target.is_real:
            how = "fpext" if source.bits < target.bits else "fptrunc"
        elif source.is_real:
            how = "fptosi" if target.signed else "fptoui"
        elif target.is_real:
            how = "sitofp" if source.signed else "uitofp"
        elif source.bits < target.bits:
            how = "sext" if source.signed else "zext"
        else:
            how = "trunc" if source.bits > target.bits else "bitcast"
        converted = self.let(f"{how} {self.typed(value)} to {self.vector(target)}")
        # Out of the integer's range, LLVM gives poison.
        return self.let(f"freeze {self.vector(target)} {converted}") if how.startswith("fpto") else converted

    def _compare(self, relation: str, a: Value, b: Value) -> str:
        if a.type.is_real:
            return self.let(f"fcmp {_REAL_RELATIONS[relation]} {self.typed(a)}, {self.name(b)}")
        sign = "" if relation in ("eq", "ne") else "s" if a.type.signed else "u"
        return self.let(f"icmp {sign}{relation} {self.typed(a)}, {self.name(b)}")

    def _shift(self, direction: str, a: Value, amount: Value) -> str:
        # LLVM's shifts give poison from the width upwards.
        fits = amount.bits < a.type.bits
        if direction == "shr" and a.type.signed:
            bounded = self._select(fits, amount, amount.like(a.type.bits - 1))
            return self.let(f"ashr {self.typed(a)}, {bounded}")
        shifted = self.let(f"{'shl' if direction == 'shl' else 'lshr'} {self.typed(a)}, {self.name(amount)}")
        return self._select(fits, Value("input", a.type, detail=shifted), a.like(0))

    def _select(self, condition: Value, chosen: Value, otherwise: Value) -> str:
        return self.let(f"select {self.typed(condition)}, {self.typed(chosen)}, {self.typed(otherwise)}")

    def _shuffle(self, value: Value, sources: Sequence[int]) -> str:
        whole = self.typed(value)
        return self.let(f"shufflevector {whole}, {whole}, <{len(sources)} x i32> {_numbers(sources)}")

    def _nowhere(self, condition: Value) -> str:
        tested = condition.operands
        if condition.operation != "ne" or tested[0] is not tested[1] or self.lanes == 1:
            return self.let(f"icmp eq i{self.lanes} {self.mask(condition)}, 0")
        # One unordered comparison finds a NaN on either side, so half as many will do.
        half = self.lanes // 2
        low, high = (self._shuffle(tested[0], range(start, start + half)) for start in (0, half))
        found = self.let(f"fcmp uno {Emitter(half).vector(tested[0].type)} {low}, {high}")
        return self.let(f"icmp eq i{half} {self.let(f'bitcast <{half} x i1> {found} to i{half}')}, 0")

    def _select_seldom(self, condition: Value, chosen: Value, otherwise: Value) -> str:
        usual = self.name(otherwise)
        rare = self.branch(self._nowhere(condition))
        usual_block, after = self._block, self.fresh()
        self.jump(after)
        self.begin(rare)
        mixed = self._select(condition, chosen, otherwise)
        rare_block = self._block
        self.jump(after)
        self.begin(after)
        return self.let(f"phi {self.vector(chosen.type)} [{usual}, %{usual_block}], [{mixed}, %{rare_block}]")
