"""Asynchronous copies as ops, and the groups and OpenCL events that wait for them."""

from contextlib import suppress

from warpsan.engine.asynchronous.pieces import PIECE
from warpsan.engine.core.ops import AccessOp, CopyOp, EventOp, GroupOp, Use, Width
from warpsan.engine.core.tensor_map import ELEMENT_BYTES, ELEMENT_TYPES
from warpsan.errors import BadInput, Unsupported, wrong_operands
from warpsan.lowering.encode.accesses import base_of
from warpsan.lowering.encode.assembly import ALWAYS, Assembly, width_of
from warpsan.lowering.encode.mbarriers import add_mbarrier
from warpsan.model.effects.decoder import effect_of
from warpsan.model.qualifiers import ASYNC_PROXIES, Actor, Proxy, Scope, Space
from warpsan.native.alu.form import Form
from warpsan.native.alu.forms import combiner
from warpsan.ptx.instruction import Address, Instruction, Integer, Operand, Register, items, registers_in
from warpsan.ptx.shapes import element_size

MOST_PENDING_GROUPS = 64


def encode_group(assembly: Assembly, instruction: Instruction) -> None:
    effect = instruction.effect
    if len(instruction.operands) > 1 or not all(isinstance(one, Integer) for one in instruction.operands):
        raise wrong_operands(instruction.opcode)
    pending = next((one.value for one in instruction.operands if isinstance(one, Integer)), 0)
    if not 0 <= pending <= MOST_PENDING_GROUPS:
        raise Unsupported(f"a wait may leave at most {MOST_PENDING_GROUPS} groups pending")
    assembly.abilities.group_depth = max(assembly.abilities.group_depth, pending + 1)
    for handler in ("commit_group", "wait_group") if effect.operation == "wait_all" else (effect.operation,):
        assembly.add_for(instruction, "wait", handler, GroupOp, actor=effect.actor, pending=pending)


def encode_event(assembly: Assembly, instruction: Instruction) -> None:
    match instruction.effect.operation, instruction.operands:
        case "record", [result, event]:
            handler, fields = "open_event", {"result": assembly.destination(result)}
        case "wait", [event]:
            handler, fields = "wait_for_event", {}
        case _:
            raise wrong_operands(instruction.opcode)
    fields["event"] = assembly.used(instruction, event, Use.BRANCH)
    assembly.add_for(instruction, "wait", handler, EventOp, **fields)


def encode_copy(assembly: Assembly, instruction: Instruction) -> None:
    _Copy(assembly, instruction).encode()


class _Copy:
    def __init__(self, assembly: Assembly, instruction: Instruction) -> None:
        self.assembly, self.instruction, self.effect = assembly, instruction, instruction.effect
        self.words = [assembly.offset(register) for register in assembly.staging()]

    def encode(self) -> None:
        instruction, effect = self.instruction, self.effect
        operands = instruction.operands[: -1 if effect.has("L2::cache_hint") else None]
        for register in (one for each in operands if isinstance(each, Address) for one in registers_in(each)):
            self.assembly.use(instruction, register, Use.ADDRESS)
        self.assembly.abilities.note(signals=effect.semantics.strong)
        match operands:
            case [Address() as target, Address() as source, *rest] if effect.proxies:
                self._bulk(target, source, rest)
            case [Address() as target, Address() as source, Integer(4 | 8 | 16 as size), *rest] if (
                effect.source is Space.GLOBAL
            ):
                self._plain(target, source, size, rest)
            case [Address() as target, values, Address() as mbarrier] if not effect.reads:
                self._store(target, items(values), mbarrier)
            case _:
                raise wrong_operands(instruction.opcode)

    def _start(self, handler: str, **fields: int | list[int]) -> int:
        return self.assembly.add_for(self.instruction, "", handler, CopyOp, **fields)

    def _access(self, action: str, address: Address, size: int, values: list[int], **given: int) -> int:
        """An op that only the copy runs."""
        assembly, effect, reads = self.assembly, self.effect, action == "read"
        count = 1 if action == "atomic" else len(values)
        space = effect.source if reads and effect.source is not None else effect.space
        actor = Actor.BULK_READ if reads and effect.actor is Actor.BULK_WRITE else effect.actor
        fields = {"space": space, "actor": actor, "reads": reads, "writes": not reads, "size": size}
        fields |= {"count": count, "bytes": size * count, "alignment": size * count, "wide_values": size == 8}
        fields |= {"strong": action == "atomic", "scope": Scope.DEVICE, "in_wait": assembly.in_wait}
        fields |= {"proxy": ASYNC_PROXIES[space] if effect.proxies else Proxy.GENERIC} | given
        fields |= base_of(assembly, address, Space(fields["space"]))
        step = assembly.site(self.instruction, action, "", action, fields["proxy"])
        return assembly.add_struct(AccessOp, step=step, offset=address.offset, values=values, **fields)

    def _element(self, size: int) -> int:
        return self.assembly.offset(self.assembly.scratch(max(32, 8 * size), 4))

    def _moves(self, target: Address, source: Address, size: int) -> dict[str, int]:
        if self.effect.source not in ASYNC_PROXIES or self.effect.space not in ASYNC_PROXIES:
            raise wrong_operands(self.instruction.opcode)
        return {
            "read": self._access("read", source, 4, self.words[: size // 4]),
            "read_byte": self._access("read", source, 1, [self._element(1)]),
            "write": self._access("write", target, 4, self.words[: size // 4]),
        }

    def _plain(self, target: Address, source: Address, size: int, rest: list[Operand]) -> None:
        assembly = self.assembly
        fields = {"ignore": ALWAYS + 1}
        for operand in rest[:1]:
            is_predicate = isinstance(operand, Register) and operand.bits == 1
            name, width = ("ignore", Width.PREDICATE) if is_predicate else ("size", Width.NARROW)
            fields[name] = assembly.used(self.instruction, operand, Use.ADDRESS, width)
        placed = self._start("copy_async", **fields)
        assembly.link(placed, CopyOp, **self._moves(target, source, size), following=assembly.here)

    def _combiner(self, kind: str) -> Form:
        operation = self.effect.operation
        name, *flush = kind.removeprefix("t").split(".")
        if operation in ("and", "or", "xor"):
            name = f"b{name[1:]}"
        elif (name, operation) == ("s64", "add"):
            name = "u64"
        # Naming shared memory keeps the subnormals of an f32 sum.
        keeps = ("noftz",) if name.endswith("f16") else () if flush else ("shared",)
        return combiner(Instruction("atom", (operation, *keeps, name), ()))

    def _reduction(self, target: Address, size: int, combine: Form | None, value: int) -> int:
        exact = combine is not None and "f" not in effect_of(combine.opcode).type
        placed = self._access("atomic", target, size, [self.assembly.sink, value, value], commutes=exact)
        if combine:
            self.assembly.call_form(combine, placed, AccessOp, "combine")
        return placed

    def _element_writes(self, target: Address) -> int:
        effect = self.effect
        if not effect.operation:
            return self._access("write", target, 1, [self._element(1)])
        if not effect.has("tensor"):
            size = element_size(effect, self.instruction)
            return self._reduction(target, size, self._combiner(effect.type), self._element(size))
        first = self.assembly.here
        for kind, size in zip(ELEMENT_TYPES, ELEMENT_BYTES, strict=True):
            combine = None
            with suppress(Unsupported):
                combine = self._combiner(kind)
            self._reduction(target, size, combine, self._element(size))
        return first

    def _bulk(self, target: Address, source: Address, rest: list[Operand]) -> None:
        assembly, effect = self.assembly, self.effect
        tensor = (target if target.extra else source) if effect.has("tensor") else None
        names = ["size"] * (tensor is None) + ["mbarrier"] * (effect.actor is Actor.MBARRIER)
        names += ["multicast"] * effect.has("multicast::cluster")
        coordinates = items(tensor.extra[0]) if tensor and tensor.extra else ()
        if len(names) != len(rest) or (tensor and not 1 <= len(coordinates) <= 5):
            raise wrong_operands(self.instruction.opcode)
        given = dict(zip(names, rest, strict=True))
        mbarrier = given.pop("mbarrier", None)
        placed = self._start(
            "copy_bulk",
            reduces=bool(effect.operation),
            loads=effect.space is Space.SHARED,
            dimensions=len(coordinates),
            coordinates=[assembly.source(one) for one in coordinates],
            **{name: assembly.source(operand) for name, operand in given.items()},
        )
        parts = self._moves(target, source, PIECE) | {"write_elements": self._element_writes(target)}
        if tensor:
            by_thread = {"space": Space.GLOBAL, "actor": Actor.THREAD, "proxy": Proxy.TENSOR_MAP}
            parts["read_map"] = self._access("read", tensor, 4, self.words, **by_thread)
        if isinstance(mbarrier, Address):
            parts["mbarrier"] = self._signal(mbarrier)
        assembly.link(placed, CopyOp, following=assembly.here, **parts)

    def _store(self, target: Address, values: tuple[Operand, ...], mbarrier: Address) -> None:
        assembly, effect = self.assembly, self.effect
        size = element_size(effect, self.instruction)
        registers = [assembly.source(value, width_of(8 * size)) for value in values]
        if len(registers) * size > PIECE:
            raise BadInput(f"`{self.instruction.opcode}` cannot move {len(registers)} elements")
        combine = self._combiner(effect.type) if effect.operation else None
        placed = self._start("store_async")
        if combine:
            write = self._reduction(target, size, combine, registers[0])
        else:
            write = self._access("write", target, size, registers)
        assembly.link(placed, CopyOp, write=write, mbarrier=self._signal(mbarrier), following=assembly.here)

    def _signal(self, mbarrier: Address) -> int:
        return add_mbarrier(self.assembly, self.instruction, "mbarrier_transact", "arrive", mbarrier)
