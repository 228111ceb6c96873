"""The launch as terms: sizes, indices and arguments, and what is assumed of them."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from warpsan.bare.arguments import Argument, Stated, packed
from warpsan.device.profile import profile_of
from warpsan.lowering.kernel import Kernel
from warpsan.options import Options
from warpsan.prove.symbolic.arithmetic import quotient, remainder
from warpsan.prove.symbolic.logic import at_most, below, both, conjuncts, every, within
from warpsan.prove.symbolic.substitution import Substitution, narrowing
from warpsan.prove.symbolic.terms import TRUE, Leaf, Sort, Term, leaf, number
from warpsan.prove.symbolic.words import interpreted
from warpsan.ptx.declarations import Entry
from warpsan.ptx.instruction import Special
from warpsan.source import signature

AXES = "xyz"
LANES = 32
HIGHEST_ADDRESS = (1 << 47) - 1
_MOST_ROUNDS = 12
_IN_A_WARP = ("shfl", "vote", "match", "redux", "elect", "activemask", "mma", "wmma", "ldmatrix", "stmatrix")


def is_fixed(term: Term) -> bool:
    """Whether it is the same for the whole launch."""
    return all(one.sort in (Sort.SIZE, Sort.ARGUMENT, Sort.POINTER) for one in term.mentions)


class SymbolicLaunch:
    def __init__(
        self,
        kernel: Kernel,
        entry: Entry,
        arguments: Sequence[Argument],
        options: Options,
        named: Sequence[str] = (),
    ) -> None:
        """`named` has sizes, such as gridDim.x, that may be anything even if the kernel never reads them."""
        self._named = named
        self.arguments = arguments
        self.unread: list[str] = []  # the dimensions that are taken to be 1
        self._read = _specials_read(kernel)
        block, profile = options.block or entry.required_block, profile_of(options)
        most = min(entry.max_threads or profile.max_threads_per_block, profile.max_threads_per_block)
        largest = [min(size, most) for size in profile.max_block]
        self.block = self._sizes("blockDim", "tid", block, largest, sized=False)
        self.grid = self._sizes("gridDim", "ctaid", options.grid, profile.max_grid, sized=True)
        self.assumed = TRUE if block else at_most(self.threads, most)
        unsigned = _declared_unsigned(entry)
        self.values = {one.offset: _value(one, one.offset in unsigned) for one in arguments}

    def _sizes(
        self, name: str, index: str, given: Sequence[int] | None, largest: Sequence[int], *, sized: bool
    ) -> list[Term]:
        if given:
            return [number(size) for size in given]
        sizes = []
        for axis, most in zip(AXES, largest, strict=True):
            is_read = self.reads(f"%{index}.{axis}") or self.reads(f"%n{index}.{axis}")
            if not is_read and f"{name}.{axis}" not in self._named:
                self.unread.append(f"{name}.{axis}")
                most = 1
            sizes.append(leaf(Leaf(Sort.SIZE, f"{name}.{axis}", 1, most, sized)))
        return sizes

    def reads(self, special: str) -> bool:
        return special in self._read

    @property
    def threads(self) -> Term:
        return self.block[0] * self.block[1] * self.block[2]

    @cached_property
    def thread_index(self) -> list[Term]:
        sizes = zip(AXES, self.block, strict=True)
        return [leaf(Leaf(Sort.THREAD, f"threadIdx.{axis}", 0, size.high - 1)) for axis, size in sizes]

    @cached_property
    def block_index(self) -> list[Term]:
        return [
            leaf(Leaf(Sort.BLOCK, f"blockIdx.{axis}", 0, size.high - 1, sized=not size.is_number))
            for axis, size in zip(AXES, self.grid, strict=True)
        ]

    @property
    def rank(self) -> Term:
        """The thread's place in its block."""
        (x, y, z), (width, height, _) = self.thread_index, self.block
        return x + width * (y + height * z)

    @property
    def lane(self) -> Term:
        return remainder(self.rank, LANES)

    @property
    def warp(self) -> Term:
        return quotient(self.rank, LANES)

    @property
    def indices(self) -> list[tuple[Term, Term]]:
        """Each of the thread's and the block's, with the size that it lies below."""
        return list(zip((*self.thread_index, *self.block_index), (*self.block, *self.grid), strict=True))

    @property
    def facts(self) -> Term:
        return both(self.assumed, *(below(index, size) for index, size in self.indices))

    def parameter(self, offset: int, size: int) -> Term:
        for argument in self.arguments:
            if argument.offset == offset and size <= argument.scalar.size:
                return self.values[offset]
        half = 1 << 8 * size - 1
        return leaf(Leaf(Sort.ARGUMENT, f"parameters+{offset}:{size}", -half, half - 1, sized=True))

    def assume(self, conditions: Iterable[Term]) -> bool:
        """Takes in what holds for the whole launch. Returns whether a size or argument got a simpler term."""
        self.assumed = both(self.assumed, *filter(is_fixed, conjuncts(every(conditions))))
        for rounds in range(_MOST_ROUNDS):  # noqa: B007
            if not (changes := narrowing(self.assumed, Sort.ARGUMENT)):
                break
            change = Substitution(changes)
            kept = (within(value, old.low, old.high) for old, value in changes.items())
            self.assumed = both(change(self.assumed), *kept)
            self.block, self.grid = list(map(change, self.block)), list(map(change, self.grid))
            self.values = {offset: change(value) for offset, value in self.values.items()}
            self.__dict__.pop("thread_index", None)
            self.__dict__.pop("block_index", None)
        return rounds > 0


def _specials_read(kernel: Kernel) -> set[str]:
    instructions = [step.instruction for step in kernel.steps]
    read = {one.name for each in instructions for one in each.operands if isinstance(one, Special)}
    by_lane = any(name.startswith(("%lane", "%warpid")) for name in read)
    if by_lane or any(each.name in _IN_A_WARP for each in instructions):
        read.add("%tid.x")
    return read


def _declared_unsigned(entry: Entry) -> set[int]:
    """Offsets. PTX itself calls every integer parameter unsigned."""
    declared = signature.matching(entry.name, entry.frame, len(entry.parameters))
    return {
        parameter.offset
        for parameter, (_, type) in zip(entry.parameters, declared, strict=True)
        if type.scalar and type.lanes == 1 and type.scalar.family in ("unsigned", "bool")
    }


def _value(argument: Argument, unsigned: bool) -> Term:
    bits, given = 8 * argument.scalar.size, argument.value
    if argument.target:
        highest = 0 if given == Stated(0) else HIGHEST_ADDRESS
        return leaf(Leaf(Sort.POINTER, argument.name, 0, highest, sized=True))
    if isinstance(given, int | float):
        pattern = int.from_bytes(packed(argument.scalar, given), "little")
        return interpreted(number(pattern), bits, not unsigned)
    low = 0 if unsigned else -1 << bits - 1
    high = 1 if argument.scalar.family == "bool" else low + (1 << bits) - 1
    return leaf(Leaf(Sort.ARGUMENT, argument.name, low, high, sized=not argument.scalar.is_real))
