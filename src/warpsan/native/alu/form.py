"""What a handler is compiled for. A warm run needs this, but not the instruction tables."""

from typing import NamedTuple

# Where an operand is, as a letter of a form's shape.
WORD, DOUBLE_WORD, PREDICATE, NEGATED, IMMEDIATE, SINK = "rwpnix"


class Form(NamedTuple):
    opcode: str
    shape: tuple[str, ...]  # for each written operand, a letter an item
    guarded: bool = False

    @property
    def symbol(self) -> str:
        words = ("alu", self.opcode.replace("::", "_"), *self.shape, *["guarded"] * self.guarded)
        return ".".join(words).replace(".", "_")
