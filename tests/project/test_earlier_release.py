"""What a project stored under 0.2.0 still holds. That release wrote the baseline; never rewrite it."""

import json
import shutil
from pathlib import Path

import pytest

from warpsan import api
from warpsan.compilers import clang
from warpsan.report.forms import sarif_form

PROJECT = Path(__file__).with_name("written_by_0_2_0")
# From that release's SARIF. Code scanning reopens an alert whose fingerprint changes.
FINGERPRINTS = {
    "kernels.cu": [
        "0e2770d83779712e2f3453ce34ceb517",
        "350769c31f3453cbc9f840047d41a0f5",
        "4374c20d050bb4bca724f53950ceee2c",
        "c382716294eb469f4b04fd36825c7147",
        "d1d90b48f545895064dd24f02b632fdf",
    ],
    "kernels.hip": ["634a84ec5dfa980147ac6e9053ee4f22"],
    "kernels.cl": ["9ea937c61c76737ebe03af9033139195"],
    "kernels.okl": ["7ac6948f7f328c9e193d2addbc2d96c0"],
    "kernels.s": ["079b46d6c6cf04cbb339968e7dcac061"],
}


@pytest.mark.parametrize("name", FINGERPRINTS)
def test_settings_baseline_and_fingerprints_still_hold(tmp_path, monkeypatch, name):
    if name.endswith(".cl") and not clang.installed():
        pytest.skip("needs clang")
    monkeypatch.chdir(shutil.copytree(PROJECT, tmp_path / "project"))
    launch = {} if name.endswith((".okl", ".s")) else {"grid": 1, "block": 64}

    report = api.check(name, **launch)
    assert report.verdict == "clean" and all(note.allowed for note in report.notes), str(report)
    results = json.loads(sarif_form.render(report))["runs"][0]["results"]
    assert sorted(one["partialFingerprints"]["warpsan/v1"] for one in results) == FINGERPRINTS[name]

    api.check(name, **launch, write_baseline=True)
    assert Path("baseline.json").read_bytes() == (PROJECT / "baseline.json").read_bytes()
