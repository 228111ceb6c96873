"""What a cause is told of one finding, so that it can word it."""

from typing import NamedTuple

from warpsan.markers import Strength
from warpsan.model.effects.effect import Kind
from warpsan.model.parties import Memory, NearMiss, Party
from warpsan.model.phrases import kernel_name, triple
from warpsan.model.qualifiers import Actor
from warpsan.model.words import Words

_VERBS = {
    "read": "read",
    "poll": "polled",
    "write": "written",
    "atomic": "updated atomically",
    "free": "freed",
    "init": "initialised",
    "arrive": "arrived on",
    "wait": "waited on",
}
_USES = {"branch": "decides a branch", "address": "forms an address", "store": "reaches global memory"}
_WAITS = {"barrier": "waiting at this barrier", "poll": "polling here"}


class NamedMemory(NamedTuple):
    name: str | None  # of the variable or parameter
    element: str  # such as `tile[3][4]`, with its backquotes
    space: str
    element_size: int = 1
    stage: int | None = None  # the outer index, in an array that has several

    def __str__(self) -> str:
        return f"{self.element} ({self.space} memory)" if self.space else self.element


class Scene(NamedTuple):
    words: Words
    parties: tuple[Party, ...]
    memory: Memory | None
    place: NamedMemory
    near_misses: tuple[NearMiss, ...]

    @property
    def space(self) -> str:
        return self.memory.space if self.memory else ""

    def names(self) -> dict[str, object]:
        """What any sentence may name."""
        return self.words._asdict() | {
            "place": self.place,
            "at": f" {self.place}" if self.memory else "",
            "barrier": self.words.barrier(Strength.BLOCK, [self.space]),
            "operation": operation(self.parties[-1]) or "copy",
        }

    def names_of(self, party: Party) -> dict[str, object]:
        """What the label of a party may name."""
        return {
            "who": who(party, self.words),
            "access": self._access(party),
            "use": f"the value {_USES.get(party.action, 'is used')} here",
            "waiting": _WAITS.get(party.action, "waiting here"),
            "opcode": party.opcode,
        }

    def _access(self, party: Party) -> str:
        if party.action.startswith("cu"):
            return f"accessed by the host's call of `{party.action}`"
        actor = who(party, self.words)
        if is_group_copy(party) and party.effect.is_access and party.block:  # it is the whole block's
            actor = f"the asynchronous copy of {self.words.block} {triple(party.block)}"
        elif what := operation(party):
            actor = f"a {what} from {actor}"
        return f"{_VERBS.get(party.action, 'used')} by {actor}"


def who(party: Party, words: Words) -> str:
    """Such as `thread (1,0,0) of block (0,0,0), warp 0`."""
    if party.thread is None:
        return f"kernel `{kernel_name(party.kernel)}`" if party.kernel else f"some {words.thread}s"
    name = f"{words.thread} {words.thread_index.format(*party.thread)}"
    if party.block is not None:
        name += f" of {words.numbered_block} {triple(party.block)}"
    if party.threads > 1:
        return f"{party.threads:,} {words.thread}s, such as {name}"
    return name if party.warp is None else f"{name}, {words.warp} {party.warp}"


def operation(party: Party) -> str | None:
    """What kind of asynchronous operation made this access, if one did."""
    effect = party.effect
    if not effect.actor or not (effect.reads or effect.is_access):
        return None
    if effect.kind is not Kind.COPY and not effect.is_access:
        return effect.kind.name.lower()
    return "tensor copy" if effect.has("tensor") else "bulk copy" if effect.proxies else "copy"


def is_group_copy(party: Party) -> bool:
    """Whether it is OpenCL's `async_work_group_copy`."""
    return party.effect.actor is Actor.EVENT
