"""Words for what a proof assumes, and for why there is none."""

from collections.abc import Sequence, Set

from warpsan.model.phrases import listed, position
from warpsan.options import Dim3, Options
from warpsan.prove.questions import Pair, SyncPoint
from warpsan.source.frames import Stack

_KINDS = {
    "asserts": "no assert or `__builtin_assume` fails",
    "loops": "every loop ends",
    "textures": "the launch writes no texture that it reads",
    "same values": "unordered stores of one value are harmless (--strict counts them)",
}


def _shape(sizes: Dim3) -> str:
    return "x".join(map(str, sizes)).removesuffix("x1").removesuffix("x1")


def assumptions(options: Options, unread: list[str], pointers: int, kinds: Set[str]) -> tuple[str, ...]:
    """`unread` has launch dimensions, and `pointers` counts the arguments that are."""
    sizes = (("block", options.block), ("grid", options.grid))
    words = [f"the {name} is {_shape(given)}" for name, given in sizes if given]
    words = [listed(words)] if words else []
    words += [
        f"{name} is {value}"
        for name, value in options.arguments
        if value[0] not in "[{" and not value.endswith(".npy")
    ]
    words += options.assumptions
    if unread:
        words.append(f"{listed(unread)}, which the kernel never reads, {'are' if unread[1:] else 'is'} 1")
    if pointers > 1:
        words.append("distinct pointer arguments do not overlap")
    words.append("index arithmetic does not overflow, and accesses are aligned and in bounds")
    return (*words, *(text for kind, text in _KINDS.items() if kind in kinds))


def _where(stack: Stack) -> str:
    return position(stack[-1]) if stack else "an unknown line"


def _because(timed_out: bool) -> str:
    return "the solver ran out of time" if timed_out else "no run was found that shows a hazard"


def not_modelled(kernel: str, reason: str) -> str:
    return f"`{kernel}` cannot be proved: {reason}"


def obstacle(kernel: str, stack: Stack, why: str) -> str:
    return not_modelled(kernel, f"it {why} at {_where(stack)}; `warpsan check` follows those")


def not_separated(kernel: str, pair: Pair, *, same_value: bool) -> str:
    first, second = (f"the {side.action} at {_where(side.stack)}" for side in (pair.first, pair.second))
    accesses = f"{first} from itself" if first == second else f"{first} from {second}"
    who = "different blocks" if pair.across_blocks else "different threads of a block"
    why = "they store one value, which `warpsan check` only notes" if same_value else _because(pair.timed_out)
    return f"`{kernel}`: could not separate {accesses}, in {pair.space} memory and {who}; {why}"


def not_convergent(kernel: str, place: SyncPoint, *, timed_out: bool) -> str:
    where = f"the `{place.opcode}` at {_where(place.stack)}"
    return f"`{kernel}`: could not show that the right threads meet at {where}; {_because(timed_out)}"


def distinct_would_do(kernel: str, buffers: Sequence[str]) -> str:
    names = listed([f"`{name}`" for name in buffers])
    return f"`{kernel}` would be proved if no two elements of {names} were equal"
