"""The built-in functions compute what the specification says."""

from math import prod

import numpy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from opencl_bench import needs_clang, needs_libclc, run

from warpsan.languages.llvm.builtins.library import is_barrier

pytestmark = needs_clang
TYPES = {"int": "i4", "uint": "u4", "long": "i8", "ulong": "u8", "float": "f4", "double": "f8"}
shapes = st.tuples(st.integers(1, 40), st.integers(1, 3), st.integers(1, 2))


def clean(*arguments, **launch):
    outcome = run(*arguments, **launch)
    assert outcome.causes == []
    return outcome.arrays


def evaluated(kind, expressions, inputs, block, grid=(1, 1, 1)):
    """A row for each work-item, whose own input is `x`."""
    stores = "".join(f"out[i * {len(expressions)} + {at}] = {one};\n" for at, one in enumerate(expressions))
    source = f"""kernel void k(global {kind}* in, global {kind}* out) {{
        size_t i = get_global_linear_id(); {kind} x = in[i]; {stores} }}"""
    inputs = numpy.array(inputs).astype(TYPES[kind])
    return clean(
        source, inputs, numpy.zeros((len(inputs), len(expressions)), inputs.dtype), block=block, grid=grid
    )[1]


@settings(max_examples=10)
@given(shapes, shapes)
def test_work_item_functions(block, grid):
    names = ("local_id", "group_id", "global_id", "local_size", "num_groups", "global_size", "global_offset")
    expressions = [f"get_{name}(x + {axis})" for axis in range(4) for name in names]
    expressions += ["get_local_linear_id()", "get_sub_group_id() * 32 + get_sub_group_local_id()"]
    sizes = [size * groups for size, groups in zip(block, grid, strict=True)]
    rows = evaluated("uint", expressions, [0] * prod(sizes), block, grid)
    z, y, x = numpy.unravel_index(range(prod(sizes)), sizes[::-1])
    wanted = []
    for index, size, groups in zip((x, y, z, 0 * x), (*block, 1), (*grid, 1), strict=True):
        wanted += [index % size, index // size, index, size, groups, size * groups, 0]
    wanted += [x % block[0] + block[0] * (y % block[1] + block[1] * (z % block[2]))] * 2
    assert (rows == numpy.stack(numpy.broadcast_arrays(*wanted), 1)).all()


@pytest.mark.parametrize("kind", TYPES)
@settings(max_examples=8)
@given(shapes, st.randoms(use_true_random=False))
def test_scans_and_broadcasts(kind, block, random):
    count = prod(block)
    inputs = numpy.array([random.randint(-1000, 1000) for _ in range(count)]).astype(TYPES[kind])
    limits = (
        (numpy.inf, -numpy.inf)
        if inputs.dtype.kind == "f"
        else (numpy.iinfo(inputs.dtype).max, numpy.iinfo(inputs.dtype).min)
    )
    operations = {"add": (numpy.add, 0), "min": (numpy.minimum, limits[0]), "max": (numpy.maximum, limits[1])}
    expressions, wanted = [], []
    for group, size in (("work_group", count), ("sub_group", 32), ("sub_group_non_uniform", 32)):
        parts = [inputs[start : start + size] for start in range(0, count, size)]
        for name, (operation, identity) in operations.items():
            scans = [operation.accumulate(part, dtype=inputs.dtype) for part in parts]
            expressions += [
                f"{group}_{form}_{name}(x)" for form in ("reduce", "scan_inclusive", "scan_exclusive")
            ]
            wanted.append([scan[-1] for scan in scans for _ in scan])
            wanted.append([value for scan in scans for value in scan])
            wanted.append([value for scan in scans for value in (identity, *scan[:-1])])
    expressions += [
        "work_group_broadcast(x, get_local_size(0) - 1, get_local_size(1) - 1, 0)",
        "sub_group_broadcast(x, 0)",
    ]
    wanted += [[inputs[block[0] * block[1] - 1]] * count, inputs[numpy.arange(count) & -32]]
    expressions += ["work_group_any(x == 7) != 0", "work_group_all(x != 7) != 0"]
    wanted += [[7 in inputs] * count, [7 not in inputs] * count]
    assert evaluated(kind, expressions, inputs, block).T.tolist() == [list(column) for column in wanted]


def test_functions_among_the_active_work_items():
    expressions = {
        "sub_group_ballot(x > 20).x": lambda lane: sum(1 << one for one in range(21, 32, 2)),
        "sub_group_elect()": lambda lane: lane == 1,
        "sub_group_broadcast_first(x)": lambda lane: 1,
        "sub_group_shuffle(x, 31 - x + 1)": lambda lane: 32 - lane,
        "sub_group_shuffle_xor(x, 2)": lambda lane: lane ^ 2,
        "sub_group_non_uniform_scan_inclusive_add(x)": lambda lane: sum(range(1, lane + 1, 2)),
        "sub_group_clustered_reduce_max(x, 8)": lambda lane: lane | 7,
        "sub_group_non_uniform_all(x & 1)": lambda lane: 1,
        "sub_group_ballot_exclusive_scan(sub_group_ballot(1))": lambda lane: lane // 2,
        "sub_group_ballot_find_msb(get_sub_group_lt_mask())": lambda lane: lane - 1,
    }
    rows = evaluated("uint", [f"x & 1 ? {one} : 0" for one in expressions], range(32), (32, 1, 1))
    assert rows[1::2].tolist() == [
        [value(lane) for value in expressions.values()] for lane in range(1, 32, 2)
    ]


@pytest.mark.parametrize("kind", ["int", "uint", "long", "ulong"])
@pytest.mark.parametrize(
    "spelling", ["atom_{}(&cells[{}], x)", "atomic_fetch_{}((global atomic_T*)&cells[{}], x)"]
)
def test_atomic_arithmetic(kind, spelling):
    operations = {"add": numpy.add, "sub": numpy.subtract, "min": numpy.minimum, "max": numpy.maximum}
    operations |= {"and": numpy.bitwise_and, "or": numpy.bitwise_or, "xor": numpy.bitwise_xor}
    calls = ";".join(
        spelling.format(name, at).replace("_T", f"_{kind}") for at, name in enumerate(operations)
    )
    source = f"""kernel void k(global {kind}* in, global {kind}* cells) {{
      {kind} x = in[get_global_id(0)]; {calls}; }}"""
    inputs = (numpy.arange(-20, 50) * 6 + 1).astype(TYPES[kind])
    cells = clean(source, inputs, numpy.full(7, 5, inputs.dtype), block=(35, 1, 1), grid=(2, 1, 1))[1]
    assert cells.tolist() == [
        one.reduce(inputs, initial=5, dtype=inputs.dtype) for one in operations.values()
    ]


def test_locks_of_every_kind_protect_plain_data():
    source = """kernel void k(global atomic_int* lock, global atomic_flag* flag, global atomic_float* sum,
                              global int* data) {
      int expected;
      do expected = 0;
      while (!atomic_compare_exchange_weak_explicit(lock, &expected, 1, memory_order_acquire,
                                                    memory_order_relaxed, memory_scope_device));
      data[0] += 1;
      atomic_store_explicit(lock, 0, memory_order_release);
      while (atomic_flag_test_and_set(flag));
      data[1] += 2;
      atomic_flag_clear(flag);
      float seen = atomic_load_explicit(sum, memory_order_relaxed);
      while (!atomic_compare_exchange_strong(sum, &seen, seen + 0.5f));
    }"""
    zeros = [numpy.zeros(2, kind) for kind in ("i4", "i4", "f4", "i4")]
    *_, total, data = clean(source, *zeros, block=(34, 1, 1), grid=(2, 1, 1))
    assert (total[0], data.tolist()) == (34, [68, 136])


def test_a_failed_compare_and_swap_only_reads():
    source = """kernel void k(global int* cell, global int* out) {
      if (get_local_id(0) == 40) *out = *cell + 1; else atomic_cmpxchg(cell, WANTED, 9); }"""
    cell, out, block = numpy.full(1, 3, "i4"), numpy.zeros(1, "i4"), (64, 1, 1)
    assert clean(source.replace("WANTED", "4"), cell, out, block=block)[1][0] == 4
    assert run(source.replace("WANTED", "3"), cell, out, block=block).causes == ["unordered"]


def test_an_atomic_whose_result_is_unused_orders_no_other():
    source = """kernel void k(global int* count, global int* out) {
      atomic_inc(count); if (get_local_id(0) == 3) *out = *count; }"""
    assert run(source, numpy.zeros(1, "i4"), numpy.zeros(1, "i4"), block=(4, 1, 1)).causes == ["unordered"]


@pytest.mark.parametrize(("reader", "causes"), [(1, []), (32, ["unordered"])])
@pytest.mark.parametrize(("fence", "flag"), [("sub_group", "work_group"), ("work_group", "sub_group")])
def test_a_sub_groups_scope_holds_only_its_own_work_items(reader, causes, fence, flag):
    source = f"""kernel void k(global atomic_int* flag, global int* data) {{
      if (get_local_id(0) == 0) {{
        data[0] = 6;
        atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_release, memory_scope_{fence});
        atomic_store_explicit(flag, 1, memory_order_relaxed, memory_scope_{flag});
      }} else if (get_local_id(0) == {reader}) {{
        while (!atomic_load_explicit(flag, memory_order_relaxed, memory_scope_{flag}));
        atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_acquire, memory_scope_{fence});
        data[1] = data[0] + 1;
      }} }}"""
    outcome = run(source, numpy.zeros(1, "i4"), numpy.zeros(2, "i4"), block=(64, 1, 1))
    assert (outcome.causes, outcome.arrays[1].tolist()) == (causes, [6, 7])


def test_work_group_functions_order_no_memory_but_pass_on_what_is_uninitialised():
    source = """kernel void k(global int* out) { local int tile[64]; int i = get_local_id(0); %s }"""
    racy = "tile[i] = i; work_group_reduce_add(i); out[i] = tile[63 - i];"
    unset = "if (i != 50) tile[i] = i; int sum = work_group_reduce_add(tile[i]); if (!i) *out = sum;"
    out = numpy.zeros(64, "i4")
    assert "unordered" in run(source % racy, out, block=(64, 1, 1)).causes
    assert run(source % unset, out, block=(64, 1, 1)).causes == ["uninitialised"]


@pytest.mark.parametrize(("kind", "size"), [("uchar", 1), ("short2", 4), ("float3", 16), ("double4", 32)])
def test_strided_copies_there_and_back(kind, size):
    source = f"""kernel void k(global {kind}* in, global {kind}* out) {{
      local {kind} tile[50];
      event_t event = async_work_group_strided_copy(tile, in, 50, 3, 0);
      wait_group_events(1, &event);
      event = async_work_group_strided_copy(out, tile, 50, 2, 0);
      wait_group_events(1, &event);
    }}"""
    inputs = numpy.random.default_rng(1).integers(0, 256, (150, size), "u1")
    out = clean(source, inputs, numpy.zeros((100, size), "u1"), block=(6, 6, 1))[1]
    assert (out[::2] == inputs[::3]).all()
    assert not out[1::2].any()


def agree(rows, wanted):
    numpy.testing.assert_allclose(rows.T, numpy.stack(numpy.broadcast_arrays(*wanted)), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("kind", ["float", "double"])
def test_maths_from_the_tables(kind):
    x = numpy.linspace(0.1, 2.9, 32).astype(TYPES[kind])
    wanted = {
        "sin(x) + exp(x)": numpy.sin(x) + numpy.exp(x),
        "native_log2((float)x)": numpy.log2(x),
        "native_recip((float)x)": 1 / x,
        "pown(x, 3)": x**3,
        "rsqrt((T4)x).w": x**-0.5,
        "clamp((T3)(x, 0, 9), (T)1, (T)2).x": x.clip(1, 2),
        "mad(x, x, floor(x))": x * x + numpy.floor(x),
        "convert_int4((T4)-x).y": numpy.trunc(-x),
        "convert_T(abs((char)-128)) + clz((short)1) + min(-1, 1) + min(-1u, 1u)": 143,
        "vload3(1, in).z": x[5],
    }
    agree(evaluated(kind, [one.replace("T", kind) for one in wanted], x, (32, 1, 1)), wanted.values())


@needs_libclc
def test_the_rest_comes_from_libclc():
    x = numpy.linspace(0.1, 2.9, 32).astype("f4")
    wanted = {
        "dot((float4)x, (float4)(1, 2, 3, 4))": 10 * x,
        "length(normalize((float3)(x, 1, 2)))": 1,
        "convert_uchar_sat_rte(x * 100)": numpy.rint(x * 100).clip(0, 255),
        "select(x, -x, isgreater(x, 1.f))": numpy.where(x > 1, -x, x),
        "({ float whole, part = fract(x, &whole); 10 * whole + part; })": 10 * (x // 1) + x % 1,
        "shuffle((float4)(1, x, 3, 4), (uint2)(3, 1)).y": x,
        "rotate(0x80000001u, 1u) + mul_hi(1 << 30, 8)": 5,
    }
    agree(evaluated("float", list(wanted), x, (32, 1, 1)), wanted.values())


def test_halves_are_stored_and_loaded():
    source = """kernel void k(global half* halves, global float* out) {
      vstore_half4((float4)(1, 2.5f, -3, 4), 1, halves); vstore2(vloada_half3(1, halves).yz, 1, out); }"""
    halves, out = clean(source, numpy.zeros(8, "f2"), numpy.zeros(4, "f4"))
    assert (halves[4:].tolist(), out.tolist()) == ([1, 2.5, -3, 4], [0, 0, 2.5, -3])


def test_printf():
    source = r"""kernel void k() {
      printf("%d %s %.1v4hlf %v2hhd %v3hlx %ld %.2f\n", 7, "it", (float4)(1, 2, 3, 4), (char2)(-1, 2),
             (uint3)(10, 11, 12), -5L, 0.25f); }"""
    assert run(source).output == b"7 it 1.0,2.0,3.0,4.0 -1,2 a,b,c -5 0.25\n"


def test_only_calls_that_a_whole_group_makes_are_barriers():
    together = ("_Z7barrierj", "_Z21work_group_reduce_addf", "_Z22__spirv_ControlBarrieriii")
    assert all(map(is_barrier, together))
    assert not any(map(is_barrier, ("barrier", "_Z9mem_fencej", "_Z17sub_group_shuffleij")))


@pytest.mark.parametrize(("semantics", "causes"), [(0x110, []), (0x210, ["unordered"])])
def test_spirvs_spellings(semantics, causes):
    declared = ("void ControlBarrier(int, int, int)", "ulong BuiltInLocalInvocationId(int)")
    declared += tuple(f"int Atomic{name}(global int*, int, int, int)" for name in ("IAdd", "SMin"))
    declared += ("int AtomicCompareExchange(global int*, int, int, int, int, int)",)
    source = "".join(f"__attribute__((overloadable)) {one.replace(' ', ' __spirv_', 1)};" for one in declared)
    source += f"""kernel void k(global int* out) {{
      local int tile[64];
      int i = __spirv_BuiltInLocalInvocationId(0);
      tile[i] = i;
      __spirv_ControlBarrier(2, 2, {semantics});
      __spirv_AtomicIAdd(out, 1, 0, tile[63 - i]);
      __spirv_AtomicSMin(out + 1, 1, 0, -i);
      __spirv_AtomicCompareExchange(out + 2, 1, 0x208, 0, 5, 0);
    }}"""
    outcome = run(source, numpy.zeros(3, "i4"), block=(64, 1, 1))
    assert outcome.causes == causes
    assert causes or outcome.arrays[0].tolist() == [2016, -63, 5]
