"""The report as SARIF 2.1.0, for code scanning and editors."""

import json
import os
from pathlib import Path
from urllib.parse import quote

from warpsan import __version__, cache
from warpsan.model.phrases import triple
from warpsan.report.baseline import identity
from warpsan.report.data import Diagnostic, Label, ReportData
from warpsan.report.explanations import page
from warpsan.source.frames import Frame

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_ROOT = "%SRCROOT%"
Json = dict[str, object]


def render(report: ReportData) -> str:
    root = _project_root()
    levelled = [(one, "error") for one in report.findings] + [(one, "note") for one in report.notes]
    messages = (
        ("error", "not checked: ", report.gaps),
        ("error", "failed: ", report.failures),
        ("warning", "unused suppression: ", report.unused),
        ("note", "left out: launches of ", report.unchecked),
        ("note", "", report.remarks),
    )
    invocation = {
        "executionSuccessful": not (report.gaps or report.failures),
        "exitCode": report.exit_status,
        "toolExecutionNotifications": [
            {"level": level, "message": _message(heading + text)}
            for level, heading, texts in messages
            for text in texts
        ],
    }
    rules = [_rule(kind) for kind in sorted({one.kind for one, _ in levelled})]
    run = {
        "tool": {"driver": {"name": "warpsan", "semanticVersion": __version__, "rules": rules}},
        "originalUriBaseIds": {_ROOT: {"uri": root.as_uri().removesuffix("/") + "/"}},
        "invocations": [invocation],
        "results": [_result(one, level, root) for one, level in levelled],
        "properties": {"verdict": report.verdict},
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _project_root() -> Path:
    """Code scanning wants paths from the top of the repository, and tests run in a build folder."""
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)


def _rule(kind: str) -> Json:
    text = page(kind)
    summary = _message(text.partition("\n")[0].removeprefix(f"{kind}: "))
    return {"id": kind, "shortDescription": summary, "fullDescription": summary, "help": _message(text)}


def _result(diagnostic: Diagnostic, level: str, root: Path) -> Json:
    located = [label for label in diagnostic.labels if label.user_frames]
    marks = [_location(label.user_frames[0], label.text, root) for label in located]
    words = [diagnostic.message, f"Why: {diagnostic.why}", *(f"Cure: {cure}" for cure in diagnostic.cures)]
    result: Json = {
        "ruleId": diagnostic.kind,
        "level": level,
        "message": _message(".\n".join(words) + "."),
        "locations": marks[:1],
        "relatedLocations": [mark | {"id": number} for number, mark in enumerate(marks[1:], 1)],
        "partialFingerprints": {"warpsan/v1": cache.digest(json.dumps(identity(diagnostic, str(root))))},
        "occurrenceCount": diagnostic.occurrences,
        "properties": {"cause": diagnostic.cause, "kernel": diagnostic.kernel},
    }
    if threads := [_thread_flow(label, root) for label in located if label.thread]:
        result["codeFlows"] = [{"threadFlows": threads}]
    if diagnostic.allowed_by:
        kind = "inSource" if diagnostic.allowed_by.startswith("the comment") else "external"
        result["suppressions"] = [{"kind": kind, "justification": diagnostic.allowed_by}]
    return result


def _thread_flow(label: Label, root: Path) -> Json:
    """From the kernel, through each call, to the access."""
    innermost, *calls = label.user_frames
    steps = [(frame, "calls") for frame in reversed(calls)] + [(innermost, label.text)]
    return {
        "message": _message(f"thread {triple(label.thread or (0, 0, 0))}"),
        "locations": [
            {"location": _location(frame, text, root), "nestingLevel": depth}
            for depth, (frame, text) in enumerate(steps)
        ],
    }


def _location(frame: Frame, text: str, root: Path) -> Json:
    path = Path(os.path.realpath(frame.file))
    artifact = (
        {"uri": quote(os.fsencode(path.relative_to(root))), "uriBaseId": _ROOT}
        if path.is_relative_to(root)
        else {"uri": path.as_uri()}
    )
    return {
        "physicalLocation": {"artifactLocation": artifact, "region": {"startLine": frame.line}},
        "message": _message(text),
    }


def _message(text: str) -> Json:
    """Braces would be read as placeholders, and `[a](b)` as a link (sections 3.11.5 and 3.11.6)."""
    return {"text": text.replace("{", "{{").replace("}", "}}").replace("](", "] (")}
