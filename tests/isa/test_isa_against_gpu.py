"""Compares handlers with the answers of a Hopper GPU, which record_gpu.py recorded.

By default only some of the thousands of `set` and `setp` combinations run. WARPSAN_ALL_FORMS=1 runs them all.
"""

import ctypes
import json
import lzma
import os
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from isa_cases import KEPT_OF_APPROXIMATE, Case, all_cases, fingerprint
from isa_harness import form_of, results_of
from llvmlite import binding
from record_gpu import depends_on_layout

from warpsan.native import library as compiler
from warpsan.native.alu.handlers import module
from warpsan.native.form_library import library

CASES = [case for case in all_cases() if not depends_on_layout(case)]
NAMES = sorted({case.opcode.partition(".")[0] for case in CASES})
# A prime stride meets every relation, type and logical operation.
STRIDES = {} if os.environ.get("WARPSAN_ALL_FORMS") else {"set": 23, "setp": 7}


@cache
def answers() -> dict[str, str | list[int]]:
    return json.loads(lzma.decompress(Path(__file__).with_name("sm_90.json.xz").read_bytes()))


def named(name: str) -> list[Case]:
    return [case for case in CASES if case.opcode.partition(".")[0] == name]


def is_close(case: Case, ours: np.ndarray, theirs: np.ndarray) -> bool:
    """Within 2 units in the last place, or within the wider bounds that the manual allows the GPU."""
    element = case.destinations[0].type.element
    ours, theirs = (one.astype(f"u{case.destinations[0].type.bits // 8}") for one in (ours, theirs))
    ours, theirs = (one.view(f"u{element.bits // 8}") for one in (ours, theirs))
    units = {"tanh.approx.f32": 2**8, "rcp.approx.ftz.f64": 2**32, "rsqrt.approx.ftz.f64": 2**32}
    close = np.maximum(ours, theirs) - np.minimum(ours, theirs) <= units.get(case.opcode, 2)
    if case.opcode.startswith(("sin", "cos", "lg2")):
        angle = case.operands()[0][KEPT_OF_APPROXIMATE].astype("u4").view("f4")
        with np.errstate(invalid="ignore"):
            scale = 1 if case.opcode.startswith("lg2") else np.maximum(1, abs(angle))
            close |= abs(ours.view("f4") - theirs.view("f4")) <= 2.0**-21 * scale
    return bool(close.all())


def disagreements(cases: list[Case], path: str) -> list[str]:
    code = ctypes.CDLL(path)

    def agrees(case: Case) -> bool:
        ours, theirs = results_of(case, code), answers()[case.key]
        if case.is_approximate:
            return is_close(case, ours[0, KEPT_OF_APPROXIMATE], np.array(theirs, np.uint64))
        return fingerprint(ours) == theirs

    return [case.key for case in cases if not agrees(case)]


def test_every_form_has_a_recorded_answer():
    assert sorted(case.key for case in CASES) == sorted(answers())


@pytest.mark.parametrize("name", NAMES)
def test_results_are_the_gpus(name):
    cases = named(name)[:: STRIDES.get(name, 1)]
    assert disagreements(cases, library(map(form_of, cases), tracked=False)) == []


def test_tracking_leaves_results_alone():
    cases = [named(name)[0] for name in NAMES]
    assert disagreements(cases, library(map(form_of, cases), tracked=True)) == []


@pytest.mark.parametrize(("processor", "needs"), [("x86-64", "sse2"), ("haswell", "avx2")])
def test_results_do_not_depend_on_the_processor(processor, needs, monkeypatch, tmp_path):
    if not binding.get_host_cpu_features().get(needs):
        pytest.skip(f"this processor lacks {needs}")
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target = binding.Target.from_default_triple().create_target_machine(
        processor, reloc="pic", codemodel="small"
    )
    monkeypatch.setattr(compiler, "_target", lambda: target)
    cases = [case for name in NAMES for case in named(name)[-1:]]
    cases += [*named("fma")[::5], *named("cvt")[::17]]
    cases = list({case.key: case for case in cases}.values())
    path = str(tmp_path / "handlers.so")
    compiler.link([compiler.object_code(module(form_of(case), tracked=False)) for case in cases], path)
    assert disagreements(cases, path) == []
