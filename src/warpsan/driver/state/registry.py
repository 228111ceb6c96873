"""The kernels and variables that a program registers as it starts. Nothing is read or loaded until used."""

from typing import TYPE_CHECKING, NamedTuple

from warpsan import cache
from warpsan.device import profile
from warpsan.driver.host.fatbin import ptx_texts
from warpsan.driver.state import conditions
from warpsan.driver.state.allocations import Kind
from warpsan.driver.status import CudaError, ErrorCode
from warpsan.errors import BadInput, Unsupported
from warpsan.options import Dim3

if TYPE_CHECKING:
    from warpsan.device.memory import Allocated
    from warpsan.device.module import LoadedKernel, LoadedModule
    from warpsan.driver.state.process import Thread

AMD_SHARED_BYTES = 64 * 1024  # with no need to opt in
REBUILD_FLAGS = "warpsan-nvcc, or with -cudart shared -arch=sm_90 -lineinfo"


class RegisteredVariable(NamedTuple):
    binary: int  # the address of its fat binary's wrapper, which also serves as the binary's handle
    name: int  # the address of its name


class Registry:
    """Addresses in the program, so it holds for a forked child too."""

    def __init__(self, parent: "Registry | None" = None) -> None:
        self.kernels: dict[int, RegisteredVariable] = dict(parent.kernels) if parent else {}
        self.variables: dict[int, RegisteredVariable] = dict(parent.variables) if parent else {}
        self.managed: dict[int, RegisteredVariable] = (
            dict(parent.managed) if parent else {}
        )  # by the host's pointer


class RegisteredKernel:
    """A registered kernel, with the attributes that the program may set."""

    def __init__(self, module: "LoadedModule", name: str, name_address: int) -> None:
        self.module = module
        self.name_address = name_address
        self.entry = module.declarations.entries[name]
        self.dynamic_shared_limit: int | None = None
        self.usual_shared_bytes = profile.SHARED_BYTES_PER_BLOCK
        self.carveout = -1
        self.required_cluster = list(self.entry.cluster or (0, 0, 0))
        self.allows_large_clusters = False
        self.cluster_policy = 0

    @property
    def largest_cluster(self) -> int:
        return profile.MAX_CLUSTER_BLOCKS if self.allows_large_clusters else profile.PORTABLE_CLUSTER_BLOCKS

    def cluster(self, grid: Dim3, asked: Dim3 | None) -> Dim3:
        """The shape that a launch gets if it asks for this one."""
        x, y, z = self.required_cluster
        entry = self.entry._replace(cluster=(x, y, z) if x or y or z else None)
        cluster = asked or entry.cluster
        if reason := profile.cluster_error(entry, grid, cluster, self.largest_cluster):
            raise CudaError(ErrorCode.INVALID_CLUSTER_SIZE, reason + self.where)
        return cluster or (1, 1, 1)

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
        return max(0, self.usual_shared_bytes - self.kernel.static_shared_bytes)

    def blocks_per_multiprocessor(self, threads: int, dynamic_shared_bytes: int) -> int:
        if dynamic_shared_bytes > self.max_dynamic_shared_bytes:
            return 0
        shared_bytes = self.kernel.static_shared_bytes + dynamic_shared_bytes
        return profile.blocks_per_multiprocessor(threads, shared_bytes)


class Loader:
    """What has been loaded from the registry on to one device."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._modules: dict[int, LoadedModule] = {}
        self._functions: dict[RegisteredVariable, RegisteredKernel] = {}
        self._variables: dict[RegisteredVariable, Allocated] = {}
        self._managed: dict[int, Allocated] = {}  # the host names a managed variable by its own address

    def unload(self, binary: int) -> None:
        """Another library may be loaded at the same address."""
        self._modules.pop(binary, None)
        self._functions = {key: item for key, item in self._functions.items() if key.binary != binary}
        self._variables = {key: item for key, item in self._variables.items() if key.binary != binary}

    def function(self, thread: "Thread", address: int, missing: ErrorCode) -> RegisteredKernel:
        if (symbol := self._registry.kernels.get(address)) is None:
            if from_the_driver := thread.process.streams.get(address, RegisteredKernel):
                return from_the_driver
            raise CudaError(missing, "it was given no kernel")
        if symbol not in self._functions:
            name = thread.read_string(symbol.name)
            holder = self.module(thread, symbol.binary)
            if name not in holder.declarations.entries:
                raise CudaError(ErrorCode.INVALID_DEVICE_FUNCTION, f"the program's PTX has no kernel {name}")
            function = self._functions[symbol] = RegisteredKernel(holder, name, symbol.name)
            if thread.process.options.is_amd:
                function.usual_shared_bytes = AMD_SHARED_BYTES
        return self._functions[symbol]

    def variable(self, thread: "Thread", address: int) -> "Allocated":
        if address in self._managed:
            return self._managed[address]
        if (symbol := self._registry.variables.get(address)) is None:
            raise CudaError(ErrorCode.INVALID_SYMBOL, "it was given no __device__ or __constant__ variable")
        if symbol not in self._variables:
            name = thread.read_string(symbol.name)
            self._variables[symbol] = _definer(self.module(thread, symbol.binary), name).variable(name)
        return self._variables[symbol]

    def module(self, thread: "Thread", binary: int) -> "LoadedModule":
        if binary not in self._modules:
            self._modules[binary] = self._load(thread, binary)
            for pointer, symbol in self._registry.managed.items():
                if symbol.binary == binary:
                    self._share(thread, pointer, symbol)
        return self._modules[binary]

    def _load(self, thread: "Thread", binary: int) -> "LoadedModule":
        process = thread.process
        texts = ptx_texts(thread.link, binary, process.architecture)
        if not texts:
            raise BadInput(f"{process.name} has no PTX for its kernels; rebuild it with {REBUILD_FLAGS}")
        return self.load_texts(thread, texts)

    def load_texts(self, thread: "Thread", texts: list[str]) -> "LoadedModule":
        process = thread.process
        if not any(".loc" in text.replace(".local", "") for text in texts if ".entry" in text):
            process.remark(f"{process.name} has no line information; rebuild it with -lineinfo")
        if any(conditions.SETTER in text for text in texts):
            texts = [*texts, conditions.SETTER_PTX]
        return process.device.load(linked(texts), f"{process.name}.ptx")

    def _share(self, thread: "Thread", pointer: int, symbol: RegisteredVariable) -> None:
        name = thread.read_string(symbol.name)
        module = _definer(self._modules[symbol.binary], name)
        size = module.declarations.variables[name].size
        region = thread.process.allocations.share(thread, size, Kind.MANAGED_VARIABLE, name=name)
        module.move_variable(name, region)
        self._managed[region.address] = region
        thread.link.put(pointer, "<Q", region.address)


def linked(texts: list[str]) -> str:
    def make() -> str:
        from warpsan.ptx.linking import link

        return link(texts)

    if len(texts) == 1:
        return texts[0]
    return cache.value(f"modules/{cache.key(__name__, *texts)}/linked", make)


def _definer(module: "LoadedModule", name: str) -> "LoadedModule":
    if (variable := module.declarations.variables.get(name)) and not variable.external:
        return module
    raise Unsupported(f"the variable {name} is defined in no PTX of the program")
