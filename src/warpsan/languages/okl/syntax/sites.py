"""Finds where barriers could stand in a kernel, and which of those places OCCA's rule fills."""

from collections.abc import Collection, Iterator, Mapping
from itertools import zip_longest
from typing import NamedTuple

from warpsan.languages.okl.syntax.kernels import OklKernel
from warpsan.languages.okl.syntax.model import (
    BarrierSite,
    Binding,
    BindingKind,
    Compound,
    Control,
    Declaration,
    Expression,
    Level,
    Parallel,
    Statement,
)
from warpsan.markers import Strength
from warpsan.source.types import cxx_type

Placement = Mapping[BarrierSite, Strength]  # a site that is absent has no barrier


class _Context(NamedTuple):
    in_inner: bool = False
    in_control: bool = False  # the body is that of a serial loop or a branch
    uniform: frozenset[Binding] | None = frozenset()  # iterators alike in all threads; None: threads may part
    depth: int = 0  # of serial loops
    followed: bool = False  # whether memory can be touched after the body ends


def add_sites(kernel: OklKernel) -> None:
    _add(kernel.loop.body, _Context())
    kernel.sites = [one for one in kernel.loop.walk() if isinstance(one, BarrierSite)]
    _forbid(kernel.loop.body, None)


def as_written(kernel: OklKernel, *, automatic: bool) -> dict[BarrierSite, Strength]:
    """The explicit barriers, and OCCA's own if they are `automatic`."""
    placement = {
        site: Strength.BLOCK if automatic and site.automatic else site.written for site in kernel.sites
    }
    return {site: strength for site, strength in placement.items() if strength}


def cautious(kernel: OklKernel, allowed: Collection[BarrierSite]) -> dict[BarrierSite, Strength]:
    """A barrier after all that may conflict, as far as sites are `allowed`. It needs no proof."""
    placement = {}
    for body in (body for statement in kernel.loop.walk() for body in statement.bodies()):
        for site, following in zip_longest(body.statements, body.statements[1:]):
            if not (isinstance(site, BarrierSite) and site in allowed):
                continue
            is_doubled = isinstance(following, BarrierSite) and following.written is Strength.BLOCK
            if site.written or not (is_doubled or site.spare):
                placement[site] = site.written or Strength.BLOCK
    return placement


def names_shared(statement: Statement) -> bool:
    return any(symbol.shared for symbol in statement.all_symbols())


def _inner_loops(statement: Statement) -> Iterator[Parallel]:
    return (one for one in statement.walk() if isinstance(one, Parallel) and one.inner)


def _may_conflict(statement: Statement) -> bool:
    """Whether it may touch memory that another thread writes, or write any that another touches."""
    return any(_reaches_memory(code) for one in statement.walk() for code in _evaluated(one))


def _evaluated(statement: Statement) -> list[Expression]:
    if isinstance(statement, Declaration):
        return [statement.symbol.value] if statement.symbol.value else []
    return statement.expressions()


def _reaches_memory(code: Expression) -> bool:
    for symbol in (
        one.symbol for one in code.walk() if one.symbol and one.symbol.role is not BindingKind.TYPE
    ):
        is_input = (
            symbol.is_const
            and symbol.rank < 2
            and symbol.role is BindingKind.PARAMETER
            and not symbol.changed_at
        )
        is_global = symbol.level is Level.FILE and not (
            symbol.is_const and symbol.role is BindingKind.VARIABLE
        )
        may_hold_pointers = cxx_type(symbol.base).scalar is None
        if symbol.shared or is_global or may_hold_pointers or (symbol.points and not is_input):
            return True
    return False


def _add(body: Compound, context: _Context, opened_by: Control | None = None) -> None:
    """A body that is `opened_by` something gets a site before its first statement too."""
    statements = body.statements
    has_loop = [any(_inner_loops(statement)) for statement in statements]
    active = [_may_conflict(statement) for statement in statements]
    free = context.uniform is not None and any(has_loop)
    # A site at the end of an @inner loop would be the same as the one after that loop.
    may_end = not context.in_inner or context.in_control
    body.statements = []
    if opened_by and free and any(active):
        body.statements.append(
            BarrierSite(statements[0].frame, depth=context.depth, spare=not _reaches_memory(opened_by.header))
        )
    for at, statement in enumerate(statements):
        followed = context.followed or any(active[at + 1 :])
        body.statements.append(statement)
        if isinstance(statement, BarrierSite):
            statement.depth, statement.may_part = context.depth, context.uniform is None
        elif isinstance(statement, Parallel | Control):
            _descend(statement, context._replace(followed=followed), has_loop=has_loop[at])
        by_rule = (
            isinstance(statement, Parallel)
            and statement.inner
            and not context.in_inner
            and (context.depth > 0 or any(has_loop[at + 1 :]))
            and names_shared(statement)
        )
        if by_rule or (free and active[at] and (any(active[at + 1 :]) or (followed and may_end))):
            spare = (
                isinstance(statement, Control)
                and has_loop[at]
                and not context.in_inner
                and not _reaches_memory(statement.header)
            )
            body.statements.append(
                BarrierSite(
                    statement.frame, follows=statement, by_rule=by_rule, spare=spare, depth=context.depth
                )
            )


def _descend(statement: Parallel | Control, context: _Context, *, has_loop: bool) -> None:
    opened_by = None
    if isinstance(statement, Parallel):
        context = context._replace(in_inner=context.in_inner or statement.inner, in_control=False)
    else:
        if (
            has_loop
            and statement.keyword != "switch"
            and (statement.loops or _reaches_memory(statement.header))
        ):
            opened_by = statement
        context = context._replace(
            in_control=True,
            depth=context.depth + statement.loops,
            followed=context.followed or statement.loops,
        )
        if context.in_inner and context.uniform is not None:
            alike = context.uniform.union(statement.declared)
            agree = all(symbol in alike or _is_alike(symbol) for symbol in statement.header.symbols())
            context = context._replace(uniform=alike if agree else None)
    for body in statement.bodies():
        _add(body, context, opened_by)


def _is_alike(symbol: Binding) -> bool:
    return symbol.level < Level.THREAD and not symbol.exclusive and symbol.changed_at is not Level.THREAD


def _forbid(body: Compound, by: Parallel | None) -> Parallel | None:
    """@nobarrier rules out every site from its loop to the next. Returns the loop whose ban is still on."""
    for statement in body.statements:
        if isinstance(statement, BarrierSite):
            if by and not statement.written and not statement.forbidden_by:
                statement.forbidden_by = by
        elif isinstance(statement, Parallel):
            inside = _forbid(statement.body, None if statement.inner else by)
            by = statement if statement.nobarrier else inside
        elif any(_inner_loops(statement)):
            bans = [_forbid(inside, by) for inside in statement.bodies()]
            by = next(filter(None, bans), None)
            if by and isinstance(statement, Control) and statement.loops:
                _forbid(statement.body, by)
    return by
