"""From a module and the name of an entry to a `Kernel`."""

import gc
from itertools import takewhile

from warpsan.lowering.analysis import flags, iterations, swaps, waits
from warpsan.lowering.analysis.callees import Callees
from warpsan.lowering.analysis.facts import Facts
from warpsan.lowering.functions.inlining import Inliner
from warpsan.lowering.functions.interface import Functions
from warpsan.lowering.functions.linkage import Linkage
from warpsan.lowering.ir.layout import Layout
from warpsan.lowering.ir.ops import INVOKE, Routine
from warpsan.lowering.ir.ordering import order_blocks
from warpsan.lowering.ir.steps import Steps
from warpsan.lowering.kernel import Kernel
from warpsan.lowering.passes.emission import StepEmitter
from warpsan.lowering.passes.promotion import promote_locals
from warpsan.lowering.passes.simplify import simplify
from warpsan.ptx.instruction import Integer
from warpsan.ptx.module import Module
from warpsan.sizes import round_up
from warpsan.source.frames import Stack


def flatten(module: Module, entry_name: str, *, symbolic: bool = False) -> Kernel:
    """If `symbolic`, shared and local variables stay symbols, and texture reads single instructions."""
    # Nearly all that is made here lives to the end, so collecting would only cost time.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return _flatten(Functions(module, symbolic), entry_name)
    finally:
        if was_collecting:
            gc.enable()


def _flatten(functions: Functions, name: str) -> Kernel:
    entry, layout = functions.module.declarations.entries[name], functions.layout
    inliner = Inliner(functions, name)
    routines = _routines(inliner, layout, name)
    shared, dynamic_shared = layout.place_shared()
    steps = Steps(entry.frame)
    linkage = Linkage(steps, routines, inliner.frame_alignment)
    stack_start = round_up(inliner.static_local_bytes, inliner.frame_alignment)
    steps.near = routines[name].blocks[0].ops[0]
    if linkage.stack_pointer:
        steps.move(linkage.stack_pointer, Integer(stack_start))
    if len(routines) > 1:
        steps.write("bra", steps.target(name))
    facts = _analyse(routines, layout)
    addresses = {} if functions.symbolic else layout.addresses
    for each in filter(routines.__contains__, inliner.order):
        StepEmitter(facts[each], steps, linkage, addresses).emit()
    return Kernel(
        name=name,
        steps=tuple(steps.steps),
        labels=steps.labels(),
        registers=steps.widths,
        shared=shared,
        dynamic_shared=dynamic_shared,
        dynamic_shared_name=layout.dynamic_shared_name,
        local_bytes=stack_start + linkage.stack_bytes if layout.local_sizes or linkage.stack_bytes else 0,
        frame=entry.frame,
        homes=layout.homes(),
    )


def _routines(inliner: Inliner, layout: Layout, kernel: str) -> dict[str, Routine]:
    routines: dict[str, Routine] = {}
    called = {kernel}
    callers: dict[object, Stack] = {inliner.group(kernel): ()}  # the frames that all calls of a group share
    while waiting := called - routines.keys():
        name = next(each for each in reversed(inliner.order) if each in waiting)  # callers first
        routine = routines[name] = inliner.routine(name, callers[inliner.group(name)])
        simplify(routine, layout)
        if promote_locals(routine, layout):
            simplify(routine, layout)
        order_blocks(routine)
        for call in (op for op in routine.ops() if op.name == INVOKE):
            called.add(call.callee)
            if (group := inliner.group(call.callee)) != inliner.group(name):
                callers[group] = _outermost_in_common(callers.get(group, call.stack), call.stack)
    return routines


def _outermost_in_common(one: Stack, other: Stack) -> Stack:
    pairs = zip(reversed(one), reversed(other), strict=False)
    return tuple(frame for frame, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))[::-1]


def _analyse(routines: dict[str, Routine], layout: Layout) -> dict[str, Facts]:
    found = {name: Facts(routine, layout) for name, routine in routines.items()}
    callees = Callees(found)
    for facts in found.values():
        swaps.find_unused_results(facts)
        swaps.find_seeds(facts)
        waits.find_waits(facts, callees)
        flags.find_flags(facts)
        iterations.count_iterations(facts)
    for facts in found.values():
        facts.polls |= callees.polled
    return found
