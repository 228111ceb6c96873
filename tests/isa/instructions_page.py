"""Run this script to write the lists in docs/instructions.md from the instruction tables."""

from pathlib import Path

from warpsan.isa.table import supported
from warpsan.machine.supported import ENGINE_INSTRUCTIONS

PAGE = Path(__file__).parents[2] / "docs" / "instructions.md"
MARK = "<!-- tests/isa/instructions_page.py writes the rest of this page. -->"
TEMPLATE = """{prose}{mark}

## Memory, synchronisation and control

| Instructions | Remarks |
| --- | --- |
{table}

## Computation

`{{.a|.b}}` is an optional choice, and `(.a|.b)` a required one. In `wgmma`, N is a multiple of 8 up to 256.

```text
{forms}
```
"""


def fresh_page() -> str:
    table = (f"| `{syntax.replace(', ', '`, `')}` | {remark} |" for syntax, remark in ENGINE_INSTRUCTIONS)
    forms = (form for forms in supported().values() for form in forms)
    prose = PAGE.read_text().partition(MARK)[0]
    return TEMPLATE.format(prose=prose, mark=MARK, table="\n".join(table), forms="\n".join(forms))


if __name__ == "__main__":
    PAGE.write_text(fresh_page())
