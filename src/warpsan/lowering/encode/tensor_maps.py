"""The instructions that edit and publish a tensor map, as the accesses and fences that they are."""

from dataclasses import replace

from warpsan.engine.asynchronous.pieces import PIECE
from warpsan.engine.asynchronous.tensor_copies import MAP_BYTES
from warpsan.engine.core.ops import Collective
from warpsan.engine.core.tensor_map import TensorMap
from warpsan.errors import unsupported_instruction
from warpsan.lowering.encode.accesses import encode_move
from warpsan.lowering.encode.assembly import Assembly
from warpsan.lowering.encode.barriers import encode_fence, encode_proxy_fence
from warpsan.lowering.encode.collectives import gather_warp
from warpsan.model.qualifiers import Space
from warpsan.native.dialect import item_slot, layout
from warpsan.ptx.instruction import Address, Instruction, Integer


def encode_tensor_map(assembly: Assembly, instruction: Instruction) -> None:
    match instruction.effect.operation, instruction.operands:
        case "cp_fenceproxy", [Address() as target, Address() as source, _]:
            _publish(assembly, instruction, target, source)
        case field, [Address(base, offset), *position, value] if field in layout(TensorMap):
            start, slot = layout(TensorMap)[field]
            size = slot.size if slot.cell else item_slot(slot.type.item).size
            start += sum(one.value * size for one in position if isinstance(one, Integer))
            encode_move(assembly, instruction, f"st.b{8 * size}", Address(base, offset + start), [value])
        case _:
            raise unsupported_instruction(instruction.opcode)


def _publish(assembly: Assembly, instruction: Instruction, target: Address, source: Address) -> None:
    """The warp meets, one lane copies the map, and all of them release it."""
    gather_warp(assembly, instruction, Collective.SYNC)
    first = replace(instruction, guard=assembly.only(1, instruction.guard))
    for offset in range(0, MAP_BYTES, PIECE):
        for opcode, address, space in (("ld.b32", source, Space.SHARED), ("st.b32", target, Space.GLOBAL)):
            piece = replace(address, offset=address.offset + offset)
            encode_move(assembly, first, opcode, piece, assembly.staging(), space)
    gather_warp(assembly, instruction, Collective.SYNC)
    release = replace(instruction, name="fence", modifiers=("release", "gpu"))
    encode_proxy_fence(
        assembly, replace(release, modifiers=("proxy", "tensormap::generic", "release", "gpu"))
    )
    encode_fence(assembly, release)
