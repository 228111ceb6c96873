"""The kernels and variables that a program registers as it starts. Nothing is read or loaded until used."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from warpsan import cache
from warpsan.device.admission import LaunchRefused, Limit, admit, cluster_shape
from warpsan.device.launch import Launch
from warpsan.driver.host.fatbin import ptx_texts
from warpsan.driver.host.link import Link
from warpsan.driver.state.allocations import Allocations, MemoryKind
from warpsan.driver.status import CudaError, ErrorCode
from warpsan.errors import BadInput, Unsupported
from warpsan.options import Dim3, Options
from warpsan.ptx.declarations import Entry

if TYPE_CHECKING:
    from warpsan.device.device import Device
    from warpsan.device.memory import Allocated
    from warpsan.device.module import LoadedKernel, LoadedModule

REBUILD_FLAGS = "warpsan-nvcc, or with -cudart shared -arch=sm_90 -lineinfo"

_REFUSALS = {
    Limit.CLUSTER: ErrorCode.INVALID_CLUSTER_SIZE,
    Limit.SHAPE: ErrorCode.INVALID_VALUE,
    Limit.SHARED_MEMORY: ErrorCode.INVALID_VALUE,
    Limit.RESIDENCY: ErrorCode.COOPERATIVE_LAUNCH_TOO_LARGE,
}
_SETTER = "cudaGraphSetConditional"
# The driver supplies this function. Its store is plain, since CUDA leaves racing calls undefined.
_SETTER_PTX = f""".version 8.0
.target sm_75
.address_size 64
.visible .func {_SETTER}(.param .b64 handle, .param .b32 value)
{{
  .reg .b64 %address;
  .reg .b32 %word;
  ld.param.u64 %address, [handle];
  ld.param.u32 %word, [value];
  st.global.u32 [%address], %word;
  ret;
}}
"""


class RegisteredSymbol(NamedTuple):
    binary: int  # the address of its fat binary's wrapper, which also serves as the binary's handle
    name: int  # the address of its name


class Registry:
    """Addresses in the program, so it holds for a forked child too."""

    def __init__(self, parent: "Registry | None" = None) -> None:
        self.kernels: dict[int, RegisteredSymbol] = dict(parent.kernels) if parent else {}
        self.variables: dict[int, RegisteredSymbol] = dict(parent.variables) if parent else {}
        self.managed: dict[int, RegisteredSymbol] = dict(parent.managed) if parent else {}  # by pointer


class RegisteredKernel:
    """A registered kernel, with the attributes that the program may set."""

    def __init__(self, device: "Device", module: "LoadedModule", name: str, name_address: int) -> None:
        self.device, self.module = device, module
        self.name_address = name_address
        self.entry = module.declarations.entries[name]
        self.dynamic_shared_limit: int | None = None
        self.carveout = -1
        self.required_cluster = list(self.entry.cluster or (0, 0, 0))
        self.allows_large_clusters = False
        self.cluster_policy = 0

    def admit(self, launch: Launch) -> Launch:
        try:
            return admit(
                self.device.profile, self._entry_as_set(), launch, self.kernel.static_shared_bytes,
                self.max_dynamic_shared_bytes, large_clusters=self.allows_large_clusters,
            )  # fmt: skip
        except LaunchRefused as refusal:
            raise self._error(refusal) from None

    def cluster(self, launch: Launch) -> Dim3:
        profile, entry = self.device.profile, self._entry_as_set()
        try:
            return cluster_shape(profile, entry, launch, large_clusters=self.allows_large_clusters)
        except LaunchRefused as refusal:
            raise self._error(refusal) from None

    def _entry_as_set(self) -> Entry:
        x, y, z = self.required_cluster
        return self.entry._replace(cluster=(x, y, z)) if x or y or z else self.entry

    def _error(self, refusal: LaunchRefused) -> CudaError:
        return CudaError(_REFUSALS[refusal.limit], f"{refusal}{self.where}")

    @property
    def where(self) -> str:
        frame = self.entry.frame
        return f" (the kernel is at {frame.file}:{frame.line})" if frame else ""

    @property
    def kernel(self) -> "LoadedKernel":
        return self.module.kernel(self.entry.name)

    @property
    def max_dynamic_shared_bytes(self) -> int:
        if self.dynamic_shared_limit is not None:
            return self.dynamic_shared_limit
        return max(0, self.device.profile.shared_bytes_per_block - self.kernel.static_shared_bytes)

    def occupancy(self, threads: int, dynamic_shared_bytes: int) -> int:
        if dynamic_shared_bytes > self.max_dynamic_shared_bytes:
            return 0
        return self.device.profile.occupancy(threads, self.kernel.static_shared_bytes + dynamic_shared_bytes)


class Loader:
    """What has been loaded from the registry on to one device."""

    def __init__(
        self, registry: Registry, program: str, device: "Device", allocations: Allocations,
        load: Callable[[list[str]], "LoadedModule"],
    ) -> None:  # fmt: skip
        self._registry, self._program = registry, program
        self._device, self._allocations, self._load = device, allocations, load
        self._modules: dict[int, LoadedModule] = {}
        self._functions: dict[RegisteredSymbol, RegisteredKernel] = {}
        self._variables: dict[RegisteredSymbol, Allocated] = {}
        self._managed: dict[int, Allocated] = {}  # the host names a managed variable by its own address

    def unload(self, binary: int) -> None:
        """Another library may be loaded at the same address."""
        self._modules.pop(binary, None)
        self._functions = {key: item for key, item in self._functions.items() if key.binary != binary}
        self._variables = {key: item for key, item in self._variables.items() if key.binary != binary}

    def kernel(self, link: Link, stub: int) -> RegisteredKernel:
        symbol = self._registry.kernels[stub]
        if symbol not in self._functions:
            name = link.read_string(symbol.name)
            holder = self.module(link, symbol.binary)
            if name not in holder.declarations.entries:
                raise CudaError(ErrorCode.INVALID_DEVICE_FUNCTION, f"the program's PTX has no kernel {name}")
            self._functions[symbol] = RegisteredKernel(self._device, holder, name, symbol.name)
        return self._functions[symbol]

    def variable(self, link: Link, address: int) -> "Allocated":
        if address in self._managed:
            return self._managed[address]
        if (symbol := self._registry.variables.get(address)) is None:
            raise CudaError(ErrorCode.INVALID_SYMBOL, "it was given no __device__ or __constant__ variable")
        if symbol not in self._variables:
            name = link.read_string(symbol.name)
            self._variables[symbol] = _definer(self.module(link, symbol.binary), name).variable(name)
        return self._variables[symbol]

    def module(self, link: Link, binary: int) -> "LoadedModule":
        if binary not in self._modules:
            if not (texts := ptx_texts(link, binary, architecture(self._device.options))):
                raise BadInput(f"{self._program} has no PTX for its kernels; rebuild it with {REBUILD_FLAGS}")
            self._modules[binary] = self._load(texts)
            for pointer, symbol in self._registry.managed.items():
                if symbol.binary == binary:
                    self._share(link, pointer, symbol)
        return self._modules[binary]

    def _share(self, link: Link, pointer: int, symbol: RegisteredSymbol) -> None:
        name = link.read_string(symbol.name)
        module = _definer(self._modules[symbol.binary], name)
        size = module.declarations.variables[name].size
        region = self._allocations.share(link, size, MemoryKind.MANAGED_VARIABLE, name=name)
        module.move_variable(name, region)
        self._managed[region.address] = region
        link.put(pointer, "<Q", region.address)


def architecture(options: Options) -> int:
    """The newest whose PTX is taken from a fat binary, such as 90."""
    return int("".join(filter(str.isdigit, options.nvidia_arch)) or 0)


def with_driver_functions(texts: list[str]) -> list[str]:
    return [*texts, _SETTER_PTX] if any(_SETTER in text for text in texts) else texts


def linked(texts: list[str]) -> str:
    def make() -> str:
        from warpsan.ptx.linking import link

        return link(texts)

    if len(texts) == 1:
        return texts[0]
    return cache.value(f"modules/{cache.key('warpsan.ptx.linking', *texts)}/linked", make)


def _definer(module: "LoadedModule", name: str) -> "LoadedModule":
    if (variable := module.declarations.variables.get(name)) and not variable.external:
        return module
    raise Unsupported(f"the variable {name} is defined in no PTX of the program")
