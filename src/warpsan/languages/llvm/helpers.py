"""Small functions that stand in for what NVPTX lacks. They are inlined, and take the line of their call."""

from collections.abc import Sequence

from warpsan.languages.llvm.body import (
    IrBody,
    Prototype,
    Writer,
)
from warpsan.languages.llvm.targets import Triple

_NAME = "warpsan_helper_"


class Helpers:
    def __init__(self, target: Triple) -> None:
        self.target = target
        self._names: dict[str, str] = {}  # by text
        self.externals: dict[str, str] = {}  # the declarations that they need, by name

    def define(self, result: str, parameters: Sequence[str], write: Writer) -> str:
        """Returns its name."""
        body = IrBody(Prototype(_NAME, result, tuple(parameters)), self.target)
        text = body.finished(write(body))
        self.externals |= body.externals
        return self._names.setdefault(text, f"@{_NAME}{len(self._names)}")

    def __str__(self) -> str:
        return "\n".join(text.replace(f"@{_NAME}", name, 1) for text, name in self._names.items())


def assembly(ptx: str) -> str:
    """An instruction for the user's own functions."""
    return f'call void asm sideeffect "{ptx}", "~{{memory}}"() convergent'
