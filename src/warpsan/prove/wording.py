"""Words for what a proof assumes, and for why there is none."""

from collections.abc import Sequence, Set
from typing import NamedTuple

from warpsan.options import Dim3, Options
from warpsan.source.frames import Stack
from warpsan.source.text import shown_path

_KINDS = {
    "asserts": "no assert or `__builtin_assume` fails",
    "loops": "every loop ends",
    "textures": "the launch writes no texture that it reads",
    "same values": "unordered stores of one value are harmless (--strict counts them)",
}


class Premises(NamedTuple):
    options: Options
    unread: Sequence[str]  # launch dimensions
    pointers: int  # how many arguments are
    kinds: Set[str]


def _listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(items[:-1]), items[-1])))


def _shape(sizes: Dim3) -> str:
    return "x".join(map(str, sizes)).removesuffix("x1").removesuffix("x1")


def assumptions_in_words(premises: Premises) -> tuple[str, ...]:
    options, unread = premises.options, premises.unread
    sizes = (("block", options.block), ("grid", options.grid))
    words = [f"the {name} is {_shape(given)}" for name, given in sizes if given]
    words = [_listed(words)] if words else []
    words += [
        f"{name} is {value}"
        for name, value in options.arguments
        if value[0] not in "[{" and not value.endswith(".npy")
    ]
    words += options.assumptions
    if unread:
        words.append(f"{_listed(unread)}, which the kernel never reads, {'are' if unread[1:] else 'is'} 1")
    if premises.pointers > 1:
        words.append("distinct pointer arguments do not overlap")
    words.append("index arithmetic does not overflow, and accesses are aligned and in bounds")
    return (*words, *(text for kind, text in _KINDS.items() if kind in premises.kinds))


def _where(stack: Stack) -> str:
    return f"{shown_path(stack[-1].file)}:{stack[-1].line}" if stack else "an unknown line"


def because(*, timed_out: bool, same_value: bool = False) -> str:
    if same_value:
        return "they store one value, which `warpsan check` only notes"
    return "the solver ran out of time" if timed_out else "no run was found that shows a hazard"


def not_modelled(kernel: str, reason: str) -> str:
    return f"`{kernel}` cannot be proved: {reason}"


def obstacle(kernel: str, stack: Stack, why: str) -> str:
    return not_modelled(kernel, f"it {why} at {_where(stack)}; `warpsan check` follows those")


def not_separated(
    kernel: str, sides: Sequence[tuple[str, Stack]], space: str, across_blocks: bool, why: str
) -> str:
    first, second = (f"the {action} at {_where(stack)}" for action, stack in sides)
    accesses = f"{first} from itself" if first == second else f"{first} from {second}"
    who = "different blocks" if across_blocks else "different threads of a block"
    return f"`{kernel}`: could not separate {accesses}, in {space} memory and {who}; {why}"


def not_convergent(kernel: str, opcode: str, stack: Stack, why: str) -> str:
    return (
        f"`{kernel}`: could not show that the right threads meet at the `{opcode}` at {_where(stack)}; {why}"
    )


def would_do(kernel: str, assumption: str) -> str:
    return f"`{kernel}` is proved with --assume '{assumption}'"


def distinct_would_do(kernel: str, buffers: Sequence[str]) -> str:
    names = _listed([f"`{name}`" for name in buffers])
    return f"`{kernel}` would be proved if no two elements of {names} were equal"


def repeated_by(command: str) -> str:
    return f"to repeat the run that shows this: {command}"
