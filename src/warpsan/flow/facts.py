"""What the analyses found out about particular ops."""

from dataclasses import dataclass, field
from typing import NamedTuple

from warpsan.flow.ops import Block, Op


class Waiting(NamedTuple):
    state: list[int]
    state_in_local_memory: bool
    polls: list[Op]


@dataclass(slots=True)
class Facts:
    waits: dict[Block, Waiting] = field(default_factory=dict)  # by latch
    polls: set[Op] = field(default_factory=set)
    quiet: set[Op] = field(default_factory=set)
    flags: set[Op] = field(default_factory=set)
    seeds: set[Op] = field(default_factory=set)
    unused: set[Op] = field(default_factory=set)
    iterations: dict[Op, int] = field(default_factory=dict)
