"""A Triton driver whose launches go to warpsan. Triton compiles as it would for the GPU."""

import sys
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from triton import knobs
from triton.backends.nvidia.driver import CudaDriver
from triton.runtime import driver
from triton.runtime.autotuner import Autotuner

from warpsan.device.profile import WARP_SIZE, profile_of
from warpsan.errors import Unsupported
from warpsan.frameworks.session import session
from warpsan.frameworks.triton.launcher import Launcher, ptx_files

_REGISTERS = 32  # PTX fixes no number; programs divide by this one to size a persistent grid


def install(_: ModuleType) -> None:
    if knobs.runtime.interpret:
        session.gap("TRITON_INTERPRET is set, so Triton's kernels are interpreted and never launched")
    CudaDriver.is_active = staticmethod(lambda: True)
    driver._default = _Driver()
    driver.set_active(driver._default)
    knobs.runtime.kernel_load_start_hook.add(_note_files)
    # Every configuration runs, whatever was chosen on a GPU before, and no made-up timing is kept.
    for name, replacement in (
        ("do_bench", staticmethod(_run_once)),
        ("check_disk_cache", lambda self, key, configs, bench: bench()),
    ):
        getattr(Autotuner, name)
        setattr(Autotuner, name, replacement)


def _note_files(module: object, function: object, name: str, files: dict[str, str], key: str) -> None:
    ptx_files[key] = next(path for file, path in files.items() if file.endswith(".ptx"))


def _run_once(call: Callable[[], object], quantiles: Sequence[float], **_: object) -> list[float]:
    call()
    return [1.0] * len(quantiles)


class _Utilities:
    def load_binary(self, name: str, *_: object) -> tuple[object, ...]:
        return name, name, _REGISTERS, 0, profile_of(session.options).max_threads_per_block

    def unload_module(self, module: object) -> None:
        pass

    def get_device_properties(self, device: int) -> dict[str, int]:
        profile = profile_of(session.options)
        return {
            "max_shared_mem": profile.max_shared_bytes_per_block,
            "max_num_regs": profile.registers_per_multiprocessor,
            "multiprocessor_count": profile.multiprocessors,
            "warpSize": WARP_SIZE,
        }

    def fill_tma_descriptor_tiled(
        self, address: int, swizzle: int, element_bytes: int, kind: int, box: list[int], shape: list[int],
        strides: list[int], fill: int,
    ) -> bytes:  # fmt: skip
        from warpsan.driver.calls.tensor_maps import Tiling
        from warpsan.driver.status import CudaError

        outer = tuple(element_bytes * stride for stride in strides[-2::-1])
        tiling = Tiling(address, tuple(shape[::-1]), outer, tuple(box[::-1]), (1,) * len(box), 0, swizzle)
        try:
            return tiling.encode(kind, fill)
        except CudaError as error:
            raise Unsupported(f"a tensor descriptor is not valid: {error.reason}") from None

    fill_tma_descriptor = fill_tma_descriptor_tiled  # its name in 3.6

    def fill_tma_descriptor_im2col(self, *_: object) -> bytes:
        raise Unsupported("im2col tensor descriptors are not supported")


class _Driver(CudaDriver):  # type: ignore[misc]
    def __init__(self) -> None:
        self.utils, self.launcher_cls = _Utilities(), Launcher

    def get_current_device(self) -> int:
        return 0

    def set_current_device(self, device: object) -> None:
        pass

    def get_device_capability(self, device: object) -> tuple[int, int]:
        return session.capability

    def get_current_stream(self, device: object = None) -> int:
        torch: Any = sys.modules.get("torch")
        return int(torch.cuda.current_stream().cuda_stream) if torch else 0

    def get_empty_cache_for_benchmark(self) -> None:
        pass

    def clear_cache(self, cache: None) -> None:
        pass
