"""The cache, when it is shared, damaged, stale or on a full disk."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from warpsan import api, cache
from warpsan.compilers import clang
from warpsan.compilers.freshness import Inputs, kept

needs_clang = pytest.mark.skipif(not clang.installed(), reason="needs clang")


@pytest.fixture
def cold(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "folder", lambda: str(tmp_path))
    return tmp_path


def as_file(make):
    return Path(cache.file("area/entry", lambda path: Path(path).write_text(make()))).read_text()


def as_value(make):
    return cache.value("area/entry", make)


def as_build(make):
    def build(folder):
        Path(folder, "output").write_text(make())
        return os.path.join(folder, "output"), Inputs((), ())

    return Path(kept("entry", build)).read_text()


each_kind = pytest.mark.parametrize("entry", [as_file, as_value, as_build])


@each_kind
@pytest.mark.parametrize("share", [0, 0.5, 0.99])
def test_an_entry_that_was_cut_short_is_made_again(cold, entry, share):
    assert entry(lambda: "first" * 99) == entry(pytest.fail)
    for victim in [path for path in cold.rglob("*") if path.is_file() and path.stat().st_size]:
        if victim.exists():
            os.truncate(victim, int(victim.stat().st_size * share))
            assert entry(lambda: "first" * 99) == "first" * 99


def test_a_value_with_a_changed_byte_is_made_again(cold):
    as_value(lambda: "first")
    path = cold / "area" / "entry"
    path.write_bytes(path.read_bytes().replace(b"first", b"worst"))
    assert as_value(lambda: "second") == "second"


@each_kind
def test_of_eight_at_once_one_does_the_work(cold, entry):
    made = []

    def make():
        made.append(1)
        time.sleep(0.05)
        return "whole"

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(entry, [make] * 8)) == ["whole"] * 8
    assert made == [1]


def test_a_writer_that_is_killed_leaves_no_entry_and_no_lock(cold):
    script = (
        "import os; from warpsan import cache\n"
        "cache.file('area/entry', lambda path: (open(path, 'wb', 0).write(b'ha'), os.kill(os.getpid(), 9)))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"WARPSAN_CACHE": str(cold)}, check=False
    )
    assert done.returncode == -signal.SIGKILL
    assert as_file(lambda: "whole") == "whole"


@each_kind
def test_a_full_disk_is_named_and_leaves_nothing(cold, entry):
    with pytest.raises(OSError, match=r"No space left.*WARPSAN_CACHE"):
        entry(lambda: Path("/dev/full").write_text("text"))
    assert [path.name for path in cold.rglob("*") if path.is_file() and path.name != "trimmed"] == []
    assert entry(lambda: "whole") == "whole"


SOURCES = {
    "k.cu": "__global__ void k(int *out) { out[PLACE] = threadIdx.x; }",
    "k.hip": "__global__ void k(int *out) { out[PLACE] = threadIdx.x; }",
    "k.cl": "#define t get_local_id(0)\nkernel void k(global int *out) { out[t * STEP] = t; }",
    "k.okl": "@kernel void k(int *out) { for (int b = 0; b < 1; ++b; @outer) "
    "for (int t = 0; t < 64; ++t; @inner) out[t * STEP] = t; }",
}


@pytest.mark.parametrize("name", ["k.cu", "k.hip", pytest.param("k.cl", marks=needs_clang), "k.okl"])
def test_a_changed_header_or_flag_is_noticed(tmp_path, name):
    header, source = tmp_path / "step.h", tmp_path / name
    source.write_text(f'#include "step.h"\n#define PLACE threadIdx.x * STEP\n{SOURCES[name]}\n')

    def races(step, *defines):
        if step is not None:
            header.write_text(f"#ifndef STEP\n#define STEP {step}\n#endif\n")
            os.utime(header, (1, 1))  # neither its size nor its date gives the edit away
        launch = {} if name == "k.okl" else {"grid": 1, "block": 64}
        return bool(api.check(source, defines=defines, **launch).findings)

    assert [races(1), races(0), races(None, "STEP=1")] == [False, True, False]


@needs_clang
def test_choosing_one_kernel_does_not_hide_the_others_next_time(tmp_path):
    source = tmp_path / "two.cl"
    source.write_text(
        "kernel void right(global int *out) { out[get_global_id(0)] = 1; }\n"
        "kernel void wrong(global int *out) { out[0] = get_global_id(0); }\n"
    )
    assert not api.check(source, kernel="right").findings
    assert [finding.kernel for finding in api.check(source).findings] == ["wrong"]


@needs_clang
def test_a_changed_compiler_is_noticed(tmp_path):
    source, compiler = tmp_path / "k.cl", tmp_path / "clang"
    source.write_text(SOURCES["k.cl"])
    for step in (1, 0):
        compiler.write_text(f'#!/bin/sh\nexec {clang.installed()} -DSTEP={step} "$@"\n')
        compiler.chmod(0o755)
        assert bool(api.check(source, clang=str(compiler), grid=1, block=64).findings) == (step == 0)
