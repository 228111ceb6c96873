"""Mutated and outsized input ends in an answer or a refusal."""

import os
import random
import re
from collections import Counter
from pathlib import Path

import pytest

from warpsan import api
from warpsan.errors import BadInput, Unsupported
from warpsan.languages.okl.syntax.preprocess import _located
from warpsan.languages.okl.syntax.program import read_program
from warpsan.languages.okl.translation import TARGETS
from warpsan.lowering.encode.encoder import encode
from warpsan.lowering.flatten import flatten
from warpsan.ptx.module import parse

TESTS = Path(__file__).parents[1]
ASSEMBLY = TESTS / "amdgpu" / "split_workgroup.s"
OKL = (TESTS.parent / "examples" / "reverse.okl").read_text().partition("\n")[2]
PTX = """.version 8.0
.target sm_90
.address_size 64
.visible .entry k(.param .u32 n) { .reg .b32 %r; ld.param.u32 %r, [n]; bar.sync 0; ret; }
"""
SETTINGS = """version = 1
only = ["s.*"]
max-steps = 9
[[suppress]]
kernel = "k+"
kind = "data-race"
"""
BASELINE = """{"warpsan_baseline": 1, "findings": [
{"kind": "missing-wait", "kernel": "split", "places": [{"file": "a.s", "code": "s_barrier"}]}]}"""
ODD = ("", "0", "-1", "4294967296", "9" * 20, "0x", "1e999", "08", "é", "²", "\0", '""', *"[](){},;.:@-!")
DIGITS = "9" * 5000


def mutated(text, chance):
    pieces = re.findall(r"[\w%$]+|\s+|." if chance.random() < 0.8 else r".*\n?", text)
    places = [at for at, piece in enumerate(pieces) if piece.strip()]
    for at in chance.choices(places, k=chance.choice((1, 1, 2))):
        pieces[at] = chance.choice([pieces[chance.choice(places)], chance.choice(ODD), pieces[at] * 2])
    return "".join(pieces)


def saved(name, text):
    Path(name).write_text(text, encoding="utf-8")
    return name


def read_ptx(text):
    module = parse(text, "k.ptx")
    for kernel in module.declarations.entries:
        encode(flatten(module, kernel), "k.ptx", False)


def read_okl(text):
    program = read_program("k.okl", _located(text.split("\n"), "k.okl"))
    for target in TARGETS.values():
        target.writer(program, {}).write()


READERS = {
    "ptx": ((TESTS / "lowering" / "everything.ptx").read_text(), read_ptx),
    "okl": (OKL, read_okl),
    "assembly": (ASSEMBLY.read_text(), lambda text: api.fix(saved("k.s", text))),
    "assume": (
        "n > 0 && (n ? ~n / 3 : n << 2) != min(blockDim.x, 0x10u) % 4",
        lambda text: api.prove(saved("k.ptx", PTX), assumptions=[text]),
    ),
    "settings": (SETTINGS, lambda text: api.check(ASSEMBLY, settings=saved("s.toml", text))),
    "baseline": (BASELINE, lambda text: api.check(ASSEMBLY, baseline=saved("b.json", text))),
}


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("language", READERS)
def test_a_mutant_is_read_or_refused(language):
    text, read = READERS[language]
    read(text)
    endings = Counter()
    for seed in range(400):
        try:
            read(mutated(text, random.Random(seed)))
            endings["read"] += 1
        except (BadInput, Unsupported):
            endings["refused"] += 1
    assert endings["read"] and endings["refused"]


def test_restrict_on_a_parameter_with_no_name():
    read_okl(OKL.replace("const int blocks,", "const int blocks, @restrict float *,"))
    assert api.check(saved("k.okl", OKL.replace("*out)", "*out, @restrict int *)"))).launches


@pytest.mark.parametrize(
    ("name", "text", "words", "status", "message"),
    [
        ("k.ptx", PTX, ["prove", "--assume", "!" * 3900 + "n"], 3, "nested too deeply"),
        ("k.ptx", PTX, ["check", "--only", "a{99999999999}"], 2, "not a regular expression"),
        ("k.ptx", PTX, ["check", "--only", "(" * 3000 + ")" * 3000], 2, "not a regular expression"),
        ("k.ptx", PTX, ["check", "--grid", "2147483647,65535"], 3, "past the limit"),
        ("k.ptx", PTX + '.file 1 "a\\000.cu"', ["check"], 2, "null character"),
        ("k.ptx", PTX.replace("ret;", "{" * 5000 + "}" * 5000), ["check"], 2, "nested more than"),
        ("k.ptx", PTX.replace("ret;", ".shared .b8 s[1 << 40]; st.shared.u8 [s], 0;"), ["check"], 2, "limit"),
        ("k.s", ASSEMBLY.read_text().replace("v2", f"v{DIGITS}"), ["fix"], 2, "digits"),
        ("k.okl", OKL.replace("t < 128", f"t < {DIGITS}"), ["translate", "--to", "hip"], 2, "digits"),
        ("k.okl", OKL.replace("127", "(" * 5000 + "1" + ")" * 5000), ["fix"], 2, "nested more than"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_outsized_input_is_refused(warpsan, name, text, words, status, message):
    done = warpsan(*words, saved(name, text))
    assert (done.returncode, message in done.stderr, "Traceback" in done.stderr) == (status, True, False)


@pytest.mark.parametrize("command", [api.check, api.prove, api.fix])
@pytest.mark.parametrize("name", ["k.cu", "k.ptx", "k.s", "k.ll", "k.okl"])
def test_a_huge_file_is_refused_unread(command, name):
    os.truncate(saved(name, ""), 600 << 20)  # all a hole, so it takes no room
    with pytest.raises(BadInput, match="larger than the limit"):
        command(name)


@pytest.mark.parametrize(
    "text", ["tool = 1 # .warpsan", f"[tool.warpsan]\njobs = {DIGITS}"], ids=["table", "digits"]
)
def test_a_broken_pyproject_is_named(text):
    with pytest.raises(BadInput, match=r"pyproject\.toml"):
        api.check(ASSEMBLY, settings=saved("pyproject.toml", text))


@pytest.mark.parametrize(
    "declared", ["i64 @_Z12get_local_idj()", "ptr @_Z12get_local_idj(i32)", "void @_Z7barrierj()"]
)
def test_a_built_in_of_the_wrong_type_is_named(declared):
    kernel = "define spir_kernel void @k() {\nret void\n}"
    text = f'target triple = "spir64"\ndeclare spir_func {declared}\n{kernel}\n'
    [gap] = api.check(saved("k.ll", text)).gaps
    assert "is declared with unusual types" in gap
