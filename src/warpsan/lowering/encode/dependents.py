"""griddepcontrol, by which a kernel and the next one in its stream overlap, as ops."""

from dataclasses import replace

from warpsan.engine.core.ops import AccessOp, CheckedOp, Width
from warpsan.lowering.encode.assembly import Assembly
from warpsan.model.effects.effect import Kind
from warpsan.ptx.instruction import Instruction, Integer


class Dependents:
    def __init__(self, assembly: Assembly) -> None:
        if any(effect.kind is Kind.GRID_DEPENDENCY for effect in assembly.effects):
            # The lanes that have yet to issue launch_dependents.
            self._untriggered = assembly.named(assembly.new_register(Width.PREDICATE), 1)
            assembly.emit("mov.pred", self._untriggered, Integer(1))

    def encode(self, assembly: Assembly, instruction: Instruction) -> None:
        if instruction.effect.operation == "launch_dependents":
            assembly.emit("mov.pred", self._untriggered, Integer(0), guard=instruction.guard)
            return
        early = replace(instruction, guard=assembly.both(self._untriggered, instruction.guard))
        assembly.abilities.note(signals=True)
        assembly.add_for(early, "", "hold_back_dependents", AccessOp)
        assembly.add_for(instruction, "wait", "wait_for_dependency", CheckedOp)
