"""Small functions that stand in for what NVPTX lacks. They are inlined, and take the line of their call."""

import re
from collections.abc import Sequence

from warpsan.languages.llvm.targets import Triple


class Helpers:
    def __init__(self, target: Triple) -> None:
        self.target = target
        self._names: dict[tuple[str, str, str], str] = {}
        self.externals: dict[str, str] = {}  # the declarations that they need, by name

    def define(self, result: str, parameters: Sequence[str], body: str) -> str:
        """The name of a function whose parameters are %a0, %a1 and so on."""
        listed = ", ".join(f"{kind} %a{number}" for number, kind in enumerate(parameters))
        return self._names.setdefault((result, listed, body), f"@warpsan_helper_{len(self._names)}")

    def external(self, result: str, name: str, *arguments: tuple[str, str]) -> str:
        """A call of a library's function. An argument is a type and a value."""
        self.externals[name] = f"declare {result} @{name}({', '.join(kind for kind, _ in arguments)})\n"
        return f"call {result} @{name}({', '.join(map(' '.join, arguments))})"

    def pointer_bits(self, space: str | None) -> int:
        return 32 if self.target.short_pointers and space in ("3", "4", "5") else 64

    def __str__(self) -> str:
        return "".join(
            f"define internal {result} {name}({listed}) alwaysinline convergent {{\nentry:\n{body}\n}}\n"
            for (result, listed, body), name in self._names.items()
        )


def assembly(
    ptx: str, result: str = "void", constraints: Sequence[str] = (), arguments: Sequence[str] = ()
) -> str:
    clobbering = ",".join([*constraints, "~{memory}"])
    return f'call {result} asm sideeffect "{ptx}", "{clobbering}"({", ".join(arguments)}) convergent'


def refusal(name: str, result: str) -> str:
    """A body that makes the check inconclusive, by that name, if a thread gets there."""
    opcode = ".".join(re.findall(r"\w+", name, re.ASCII))
    return f"{assembly(f'{opcode};')}\nret {result}{' zeroinitializer' * (result != 'void')}"
