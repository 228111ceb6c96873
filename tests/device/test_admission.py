import ast
import ctypes
from pathlib import Path

import pytest

import warpsan
from warpsan import api
from warpsan.device.admission import LaunchRefused, Limit, admit
from warpsan.device.device import Device
from warpsan.device.launch import Launch
from warpsan.device.profile import H100, profile_of
from warpsan.driver.calls.dispatch import dispatch
from warpsan.driver.standin.protocol import ARGUMENT_WORDS, NAME_BYTES
from warpsan.driver.status import ErrorCode
from warpsan.frameworks.in_process.process import LocalLink, LocalProcess, LocalThread
from warpsan.frameworks.session import LaunchError, session
from warpsan.model.results import Results
from warpsan.options import Options
from warpsan.ptx.declarations import Entry

SOURCE = Path(warpsan.__file__).parent
CLASH = "__global__ void clash(int *out) { out[0] = blockIdx.x * blockDim.x + threadIdx.x; }\n"
PTX = """.version 8.0
.target sm_90
.address_size 64
.entry clash() { .shared .u32 cell; .reg .b32 %t; mov.u32 %t, %tid.x; st.shared.u32 [cell], %t; ret; }
"""
ANY = Entry("kernel", ())
TOO_LARGE = pytest.mark.parametrize("blocks", [17, 32])


def shaped(grid=1, block=32, **rest):
    return Launch((grid, 1, 1), (block, 1, 1), b"", **rest)


def clustered(blocks):
    return shaped(blocks, cluster=(blocks, 1, 1))


@pytest.mark.parametrize(
    ("entry", "largest", "past", "limit"),
    [
        (ANY, shaped(2**31 - 1), shaped(2**31), Limit.SHAPE),
        (ANY, shaped(1), shaped(0), Limit.SHAPE),
        (ANY, Launch((1, 1, 1), (32, 32, 1), b""), Launch((1, 1, 1), (32, 33, 1), b""), Limit.SHAPE),
        (ANY._replace(max_threads=128), shaped(block=128), shaped(block=129), Limit.SHAPE),
        (ANY._replace(required_block=(64, 1, 1)), shaped(block=64), shaped(block=32), Limit.SHAPE),
        (ANY, shaped(shared_bytes=226 << 10), shaped(shared_bytes=(226 << 10) + 1), Limit.SHARED_MEMORY),
        (ANY, clustered(16), clustered(17), Limit.CLUSTER),
        (ANY._replace(max_cluster_blocks=4), clustered(4), clustered(5), Limit.CLUSTER),
        (ANY._replace(cluster=(2, 1, 1)), shaped(4), shaped(3), Limit.CLUSTER),
        (ANY._replace(cluster=(2, 1, 1)), clustered(2), clustered(4), Limit.CLUSTER),
        (ANY._replace(explicit_cluster=True), clustered(1), shaped(1), Limit.CLUSTER),
        (ANY, shaped(264, 1024, cooperative=True), shaped(265, 1024, cooperative=True), Limit.RESIDENCY),
    ],
)
def test_each_limit_is_exact(entry, largest, past, limit):
    assert admit(H100, entry, largest, 1024).cluster == (entry.cluster or max(largest.cluster, (1, 1, 1)))
    with pytest.raises(LaunchRefused) as refusal:
        admit(H100, entry, past, 1024)
    assert refusal.value.limit is limit


@pytest.mark.parametrize(
    ("arch", "wave_size", "shared_kib"),
    [
        ("sm_75", 32, 48),
        ("sm_90a", 32, 48),
        ("gfx90a:tgsplit", 64, 64),
        ("gfx1100", 32, 64),
        ("gfx1100:wavefrontsize64", 64, 64),
        ("gfx1100:wavefrontsize64-", 32, 64),
        ("gfx1201:wavefrontsize32-:cumode", 64, 64),
    ],
)
def test_the_options_choose_the_profile(arch, wave_size, shared_kib):
    profile = profile_of(Options(arch=arch))
    assert (profile.wave_size, profile.shared_bytes_per_block >> 10) == (wave_size, shared_kib)
    assert profile_of(Options(arch=arch, multiprocessors=3)) == profile._replace(multiprocessors=3)


def callers_of(name):
    return {
        path.relative_to(SOURCE).as_posix()
        for path in SOURCE.rglob("*.py")
        if f"{name}(" in (text := path.read_text())
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.Call) and f".{ast.unparse(node.func)}".endswith(f".{name}")
    }


def test_the_only_way_to_the_engine_is_a_devices_launch():
    assert callers_of("worker_pool") == {"device/device.py", "device/transaction.py"}
    assert callers_of("pool.execute") == {"device/transaction.py"}
    assert callers_of("Transaction") == {"device/device.py"}


@TOO_LARGE
def test_a_device_refuses_before_anything_runs(blocks):
    device = Device(Options(), Results())
    with pytest.raises(LaunchRefused):
        device.launch(device.load(PTX, "clash.ptx").kernel("clash"), clustered(blocks))
    assert not device.results.launches


@pytest.fixture(scope="module")
def clash(tmp_path_factory):
    path = tmp_path_factory.mktemp("admission") / "clash.cu"
    path.write_text(CLASH)
    return path


def test_the_largest_cluster_runs(clash):
    assert api.check(clash, grid=32, block=32, cluster=16).verdict == "hazard"


@TOO_LARGE
@pytest.mark.parametrize("command", ["check", "prove", "fix", "launch"])
def test_each_command_refuses_a_cluster_that_is_too_large(clash, command, blocks):
    with pytest.raises(api.BadInput, match=f"the cluster has {blocks} blocks, and must have from 1 to 16"):
        getattr(api, command)(clash, *[None] * (command == "launch"), grid=blocks, block=32, cluster=blocks)


@TOO_LARGE
def test_a_frameworks_launch_is_refused(blocks):
    results = Results()
    with session.diverted(Options(), results), pytest.raises(LaunchError):
        session.launch(session.load(PTX, "clash.ptx"), "clash", clustered(blocks), lambda finding: finding)
    [gap] = results.gaps
    assert f"did not run: the cluster has {blocks} blocks" in gap and not results.launches


@TOO_LARGE
def test_the_driver_refuses_even_a_kernel_that_opted_in(blocks):
    thread = LocalThread(LocalProcess(), LocalLink())

    def call(name, *arguments):
        words = [one if isinstance(one, int) else ctypes.addressof(one) for one in arguments]
        stack = (ctypes.c_uint64 * (1 + ARGUMENT_WORDS))(0, *words)
        dispatch(thread, name.encode().ljust(NAME_BYTES, b"\0") + bytes(stack))
        return thread.link.result

    module, kernel, text = ctypes.c_uint64(), ctypes.c_uint64(), ctypes.create_string_buffer
    call("cuModuleLoadData", module, text(PTX.encode()))
    call("cuModuleGetFunction", kernel, module.value, text(b"clash"))
    assert call("cuFuncSetAttribute", kernel.value, 14, 1) == ErrorCode.SUCCESS
    attribute = (ctypes.c_uint32 * 18)(4, 0, blocks, 1, 1)
    configuration = (ctypes.c_uint64 * 7)(blocks | 1 << 32, 1 | 32 << 32, 1 | 1 << 32)
    configuration[5:] = ctypes.addressof(attribute), 1
    assert call("cuLaunchKernelEx", configuration, kernel.value) == ErrorCode.INVALID_CLUSTER_SIZE
    assert call("cudaLaunchKernelExC", configuration, kernel.value) == ErrorCode.INVALID_CLUSTER_SIZE
    news = session.news.take()
    assert f"{blocks} blocks, and must have from 1 to 16" in news.gaps[0] and not news.launches
