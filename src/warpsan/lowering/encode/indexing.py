"""Whether the data that a kernel is given decides where it writes."""

from warpsan.lowering.encode.memory import flattened
from warpsan.lowering.kernel import Kernel
from warpsan.ptx.instruction import Address, Operand, Register


def _numbers(*operands: Operand) -> set[int]:
    inner = [
        one.base if isinstance(one, Address) else one for operand in operands for one in flattened(operand)
    ]
    return {one.number for one in inner if isinstance(one, Register)}


def has_indexed_stores(kernel: Kernel) -> bool:
    """Follows loaded values down the program twice, for loops. It errs towards yes, which costs one run."""
    loaded: set[int] = set()
    for step in (*kernel.steps, *kernel.steps):
        name, modifiers, operands = (
            step.instruction.name,
            step.instruction.modifiers,
            step.instruction.operands,
        )
        if name == "st" and "local" not in modifiers and _numbers(*operands[:1]) & loaded:
            return True
        if name in ("st", "red", "bar", "barrier", "brx") or not operands:
            continue
        from_memory = name in ("ld", "ldu") and not {"param", "f32", "f64"} & set(modifiers)
        if from_memory or _numbers(*operands[1:]) & loaded:
            loaded |= _numbers(operands[0])
        elif step.instruction.guard is None:
            loaded -= _numbers(operands[0])
    return False
