"""A cause is one record and the code that raises it."""

import json
import pickle
import re
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from warpsan import api
from warpsan.device.device import Device
from warpsan.device.launch import Launch
from warpsan.device.transaction import Transaction
from warpsan.engine.core.evidence import count, set_fact
from warpsan.engine.core.records import Evidence, Waiting
from warpsan.languages.cuda.words import CUDA
from warpsan.languages.hip.words import HIP
from warpsan.languages.llvm.words import AMDGPU, NVPTX
from warpsan.languages.okl.words import OKL
from warpsan.languages.opencl.words import OPENCL
from warpsan.languages.python.words import TRITON, numba
from warpsan.model import causes
from warpsan.model.causes.record import DEFINED, ENGINE_FACTS, Cause, LaneMask, Role
from warpsan.model.causes.scene import NamedMemory, Scene
from warpsan.model.findings import Finding
from warpsan.model.parties import Lack, Memory, NearMiss, Party
from warpsan.model.results import Results
from warpsan.native.dialect import layout, size_of
from warpsan.options import Dim3, Options
from warpsan.report.assemble import assemble
from warpsan.report.explanations import explanation
from warpsan.report.forms import json_form, sarif_form
from warpsan.source.frames import Frame

EXAMPLE = Path(__file__).parents[2] / "examples" / "block_sum.cu"
PTX = """.version 8.7
.target sm_90
.address_size 64
.visible .entry k(.param .u64 data) {
bar.sync 0;
ret;
}
"""
TABLES = [CUDA, HIP, OPENCL, NVPTX, AMDGPU, OKL, TRITON, numba()]
each_cause = pytest.mark.parametrize(
    "cause", sorted(causes.by_code().values(), key=lambda cause: cause.slug), ids=lambda cause: cause.slug
)


class Dawdling(Cause, slug="dawdling"):
    kind = "barrier-divergence"
    summary = "threads come late to a barrier"
    parties = (Role("reached late by {who}"),)
    steps: int
    late: LaneMask
    headline = "{lane}s {self.late:#x} are {self.steps} steps late"
    why = "the rest of the {block} has to wait"
    cure = "put `{barrier}` sooner"


del DEFINED[Dawdling.code]  # so that only the tests that ask for it see it


@pytest.fixture
def kernel_file(monkeypatch, tmp_path):
    monkeypatch.setitem(DEFINED, Dawdling.code, Dawdling)
    (path := tmp_path / "k.ptx").write_text(PTX)
    return path


@pytest.fixture
def raised_in_the_engine(kernel_file, monkeypatch):
    """The engine's own functions, run as Python so that it need not be compiled again."""
    evidence = Evidence.new()
    evidence.cause, evidence.confirmed = Dawdling.code, 1
    count(evidence, 1, 5, 5)
    set_fact(evidence, Dawdling.late, 0x30)
    set_fact(evidence, Dawdling.steps, 7)

    def found(transaction):
        (evidence.step,) = (at for at, site in transaction.linked.program.sites.items() if site.action)
        return [evidence]

    monkeypatch.setattr(Transaction, "evidence", found)
    return kernel_file


def test_a_new_cause_from_the_engine_reaches_every_form(raised_in_the_engine):
    device = Device(Options(), Results())
    kernel = device.load(PTX, str(raised_in_the_engine)).kernel("k")
    device.launch(kernel, Launch((1, 1, 1), (32, 1, 1), struct.pack("Q", 0)))
    results = pickle.loads(pickle.dumps(device.results))
    assert [finding.cause for finding in results.findings.values()] == [Dawdling(steps=7, late=0x30)]
    report = assemble(results, Options())
    assert "error[barrier-divergence]: lanes 0x30 are 7 steps late, in kernel `k`" in str(report)
    assert "reached late by thread (5,0,0) of block (0,0,0), warp 0" in str(report)
    (shown,) = json.loads(json_form.render(report))["findings"]
    assert (shown["cause"], shown["cures"]) == ("dawdling", ["put `__syncthreads()` sooner"])
    (run,) = json.loads(sarif_form.render(report))["runs"]
    assert run["results"][0]["properties"]["cause"] == "dawdling"
    assert "threads come late to a barrier" in run["tool"]["driver"]["rules"][0]["help"]["text"]


def test_a_new_cause_can_be_allowed_and_explained(raised_in_the_engine):
    assert api.check(raised_in_the_engine, grid=1, block=32).verdict == "hazard"
    assert api.check(raised_in_the_engine, grid=1, block=32, allow=["dawdling"]).verdict == "clean"
    assert re.search(r"(?m)^    dawdling +threads come late", explanation("dawdling"))


@pytest.mark.usefixtures("kernel_file")
def test_a_new_cause_from_python_takes_its_languages_words():
    party = Party("barrier", (Frame("k.cl", 1),), (1, 0, 0), (0, 0, 0))
    results = Results()
    results.add(Finding(Dawdling(steps=2, late=1), "k", (party,)))
    (found,) = assemble(results, Options()).findings
    assert found.message.startswith("work-items 0x1 are")
    assert found.why == "the rest of the work-group has to wait"
    assert found.cures == ("put `barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)` sooner",)


def test_a_slug_is_given_once_and_facts_cannot_be_left_out():
    with pytest.raises(TypeError, match="needs another slug"):
        type("Twin", (Cause,), {}, slug="unordered")
    with pytest.raises(TypeError, match="count"):
        causes.InvalidBarrier(barrier=1)


def test_the_evidence_has_room_for_every_fact():
    assert size_of(Waiting) <= layout(Evidence)["facts"][1].size == 8 * ENGINE_FACTS


def scene(words, parties, misses=()):
    party = Party("read", (Frame("k.cu", 1),), (1, 0, 0), (0, 0, 0), 0, "ld.global.u32")
    place = NamedMemory("x", "`x[0]`", "global")
    return Scene(words, (party,) * parties, Memory("global", 0, 4, 4), place, misses)


@each_cause
def test_every_cause_is_worded_in_every_language(cause):
    samples = {str: "barrier", Dim3: (1, 0, 0), tuple[str, ...]: ("x",)}
    facts = {name: samples.get(kind, 1) for name, kind in cause.facts.items()}
    for words in TABLES:
        headline, labels, why, cures, *_ = cause(**facts).wording(scene(words, len(cause.parties)))
        assert all([headline, why, cures, *labels, *cures])
        assert not re.search(r"[{}]|\bNone\b", " ".join([headline, why, *labels, *cures]))


@pytest.mark.parametrize("lack", Lack)
def test_every_language_has_a_cure_for_every_near_miss(lack):
    for words in TABLES:
        said = causes.Unordered().wording(scene(words, 2, (NearMiss(lack, (), "fence.sc.cta"),)))
        assert (len(said.near_misses), len(said.cures)) == (1, 1)
        assert "None" not in said.cures[0]


def test_languages_name_only_causes_that_exist():
    slugs = {cause.slug for cause in causes.by_code().values()}
    assert {slug for words in TABLES for slug in words.cures} <= slugs


@each_cause
def test_every_cause_is_explained(cause):
    line = re.search(rf"(?m)^    {cause.slug} +(.*)", explanation(cause.kind))
    assert line[1] == "(note) " * cause.is_note + cause.summary


def test_a_clean_warm_check_loads_no_record_and_no_table(warpsan):
    assert warpsan("check", EXAMPLE).returncode == 0
    command = [sys.executable, "-v", "-m", "warpsan", "check", EXAMPLE]
    loaded = re.findall(
        r"import '(warpsan[\w.]*)'",
        subprocess.run(command, capture_output=True, text=True, check=True).stderr,
    )
    assert "warpsan.model.findings" in loaded
    assert [name for name in loaded if ".causes." in name or name.endswith(".words")] == []
