"""From a flattened kernel to a program of ops. Imported only when the cache lacks the program."""

from collections.abc import Callable
from dataclasses import replace

from warpsan.engine.core.ops import CallOp, RegisterOp, Use, Width
from warpsan.errors import BadInput, Unsupported, unsupported_instruction, wrong_operands
from warpsan.lowering.analysis.indexing import has_indexed_stores
from warpsan.lowering.encode import accesses, barriers, collectives, copies, fragments, matrices, mbarriers
from warpsan.lowering.encode.assembly import Assembly, width_of
from warpsan.lowering.encode.branches import Branches
from warpsan.lowering.encode.choices import Choices
from warpsan.lowering.encode.launch_values import LaunchValues, encode_cluster_address
from warpsan.lowering.encode.tensor_maps import encode_tensor_map
from warpsan.lowering.encode.warpgroups import Warpgroups
from warpsan.lowering.encode.waves import Waves
from warpsan.lowering.kernel import RESERVED_SHARED, Kernel
from warpsan.lowering.program import CallOperand, Program, ServiceCall, Traits
from warpsan.model.effects.effect import Kind
from warpsan.ptx.instruction import Instruction, Integer, Operand, Register, Symbol, items, registers_in
from warpsan.sizes import round_up


def encode(kernel: Kernel, file: str, tracked: bool) -> Program:
    assembly = Assembly(kernel, tracked)
    encoder = _Encoder(assembly)
    for index, instruction in enumerate(kernel.graph.instructions):
        assembly.index = index
        try:
            encoder.add(instruction)
        except BadInput as error:
            raise BadInput(f"{file}:{instruction.line}: {error}") from None
    return encoder.finish()


class _Encoder:
    def __init__(self, assembly: Assembly) -> None:
        self._assembly, self._values = assembly, LaunchValues()
        self._calls: list[ServiceCall] = []
        self._warpgroups, waves = Warpgroups(assembly), Waves(assembly)
        self._branches = Branches(assembly, waves)
        self._choices = Choices(assembly)
        self._encoders: dict[Kind, Callable[[Assembly, Instruction], None]] = {
            Kind.COMPUTE: self._values.compute,
            Kind.REFUSAL: _refuse,
            Kind.CONTROL: self._branches.encode,
            Kind.CALL: self._call,
            Kind.HINT: _hint,
            Kind.SLEEP: _sleep,
            Kind.LOAD: self._values.load,
            Kind.STORE: accesses.encode_access,
            Kind.ATOMIC: accesses.encode_access,
            Kind.FENCE: barriers.encode_fence,
            Kind.PROXY_FENCE: barriers.encode_proxy_fence,
            Kind.MBARRIER_FENCE: barriers.encode_mbarrier_fence,
            Kind.BARRIER: barriers.encode_barrier,
            Kind.COLLECTIVE: collectives.encode_collective,
            Kind.ACTIVE_MASK: waves.active_mask,
            Kind.WAVEFRONT: waves.encode,
            Kind.CLUSTER_ADDRESS: encode_cluster_address,
            Kind.GRID_DEPENDENCY: barriers.Dependents(assembly).encode,
            Kind.MBARRIER: mbarriers.encode_mbarrier,
            Kind.COPY: copies.encode_copy,
            Kind.COPY_GROUP: copies.encode_group,
            Kind.TENSOR_MAP: encode_tensor_map,
            Kind.EVENT: copies.encode_event,
            Kind.MMA: matrices.encode_mma,
            Kind.MATRIX_ROWS: matrices.encode_rows,
            Kind.MATRIX_TILE: fragments.encode_tile,
            Kind.WGMMA: self._warpgroups.encode,
        }

    def add(self, instruction: Instruction) -> None:
        assembly, effect = self._assembly, instruction.effect
        self._branches.arrive(assembly.index)
        self._choices.arrive(assembly.index)
        # The guard of an instruction that only computes passes its taint on to the result instead.
        guards_an_effect = instruction.guard and effect.kind not in (Kind.COMPUTE, Kind.MMA)
        if guards_an_effect and not self._choices.absorbs(instruction):
            assembly.use(replace(instruction, guard=None), instruction.guard, Use.BRANCH)
        try:
            if effect.kind not in self._encoders:
                raise unsupported_instruction(instruction.opcode)
            self._warpgroups.follow_accumulators(instruction)
            self._encoders[effect.kind](assembly, instruction)
        except Unsupported as reason:
            self._add_call(instruction, ServiceCall("", reason=str(reason)))

    def _call(self, assembly: Assembly, instruction: Instruction) -> None:
        def placed(operand: Operand) -> CallOperand:
            width = width_of(operand.bits) if isinstance(operand, Register) else Width.WIDE
            return CallOperand(assembly.source(operand, width), width == Width.WIDE)

        results, callee, arguments = instruction.operands
        assert isinstance(callee, Symbol)
        for argument in items(arguments):
            assembly.use(instruction, argument, Use.ADDRESS)
        sent, received = (tuple(map(placed, items(group))) for group in (arguments, results))
        self._add_call(instruction, ServiceCall(callee.name, sent, received))

    def _add_call(self, instruction: Instruction, call: ServiceCall) -> None:
        fields = {"site": len(self._calls), "frees": call.name == "free"}
        self._assembly.add_for(instruction, "", "call_python", CallOp, **fields)
        self._calls.append(call)

    def finish(self) -> Program:
        assembly, kernel, abilities = self._assembly, self._assembly.kernel, self._assembly.abilities
        self._branches.finish()
        presets = assembly.here
        variables = [(one.name, one.offset, one.size) for one in kernel.shared if one.name != RESERVED_SHARED]
        traits = Traits(
            length=len(kernel.steps),
            register_bytes=assembly.register_bytes,
            preset_count=assembly.add_presets(),
            local_bytes=round_up(kernel.local_bytes, 16),
            sub_groups=assembly.has_sub_groups,
            may_split=assembly.handlers.keys().isdisjoint(("active_mask", "wave")),
            reserved_shared=next((one.offset for one in kernel.shared if one.name == RESERVED_SHARED), 0),
            **abilities.traits(),
        )
        return Program(
            words=assembly.words.tobytes(),
            handlers=dict(assembly.handlers),
            relative=assembly.relative,
            symbols=assembly.symbols,
            launch_values=self._values.words,
            presets=presets,
            traits=traits,
            sites=assembly.sites,
            calls=self._calls,
            shared=tuple(variables),
            dynamic_shared=kernel.dynamic_shared,
            dynamic_shared_name=kernel.dynamic_shared_name,
            filterable=len(abilities.shared_atomic_sizes) <= 1
            and not (traits.asynchronous or traits.sub_groups),
            may_signal="signals" in abilities.present,
            specials=frozenset(self._values.specials),
            indexed_stores=has_indexed_stores(kernel),
            frame=kernel.frame,
        )


def _refuse(assembly: Assembly, instruction: Instruction) -> None:
    raise Unsupported(instruction.effect.operation)


def _hint(assembly: Assembly, instruction: Instruction) -> None:
    if instruction.writes_first_operand:
        for register in registers_in(instruction.operands[0]):
            assembly.move(register, Integer(0), instruction.guard)


def _sleep(assembly: Assembly, instruction: Instruction) -> None:
    if len(instruction.operands) != 1:
        raise wrong_operands(instruction.opcode)
    assembly.add("sleep", RegisterOp, register=assembly.source(instruction.operands[0]))
