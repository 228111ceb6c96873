import ctypes
from itertools import combinations, product

from hypothesis import given
from hypothesis import strategies as st

from warpsan.device.memory import GlobalMemory
from warpsan.frameworks.host_arrays import HostArray, HostArrays
from warpsan.model.origins import Array
from warpsan.report.places import array_element

BUFFER = ctypes.create_string_buffer(512)
STEPS = st.tuples(st.integers(0, 255), st.integers(1, 64), st.booleans(), st.booleans())


class Owner:
    pass


@given(st.lists(STEPS, max_size=12))
def test_kernels_see_every_live_array_and_the_same_overlaps_as_the_host(steps):
    memory = GlobalMemory(1 << 30)
    arrays, live = HostArrays(memory), []
    for offset, size, at_own_address, is_kept in steps:
        start = ctypes.addressof(BUFFER) + offset
        live.append((HostArray(start, start, size, Owner()), at_own_address))
        arrays.register(live[-1][0], at_own_address=at_own_address)
        if not is_kept:
            live.pop()
    for array, at_own_address in live:
        address = arrays.address(array)
        region = memory.find(address)
        assert region is memory.find(address + array.size - 1)
        assert region.host + address - region.address == array.start
        assert address % 16 == array.start % 16
        assert address == array.start or not at_own_address
    for (one, _), (other, _) in combinations(live, 2):
        if one.start < other.start + other.size and other.start < one.start + one.size:
            assert arrays.address(one) - arrays.address(other) == one.start - other.start


def test_an_array_is_released_with_its_owner():
    memory, start = GlobalMemory(1 << 30), ctypes.addressof(BUFFER)
    arrays, array = HostArrays(memory), HostArray(start, start, 8, Owner())
    arrays.register(array)
    address = arrays.address(array)
    del array
    arrays.register(HostArray(start, start, 4, Owner()))
    assert memory.find(address) is None


@given(st.lists(st.integers(1, 4), min_size=1, max_size=4), st.randoms(), st.integers(0, 2))
def test_an_offset_is_named_by_its_index_in_any_layout(shape, random, padding):
    strides, step = [0] * len(shape), 4
    for axis in random.sample(range(len(shape)), len(shape)):
        strides[axis], step = step, step * (shape[axis] + padding)
    array = Array("x", 4, tuple(shape), tuple(strides))
    for index in product(*map(range, shape)):
        offset = sum(at * stride for at, stride in zip(index, strides, strict=True))
        assert array_element(array, offset + 1) == f"`x{list(index)}`"
    assert array_element(array, step) == f"element {step // 4} of `x`"
    assert array_element(array, -4) == "element -1 of `x`"
