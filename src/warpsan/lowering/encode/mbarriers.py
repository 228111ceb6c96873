"""mbarrier instructions as ops."""

from warpsan.engine.core.ops import MbarrierOp, Use, Width
from warpsan.engine.sync.mbarriers import INTACT
from warpsan.errors import unsupported_instruction, wrong_operands
from warpsan.lowering.encode.assembly import Assembly
from warpsan.lowering.encode.memory import (
    MemoryFacts,
    add_use,
    base_of,
    encode_access,
    scope_of,
    spaces_of,
)
from warpsan.lowering.kernel import Step
from warpsan.model.qualifiers import Scope, Space
from warpsan.ptx.instruction import Address, Instruction, Integer, Operand


def add_mbarrier(
    assembly: Assembly, instruction: Instruction, handler: str, action: str, address: Address, **fields: int
) -> int:
    return assembly.add(
        handler,
        MbarrierOp,
        step=assembly.site(instruction, action, handler, action),
        guard=assembly.offset(instruction.guard),
        offset=address.offset,
        scope=scope_of(instruction, Scope.BLOCK),
        relaxed="relaxed" in instruction.modifiers,
        **base_of(assembly, address, Space.SHARED),
        **fields,
    )


def encode_mbarrier(assembly: Assembly, facts: MemoryFacts, instruction: Instruction, in_wait: bool) -> None:
    modifiers, guard = instruction.modifiers, assembly.offset(instruction.guard)
    facts.note(asynchronous=True, strong_read="relaxed" in modifiers, strong_write="relaxed" in modifiers)
    for operand in instruction.operands[1:] if modifiers[:1] != ("pending_count",) else ():
        add_use(
            assembly,
            instruction,
            operand.base if isinstance(operand, Address) else operand,
            Use.ADDRESS,
            guard,
        )

    def word(operand: Operand) -> int:
        return assembly.source(operand, Width.NARROW)

    match modifiers[:1], instruction.operands:
        case ["init"], [Address() as address, count]:
            space = ("shared",) if spaces_of(instruction) else ()
            store = Instruction("st", (*space, "b64"), (address, Integer(INTACT)), instruction.guard)
            encode_access(assembly, facts, Step(store), False, instruction)
            add_mbarrier(assembly, instruction, "mbarrier_init", "init", address, count=word(count))
        case ["inval"], [Address() as address]:
            add_mbarrier(assembly, instruction, "mbarrier_init", "init", address)
        case ["arrive" | "arrive_drop"], [state, Address() as address, *rest]:
            fields = {"bytes" if "expect_tx" in modifiers else "count": word(operand) for operand in rest}
            fields |= {"drops": modifiers[0] == "arrive_drop", "must_not_complete": "noComplete" in modifiers}
            result = assembly.destination(state, Width.WIDE)
            add_mbarrier(assembly, instruction, "mbarrier_arrive", "arrive", address, result=result, **fields)
        case ["expect_tx" | "complete_tx"], [Address() as address, count]:
            fields = {"bytes": word(count), "drops": modifiers[0] == "complete_tx"}
            add_mbarrier(assembly, instruction, "mbarrier_transact", "arrive", address, **fields)
        case ["test_wait" | "try_wait"], [done, Address() as address, phase, *_]:
            parity = "parity" in modifiers
            fields = {
                "parity": parity,
                "phase": assembly.source(phase, Width.NARROW if parity else Width.WIDE),
            }
            fields |= {"times_out": modifiers[0] == "try_wait", "in_wait": in_wait}
            result = assembly.destination(done, Width.PREDICATE)
            add_mbarrier(assembly, instruction, "mbarrier_test", "wait", address, result=result, **fields)
        case ["pending_count"], [count, state]:
            assembly.emit("cvt.u32.u64", count, state, guard=instruction.guard)
        case ["init" | "inval" | "arrive" | "arrive_drop" | "expect_tx" | "test_wait" | "try_wait"], _:
            raise wrong_operands(instruction.opcode)
        case _:
            raise unsupported_instruction(instruction.opcode)
