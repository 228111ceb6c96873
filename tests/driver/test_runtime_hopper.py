import ctypes
import sys

import pytest
from runtime_support import assert_clean, executable, run

from warpsan.device.device import Device
from warpsan.engine.core.tensor_map import ELEMENT_TYPES, TensorMap


@pytest.fixture(scope="module")
def program():
    return executable("hopper.cu", arch="sm_90a")


def test_a_launch_gets_its_cluster_from_any_source(program, monkeypatch):
    shapes, launch = [], Device.launch

    def spy(device, kernel, wanted, describe):
        shapes.append(wanted.cluster)
        assert kernel.module.declarations.target == "sm_90a"
        return launch(device, kernel, wanted, describe)

    monkeypatch.setattr(Device, "launch", spy)
    assert_clean(run(program, "clusters", arch="sm_90a"))
    assert shapes == [(2, 3, 1), (2, 2, 1), (16, 1, 1), (3, 1, 1)]


def test_bad_clusters_are_refused_with_the_reason(program):
    results = run(program, "bad_clusters")
    assert not results.failures and not results.launches
    for gap, reason in zip(results.gaps, ["divide", "16 blocks", "0 blocks", "requires"], strict=True):
        assert "cudaErrorInvalidClusterSize" in gap and reason in gap


def test_cluster_queries(program, capfd):
    run(program, "cluster_queries", multiprocessors=7)
    assert capfd.readouterr().out == "3 8 1 2\n"


def test_a_tensor_map_is_in_the_engines_layout(program, capfd):
    assert not run(program, "tensor_map").failures
    storage = ctypes.create_string_buffer(bytes.fromhex(capfd.readouterr().out))
    made = TensorMap(ctypes.addressof(storage))
    assert (made.global_address, made.rank, ELEMENT_TYPES[made.elemtype]) == (0x4560, 1, "bf16")
    assert (made.global_stride[0], made.swizzle_mode, made.fill_mode) == (208, 2, 1)
    rows = [[array[0], array[1]] for array in (made.global_dim, made.box_dim, made.element_stride)]
    assert rows == [[100, 9], [32, 7], [1, 3]]


def test_each_bad_tensor_map_gets_its_own_reason(program):
    results = run(program, "bad_tensor_maps")
    assert not results.failures
    assert sum("returned CUDA_ERROR_INVALID_VALUE: " in remark for remark in results.remarks) == 10


def test_driver_queries(program, capfd):
    run(program, "driver_queries")
    assert capfd.readouterr().out == "9, CUDA_ERROR_INVALID_DEVICE, invalid argument\n"


@pytest.mark.parametrize(
    ("scenario", "name"), [("other_entry_point", "cuIpcGetMemHandle"), ("im2col", "cuTensorMapEncodeIm2col")]
)
def test_other_driver_functions_are_named(program, scenario, name):
    [gap] = run(program, scenario).gaps
    assert name in gap


def test_opening_the_driver_by_hand_is_inconclusive():
    [gap] = run(sys.executable, "-c", "import ctypes; ctypes.CDLL('libcuda.so.1')").gaps
    assert "driver API" in gap
