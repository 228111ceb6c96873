import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from warpsan.api import check
from warpsan.report.data import Diagnostic, Label
from warpsan.report.page import render
from warpsan.report.report import Report
from warpsan.source.frames import Frame

EXAMPLES = Path(__file__).parents[2] / "examples"
HOSTILE = "</style></title><img src=x onerror=\"document.title='ran'\"><b id='injected'>"
RACY = f"""__global__ void shift(int* out) {{
  __shared__ int tile[2][32];  // café {HOSTILE}
  int t = threadIdx.x;
  tile[t / 32][t % 32] = t + 1;  // {HOSTILE}
  if (t < 8) out[t] = tile[1][t];
}}
"""
# The report allows no script, so a page of the test's own frames it and measures it.
FRAME = """<!doctype html><iframe src="report.html" style="width:WIDTHpx;height:900px" onload="
  const page = this.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  const box = selector => page.querySelector(selector).getBoundingClientRect();
  document.body.textContent = JSON.stringify({
    title: page.title, text: page.body.innerText, tags: all('*').map(node => node.localName),
    background: this.contentWindow.getComputedStyle(page.body).backgroundColor,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    fetched: this.contentWindow.performance.getEntriesByType('resource').length,
    racing: all('rect.races').map(cell => cell.textContent), cell: box('rect').width,
    earlier: box('.racing.earlier'), later: box('.racing.later'),
  })"></iframe>"""
FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--allow-file-access-from-files"),
    *("--no-sandbox",) * (os.geteuid() == 0),
)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
@pytest.mark.parametrize(
    ("width", "scheme", "background"),
    [(1200, 1, "rgb(244, 245, 247)"), (380, 0, "rgb(15, 18, 23)")],
    ids=["wide and light", "narrow and dark"],
)
def test_the_page_in_a_browser(warpsan, tmp_path, width, scheme, background):
    source = tmp_path / "<i>é & b.cu"
    source.write_text(RACY, encoding="utf-8-sig", newline="\r\n")
    words = ("--grid", 1, "--block", 64, "--confirm", "--format", "html", "--output", "report.html")
    assert warpsan("check", source.name, *words).returncode == 1
    (tmp_path / "frame.html").write_text(FRAME.replace("WIDTH", str(width)))
    own = (f"--user-data-dir={tmp_path / 'profile'}", f"--blink-settings=preferredColorScheme={scheme}")
    command = ["chromium", *FLAGS, *own, "--dump-dom", (tmp_path / "frame.html").as_uri()]
    dumped = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=300).stdout
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", dumped, re.S)[1]))
    assert (seen["title"], seen["background"]) == ("warpsan: 1 hazard", background)
    assert f"café {HOSTILE}" in seen["text"] and "<i>é & b.cu:" in seen["text"]
    assert not {"img", "script"} & set(seen["tags"]) and seen["fetched"] == 0
    assert seen["overflow"] == 0 and seen["cell"] > 5
    assert seen["racing"] == [f"tile[1][{column}] races" for column in range(8)]
    assert seen["earlier"]["right"] <= seen["later"]["left"]
    assert seen["earlier"]["bottom"] <= seen["later"]["top"]
    assert "8 output values change" in seen["text"]


def test_every_part_of_a_report_is_shown_and_stays_text():
    def said(word):
        return f"{word} <script>`<script>`\udc80"

    label = Label(said("label"), (Frame(said("file"), 3),), "barrier")
    finding = Diagnostic(
        "missing-wait", "not-waited-for", said("message"), "k", (label,), said("why"), (said("cure"),)
    )
    allowed = finding._replace(allowed=True, allowed_by=said("reason"))
    report = Report(
        findings=(finding, finding),
        notes=(finding._replace(message=said("note")), allowed),
        gaps=(said("gap"),),
        failures=(said("failure"),),
        remarks=(said("remark"),),
        launches={said("launched"): 2},
        unreached=(Frame(said("unreached"), 1),),
        unchecked={said("unchecked"): 1},
        analysed=(said("analysed"),),
        proved={said("proved"): (said("assumption"),)},
        unused=(said("unused"),),
        patch=said("+patch"),
    )
    page = render(report)
    assert "<script" not in page and page.isascii()
    parts = "label file message why cure reason note gap failure remark launched unreached unchecked analysed"
    for word in (*parts.split(), "proved", "assumption", "unused", "+patch"):
        assert f"{word} &lt;script&gt;" in page


def test_a_near_miss_is_marked_in_the_source_and_on_the_timeline():
    page = render(check(EXAMPLES / "mailbox.cu", grid=2, block=32, timelines=True))
    assert '<mark class="miss">__threadfence_block()</mark>' in page
    assert '<div class="lack">this fence has block scope' in page


def test_a_clean_report_says_so():
    assert "<h1>Clean</h1>" in render(check(EXAMPLES / "block_sum.cu"))
