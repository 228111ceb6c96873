"""Run this script to write the list of forms in docs/instructions.md from the instruction tables."""

from pathlib import Path

from warpsan.isa import warpgroups
from warpsan.isa.rows import PLACEHOLDERS
from warpsan.isa.table import ROWS

PAGE = Path(__file__).parents[2] / "docs" / "instructions.md"
MARK = "<!-- tests/isa/instructions_page.py writes the rest of this page. -->"
TEMPLATE = """{prose}{mark}

## Computation

`{{.a|.b}}` is an optional choice, and `(.a|.b)` a required one. In `wgmma`, N is a multiple of 8 up to 256.

```text
{forms}
```
"""


def supported() -> dict[str, list[str]]:
    """For each instruction name, its forms in the manual's notation."""
    forms: dict[str, list[str]] = {}
    for row in sorted((*ROWS, *warpgroups.ROWS), key=lambda row: row.name):
        text = row.opcode
        for placeholder, names in zip(PLACEHOLDERS, row.types, strict=False):
            choice = "|".join(f".{name}" for name in names)
            text = text.replace(f".{placeholder}", f"({choice})" if len(names) > 1 else choice)
        if text not in forms.setdefault(row.name, []):
            forms[row.name].append(text)
    return forms


def fresh_page() -> str:
    forms = (form for forms in supported().values() for form in forms)
    prose = PAGE.read_text().partition(MARK)[0]
    return TEMPLATE.format(prose=prose, mark=MARK, forms="\n".join(forms))


if __name__ == "__main__":
    PAGE.write_text(fresh_page())
