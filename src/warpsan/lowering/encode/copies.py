"""Asynchronous copies and tensor map instructions as ops."""

import re
from contextlib import suppress
from dataclasses import replace

from warpsan.engine.asynchronous.pieces import PIECE
from warpsan.engine.asynchronous.tensor_copies import MAP_BYTES
from warpsan.engine.core.ops import AccessOp, Collective, CopyOp, GroupOp, Use, Width
from warpsan.engine.core.tensor_map import ELEMENT_BYTES, ELEMENT_TYPES, TensorMap
from warpsan.errors import BadInput, Unsupported, unsupported_instruction, wrong_operands
from warpsan.lowering.encode.assembly import ALWAYS, Assembly, width_of
from warpsan.lowering.encode.mbarriers import add_mbarrier
from warpsan.lowering.encode.memory import (
    ASYNC_PROXIES,
    OPERATIONS,
    TYPE,
    MemoryFacts,
    add_use,
    base_of,
    element_type,
    encode_access,
    encode_fence,
    spaces_of,
)
from warpsan.lowering.encode.sync import gather_warp
from warpsan.lowering.kernel import Step
from warpsan.model.qualifiers import Actor, Proxy, Scope, Space
from warpsan.native.alu.form import Form
from warpsan.native.alu.forms import combiner
from warpsan.native.dialect import item_slot, layout
from warpsan.ptx.instruction import Address, Group, Instruction, Integer, Operand, Register, items

UNMODELLED = re.compile(r"im2col.*|tile::.*|cta_group::2|cp_mask|ignore_oob|mmio|release")
MOST_PENDING_GROUPS = 64
ON_MBARRIER = "mbarrier::complete_tx::bytes"


class CopyEncoder:
    """Encodes one instruction."""

    def __init__(
        self, assembly: Assembly, facts: MemoryFacts, instruction: Instruction, in_wait: bool
    ) -> None:
        self.assembly, self.facts, self.instruction, self.in_wait = assembly, facts, instruction, in_wait
        self.modifiers = instruction.modifiers
        self.guard = assembly.offset(instruction.guard)
        self.operands = instruction.operands[: -1 if "L2::cache_hint" in self.modifiers else None]
        self.staging = [assembly.scratch(32, number) for number in range(4)]

    def encode(self) -> None:
        assembly, modifiers = self.assembly, self.modifiers
        if "prefetch" in modifiers:
            return
        if self.instruction.name == "tensormap":
            return self._replace() if "replace" in modifiers else self._publish_map()
        if any(map(UNMODELLED.fullmatch, modifiers)):
            raise unsupported_instruction(self.instruction.opcode)
        self.facts.note(asynchronous=True)
        for operand in self.operands:
            inner = (
                [operand.base, *(items(operand.extra[0]) if operand.extra else ())]
                if isinstance(operand, Address)
                else []
            )
            for register in inner:
                add_use(assembly, self.instruction, register, Use.ADDRESS, self.guard)
        match self.instruction.name, self.operands:
            case "cp", [] | [Integer()] if {"commit_group", "wait_group", "wait_all"} & set(modifiers):
                self._group()
            case "cp", [Address() as address] if "arrive" in modifiers:
                add_mbarrier(
                    assembly,
                    self.instruction,
                    "mbarrier_after_copies",
                    "arrive",
                    address,
                    counts="noinc" in modifiers,
                )
            case "cp", [Address() as target, Address() as source, *rest] if "bulk" in modifiers:
                self._bulk(target, source, rest)
            case "cp", [Address() as target, Address() as source, Integer(4 | 8 | 16 as size), *rest]:
                self._plain(target, source, size, rest)
            case "st" | "red", [Address() as target, values, Address() as mbarrier]:
                self._store(target, items(values), mbarrier)
            case _:
                raise wrong_operands(self.instruction.opcode)

    def _group(self) -> None:
        modifiers = self.modifiers
        actor = (
            Actor.ASYNC_GROUP
            if "bulk" not in modifiers
            else Actor.BULK_READ
            if "read" in modifiers
            else Actor.BULK_WRITE
        )
        pending = next((one.value for one in self.operands if isinstance(one, Integer)), 0)
        if not 0 <= pending <= MOST_PENDING_GROUPS:
            raise Unsupported(f"a wait may leave at most {MOST_PENDING_GROUPS} groups pending")
        self.facts.group_depth = max(self.facts.group_depth, pending + 1)
        for handler in ("commit_group", "wait_group"):
            if handler in modifiers or "wait_all" in modifiers:
                step = self.assembly.site(self.instruction, "wait", handler, handler)
                self.assembly.add(handler, GroupOp, step=step, guard=self.guard, actor=actor, pending=pending)

    def _start(self, handler: str, **fields: int | list[int]) -> int:
        step = self.assembly.site(self.instruction, "", handler)
        return self.assembly.add(handler, CopyOp, step=step, guard=self.guard, **fields)

    def _access(
        self,
        action: str,
        address: Address,
        space: Space,
        actor: Actor,
        size: int,
        values: list[int],
        combine: Form | None = None,
        **more: int,
    ) -> int:
        """An op that only the copy runs."""
        assembly = self.assembly
        count = 1 if action == "atomic" else len(values)
        fields = {"reads": action == "read", "writes": action != "read", "size": size, "count": count}
        fields |= {
            "bytes": size * count,
            "alignment": size * count,
            "wide_values": size == 8,
            "in_wait": self.in_wait,
        }
        fields |= {"proxy": ASYNC_PROXIES[space] if "bulk" in self.modifiers else Proxy.GENERIC}
        fields |= {
            "strong": action == "atomic",
            "scope": Scope.DEVICE,
            **base_of(assembly, address, space),
            **more,
        }
        step = assembly.site(self.instruction, action, "", action, fields["proxy"])
        placed = assembly.add_struct(
            AccessOp, step=step, space=space, actor=actor, offset=address.offset, values=values, **fields
        )
        if combine:
            assembly.handlers[combine].append(assembly.word_of(placed, AccessOp, "combine"))
        return placed

    def _reads(self, source: Address, space: Space, actor: Actor, size: int) -> dict[str, int]:
        words = [self.assembly.offset(register) for register in self.staging[: size // 4]]
        byte = self.assembly.offset(self.assembly.scratch(32, 4))
        read = self._access("read", source, space, actor, 4, words)
        return {"read": read, "read_byte": self._access("read", source, space, actor, 1, [byte])}

    def _plain(self, target: Address, source: Address, size: int, rest: list[Operand]) -> None:
        assembly = self.assembly
        fields = {"ignore": ALWAYS + 1}
        for operand in rest[:1]:
            is_predicate = isinstance(operand, Register) and operand.bits == 1
            fields["ignore" if is_predicate else "size"] = assembly.source(
                operand, width_of(1 if is_predicate else 32)
            )
            add_use(assembly, self.instruction, operand, Use.ADDRESS, self.guard)
        placed = self._start("copy_async", **fields)
        parts = self._reads(source, Space.GLOBAL, Actor.ASYNC_GROUP, size)
        words = [assembly.offset(register) for register in self.staging[: size // 4]]
        write = self._access("write", target, Space.SHARED, Actor.ASYNC_GROUP, 4, words)
        assembly.link(placed, CopyOp, write=write, following=assembly.here, **parts)

    def _combiner(self, kind: str) -> Form:
        operation = next((one for one in self.modifiers if one in OPERATIONS), "")
        name, *flush = kind.removeprefix("t").split(".")
        name = (
            f"b{name[1:]}"
            if operation in ("and", "or", "xor")
            else "u64"
            if (name, operation) == ("s64", "add")
            else name
        )
        # Naming shared memory keeps the subnormals of an f32 sum.
        keeps = ("noftz",) if name.endswith("f16") else () if flush else ("shared",)
        return combiner(replace(self.instruction, name="atom", modifiers=(operation, *keeps, name)))

    def _reduction(
        self, target: Address, space: Space, actor: Actor, size: int, combine: Form | None, value: int
    ) -> int:
        exact = combine is not None and "f" not in combine.opcode.rpartition(".")[2]
        return self._access(
            "atomic", target, space, actor, size, [self.assembly.sink, value, value], combine, commutes=exact
        )

    def _element_writes(self, target: Address, space: Space, actor: Actor) -> int:
        assembly = self.assembly

        def element(size: int) -> int:
            return assembly.offset(assembly.scratch(max(32, 8 * size), 4))

        if "reduce" not in self.modifiers:
            return self._access("write", target, space, actor, 1, [element(1)])
        if "tensor" not in self.modifiers:
            size, kind = element_type(self.instruction)[1], next(filter(TYPE.fullmatch, self.modifiers))
            return self._reduction(target, space, actor, size, self._combiner(kind), element(size))
        first = assembly.here
        for kind, size in zip(ELEMENT_TYPES, ELEMENT_BYTES, strict=True):
            combine = None
            with suppress(Unsupported):
                combine = self._combiner(kind)
            self._reduction(target, space, actor, size, combine, element(size))
        return first

    def _bulk(self, target: Address, source: Address, rest: list[Operand]) -> None:
        assembly, spaces = self.assembly, spaces_of(self.instruction)
        self.facts.note(proxies=True)
        tensor = (target if target.extra else source) if "tensor" in self.modifiers else None
        names = ["size"] * (tensor is None) + ["mbarrier"] * (ON_MBARRIER in self.modifiers)
        names += ["multicast"] * ("multicast::cluster" in self.modifiers)
        coordinates = items(tensor.extra[0]) if tensor and tensor.extra else ()
        if len(spaces) != 2 or len(names) != len(rest) or (tensor and not 1 <= len(coordinates) <= 5):
            raise wrong_operands(self.instruction.opcode)
        given = dict(zip(names, rest, strict=True))
        mbarrier = given.pop("mbarrier", None)
        placed = self._start(
            "copy_bulk",
            reduces="reduce" in self.modifiers,
            loads=spaces[0] == Space.SHARED,
            dimensions=len(coordinates),
            coordinates=[assembly.source(one, Width.NARROW) for one in coordinates],
            **{name: assembly.source(operand, Width.NARROW) for name, operand in given.items()},
        )
        writer, reader = (Actor.MBARRIER, Actor.MBARRIER) if mbarrier else (Actor.BULK_WRITE, Actor.BULK_READ)
        parts = self._reads(source, spaces[1], reader, PIECE)
        words = [assembly.offset(register) for register in self.staging]
        parts["write"] = self._access("write", target, spaces[0], writer, 4, words)
        parts["write_elements"] = self._element_writes(target, spaces[0], writer)
        if tensor:
            parts["read_map"] = self._access(
                "read", tensor, Space.GLOBAL, Actor.THREAD, 4, words, proxy=Proxy.TENSOR_MAP
            )
        if isinstance(mbarrier, Address):
            parts["mbarrier"] = add_mbarrier(
                assembly, self.instruction, "mbarrier_transact", "arrive", mbarrier
            )
        assembly.link(placed, CopyOp, following=assembly.here, **parts)

    def _store(self, target: Address, values: tuple[Operand, ...], mbarrier: Address) -> None:
        assembly = self.assembly
        size = element_type(self.instruction)[1]
        registers = [assembly.source(value, width_of(8 * size)) for value in values]
        if len(registers) * size > PIECE:
            raise BadInput(f"`{self.instruction.opcode}` cannot move {len(registers)} elements")
        space = Space.SHARED if spaces_of(self.instruction) else Space.GENERIC
        combine = (
            self._combiner(next(filter(TYPE.fullmatch, self.modifiers)))
            if self.instruction.name == "red"
            else None
        )
        placed = self._start("store_async")
        if combine:
            write = self._reduction(target, space, Actor.MBARRIER, size, combine, registers[0])
        else:
            write = self._access("write", target, space, Actor.MBARRIER, size, registers)
        signal = add_mbarrier(assembly, self.instruction, "mbarrier_transact", "arrive", mbarrier)
        assembly.link(placed, CopyOp, write=write, mbarrier=signal, following=assembly.here)

    def _move(self, opcode: str, guard: Register | None, *operands: Operand) -> None:
        name, *modifiers = opcode.split(".")
        step = Step(Instruction(name, tuple(modifiers), operands, guard))
        encode_access(self.assembly, self.facts, step, self.in_wait, self.instruction)

    def _replace(self) -> None:
        field = next((one for one in self.modifiers if one in layout(TensorMap)), None)
        match self.operands:
            case [Address(base, offset), *position, value] if field:
                start, slot = layout(TensorMap)[field]
                size = slot.size if slot.cell else item_slot(slot.type.item).size
                start += sum(one.value * size for one in position if isinstance(one, Integer))
                space = "".join(f".{one.name.lower()}" for one in spaces_of(self.instruction))
                self._move(
                    f"st{space}.b{8 * size}", self.instruction.guard, Address(base, offset + start), value
                )
            case _:
                raise unsupported_instruction(self.instruction.opcode)

    def _publish_map(self) -> None:
        """tensormap.cp_fenceproxy: the warp meets, one lane copies the map, and all of them release it."""
        match self.operands:
            case [Address() as target, Address() as source, _]:
                gather_warp(self.assembly, self.instruction, Collective.SYNC)
                first, words = self.assembly.only(1, self.instruction.guard), Group(tuple(self.staging))
                for offset in range(0, MAP_BYTES, PIECE):
                    self._move(
                        "ld.shared.v4.b32", first, words, replace(source, offset=source.offset + offset)
                    )
                    self._move(
                        "st.global.v4.b32", first, replace(target, offset=target.offset + offset), words
                    )
                gather_warp(self.assembly, self.instruction, Collective.SYNC)
                for proxy in (("proxy", "tensormap::generic"), ()):
                    release = replace(self.instruction, name="fence", modifiers=(*proxy, "release", "gpu"))
                    encode_fence(self.assembly, self.facts, release, self.guard)
            case _:
                raise wrong_operands(self.instruction.opcode)
