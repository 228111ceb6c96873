"""Accesses that can be asked about together, and which of them could meet at all."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import combinations_with_replacement

from warpsan.prove.hazards.ordering import Point
from warpsan.prove.symbolic.arithmetic import remainder
from warpsan.prove.symbolic.logic import both, conjuncts, equal, every, some, within
from warpsan.prove.symbolic.terms import DATA, TRUE, Leaf, Sort, Term, leaf, polynomial
from warpsan.prove.tracing.memory import may_alias
from warpsan.prove.tracing.trace import SymbolicAccess

_HALF_WORD = 1 << 31
_ALL_SHARED = 1 << 18  # bytes, which no access in bounds goes past
_NARROW = 1 << 20


class AccessGroup:
    """Accesses that differ only in their guards and by constant offsets, as unrolling leaves them."""

    def __init__(self, members: list[SymbolicAccess]) -> None:
        self.members, self.model = members, members[0]
        self.point = Point(self.model.position, self.model.loops)

    @cached_property
    def base(self) -> Term:
        return polynomial(self.model.offset.coefficients)

    @cached_property
    def constants(self) -> frozenset[int]:
        return frozenset(member.offset.constant for member in self.members)

    @cached_property
    def guard(self) -> Term:
        guards = [set(conjuncts(member.guard)) for member in self.members]
        ranges = list(_index_ranges(self.base))
        if self.model.target.space == "shared" and self.model.target.name:
            low, high = -_ALL_SHARED - max(self.constants), _ALL_SHARED - min(self.constants)
            ranges.append(within(self.base, low, high))
        return both(*set.intersection(*guards), *ranges)

    @cached_property
    def plain_guard(self) -> Term:
        """What it says of indices alone."""
        return every(one for one in conjuncts(self.guard) if DATA not in one.mentions)

    def plain_base(self, second: bool) -> Term:
        """With only the interval of each small part that comes from data."""
        coefficients = {}
        for at, (part, times) in enumerate(sorted(self.base.coefficients.items(), key=lambda item: item[1])):
            if DATA in part.mentions and part.high - part.low < _NARROW:
                part = leaf(Leaf(Sort.AUXILIARY, f"data{at}", part.low, part.high + 1, second=second))
            coefficients[part] = times
        return polynomial(coefficients)

    @cached_property
    def is_single(self) -> bool:
        """Whether nothing would be learned by dividing it."""
        return len({(one.step, one.guard, one.value) for one in self.members}) == 1

    @cached_property
    def halves(self) -> "list[AccessGroup]":
        half = len(self.members) // 2
        return [AccessGroup(self.members[:half]), AccessGroup(self.members[half:])]


def _index_ranges(offset: Term) -> Iterator[Term]:
    """An unsigned index that may be negative is taken not to overflow, which would make two of them meet."""
    for part, times in offset.coefficients.items():
        if part.kind == "choice" and not times % (2 * _HALF_WORD) and part.operands[0].kind == "le":
            index = part.operands[0].operands[0] - 1
            if index.high >= 2 * _HALF_WORD or index.low < -2 * _HALF_WORD:
                yield within(index, -_HALF_WORD, _HALF_WORD - 1)


def overlap(one: AccessGroup, other: AccessGroup, difference: Term) -> Term:
    """`difference` is between their bases."""
    first, then = one.model, other.model
    if first.target != then.target:
        return TRUE
    gaps = sorted({theirs - mine for mine in one.constants for theirs in other.constants})
    is_misaligned = not difference.content % first.size and any(gap % first.size for gap in gaps)
    if first.size != then.size or is_misaligned:
        return some(within(difference, gap - first.size + 1, gap + then.size - 1) for gap in gaps)
    # Accesses are aligned, so two of one size meet wholly or not at all.
    step = gaps[1] - gaps[0] if len(gaps) > 2 else 0
    if step and gaps == list(range(gaps[0], gaps[-1] + 1, step)):
        return both(within(difference, gaps[0], gaps[-1]), equal(remainder(difference - gaps[0], step), 0))
    return some(equal(difference, gap) for gap in gaps)


def families(accesses: Sequence[SymbolicAccess]) -> list[list[AccessGroup]]:
    """For each object, or pair of objects that may be one, the groups in the order that they were traced."""
    alike: dict[object, list[SymbolicAccess]] = {}
    for access in accesses:
        base, step = polynomial(access.offset.coefficients), access.step if access.by_warp else 0
        key = access._replace(step=step, guard=TRUE, offset=base, value=None, result=None)
        alike.setdefault(key, []).append(access)
    by_object: dict[object, list[AccessGroup]] = {}
    for members in alike.values():
        by_object.setdefault(members[0].target, []).append(AccessGroup(members))
    found = [
        mine if mine is theirs else sorted(mine + theirs, key=lambda group: group.point.position)
        for mine, theirs in combinations_with_replacement(by_object.values(), 2)
        if may_alias(mine[0].model.target, theirs[0].model.target)
    ]
    return [family for family in found if any(group.model.action != "read" for group in family)]
