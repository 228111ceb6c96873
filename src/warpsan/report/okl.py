"""A finding in OKL's terms."""

import re

from warpsan.model.findings import Finding
from warpsan.report.data import Diagnostic

_SPELLINGS = {
    "`__syncthreads()`": "`@barrier()`",
    "`__syncwarp()`": '`@barrier("warp")`',
    "an atomic such as `atomicAdd`": "`@atomic`",
    "an atomic operation": "`@atomic`",
    "split the kernel in two, or pass the data by release and acquire": "or split the `@outer` loop in two",
    "drop `__ldg`, or the `__restrict__` of the const pointer": "drop the `@restrict` of the const pointer",
}
_ADD = "put `@barrier();` after that loop"
# By the reasons of `okl.omissions`: why, and the cure.
_OMISSIONS = {
    "global": ("OCCA adds no barrier after {loop}, as it names no `@shared` variable", _ADD),
    "pointer": (
        "OCCA adds no barrier after {loop}, as it reaches shared memory only through a pointer",
        _ADD,
    ),
    "last-in-block": ("OCCA adds no barrier after {loop}, as it is the last of its block", _ADD),
    "nested": ("OCCA adds no barrier after {loop}, as it lies inside another `@inner` loop", _ADD),
    "outside": (
        "line {line} lies outside the `@inner` loops, so every thread of the block runs it",
        "move it into an `@inner` loop, under an `if` that picks one thread",
    ),
    "nobarrier": ("`@nobarrier` takes away the barrier after {loop}", "remove that `@nobarrier`"),
    "switched-off": ("OCCA's own barriers are off, and none is written after {loop}", _ADD),
    "warp": ("the barrier after {loop} orders only the threads of one warp", "make it `@barrier();`"),
    "bypassed": ("no barrier lies on the path that these threads took from {loop}", _ADD),
    "same-loop": (
        "both accesses are in {loop}, whose iterations run at once",
        "give each iteration its own element, use `@atomic`, or split the loop in two",
    ),
}


def reword(diagnostic: Diagnostic, finding: Finding) -> Diagnostic:
    def respelt(text: str) -> str:
        return re.sub("|".join(map(re.escape, _SPELLINGS)), lambda found: _SPELLINGS[found[0]], text)

    why, cures = respelt(diagnostic.why), tuple(map(respelt, diagnostic.cures))
    match dict(finding.facts).get("omission"):
        case (str(reason), int(line)):
            why, cure = _OMISSIONS[reason]
            why, cures = why.format(loop=f"the `@inner` loop on line {line}", line=line), (cure,)
    return diagnostic._replace(why=why, cures=cures, suggestion=None)
