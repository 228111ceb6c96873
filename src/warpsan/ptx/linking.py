"""Links the PTX of files that were compiled separately (`-rdc`) into one module."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from warpsan.errors import BadInput
from warpsan.ptx.tokens import COMMENT, IDENTIFIER, PLAIN_NAME, STRING, Malformed, Tokens

_HEADER = (".version", ".target", ".address_size")
_STRENGTHS = {".extern": 0, ".weak": 1, ".common": 1, ".visible": 2}
_PRIVATE = (".func", ".entry", ".global", ".const", ".shared")
_WORD = re.compile(rf"{STRING}|(?<![\w$.]){IDENTIFIER}", re.ASCII)
_FILE_NUMBER = re.compile(rf"{COMMENT}|{STRING}|((?:\.loc|\.file|\binlined_at)\s+)(\d+)", re.DOTALL)


class _Item(NamedTuple):
    """A directive, a variable or a function."""

    lead: str  # its first token
    name: str
    text: str
    is_prototype: bool = False
    is_kernel: bool = False


def link(texts: Sequence[str], *, first_kernels_only: bool = False) -> str:
    try:
        units = [list(_items(text)) for text in texts]
    except Malformed as fault:
        raise BadInput(f"the program's PTX cannot be linked: {fault}") from None
    users = Counter(name for unit in units for name in {item.name for item in unit})
    shared: dict[str, _Item] = {}
    private: list[str] = []
    first_file = 0
    for number, unit in enumerate(units):
        clashing = {item.name for item in unit if item.lead in _PRIVATE and users[item.name] > 1}
        for item in unit:
            if item.lead in (*_HEADER, ".section") or (item.is_kernel and number and first_kernels_only):
                continue
            item = item._replace(text=_renumbered(_renamed(item.text, clashing, number), first_file))
            if item.lead not in _STRENGTHS:
                private.append(item.text)
            elif item.name not in shared or _strength(item) > _strength(shared[item.name]):
                shared[item.name] = item
        first_file += 1 + max((int(item.text.split()[1]) for item in unit if item.lead == ".file"), default=0)
    header = [item.text for item in units[0] if item.lead in _HEADER]
    return "\n".join([*header, *(item.text for item in shared.values()), *private, ""])


def _strength(item: _Item) -> int:
    return 0 if item.is_prototype else _STRENGTHS[item.lead]


def _renumbered(text: str, first_file: int) -> str:
    return _FILE_NUMBER.sub(lambda at: f"{at[1]}{int(at[2]) + first_file}" if at[1] else at[0], text)


def _renamed(text: str, names: set[str], number: int) -> str:
    """Each file has its own string constants, say, under the same names."""
    return (
        _WORD.sub(lambda word: f"{word[0]}${number}" if word[0] in names else word[0], text)
        if names
        else text
    )


def _items(text: str) -> Iterator[_Item]:
    tokens = Tokens(text)
    while lead := tokens.next:
        start = tokens.start
        if lead in (*_HEADER, ".file"):
            end = text.find("\n", start) % (len(text) + 1)
            tokens.skip_to(end)
            yield _Item(lead, "", text[start:end])
            continue
        name, depth, kind, has_value = "", 0, "", False
        while (token := tokens.next) != ";" and (token != "{" or has_value):
            if not token:
                raise tokens.unexpected("';'")
            if token == "{":
                tokens.skip_braces()
                continue
            tokens.take()
            depth += (token == "(") - (token == ")")
            kind = token if token in (".func", ".entry") else kind
            has_value |= token == "="
            if not (name or depth) and PLAIN_NAME.fullmatch(token):
                name = token
        if token == "{":
            tokens.skip_braces()
        else:
            tokens.take()
        yield _Item(
            lead, name, text[start : tokens.previous_end], bool(kind) and token == ";", kind == ".entry"
        )
