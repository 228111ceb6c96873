"""mbarrier instructions as ops."""

from functools import partial

from warpsan.engine.core.ops import MbarrierOp, Use, Width
from warpsan.engine.sync.mbarriers import INTACT
from warpsan.errors import wrong_operands
from warpsan.lowering.encode.accesses import base_of, encode_move
from warpsan.lowering.encode.assembly import Assembly
from warpsan.model.qualifiers import Semantics, Space
from warpsan.ptx.instruction import Address, Instruction, Integer


def add_mbarrier(
    assembly: Assembly, instruction: Instruction, handler: str, action: str, address: Address, **fields: int
) -> int:
    fields |= base_of(assembly, address, Space.SHARED)
    return assembly.add_for(instruction, action, handler, MbarrierOp, offset=address.offset, **fields)


def encode_mbarrier(assembly: Assembly, instruction: Instruction) -> None:
    effect = instruction.effect
    add = partial(add_mbarrier, assembly, instruction)
    for operand in instruction.operands[effect.result :] if effect.reads or effect.writes else ():
        assembly.use(instruction, operand.base if isinstance(operand, Address) else operand, Use.ADDRESS)

    def ordering() -> dict[str, int]:
        assembly.abilities.note_relaxed(effect)
        return {"scope": assembly.scope(effect), "relaxed": effect.semantics is Semantics.RELAXED}

    match effect.operation, instruction.operands:
        case "init", [Address() as address, count]:
            encode_move(assembly, instruction, "st.b64", address, [Integer(INTACT)])
            add("mbarrier_init", "init", address, count=assembly.source(count))
        case "inval", [Address() as address]:
            add("mbarrier_init", "init", address)
        case "arrive" | "arrive_drop" as name, [state, Address() as address, *rest]:
            fields = {"bytes" if effect.has("expect_tx") else "count": assembly.source(one) for one in rest}
            fields |= {"drops": name == "arrive_drop", "must_not_complete": effect.has("noComplete")}
            fields["result"] = assembly.destination(state, Width.WIDE)
            add("mbarrier_arrive", "arrive", address, **fields, **ordering())
        case "after_copies", [Address() as address]:
            add("mbarrier_after_copies", "arrive", address, counts=effect.has("noinc"))
        case "expect_tx" | "complete_tx" as name, [Address() as address, count]:
            drops = name == "complete_tx"
            add("mbarrier_transact", "arrive", address, bytes=assembly.source(count), drops=drops)
        case "test_wait" | "try_wait" as name, [done, Address() as address, phase, *_]:
            parity = effect.has("parity")
            fields = {"parity": parity, "times_out": name == "try_wait", "in_wait": assembly.in_wait}
            fields["phase"] = assembly.source(phase, Width.NARROW if parity else Width.WIDE)
            fields["result"] = assembly.destination(done, Width.PREDICATE)
            add("mbarrier_test", "wait", address, **fields, **ordering())
        case "pending_count", [count, state]:
            assembly.emit("cvt.u32.u64", count, state, guard=instruction.guard)
        case _:
            raise wrong_operands(instruction.opcode)
