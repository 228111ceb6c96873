"""One function says what an instruction does, with the manual's defaults."""

import ast
import re
from functools import cache
from pathlib import Path

import pytest

import warpsan
from warpsan.model.effects.decoder import effect_of
from warpsan.model.effects.effect import Kind, Meeting
from warpsan.model.effects.rows import ANY, ROWS
from warpsan.model.qualifiers import Actor, Proxy, Scope, Semantics, Space

SOURCE = Path(warpsan.__file__).parent
ON_MBARRIER = "mbarrier::complete_tx::bytes"
DECODED = {
    "ld.u32": {"kind": Kind.LOAD, "space": Space.GENERIC, "semantics": Semantics.WEAK, "writes": False},
    "ld.volatile.shared::cta.v2.f16x2": {
        "scope": Scope.SYSTEM,
        "space": Space.SHARED,
        "bits": 32,
        "vector": 2,
    },
    "ld.global.nc.L1::evict_last.b128": {"options": {"nc", "L1::evict_last"}, "type": "b128"},
    "st.release.cluster.shared::cluster.b32": {"scope": Scope.CLUSTER, "remote": True, "result": False},
    "atom.add.u32": {"semantics": Semantics.RELAXED, "scope": Scope.DEVICE, "reads": True, "result": True},
    "red.sys.or.b32": {"operation": "or", "scope": Scope.SYSTEM, "reads": False, "writes": True},
    "fence.cta": {"semantics": Semantics.ACQ_REL, "scope": Scope.BLOCK},
    "membar.gl": {"semantics": Semantics.SC, "scope": Scope.DEVICE},
    "fence.proxy.async": {"kind": Kind.PROXY_FENCE, "proxies": (Proxy.ASYNC_SHARED, Proxy.ASYNC_GLOBAL)},
    "fence.proxy.async.global": {"proxies": (Proxy.ASYNC_GLOBAL,)},
    "bar.sync": {"meets": Meeting.BLOCK, "aligned": True, "result": False},
    "barrier.cta.red.popc.u32": {"meets": Meeting.BLOCK, "aligned": False, "result": True},
    "bar.warp.sync": {"kind": Kind.BARRIER, "meets": Meeting.LANES},
    "barrier.cluster.arrive": {"meets": Meeting.CLUSTER, "semantics": Semantics.RELEASE},
    "barrier.cluster.wait.aligned": {"semantics": Semantics.ACQUIRE, "aligned": True},
    "mbarrier.arrive.expect_tx.b64": {"operation": "arrive", "semantics": Semantics.RELEASE, "result": True},
    "mbarrier.expect_tx.b64": {"operation": "expect_tx", "semantics": Semantics.RELAXED, "result": False},
    "mbarrier.try_wait.parity.b64": {"semantics": Semantics.ACQUIRE, "scope": Scope.BLOCK, "writes": False},
    "cp.async.cg.shared.global": {"actor": Actor.ASYNC_GROUP, "source": Space.GLOBAL, "proxies": ()},
    "cp.async.bulk.global.shared::cta.bulk_group": {"actor": Actor.BULK_WRITE, "space": Space.GLOBAL},
    f"cp.async.bulk.shared::cluster.shared::cta.{ON_MBARRIER}": {"proxies": (Proxy.ASYNC_SHARED,)},
    "cp.async.bulk.wait_group.read": {"kind": Kind.COPY_GROUP, "actor": Actor.BULK_READ},
    "cp.async.bulk.prefetch.L2.global": {"kind": Kind.HINT, "reads": False},
    f"st.async.b32.{ON_MBARRIER}": {"kind": Kind.COPY, "actor": Actor.MBARRIER},
    "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16": {"holds_registers": True, "actor": Actor.WGMMA},
    "madc.lo.cc.u32": {"kind": Kind.COMPUTE, "reads_carry": True, "writes_carry": True},
}


@pytest.mark.parametrize("opcode", DECODED)
def test_the_manuals_defaults(opcode):
    effect = effect_of(opcode)
    assert effect.kind is not Kind.UNKNOWN
    assert {name: getattr(effect, name) for name in DECODED[opcode]} == DECODED[opcode]


def least_opcodes(row):
    operation = next((f".{one}" for one in row.operations.split() if one.isidentifier()), "")
    operation = operation or (".async" if row.operations else "")
    return [opcode + operation for opcode in row.opcodes.split()]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: least_opcodes(row)[0])
def test_no_row_hides_another_and_none_passes_a_new_modifier(row):
    for opcode in least_opcodes(row):
        effect = effect_of(opcode)
        assert (effect.kind, effect.actor, effect.result) == (
            row.effect.kind,
            row.effect.actor,
            row.effect.result,
        )
        if ANY not in (row.modifiers, row.operations):
            assert effect_of(f"{opcode}.novel").kind is Kind.UNKNOWN


@cache
def nodes():
    trees = {
        path.relative_to(SOURCE).as_posix(): ast.parse(path.read_text()) for path in SOURCE.rglob("*.py")
    }
    return [(file, node) for file, tree in trees.items() for node in ast.walk(tree)]


def test_modifiers_are_read_only_for_arithmetic_or_to_copy_an_instruction():
    arithmetic = {"folding", "simplify", "cleanup", "dataflow", "control", "uniformity"}
    copying = {"ops", "template", "inlining", "emission", "names", "rewriting"}
    readers = {
        Path(file).stem
        for file, node in nodes()
        if isinstance(node, ast.Attribute) and node.attr == "modifiers" and isinstance(node.ctx, ast.Load)
        if not file.startswith(("ptx/", "isa/", "native/", "model/effects/"))
    }
    assert readers - arithmetic - copying == set()


def test_every_option_that_is_asked_for_is_one_that_a_row_lists():
    asked = {
        node.args[0].value
        for file, node in nodes()
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "has"
        if "effect" in ast.unparse(node.func)
    }
    listed = "|".join(pattern for row in ROWS if row.modifiers != ANY for pattern in row.modifiers.split())
    assert len(asked) > 10
    assert [option for option in asked if not re.fullmatch(listed, option)] == []


def test_the_generic_passes_name_no_family_of_instructions():
    generic = ("lowering/analysis/", "lowering/passes/", "lowering/ir/", "bare/", "repair/placement/")
    families = {"wgmma", "wmma", "mma", "ldmatrix", "stmatrix", "mbarrier", "cp", "tensormap"}
    named = [
        (file, node.value)
        for file, node in nodes()
        if file.startswith(generic) and isinstance(node, ast.Constant) and node.value in families
    ]
    assert named == []
