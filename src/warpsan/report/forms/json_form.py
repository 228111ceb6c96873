"""The report as JSON. docs/json.md describes the format."""

import json

from warpsan import __version__
from warpsan.report.data import Diagnostic, Label, ReportData
from warpsan.source.frames import Frame
from warpsan.source.text import shown_path

FORMAT_VERSION = 1
_ONLY_DRAWN = ("timeline", "element_map", "terms")


def render(report: ReportData) -> str:
    document = {
        "version": FORMAT_VERSION,
        "warpsan": __version__,
        "verdict": report.verdict,
        "exit_status": report.exit_status,
        "findings": [_diagnostic(finding) for finding in report.findings],
        "notes": [_diagnostic(note) for note in report.notes],
        "gaps": report.gaps,
        "failures": report.failures,
        "remarks": report.remarks,
        "launches": report.launches,
        "unchecked": report.unchecked,
        "analysed": report.analysed,
        "proved": report.proved,
        "unused": report.unused,
        "patch": report.patch,
        "unreached": [_location(frame) for frame in report.unreached],
    }
    return json.dumps(document, indent=2) + "\n"


def _diagnostic(diagnostic: Diagnostic) -> dict[str, object]:
    own = [frame for label in diagnostic.labels for frame in label.user_frames]
    suggestion = diagnostic.suggestion
    confirmed = diagnostic.confirmation
    fields = {name: value for name, value in diagnostic._asdict().items() if name not in _ONLY_DRAWN}
    return fields | {
        "confirmation": confirmed
        and confirmed._asdict() | {"values": [value._asdict() for value in confirmed.values]},
        "locations": [_location(frame) for frame in dict.fromkeys([*own, *diagnostic.locations])],
        "labels": [_label(label) for label in diagnostic.labels],
        "suggestion": suggestion and _location(suggestion.at) | {"code": suggestion.code},
    }


def _label(label: Label) -> dict[str, object]:
    return label._asdict() | {"stack": [_location(frame) for frame in label.stack]}


def _location(frame: Frame) -> dict[str, object]:
    return {"file": shown_path(frame.file), "line": frame.line, "column": frame.column}
