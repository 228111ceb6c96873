"""Checks a kernel from Python, and reads the report as data."""

from pathlib import Path

from warpsan import api

report = api.check(Path(__file__).with_name("mailbox.cu"), grid=2, block=32)
print(report.verdict)
for finding in report.findings:
    print(finding.kind, sorted({place.line for place in finding.locations if "mailbox" in place.file}))
