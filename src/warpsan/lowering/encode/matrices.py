"""mma, ldmatrix and stmatrix as ops."""

from dataclasses import replace

from warpsan.engine.core.ops import RearrangeOp
from warpsan.errors import wrong_operands
from warpsan.lowering.encode.accesses import encode_move
from warpsan.lowering.encode.assembly import Assembly
from warpsan.lowering.encode.collectives import gather_warp
from warpsan.native.abi import LANES
from warpsan.ptx.instruction import Address, Instruction, items

ROWS = 8


def _fragment_place(row: int, column: int, transposed: bool) -> tuple[int, int]:
    """The lane, and the half of its register, that holds this element of an 8 by 8 matrix in memory."""
    row, column = (column, row) if transposed else (row, column)
    return 4 * row + column // 2, column % 2


def encode_mma(assembly: Assembly, instruction: Instruction) -> None:
    gather_warp(assembly, instruction)
    assembly.compute(instruction)


def encode_rows(assembly: Assembly, instruction: Instruction) -> None:
    """The lane that gives a row's address reads or writes that row, by way of four hidden registers."""
    loads, transposed = instruction.effect.reads, instruction.effect.has("trans")
    gather_warp(assembly, instruction)
    match instruction.operands if loads else instruction.operands[::-1]:
        case [given, Address() as address] if len(items(given)) in (1, 2, 4):
            place = assembly.destination if loads else assembly.source
            fragments = [place(one) for one in items(given)]
        case _:
            raise wrong_operands(instruction.opcode)
    words = [assembly.offset(register) for register in assembly.staging()]
    tables = {register: [words[0]] * (2 * LANES) for register in (fragments if loads else words)}
    for matrix, fragment in enumerate(fragments):
        for row, column in (divmod(element, ROWS) for element in range(ROWS * ROWS)):
            held = (fragment, *_fragment_place(row, column, transposed))
            stored = (words[column // 2], ROWS * matrix + row, column % 2)
            (to, lane, half), (source, source_lane, source_half) = (held, stored) if loads else (stored, held)
            tables[to][LANES * half + lane] = source + 4 * source_lane + 2 * source_half
    rows = replace(instruction, guard=assembly.only((1 << ROWS * len(fragments)) - 1, instruction.guard))
    if loads:
        encode_move(assembly, rows, "ld.b32", address, assembly.staging())
    fields = {"guard": assembly.offset(instruction.guard), "whole_words": not transposed}
    for register, halves in tables.items():
        assembly.add("rearrange", RearrangeOp, result=register, halves=halves, **fields)
    if not loads:
        encode_move(assembly, rows, "st.b32", address, assembly.staging())
