"""A loaded PTX module. Its text is parsed only if the cache lacks something that a launch needs."""

import ctypes
from functools import cached_property
from typing import TYPE_CHECKING

from warpsan import cache
from warpsan.device.memory import Allocated, GlobalMemory
from warpsan.device.program import Linked
from warpsan.errors import Unsupported
from warpsan.lowering.program import Program
from warpsan.model.results import Results
from warpsan.ptx.declarations import PARAMETERS, Declarations, Entry
from warpsan.source.frames import Stack

if TYPE_CHECKING:
    from warpsan.lowering.kernel import Kernel
    from warpsan.ptx.module import Module


class LoadedModule:
    def __init__(self, text: str, name: str, memory: GlobalMemory) -> None:
        self.text, self._name, self.memory = text, name, memory
        self._folder = f"modules/{cache.key(__name__, name, text)}"
        self.declarations: Declarations = cache.value(
            f"{self._folder}/declarations", lambda: self._parsed.declarations
        )
        self._variables: dict[str, Allocated] = {}
        self._flattened: dict[str, Kernel] = {}  # the latest, in case it needs tracking too
        self._kernels: dict[str, LoadedKernel] = {}

    @cached_property
    def _parsed(self) -> "Module":
        from warpsan.cache.eviction import trim_if_due
        from warpsan.ptx.module import parse

        trim_if_due()
        return parse(self.text, self._name)

    def program(self, kernel: str, tracked: bool) -> Program:
        def make() -> Program:
            from warpsan.lowering.encode.encoder import encode
            from warpsan.lowering.flatten import flatten

            if kernel not in self._flattened:
                self._flattened = {kernel: flatten(self._parsed, kernel)}
            return encode(self._flattened[kernel], self._name, tracked)

        return cache.value(f"{self._folder}/{cache.digest(kernel)}{'.tracked' * tracked}", make)

    def kernel(self, name: str) -> "LoadedKernel":
        if name not in self._kernels:
            self._kernels[name] = LoadedKernel(self, self.declarations.entries[name])
        return self._kernels[name]

    def variable(self, name: str) -> Allocated:
        if name not in self._variables:
            variable = self.declarations.variables[name]
            if variable.external:
                raise Unsupported(f"the variable `{name}` is defined in a file that was not linked in")
            self.move_variable(name, self.memory.allocate(variable.size, defined=True, space=variable.space))
        return self._variables[name]

    def move_variable(self, name: str, region: Allocated) -> None:
        variable = self.declarations.variables[name]
        self._variables[name] = region
        region.name = name
        ctypes.memmove(region.host, variable.initial, min(len(variable.initial), region.size))
        for offset, size, target, addend, shift in variable.relocations:
            value = (self.variable(target).address + addend) >> shift
            ctypes.memmove(region.host + offset, (value % 256**size).to_bytes(size, "little"), size)


class RunMode:
    """The settings that a kernel has turned out to need. Its later launches start with them."""

    def __init__(self, program: Program) -> None:
        self.serial = False
        self.filtering = program.filterable
        self.tracking = False
        self.sampling = True  # tracking the first blocks of a launch may be enough
        self.observing = bool(program.traits.scopes)
        self.steps_on_schedules = 0


class LoadedKernel:
    def __init__(self, module: LoadedModule, entry: Entry) -> None:
        self.module, self.entry = module, entry
        self.program = program = module.program(entry.name, False)
        self.static_shared_bytes = sum(size for _, _, size in program.shared)
        self.local_bytes = program.traits.local_bytes
        self.uses_dynamic_shared = program.dynamic_shared_name is not None
        self.specials = program.specials
        self.waits_for_dependency = "wait_for_dependency" in program.handlers
        self.mode = RunMode(program)
        self.parameters: Allocated | None = None  # made if the kernel takes their address
        self.reached: set[Stack] = set()
        self.reported_to: Results | None = None
        self._linked: dict[bool, Linked] = {}

    def record_coverage(self, linked: Linked, results: Results) -> None:
        news = [step for step, site in linked.unreached.items() if linked.is_reached(site)]
        self.reached.update(linked.unreached.pop(step).stack for step in news)
        if news or self.reported_to is not results:
            self.reported_to = results
            for site in linked.program.sites.values():
                for frame in site.stack if site.action else ():
                    results.reached[frame] = results.reached.get(frame) or site.stack in self.reached

    def linked(self, tracked: bool) -> Linked:
        if tracked not in self._linked:
            program = self.module.program(self.entry.name, True) if tracked else self.program
            self._linked[tracked] = Linked(program, tracked, self._address_of)
        return self._linked[tracked]

    def _address_of(self, symbol: str) -> int:
        if symbol != PARAMETERS:
            return self.module.variable(symbol).address
        if self.parameters is None:
            size = max(parameter.offset + parameter.size for parameter in self.entry.parameters)
            self.parameters = self.module.memory.allocate(size + -size % 16, defined=True, space="param")
        return self.parameters.address
