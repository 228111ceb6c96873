"""The report for a notebook: the text form, with its colours as styles."""

import html
import re

from warpsan.report.data import ReportData
from warpsan.report.forms import style
from warpsan.report.forms.text_form import render

# Each can be read on a light page and on a dark one.
_COLOURS = {
    style.RED: "#e5484d",
    style.YELLOW: "#c58a00",
    style.GREEN: "#2da44e",
    style.BLUE: "#3b82f6",
    style.CYAN: "#0e9fb3",
    style.BOLD: "inherit",
}


def render_html(report: ReportData) -> str:
    # The text form has already spelt out any control character of the user's, so each escape is its own.
    text = re.sub(
        r"\x1b\[([\d;]+)m(.*?)\x1b\[0m",
        lambda span: f'<b style="color:{_COLOURS[span[1]]}">{span[2]}</b>',
        html.escape(render(report, coloured=True)),
    )
    return f'<pre class="tex2jax_ignore mathjax_ignore" style="white-space:pre;overflow-x:auto">{text}</pre>'
