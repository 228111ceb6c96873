"""The functions that a kernel may call without defining them. Their effects can be undone with the run."""

from collections.abc import Callable
from functools import partial

from warpsan.device.memory import Allocated, GlobalMemory
from warpsan.engine.core.codes import Status
from warpsan.engine.core.ops import CallOp, Op
from warpsan.engine.core.state import Worker
from warpsan.engine.library import entry
from warpsan.lowering.program import CallOperand, Program
from warpsan.native.abi import LANES, TAINT_OFFSET
from warpsan.native.dialect import U32, Ptr

OUTPUT_LIMIT = 256 << 20  # bytes in one launch; a GPU's buffer overflows long before


def _undefined(name: str) -> str:
    from warpsan.source.mangling import function_name

    if name.startswith(("cuda", "__cuda")):
        return f"device code calls `{name}`, and warpsan has no device runtime to launch kernels from kernels"
    where = "is not defined in the files that were checked"
    return f"the device function `{function_name(name).plain}` {where}"


class Heap:
    """What kernels have allocated and not yet freed."""

    def __init__(self, memory: GlobalMemory) -> None:
        self.memory = memory
        self.live: dict[int, Allocated] = {}

    def map(self, region: Allocated) -> None:
        self.live[region.address] = region
        self.memory.map(region)

    def unmap(self, region: Allocated) -> None:
        del self.live[region.address]
        self.memory.unmap(region)


class SystemCalls:
    """For one run."""

    def __init__(self, program: Program, heap: Heap, coordinates: Callable[[int], str]) -> None:
        self._program, self._heap, self._coordinates = program, heap, coordinates
        self._first_address = self._next_address = heap.memory.next_address
        self._changes: list[tuple[Allocated, bool]] = []  # true for an allocation
        self.output = bytearray()
        self.errors = bytearray()
        self.unsupported = ""
        self.invalid_frees: list[tuple[int, int, int]] = []  # step, thread, address

    def serve(self, worker: Worker) -> None:
        op, warp, lanes = worker.call, worker.call_warp, worker.call_lanes
        worker.call = CallOp(0)
        call = self._program.calls[op.site]
        registers, first_thread = warp.registers, warp.block.index << 10 | warp.index << 5

        def cells(operand: CallOperand, offset: int = 0) -> Ptr[int]:
            return (Ptr[int] if operand.wide else Ptr[U32])(registers + operand.register + offset)

        for lane in (lane for lane in range(LANES) if lanes >> lane & 1):
            byte_at = partial(entry("byte_for_call"), op.address, warp.address, lane)
            thread, status, result = first_thread | lane, Status.RUNNING, 0
            match call.name, [cells(operand)[lane] for operand in call.arguments]:
                case "vprintf", [template, arguments]:
                    result = self._print(byte_at, template, arguments)
                case "malloc", [size]:
                    result = self._allocate(size)
                case "free", [address]:
                    self._free(op.step, thread, address)
                case "__assertfail", [message, file, line, function, _]:
                    self._assert(byte_at, thread, message, file, line, function)
                    status = Status.ASSERTED
                case _:
                    self.unsupported = call.reason or _undefined(call.name)
                    status = Status.UNSUPPORTED
            for operand in call.results:
                cells(operand)[lane] = result
                if worker.run.tracking:
                    cells(operand, TAINT_OFFSET)[lane] = 0
            if status and not worker.run.status:
                worker.run.status, worker.last_op = status, Op(op.address)
        worker.run.regions, worker.run.region_count = self._heap.memory.native_table()

    def _print(self, byte_at: Callable[[int], int], template: int, arguments: int) -> int:
        from warpsan.device.printf import formatted, string_at

        text, count = formatted(byte_at, string_at(byte_at, template), arguments)
        if len(self.output) < OUTPUT_LIMIT:
            self.output += text
        return count if template else -1

    def _assert(
        self, byte_at: Callable[[int], int], thread: int, message: int, file: int, line: int, function: int
    ) -> None:
        from warpsan.device.printf import string_at

        where = b"%s:%d: %s" % (string_at(byte_at, file), line, string_at(byte_at, function))
        who = self._coordinates(thread).encode()
        self.errors += b"%s: %s Assertion `%s` failed.\n" % (where, who, string_at(byte_at, message))

    def _allocate(self, size: int) -> int:
        try:
            region = self._heap.memory.allocate(size % 2**64)
        except MemoryError:
            return 0
        self._heap.live[region.address] = region
        self._changes.append((region, True))
        self._next_address = self._heap.memory.next_address
        return region.address

    def _free(self, step: int, thread: int, address: int) -> None:
        if region := self._heap.live.get(address):
            self._heap.unmap(region)
            self._changes.append((region, False))
        elif address:
            self.invalid_frees.append((step, thread, address))

    @property
    def freed(self) -> list[Allocated]:
        return [region for region, allocated in self._changes if not allocated]

    @property
    def allocated(self) -> list[Allocated]:
        return [region for region, allocated in self._changes if allocated]

    def undo(self) -> None:
        for region, allocated in reversed(self._changes):
            (self._heap.unmap if allocated else self._heap.map)(region)
        if self.allocated:
            self._heap.memory.next_address = self._first_address

    def redo(self) -> None:
        for region, allocated in self._changes:
            (self._heap.map if allocated else self._heap.unmap)(region)
        self._heap.memory.next_address = max(self._next_address, self._heap.memory.next_address)
