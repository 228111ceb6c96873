"""Each counter's ordering rules, and each mode's needs, on short assembly."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from warpsan.errors import BadInput, Unsupported
from warpsan.languages.amdgpu.check import check_text
from warpsan.languages.amdgpu.mend import mended
from warpsan.model.results import Results
from warpsan.options import Options

WORDS = {
    "W": "ds_write_b32 v1, v0",
    "R": "ds_read_b32 v2, v1",
    "B": "s_barrier",
    "SIGNAL": "s_barrier_signal -1",
    "PASS": "s_barrier_wait -1",
    "ARGS": "s_load_dwordx4 s[8:11], s[0:1], 0x0",
    "ST": "global_store_dword v1, v0, s[8:9]",
    "LD": "global_load_dword v2, v1, s[8:9]",
    "OTHER": "global_load_dword v2, v1, s[10:11]",
    "FAR": "global_load_dword v2, v[4:5], off",
    "XCHG": "ds_storexchg_rtn_b32 v5, v1, v0",
    "COPY": "global_load_lds_dword v1, s[8:9]",
    "LGKM": "s_waitcnt lgkmcnt(0)",
    "VM": "s_waitcnt vmcnt(0)",
    "VS": "s_waitcnt_vscnt null, 0x0",
    "INV": "buffer_gl0_inv",
    "OWN": "v_lshlrev_b32_e32 v1, 2, v0",
    "MIRROR": "v_xor_b32_e32 v1, 0xfc, v1",  # a lane of the other wave of 32
    "NEXT": "v_xor_b32_e32 v1, 4, v1",  # a neighbour in the same wave
    "TILE": "v_readfirstlane_b32 s2, v1\ns_mov_b32 s3, 0",
    "FILL": "s_add_i32 m0, s2, s3\nglobal_load_lds_dword v1, s[8:9]",
    "FLIP": "s_xor_b32 s3, s3, 0x200",
    "READ": "v_add_u32_e32 v3, s3, v1\nv_xor_b32_e32 v3, 0x1fc, v3\nds_read_b32 v2, v3",
    "END": "s_endpgm",
    "RET": "s_setpc_b64 s[30:31]",
    "CALL": "s_getpc_b64 s[4:5]\ns_add_u32 s4, s4, f@rel32@lo+4\ns_addc_u32 s5, s5, f@rel32@hi+12\n"
    "s_swappc_b64 s[30:31], s[4:5]",
}
WAIT, INVALIDATE = "not-waited-for", "no-invalidate"


def assembly(code):
    return "\n".join(["k:", *(WORDS.get(word, word) for word in code.split(" | ")), "s_endpgm\n"])


def checked(text, arch, **options):
    results = Results()
    check_text(text, "k.s", Options(arch=arch, **options), results)
    return results


def causes(results):
    return " ".join(sorted({finding.cause.slug for finding in results.findings.values()}))


CASES = [
    # LDS.
    ("gfx90a", "W | B | R", WAIT),
    ("gfx900", "W | B | R", WAIT),
    ("gfx90a", "W | LGKM | B | R", ""),
    ("gfx90a", "W | VM | B | LGKM | R", WAIT),
    ("gfx90a", "R | B | W", WAIT),
    ("gfx90a", "R | B | R", ""),
    ("gfx90a", "W | B | LGKM | B | R", ""),
    ("gfx90a", "ds_add_u32 v1, v0 | B | R", WAIT),
    ("gfx90a", "ds_bpermute_b32 v1, v0, v2 | B | W", ""),
    # Partial waits, and operations that complete in any order.
    ("gfx90a", "W | R | s_waitcnt lgkmcnt(1) | B | R", ""),
    ("gfx90a", "R | W | s_waitcnt lgkmcnt(1) | B | R", WAIT),
    ("gfx90a", "W | ARGS | s_waitcnt lgkmcnt(1) | B | R", WAIT),
    ("gfx90a", "W | ARGS | R | s_waitcnt lgkmcnt(1) | B | R", ""),
    ("gfx90a", "W | flat_load_dword v2, v[0:1] | s_waitcnt lgkmcnt(1) | B | R", WAIT),
    ("gfx90a", "flat_store_dword v[0:1], v2 | R | s_waitcnt vmcnt(0) lgkmcnt(1) | B | R", WAIT),
    ("gfx90a", "flat_store_dword v[0:1], v2 | LGKM | B | R", ""),
    ("gfx942:tgsplit", "ST | LD | s_waitcnt vmcnt(1) | B | buffer_inv sc0 | LD", ""),
    ("gfx1030", "ST | LD | VM | B | INV | LD", WAIT),
    ("gfx1030", "LD | image_sample v0, v1, s[0:7], s[8:11] | s_waitcnt vmcnt(1) | B | INV | ST", WAIT),
    ("gfx1030", "global_atomic_add v0, v1, v2, s[8:9] glc | VM | B | INV | LD", ""),
    ("gfx1030", "global_atomic_add v1, v2, s[8:9] | VM | B | INV | LD", WAIT),
    # Spellings of a wait.
    ("gfx90a", "W | s_waitcnt 0xc07f | B | R", ""),
    ("gfx90a", "W | s_waitcnt 0x0f70 | B | R", WAIT),
    ("gfx90a", "COPY | s_waitcnt 0x4f70 | B | R", WAIT),
    ("gfx1030", "W | s_waitcnt 0xd07f | B | R", WAIT),
    ("gfx1100", "W | s_waitcnt 0xfc07 | B | R", ""),
    ("gfx1100", "W | s_waitcnt 0xc07f | B | R", WAIT),
    ("gfx1100", "W | s_waitcnt_lgkmcnt null, 0 | B | R", ""),
    ("gfx1100", "W | s_waitcnt_depctr 0 | B | R", WAIT),
    ("gfx90a", ".set none, 0 | W | S_WAITCNT vmcnt(3) & lgkmcnt(none) | B | R", ""),
    ("gfx1200", "W | s_wait_loadcnt_dscnt 0x100 | SIGNAL | PASS | R", ""),
    ("gfx1200", "W | s_wait_loadcnt_dscnt 0x1 | SIGNAL | PASS | R", WAIT),
    ("gfx1200", "W | s_wait_kmcnt 0x0 | SIGNAL | PASS | R", WAIT),
    ("gfx1200", "ST | s_wait_storecnt_dscnt 0x1 | SIGNAL | PASS | global_inv scope:SCOPE_SE | LD", ""),
    ("gfx1200", "ST | s_wait_loadcnt_dscnt 0x0 | SIGNAL | PASS | global_inv scope:SCOPE_SE | LD", WAIT),
    # Modes and caches.
    ("gfx90a", "ST | B | LD", ""),
    ("gfx90a:tgsplit", "ST | B | LD", f"{INVALIDATE} {WAIT}"),
    ("gfx90a:tgsplit+", "ST | VM | B | buffer_wbinvl1_vol | LD", ""),
    ("gfx942:tgsplit", "ST | VM | B | buffer_inv sc1 | LD", ""),
    ("gfx942:tgsplit", "ST | VM | B | buffer_inv | LD", INVALIDATE),
    ("gfx1100", "ST | VS | INV | B | LD", INVALIDATE),
    ("gfx1100", "ST | VS | B | buffer_gl1_inv | LD", INVALIDATE),
    ("gfx1100", "ST | VS | B | LD | INV", INVALIDATE),
    ("gfx1100", "ST | VS | B | global_load_dword v2, v1, s[8:9] glc", ""),
    ("gfx1100", "ST | VS | B | B | INV | LD", ""),
    ("gfx1100", "scratch_store_b32 off, v0, s32 | B | INV | LD", ""),
    ("gfx1030", "buffer_store_dword v0, off, s[0:3], 0 offset:4 | B | INV | LD", ""),
    ("gfx1100:cumode", "ST | B | LD", "in-flight-in-cu-mode"),
    ("gfx1200", "ST | s_wait_storecnt 0 | SIGNAL | global_inv scope:SCOPE_SE | PASS | LD", INVALIDATE),
    ("gfx1200", "ST | s_wait_storecnt 0 | SIGNAL | PASS | global_inv | LD", INVALIDATE),
    # Which buffer.
    ("gfx1030", "ARGS | ST | B | OTHER", ""),
    ("gfx90a:tgsplit", "ARGS | ST | B | v_accvgpr_write_b32 a0, s11 | v_accvgpr_read_b32 v5, a0 | FAR", ""),
    ("gfx1100", "ARGS | v_mov_b32 v5, s11 | XCHG | ST | VS | LGKM | B | FAR", INVALIDATE),
    ("gfx1030", "ARGS | ST | B | INV | OTHER", WAIT),
    ("gfx1030", "ARGS | OTHER | B | INV | ST", ""),
    ("gfx1030", "ARGS | OTHER | W | LGKM | B | INV | ST", WAIT),
    ("gfx1030", "ARGS | ST | VS | B | s_cselect_b64 s[10:11], s[8:9], s[10:11] | OTHER", INVALIDATE),
    ("gfx1030", "ARGS | ST | VS | B | s_load_dwordx2 s[10:11], s[10:11], 0x0 | OTHER", INVALIDATE),
    ("gfx1030", "ARGS | ST | VS | B | v_mov_b32_e32 v5, s9 | global_load_dword v2, v[4:5], off", INVALIDATE),
    ("gfx1030", "ARGS | ST | VS | B | v_mov_b32_e32 v5, s11 | global_load_dword v2, v[4:5], off", ""),
    ("gfx1030", "ARGS | ST | W | LGKM | B | R | LD", "lds-only-barrier"),
    ("gfx1030", "ARGS | ST | W | LGKM | VS | B | R | LD", INVALIDATE),
    ("gfx1030", "flat_store_dword v[4:5], v0 | LGKM | VS | B | LD", INVALIDATE),
    (
        "gfx1030",
        "s_mov_b64 s[4:5], src_shared_base | v_mov_b32_e32 v5, s5"
        " | flat_store_dword v[4:5], v0 | LGKM | B | LD",
        "",
    ),
    # Global-to-LDS loads.
    ("gfx942", "COPY | LGKM | B | VM | R", WAIT),
    ("gfx942", "COPY | LD | s_waitcnt vmcnt(1) | B | R", ""),
    ("gfx942", "COPY | COPY | s_waitcnt vmcnt(1) | B | R", WAIT),
    ("gfx90a", "buffer_load_dword v1, s[8:11], 0 offen lds | LGKM | B | R", WAIT),
    (
        "gfx942",
        "COPY | l: | COPY | s_waitcnt vmcnt(1) | B | R | LGKM | B | s_cbranch_scc1 l",
        "pipelined-copy",
    ),
    ("gfx942", "l: | COPY | B | R | LGKM | VM | B | s_cbranch_scc1 l", WAIT),
    # Where addresses show that waves meet, a note is a finding.
    ("gfx1030", "ARGS | OWN | ST | W | LGKM | B | R | LD", "lds-only-barrier"),
    ("gfx1030", "ARGS | OWN | ST | W | LGKM | B | R | NEXT | LD", "lds-only-barrier"),
    ("gfx1030", "ARGS | OWN | ST | W | LGKM | B | R | MIRROR | LD", f"{INVALIDATE} {WAIT}"),
    ("gfx1030", "ARGS | OWN | LD | W | LGKM | B | R | MIRROR | ST", WAIT),
    ("gfx1030", "ARGS | OWN | W | LGKM | B | ST | VS | B | R | MIRROR | LD", INVALIDATE),
    ("gfx1030", "ARGS | OWN | ST | W | LGKM | B | v_add_nc_u32_e32 v1, s11, v1 | LD", "lds-only-barrier"),
    ("gfx1030", "ARGS | OWN | ST | W | LGKM | B | MIRROR | v_ffbh_u32 v1, v1 | LD", "lds-only-barrier"),
    ("gfx1030", "ARGS | OWN | ST | W | LGKM | B | v_xor_b32 v1, 0xfc | LD", "lds-only-barrier"),
    (
        "gfx1030",
        "ARGS | OWN | ST | W | LGKM | B | MIRROR | v_cmpx_lt_u32_e32 63, v0 | LD",
        "lds-only-barrier",
    ),
    (
        "gfx1030",
        "ARGS | OWN | ST | W | LGKM | B | MIRROR | v_cmp_gt_i32_e32 vcc_lo, 1, v0"
        " | s_and_saveexec_b32 s2, vcc_lo | s_cbranch_execz l | LD | l:",
        f"{INVALIDATE} {WAIT}",
    ),
    (
        "gfx942",
        "OWN | TILE | FILL | l: | FLIP | FILL | FLIP | s_waitcnt vmcnt(1) | B | READ | FLIP | LGKM | B"
        " | s_branch l",
        "pipelined-copy",
    ),
    (
        "gfx942",
        "OWN | TILE | FILL | l: | FLIP | FILL | s_waitcnt vmcnt(1) | B | READ | LGKM | B | s_branch l",
        WAIT,
    ),
    (
        "gfx942",
        "OWN | TILE | COPY | FILL | s_waitcnt vmcnt(1) | B | READ | LGKM | VM | B | R",
        WAIT,
    ),
    # Split barriers.
    ("gfx1200", "W | SIGNAL | s_wait_dscnt 0 | PASS | R", WAIT),
    ("gfx1200", "W | s_wait_dscnt 0 | SIGNAL | R | PASS", "before-barrier-wait"),
    ("gfx1200", "W | s_wait_dscnt 0 | SIGNAL | R | PASS | R", ""),
    ("gfx1200", "SIGNAL | W | PASS | s_wait_dscnt 0 | SIGNAL | PASS | R", ""),
    # Paths.
    ("gfx90a", "W | s_cbranch_execz l | LGKM | l: | B | R", WAIT),
    ("gfx90a", "1: | B | R | LGKM | W | s_cbranch_scc1 1b", WAIT),
    ("gfx90a", "W | s_branch 1f | B | 1: | LGKM | B | R", ""),
    ("gfx90a", "s_cbranch_scc1 reader | W | B | END | reader: | B | R", WAIT),
    ("gfx90a", "W | CALL | B | R | END | f: | LGKM | RET", ""),
    ("gfx90a", "CALL | B | R | END | f: | W | RET", WAIT),
    ("gfx90a", "W | CALL | R | END | f: | B | RET", WAIT),
    ("gfx90a", "W | CALL | LGKM | CALL | R | END | f: | B | RET", ""),
    ("gfx90a", "CALL | B | R | END | f: | s_cbranch_scc1 out | CALL | W | out: | RET", WAIT),
    ("gfx1100", "ST | CALL | B | INV | LD | END | f: | s_waitcnt 0 | RET", WAIT),
    ("gfx90a", "W | B | RET", WAIT),
    (
        "gfx90a",
        "W | s_getpc_b64 s[4:5] | .Lp: | s_add_u32 s4, s4, (.Lfar-.Lp)&4294967295 | s_setpc_b64 s[4:5] | LGKM"
        " | .Lfar: | B | R",
        WAIT,
    ),
]


@pytest.mark.parametrize(("arch", "code", "expected"), CASES)
def test_verdict(arch, code, expected):
    for explain in (False, True):
        results = checked(assembly(code), arch, explain=explain)
        assert (causes(results), results.gaps) == (expected, [])


@pytest.mark.parametrize(("arch", "code"), [case[:2] for case in CASES if case[2] != "before-barrier-wait"])
def test_mending_leaves_nothing_to_find(arch, code):
    assert not checked(mended(assembly(code), "k.s", Options(arch=arch, strict=True)), arch).findings


def test_mending_keeps_every_other_character():
    text = "\ufeff; é\r\nk:\r\n\tglobal_store_dword v1, v0, s[8:9]\r\nl: s_barrier ; meet\r\n\t" + WORDS["LD"]
    assert mended(text, "k.s", Options(arch="gfx1100")) == text.replace(
        "l: s_barrier ; meet\r\n",
        "l: s_waitcnt_vscnt null, 0x0\r\n   s_barrier ; meet\r\n   buffer_gl0_inv\r\n",
    )


def test_one_wait_mends_later_barriers_too():
    text = mended(assembly("W | B | R | B | R"), "k.s", Options(arch="gfx90a"))
    assert text == assembly("W | LGKM | B | R | B | R")


def test_a_workgroup_of_one_wave_needs_no_wait():
    assert causes(checked(assembly("W | B | R"), "gfx90a", block=(64, 1, 1))) == ""
    assert causes(checked(assembly("W | B | R"), "gfx1100", block=(64, 1, 1))) == WAIT


@pytest.mark.parametrize(
    ("arch", "code", "reason"),
    [
        ("gfx90a", "W | CALL | B | R", "call to `f` leaves the file"),
        ("gfx90a", "s_swappc_b64 s[30:31], s[4:5]", "target is not known"),
        ("gfx90a", "s_setpc_b64 s[4:5]", "target is not known"),
        ("gfx90a", "W | s_waitcnt lgkmcnt(n + 1) | B | R", "not a constant"),
        ("gfx90a", "W | .long 0xbf8a0000 | R", "`.long` is not an instruction"),
        ("gfx90a:tgsplit", "W | B | R", "none can be allocated"),
        (
            "gfx1100",
            "W | scratch_store_b32 off, v0, s33 | scratch_load_b32 v0, off, s33 | s_cbranch_vccnz l | LGKM"
            " | l: | B | R",
            "unoptimised",
        ),
    ],
)
def test_what_cannot_be_followed_is_inconclusive(arch, code, reason):
    results = checked(assembly(code), arch)
    assert not results.findings
    assert [reason in gap for gap in results.gaps] == [True]


@pytest.mark.parametrize(
    ("arch", "code", "error", "message"),
    [
        ("sm_90", "B", BadInput, "does not name its processor"),
        ("gfx1100:tgsplit", "B", BadInput, "does not have `tgsplit`"),
        ("gfx90a:fast", "B", BadInput, "no feature called `fast`"),
        ("gfx803", "B", Unsupported, "not modelled"),
        ("gfx90a", ".rept 2 | B | .endr", Unsupported, "not expanded"),
    ],
)
def test_refusals(arch, code, error, message):
    with pytest.raises(error, match=message):
        checked(assembly(code), arch)


STEPS = st.sampled_from(["W", "R", "ARGS", "B", 0, 1, 2]) | st.tuples(st.integers(0, 11))


def explored(program):
    """The barriers that some run crosses with an access in flight which conflicts with a next one."""
    faulty, seen, pending = set(), set(), [(0, "", None, "")]
    while pending:
        state = pending.pop()
        at, queue, barrier, crossed = state
        if state in seen or at >= len(program):
            continue
        seen.add(state)
        step = program[at]
        if step in ("W", "R"):
            if "W" in crossed or (crossed and step == "W"):
                faulty.add(barrier)
            older, queue = queue[:-2], queue[-2:]  # no wait here tells older ones apart
            queue = "".join(sorted(set(older))) + queue + step
        elif step == "B":
            barrier, crossed = at, queue
        elif isinstance(step, int):
            queue = queue[-step:] if step else ""
        elif isinstance(step, tuple):
            pending.append((min(step[0], len(program)), queue, barrier, crossed))
        pending.append((at + 1, queue, barrier, crossed))
    return faulty


@given(st.lists(STEPS, min_size=4, max_size=12))
def test_agrees_with_exploring_every_run(program):
    lines = []
    for at, step in enumerate(program):
        if isinstance(step, tuple):
            lines.append(f".L{at}: s_cbranch_scc1 .L{min(step[0], len(program))}")
        else:
            lines.append(f".L{at}: {WORDS.get(step, f's_waitcnt lgkmcnt({step})')}")
    results = checked("\n".join([*lines, f".L{len(program)}: s_endpgm"]), "gfx90a")
    assert {finding.parties[0].stack[0].line - 1 for finding in results.findings.values()} == explored(
        program
    )
