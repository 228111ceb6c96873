"""Whether the data that a kernel is given decides where it writes."""

from warpsan.lowering.kernel import Kernel
from warpsan.model.effects.effect import Kind
from warpsan.model.qualifiers import Space
from warpsan.ptx.instruction import Operand, registers_in


def _numbers(*operands: Operand) -> set[int]:
    return {one.number for operand in operands for one in registers_in(operand)}


def has_indexed_stores(kernel: Kernel) -> bool:
    """Follows loaded values down the program twice, for loops. It errs towards yes, which costs one run."""
    loaded: set[int] = set()
    for instruction in [*kernel.graph.instructions] * 2:
        effect, operands = instruction.effect, instruction.operands
        if instruction.name == "st" and effect.space is not Space.LOCAL and _numbers(operands[0]) & loaded:
            return True
        if not instruction.writes_first_operand:
            continue
        from_memory = effect.kind is Kind.LOAD and effect.space is not Space.PARAMETER
        from_memory &= effect.type not in ("f32", "f64")
        if from_memory or _numbers(*operands[1:]) & loaded:
            loaded |= _numbers(operands[0])
        elif instruction.guard is None:
            loaded -= _numbers(operands[0])
    return False
