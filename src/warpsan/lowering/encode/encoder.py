"""From a flattened kernel to a program of ops. Imported only when the cache lacks the program."""

from dataclasses import replace

from warpsan.engine.core.ops import (
    AccessOp,
    BranchOp,
    CallOp,
    CheckedOp,
    Op,
    PresetSource,
    RegisterOp,
    TableBranchOp,
    Use,
    WaitOp,
    Width,
)
from warpsan.engine.execution.waits import History
from warpsan.errors import BadInput, Unsupported
from warpsan.isa.table import NAMES as COMPUTING
from warpsan.lowering.encode.assembly import ALWAYS, Assembly, width_of
from warpsan.lowering.encode.choices import Choices
from warpsan.lowering.encode.copies import CopyEncoder
from warpsan.lowering.encode.indexing import has_indexed_stores
from warpsan.lowering.encode.matrices import Matrices
from warpsan.lowering.encode.mbarriers import encode_mbarrier
from warpsan.lowering.encode.memory import (
    SEMANTICS,
    MemoryFacts,
    add_use,
    element_type,
    encode_access,
    encode_fence,
    flattened,
)
from warpsan.lowering.encode.opencl import encode_event, encode_opencl_barrier, with_wider_scopes
from warpsan.lowering.encode.sync import (
    COLLECTIVES,
    encode_barrier,
    encode_cluster_address,
    encode_cluster_barrier,
    encode_collective,
)
from warpsan.lowering.encode.waves import Waves
from warpsan.lowering.kernel import RESERVED_SHARED, Kernel, Step, WaitingLoop
from warpsan.lowering.program import (
    LAUNCH_SPECIALS,
    SPECIAL_VALUES,
    CallOperand,
    Program,
    ServiceCall,
    Traits,
)
from warpsan.lowering.textures import expansion as textures_code
from warpsan.native.dialect import size_of
from warpsan.ptx.instruction import (
    Address,
    Group,
    Instruction,
    Integer,
    Operand,
    Register,
    Special,
    Symbol,
)
from warpsan.sizes import round_up

PRESET_SPECIALS = {
    **{
        f"%{name}.{axis}": (PresetSource[f"{name}_{axis}".upper()], 0)
        for name in ("tid", "ctaid", "clusterid", "cluster_ctaid")
        for axis in "xyz"
    },
    **{
        f"%{name}": (PresetSource[name.upper()], 0)
        for name in ("laneid", "warpid", "smid", "cluster_ctarank")
    },
    **{
        f"%lanemask_{name}": (PresetSource.LANEMASK, bits)
        for name, bits in {"lt": 1, "eq": 2, "le": 3, "gt": 4, "ge": 6}.items()
    },
    "%nwarpid": (PresetSource.CONSTANT, 64),
}
CLOCKS = {
    "%clock": 0,
    "%clock64": 0,
    "%clock_hi": 32,
    "%globaltimer": 0,
    "%globaltimer_lo": 0,
    "%globaltimer_hi": 32,
}
HINTS = {"prefetch", "prefetchu", "applypriority", "pmevent", "setmaxnreg"}


ABILITIES = (
    "release_accesses",
    "acquire_accesses",
    "volatile",
    "flag_stores",
    "asynchronous",
    "proxies",
    "flagged",
)


class Encoder:
    def __init__(self, kernel: Kernel, tracked: bool) -> None:
        self.kernel = kernel
        self.assembly = Assembly(kernel, tracked)
        self.facts = MemoryFacts({(one.offset, one.size) for one in kernel.shared})
        self.matrices = Matrices(self.assembly, self.facts, kernel)
        self.waves = Waves(self.assembly, kernel)
        self.calls: list[ServiceCall] = []
        self.specials: set[str] = set()
        self.launch_values: list[tuple[int, int, int, bool]] = []
        self.waits = {index: step.wait for index, step in enumerate(kernel.steps) if step.wait}
        self.heads = {index: kernel.graph.targets[index][0] for index in self.waits}
        self.histories = {index: self.assembly.reserve(size_of(History)) for index in self.waits}
        self.entries: dict[int, int] = {}  # where a branch from above lands, by step
        self.starts: dict[int, int] = {}  # and one from below
        self.jumps: list[tuple[int, int, int]] = []  # word, from step, to step
        self.tables: list[tuple[int, int, list[int]]] = []
        self.states: list[tuple[int, list[int]]] = []
        self.untriggered: Register | None = None  # the lanes yet to issue griddepcontrol.launch_dependents

    def is_outermost(self, wait: int) -> bool:
        return not any(head <= wait < end for end, head in self.heads.items())

    def waiting_steps(self) -> set[int]:
        """Functions that were not inlined lie before the kernel, and a waiting loop may call any of them."""
        inside = {step for end, head in self.heads.items() for step in range(head, end)}
        first = self.kernel.steps[0].instruction
        if inside and first.name == "bra" and first.guard is None:
            inside.update(range(self.kernel.graph.targets[0][0]))
        return inside

    def encode(self, file: str) -> None:
        assembly = self.assembly
        labelled, waiting = set(self.kernel.labels.values()), self.waiting_steps()
        choices = Choices(assembly, self.kernel)
        if any(step.instruction.name == "griddepcontrol" for step in self.kernel.steps):
            self.untriggered = assembly.named(assembly.new_register(Width.PREDICATE), 1)
            assembly.emit("mov.pred", self.untriggered, Integer(1))
        for index, step in enumerate(self.kernel.steps):
            if index in labelled:
                assembly.add("label", Op)
                self.entries[index] = assembly.here
                for end in (end for end, head in self.heads.items() if head == index):
                    assembly.add(
                        "enter_wait", WaitOp, history=self.histories[end], outermost=self.is_outermost(end)
                    )
                self.starts[index] = assembly.here
            instruction = step.instruction
            choices.arrive(index)
            if self.decides(instruction) and not choices.absorbs(index):
                add_use(assembly, instruction, instruction.guard, Use.BRANCH, ALWAYS)
            guard = assembly.offset(instruction.guard)
            try:
                self.matrices.follow_accumulators(instruction)
                self.step(index, step, guard, index in waiting)
            except Unsupported as reason:
                self.call(instruction, ServiceCall("", reason=str(reason)), guard)
            except BadInput as error:
                raise BadInput(f"{file}:{instruction.line}: {error}") from None
        assembly.add("exit_threads", Op)
        self.add_tables()

    def decides(self, instruction: Instruction) -> bool:
        """The guard of an instruction that only computes passes its taint on to the result instead."""
        return instruction.name not in COMPUTING or instruction.name == "atom"

    def add_tables(self) -> None:
        assembly = self.assembly
        for word, origin, targets in self.tables:
            assembly.point(word, assembly.here)
            self.jumps += [
                (len(assembly.words) + place, origin, target) for place, target in enumerate(targets)
            ]
            assembly.words.extend([0] * len(targets))
        for word, origin, target in self.jumps:
            assembly.point(word, (self.entries if target > origin else self.starts)[target])
        for word, registers in self.states:
            assembly.point(word, assembly.add_offsets(registers))

    def step(self, index: int, step: Step, guard: int, in_wait: bool) -> None:
        assembly, instruction = self.assembly, step.instruction
        modifiers = instruction.modifiers
        match instruction.name, instruction.operands:
            case "bra", _:
                self.branch(index, step, guard)
            case "brx", [choice, _]:
                targets = self.kernel.graph.targets[index]
                add_use(assembly, instruction, choice, Use.BRANCH, guard)
                self.waves.before_branch(instruction, index, min(targets, default=index))
                fields = {"index": assembly.source(choice, Width.NARROW), "count": len(targets)}
                placed = self.plain("table_branch", TableBranchOp, instruction, guard, **fields)
                self.tables.append((assembly.word_of(placed, TableBranchOp, "targets"), index, targets))
            case "exit", _:
                assembly.add("exit_threads", Op, guard=guard)
            case "trap" | "brkpt", _:
                self.plain("trap", Op, instruction, guard)
            case "call", [Group(results), Symbol(name), Group(arguments)]:
                for argument in arguments:
                    add_use(assembly, instruction, argument, Use.ADDRESS, guard)
                self.call(
                    instruction, ServiceCall(name, self.operands(arguments), self.operands(results)), guard
                )
            case "mov", [Register() as to, Special(name)]:
                self.special(instruction, to, name, guard)
            case "ld", [to, Address(None, offset)] if modifiers and modifiers[0].startswith("param"):
                letter, size = element_type(instruction)
                for place, register in enumerate(flattened(to)):
                    self.launch_value(
                        instruction,
                        register,
                        SPECIAL_VALUES.size + offset + place * size,
                        size,
                        letter == "s",
                    )
            case textures_code.REFUSE, _:
                raise Unsupported(modifiers[0])
            case "mbarrier", _:
                encode_mbarrier(assembly, self.facts, instruction, in_wait)
            case name, _ if name in ("cp", "tensormap") or (name in ("st", "red") and "async" in modifiers):
                CopyEncoder(assembly, self.facts, instruction, in_wait).encode()
            case "ldmatrix" | "stmatrix" | "mma" | "wmma" | "movmatrix" | "wgmma", _:
                self.matrices.encode(instruction, in_wait)
            case "mapa" | "getctarank", _:
                encode_cluster_address(assembly, instruction)
            case "barrier", _ if "cluster" in modifiers:
                encode_cluster_barrier(assembly, self.facts, instruction, guard, in_wait)
            case "ld" | "ldu" | "st" | "atom" | "red", _:
                encode_access(assembly, self.facts, step, in_wait)
            case "fence" | "membar", _:
                encode_fence(assembly, self.facts, instruction, guard)
            case _ if "wave64" in modifiers:
                self.waves.encode(instruction)
            case "bar", [flags] if "opencl" in modifiers:
                encode_opencl_barrier(assembly, self.facts, step, flags, in_wait)
            case "event", _:
                encode_event(assembly, self.facts, instruction)
            case "bar" | "barrier", _ if modifiers[:1] != ("warp",):
                encode_barrier(assembly, step, guard, in_wait)
            case name, _ if name in COLLECTIVES:
                encode_collective(assembly, instruction, guard)
            case "activemask", [to]:
                if "wave32" in modifiers:
                    self.waves.meet(instruction)
                assembly.add(
                    "active_mask", RegisterOp, guard=guard, register=assembly.destination(to, Width.NARROW)
                )
            case "nanosleep", [time]:
                assembly.add("sleep", RegisterOp, register=assembly.source(time, Width.NARROW))
            case "griddepcontrol", _:
                self.dependency(instruction, guard)
            case "createpolicy", [Register() as to, *_]:
                self.move(instruction, to, Integer(0))
            case name, _ if name not in HINTS:
                self.assembly.compute(instruction)

    def dependency(self, instruction: Instruction, guard: int) -> None:
        assembly, untriggered = self.assembly, self.untriggered
        assert untriggered is not None
        if "wait" not in instruction.modifiers:
            assembly.emit("mov.pred", untriggered, Integer(0), guard=instruction.guard)
            return
        if instruction.guard:
            assembly.emit("and.pred", assembly.scratch(1), untriggered, instruction.guard)
            untriggered = assembly.scratch(1)
        handler = "hold_back_dependents"
        step = assembly.site(instruction, "", handler, handler)
        assembly.add(handler, AccessOp, step=step, guard=assembly.offset(untriggered))
        handler = "wait_for_dependency"
        assembly.add(handler, CheckedOp, step=assembly.site(instruction, "wait", handler), guard=guard)

    def plain(self, handler: str, kind: type[Op], instruction: Instruction, guard: int, **fields: int) -> int:
        step = self.assembly.site(instruction, "", handler)
        return self.assembly.add(handler, kind, step=step, guard=guard, **fields)

    def operands(self, group: tuple[Operand, ...]) -> tuple[CallOperand, ...]:
        widths = [width_of(one.bits) if isinstance(one, Register) else Width.WIDE for one in group]
        return tuple(
            CallOperand(self.assembly.source(one, width), width == Width.WIDE)
            for one, width in zip(group, widths, strict=True)
        )

    def call(self, instruction: Instruction, call: ServiceCall, guard: int) -> None:
        self.plain("call_python", CallOp, instruction, guard, site=len(self.calls), frees=call.name == "free")
        self.calls.append(call)

    def branch(self, index: int, step: Step, guard: int) -> None:
        target = self.kernel.graph.targets[index][0]
        cost = index - target + 1
        self.waves.before_branch(step.instruction, index, target)
        if step.wait:
            placed = self.wait(index, step.instruction, step.wait, guard, cost)
        elif target <= index:
            placed = self.plain("loop", BranchOp, step.instruction, guard, cost=cost)
        else:
            placed = self.assembly.add("branch", BranchOp, guard=guard)
        self.jumps.append((self.assembly.word_of(placed, BranchOp, "target"), index, target))

    def wait(self, index: int, instruction: Instruction, wait: WaitingLoop, guard: int, cost: int) -> int:
        polls = [self.kernel.steps[poll].instruction for poll in wait.polls]
        strong = [
            poll for poll in polls if poll.name in ("atom", "mbarrier") or SEMANTICS & set(poll.modifiers)
        ]
        results = {
            one.number for poll in strong for one in flattened(poll.operands[0]) if isinstance(one, Register)
        }
        state = sorted(wait.state, key=lambda register: register.number not in results)
        placed = self.plain(
            "wait_loop",
            WaitOp,
            instruction,
            guard,
            cost=cost,
            history=self.histories[index],
            outermost=self.is_outermost(index),
            state_in_local_memory=wait.state_in_local_memory,
            polled=sum(register.number in results for register in state),
            count=len(state),
        )
        offsets = [(self.assembly.offset(register) & -2) + width_of(register.bits) for register in state]
        self.states.append((self.assembly.word_of(placed, WaitOp, "state"), offsets))
        return placed

    def move(self, instruction: Instruction, to: Register, value: Operand) -> None:
        modifiers = ("b64" if to.bits > 32 else "b32",)
        self.assembly.compute(
            replace(
                instruction,
                name="mov",
                modifiers=modifiers,
                operands=(Register(to.number, max(32, to.bits)), value),
            )
        )

    def launch_value(
        self, instruction: Instruction, to: Operand, offset: int, size: int, signed: bool
    ) -> None:
        if isinstance(to, Register):
            self.move(instruction, to, Integer(0))
            self.launch_values.append((len(self.assembly.words) - 1, offset, size, signed))

    def special(self, instruction: Instruction, to: Register, name: str, guard: int) -> None:
        assembly = self.assembly
        self.specials.add(name)
        if name in LAUNCH_SPECIALS:
            self.launch_value(instruction, to, 8 * LAUNCH_SPECIALS.index(name), 8, False)
        elif name in CLOCKS:
            fields = {"register": assembly.offset(to), "width": width_of(to.bits), "bits": CLOCKS[name]}
            assembly.add("read_clock", RegisterOp, guard=guard, **fields)
        elif name in PRESET_SPECIALS and 1 < to.bits <= 32:
            source, value = PRESET_SPECIALS[name]
            offset = assembly.preset(source, Width.NARROW, value)
            self.move(instruction, to, assembly.named(offset))
        else:
            raise Unsupported(f"the special register `{name}` is not supported")


def encode(kernel: Kernel, file: str, tracked: bool) -> Program:
    sub_groups = any("sub_group" in step.instruction.modifiers for step in kernel.steps)
    encoder = Encoder(with_wider_scopes(kernel) if sub_groups else kernel, tracked)
    encoder.encode(file)
    assembly, facts = encoder.assembly, encoder.facts
    presets = assembly.here
    preset_count = assembly.add_presets()
    synchronises = {"acquire", "release", "strong_read", "strong_write"} <= facts.abilities
    traits = Traits(
        length=len(kernel.steps),
        register_bytes=assembly.register_bytes,
        preset_count=preset_count,
        local_bytes=round_up(kernel.local_bytes, 16),
        granule_shift=facts.smallest_shared_store.bit_length() - 1,
        scopes=facts.scopes if synchronises else 0,
        sub_groups=sub_groups,
        group_depth=facts.group_depth,
        may_split=assembly.handlers.keys().isdisjoint(("active_mask", "wave")),
        reserved_shared=next((one.offset for one in kernel.shared if one.name == RESERVED_SHARED), 0),
        **{name: name in facts.abilities for name in ABILITIES},
    )
    return Program(
        words=assembly.words.tobytes(),
        handlers=dict(assembly.handlers),
        relative=assembly.relative,
        symbols=assembly.symbols,
        launch_values=encoder.launch_values,
        presets=presets,
        traits=traits,
        sites=assembly.sites,
        calls=encoder.calls,
        shared=tuple(
            (variable.name, variable.offset, variable.size)
            for variable in kernel.shared
            if variable.name != RESERVED_SHARED
        ),
        dynamic_shared=kernel.dynamic_shared,
        dynamic_shared_name=kernel.dynamic_shared_name,
        filterable=len(facts.shared_atomic_sizes) <= 1 and not (traits.asynchronous or sub_groups),
        specials=frozenset(encoder.specials),
        indexed_stores=has_indexed_stores(kernel),
        frame=kernel.frame,
    )
