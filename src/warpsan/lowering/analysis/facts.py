"""What the analyses found out about particular ops."""

from dataclasses import dataclass, field
from typing import NamedTuple

from warpsan.lowering.ir.ops import BasicBlock, Operation


class Waiting(NamedTuple):
    state: list[int]
    state_in_local_memory: bool
    polls: list[Operation]


@dataclass(slots=True)
class Facts:
    waits: dict[BasicBlock, Waiting] = field(default_factory=dict)  # by latch
    polls: set[Operation] = field(default_factory=set)
    quiet: set[Operation] = field(default_factory=set)
    flags: set[Operation] = field(default_factory=set)
    seeds: set[Operation] = field(default_factory=set)
    unused: set[Operation] = field(default_factory=set)
    iterations: dict[Operation, int] = field(default_factory=dict)
