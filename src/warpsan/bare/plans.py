"""Launches to try: a grid and scalar arguments to go with each block shape."""

import re
import shlex
from collections.abc import Iterable, Iterator
from math import prod
from typing import NamedTuple

from warpsan.bare.arguments import Argument, Number, Stated
from warpsan.bare.buffers import Repeats
from warpsan.bare.shapes import axes_read, block_shapes, narrower_shapes, thread_axes
from warpsan.bare.usage import BOUNDS, ArgumentRole, Usage
from warpsan.device.grid_barriers import needs_cooperative_launch
from warpsan.device.module import LoadedKernel
from warpsan.device.profile import WARP_SIZE, profile_of
from warpsan.options import Dim3, Options
from warpsan.sizes import round_up

USUAL_BLOCKS = {1: 4, 2: 3, 3: 2}  # along each axis, by the number of axes in use
_MOST_BLOCKS = {1: 1024, 2: 16, 3: 4}
_NO_CLUSTER = (1, 1, 1)
_USUAL_SHARED_BYTES = 48 << 10  # every device gives a block this much
_SMALLER_SIZES = (256, 64, 32, 4)
_NESTED_SIZES = (8, 2)
_HASTY_STEPS = 5_000_000  # for a block; past this, a smaller size is tried before a longer run
_PATIENT_STEPS = 100_000_000  # for a block with guessed scalars, unless --max-steps says otherwise
_TICKET_HOLDERS = 2  # enough blocks to contend, and no more than a producer and a consumer
_MOST_FIELDS = 64  # that an array may hold for each thread
_TAIL = 4  # idle threads in the last warp; it keeps rows aligned for vectors
_REPEATS = r"iter|steps|rounds|passes|repeat|epochs|^reps$"
_NEAR = r"shift|radius|halo|delta|dist|^lag$|^pad|thresh|cutoff"


class Plan(NamedTuple):
    grid: Dim3
    block: Dim3
    cluster: Dim3
    shared_bytes: int
    cooperative: bool
    max_steps: int
    extent: int  # how many indices the grid covers along its longest axis
    scalars: tuple[tuple[Argument, Number], ...]
    repeats: Repeats = Repeats()
    cursor_spacing: int = 0  # between the first values of neighbouring cursors

    def changed(self, values: dict[str, int]) -> "Plan":
        scalars = (
            (argument, _fitted(argument, values[argument.name]) if argument.name in values else value)
            for argument, value in self.scalars
        )
        return self._replace(scalars=tuple(scalars))


class Planner:
    def __init__(
        self, kernel: LoadedKernel, usage: Usage, arguments: list[Argument], options: Options
    ) -> None:
        self.kernel, self.usage, self.arguments, self.options = kernel, usage, arguments, options
        self.scalars = [argument for argument in arguments if argument.target is None]
        self.free = [one for one in self.scalars if one.value is None and not one.scalar.is_real]
        self.sizes = [one for one in self.free if _small_value(one) is None]
        self.blocks = [options.block] if options.block else block_shapes(kernel, usage, profile_of(options))
        self.grid_axes = axes_read("%ctaid", kernel, usage)
        self.cluster = options.cluster or _cluster(kernel)
        self.rank = max(len({*self.grid_axes, *thread_axes(kernel, usage)}), 1)
        capped = self.free and options.max_steps == Options().max_steps
        self.most_steps = _PATIENT_STEPS if capped else options.max_steps

    @property
    def guesses(self) -> bool:
        return bool(self.free) or not (self.options.grid and self.options.block)

    def rungs(self) -> Iterator[list[Plan]]:
        """Every block shape with the usual scalars; then with smaller and smaller ones."""
        plans = self._plans()
        for count in sorted(set(map(_elements, self.arguments)) - {0}, reverse=True):
            if extent := int(count ** (1 / self.rank) + 1e-9):
                yield self._plans(extent)
        yield plans
        if widths := [one for one in self.free if self._may_be_tile_width(one)]:
            yield [plan.changed({one.name: plan.block[0] for one in widths}) for plan in plans]
        yield from self._shrunk([one for one in self.sizes if not _fixed_by_grid(one)], _SMALLER_SIZES)

    def shorter_loops(self) -> Iterator[list[Plan]]:
        """For a kernel that the usual scalars give too much work. Nested loops multiply it."""
        kept = {one.offset for one in self.sizes if _is_unguarded_pitch(one)} & self.usage.place_stores
        if bounds := [one for one in self.sizes if one.offset in self.usage.loop_bounds - kept]:
            yield from self._shrunk(bounds, _SMALLER_SIZES if len(bounds) == 1 else _NESTED_SIZES)

    def excuses(self, plan: Plan) -> Iterator[Plan]:
        """Launches that would keep indices distinct, if it was this plan that made them collide."""
        if not self.options.block:
            pitches = self._stated(ArgumentRole.PITCH)
            for block in narrower_shapes(plan.block, self.kernel, self.usage, pitches):
                yield plan._replace(block=block)
        for pitch in self.free:
            if pitch.roles == ArgumentRole.PITCH and len(self.scalars) > 1 and self.rank > 1:
                yield plan.changed({pitch.name: plan.extent**2})
        if offsets := [one for one in self.free if one.roles == ArgumentRole.OFFSET]:
            yield plan.changed({one.name: 1 for one in offsets})  # they may pick a column

    def with_arrays_apart(self, plan: Plan) -> Iterator[Plan]:
        """An integer that meets no index may be the distance between arrays that share a buffer."""
        for one in self.sizes:
            if not (one.roles or one.cases or one.offset in self.usage.loop_bounds):
                yield plan.changed({one.name: _MOST_FIELDS * plan.extent})

    def with_cursors_apart(self, plan: Plan) -> Plan:
        """Leaves each cursor room for every element of the longest launch."""
        share = max(self._stated(ArgumentRole.COMPARED), default=0) // prod(plan.grid)
        return plan._replace(cursor_spacing=2 * max(prod(plan.grid) * prod(plan.block), plan.extent, share))

    def ragged(self, plan: Plan) -> Plan:
        """Guarded sizes end part of the way through a warp, and leave a wide block a whole warp idle."""
        tail = _TAIL + (WARP_SIZE if plan.block[0] >= 2 * WARP_SIZE else 0)
        guards = [one for one in self.sizes if one.offset in self.usage.guards]
        sizes = {one.name: int(value) for one, value in plan.scalars if one in guards}
        return plan.changed({name: size - tail for name, size in sizes.items() if size > tail})

    def more_trips(self, plan: Plan) -> Iterator[Plan]:
        """Sizes that take a loop over the grid round more than once."""
        if self.usage.has_loop and any(one.roles & ArgumentRole.COMPARED for one in self.free):
            yield plan.changed({one.name: 2 * plan.extent for one in self.sizes})

    def other_paths(self, plan: Plan) -> Iterator[Plan]:
        """Launches that may reach lines which this one does not."""
        for one in self.free:
            values = [0] if one.scalar.size == 1 else list(one.cases[:8])
            if one in self.sizes and ArgumentRole.PITCH not in one.roles:
                values.append(WARP_SIZE)
            yield from (plan.changed({one.name: value}) for value in values)
        if not any(axis.spans or axis.rows or axis.strides for axis in self.usage.axes):
            yield from (other for other in self._plans() if other.block > plan.block)

    def stating(self, plan: Plan) -> Options:
        """The options that leave nothing of this plan to be chosen."""
        values = dict(plan.scalars)
        stated = (one for one in self.arguments if one.spelt or one in values)
        return self.options._replace(
            kernel=self.kernel.entry.name,
            grid=plan.grid,
            block=plan.block,
            cluster=None if plan.cluster == _NO_CLUSTER else plan.cluster,
            shared_bytes=plan.shared_bytes,
            cooperative=plan.cooperative,
            arguments=tuple((one.name, one.spelt or str(values[one])) for one in stated),
        )

    def _may_be_tile_width(self, argument: Argument) -> bool:
        in_tiles_alone = argument.offset in self.usage.place_in_tiles - self.usage.place_stores
        return in_tiles_alone and ArgumentRole.PITCH in argument.roles

    def _stated(self, role: ArgumentRole) -> list[int]:
        return [one.value for one in self.scalars if one.roles & role and isinstance(one.value, int)]

    def _plans(self, extent: int | None = None) -> list[Plan]:
        return [self._plan(block, extent) for block in self.blocks]

    def _shrunk(self, arguments: list[Argument], sizes: Iterable[int]) -> Iterator[list[Plan]]:
        plans = self._plans()
        for size in sizes:
            yield [plan.changed({one.name: min(size, plan.extent) for one in arguments}) for plan in plans]

    def _plan(self, block: Dim3, extent: int | None) -> Plan:
        spans = [
            max([size * axis.scale, *axis.spans]) for size, axis in zip(block, self.usage.axes, strict=True)
        ]
        x, y, z = self.options.grid or (
            round_up(self._blocks(index, spans, extent), self.cluster[index]) for index in range(3)
        )
        extent = extent or max(blocks * span for blocks, span in zip((x, y, z), spans, strict=True))
        scalars = tuple((one, _chosen(one, extent)) for one in self.scalars)
        cooperative = self.options.cooperative or needs_cooperative_launch(self.kernel.program)
        steps = min(self.options.max_steps, _HASTY_STEPS) if self.free else self.options.max_steps
        return Plan((x, y, z), block, self.cluster, self._shared_bytes(), cooperative, steps, extent, scalars)

    def _blocks(self, index: int, spans: list[int], extent: int | None) -> int:
        if index not in self.grid_axes:
            return _TICKET_HOLDERS if index == 0 and self.usage.takes_tickets and not self.grid_axes else 1
        span, most = spans[index], _MOST_BLOCKS[len(self.grid_axes)]
        if bounds := self._stated(BOUNDS[index]):
            return min(max(-(-max(bounds) // span), 2), most)
        if extent and span > 1:
            guarded = any(one.roles & BOUNDS[index] for one in self.scalars)
            return min(max(-(-extent // span) if guarded else extent // span, 1), most)
        if self.rank > 1 and (pitches := self._stated(ArgumentRole.PITCH)):
            return min(max(min(pitches) // span, 1), most if span > 1 else 2)
        blocks = USUAL_BLOCKS[len(self.grid_axes)]
        # A square of elements, so that one size serves as both the width and the height.
        return blocks if span == 1 else min(blocks * max(spans) // span, most)

    def _shared_bytes(self) -> int:
        if self.options.shared_bytes is not None:
            return self.options.shared_bytes
        if not self.kernel.uses_dynamic_shared:
            return 0
        return max(_USUAL_SHARED_BYTES - self.kernel.static_shared_bytes, 1024)

    def with_most_shared(self, plan: Plan) -> Plan:
        if self.options.shared_bytes is not None or not plan.shared_bytes:
            return plan
        most = profile_of(self.options).max_shared_bytes_per_block
        return plan._replace(shared_bytes=most - self.kernel.static_shared_bytes)


def _cluster(kernel: LoadedKernel) -> Dim3:
    in_clusters = kernel.entry.explicit_cluster or any("cluster" in special for special in kernel.specials)
    return kernel.entry.cluster or (min(2, kernel.entry.max_cluster_blocks or 2) if in_clusters else 1, 1, 1)


def _elements(argument: Argument) -> int:
    return argument.value.size // (argument.element_size or 4) if isinstance(argument.value, Stated) else 0


def _fixed_by_grid(argument: Argument) -> bool:
    """Making it smaller would switch blocks off, or make rows overlap."""
    return _is_unguarded_pitch(argument) or bool(argument.roles & ArgumentRole.BOUNDS_GRID)


def _is_unguarded_pitch(argument: Argument) -> bool:
    return argument.roles & (ArgumentRole.PITCH | ArgumentRole.COMPARED) == ArgumentRole.PITCH


def _small_value(argument: Argument) -> int | None:
    name, roles = argument.name.lower(), argument.roles
    if ArgumentRole.MEMBER_MASK in roles and argument.scalar.size == 4 and ArgumentRole.COMPARED not in roles:
        return 0xFFFFFFFF
    if argument.scalar.size == 1 or roles == ArgumentRole.SELECTS:
        return 1
    if ArgumentRole.PITCH in roles:
        return None
    if re.search(_NEAR, name) or (ArgumentRole.DISTANCE in roles and not roles & ArgumentRole.BOUNDS_GRID):
        return 1
    return 3 if re.search(_REPEATS, name) and not roles & ArgumentRole.BOUNDS_GRID else None


def _chosen(argument: Argument, extent: int) -> Number:
    if isinstance(argument.value, int | float):
        return argument.value
    if argument.scalar.is_real:
        return 0.5
    small = _small_value(argument)
    return _fitted(argument, extent) if small is None else small


def _fitted(argument: Argument, value: int) -> int:
    if argument.roles == ArgumentRole.BIT_MASK and "mask" in argument.name.lower():
        value = (1 << (value - 1).bit_length()) - 1
    return min(value, (1 << (8 * argument.scalar.size - 1)) - 1)


def launch_flags(options: Options) -> str:
    """Quoted for a shell."""
    flags = []
    for name, shape in (("--grid", options.grid), ("--block", options.block), ("--cluster", options.cluster)):
        flags += [name, re.sub(r"(,1)+$", "", ",".join(map(str, shape)))] if shape else []
    flags += ["--shared-bytes", str(options.shared_bytes)] if options.shared_bytes else []
    flags += ["--cooperative"] if options.cooperative else []
    return shlex.join(flags + [word for pair in options.arguments for word in ("--arg", "=".join(pair))])
