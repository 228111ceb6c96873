"""Suppressions written in the source, as `// warpsan: allow KIND, KIND -- reason`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from warpsan.source import text
from warpsan.source.frames import Frame

_COMMENT = r"(//+|/\*+|#|;+)\s*warpsan:\s*allow\b(?P<kinds>.*?)(\s--(?P<reason>.*?))?(\*/.*)?$"


class Comment(NamedTuple):
    at: Frame
    line: int  # that it covers: its own, or the next with code if it stands alone
    kinds: tuple[str, ...]
    reason: str


def comments(path: str) -> Iterator[Comment]:
    source = text.read(path)
    lines = source.split("\n") if "warpsan:" in source else []
    for number, line in enumerate(lines, 1):
        if found := re.search(_COMMENT, line):
            covered = number
            if not line[: found.start()].strip():
                code = text.code(path).split("\n")
                later = (at for at in range(number, len(code)) if code[at].strip())
                covered = next(later, number) + 1
            kinds = tuple(found["kinds"].replace(",", " ").split())
            yield Comment(Frame(path, number), covered, kinds, (found["reason"] or "").strip())
