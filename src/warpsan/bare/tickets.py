"""Whether a kernel that never reads blockIdx is written for several blocks all the same."""

from warpsan.bare.linear import LinearValue, constant
from warpsan.lowering.kernel import Step
from warpsan.model.qualifiers import Scope

HANDED_OUT = "handed out"  # the source of what comes from an atomic, or through shared memory
_TAKING = {"add", "inc", "dec", "exch", "cas", "or"}


class TicketUse:
    """A lock or ticket that one thread of a block takes for it has only other blocks to contend with."""

    def __init__(self) -> None:
        self._taken: list[bool] = []  # for each, whether by a thread on its own
        self.stored: list[LinearValue] = []
        self._set_up = False  # the kernel itself gives the counter its first value, as one block alone can
        self._waits = False

    def access(self, step: Step, address: LinearValue, operands: list[LinearValue], alone: bool) -> None:
        """Takes each access to global memory, with the operands that follow its address."""
        name, effect = step.instruction.name, step.instruction.effect
        if name == "st":
            self.stored.append(address)
        if effect.operation == "cas" and not operands[0].is_constant:
            return  # an atomic update made of a loop
        self._waits |= step.polls
        takes = name == "atom" and effect.operation in _TAKING and effect.scope is not Scope.BLOCK
        only_reads = takes and operands[-1] == (operands[0] if effect.operation == "cas" else constant(0))
        if takes and step.result_used and not only_reads:
            self._set_up |= not self._taken and address in self.stored
            self._taken.append(alone)

    def span_blocks(self, specials: set[str], elected: set[float]) -> bool:
        if self._set_up or not self._taken:
            return False
        if "%nctaid.x" in specials:
            return True
        for_block = (any(self._taken) and len(elected) == 1) or "%tid.x" not in specials
        # An address of parameters and threadIdx alone is the same in every block, so it needs a lock.
        apart = all(address.depends_on(HANDED_OUT) for address in self.stored)
        return for_block and (self._waits or apart)
