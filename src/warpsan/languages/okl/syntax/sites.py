"""Finds where barriers could stand in a kernel, and which of those places OCCA's rule fills."""

from collections.abc import Collection, Iterable, Mapping
from itertools import zip_longest
from typing import NamedTuple

from warpsan.languages.okl.syntax import ast
from warpsan.languages.okl.syntax.ast import BindingKind, Level
from warpsan.languages.okl.syntax.kernels import OklKernel
from warpsan.markers import Strength
from warpsan.source.types import cxx_type

Placement = Mapping[ast.BarrierSite, Strength]  # a site that is absent has no barrier


class _Context(NamedTuple):
    in_inner: bool = False
    in_control: bool = False  # the body is that of a serial loop or a branch
    uniform: frozenset[ast.Binding] | None = frozenset()  # iterators that threads share; None: they may part
    depth: int = 0  # of serial loops
    followed: bool = False  # whether memory can be touched after the body ends


def add_sites(kernel: OklKernel) -> None:
    _add(kernel.loop.body, _Context())
    kernel.sites = kernel.loop.find(ast.BarrierSite)
    _forbid(kernel.loop.body, None)


def as_written(sites: Iterable[ast.BarrierSite], *, automatic: bool) -> Placement:
    """The explicit barriers, and OCCA's own if they are `automatic`."""
    strengths = ((site, Strength.BLOCK if automatic and site.automatic else site.written) for site in sites)
    return {site: strength for site, strength in strengths if strength}


def cautious(kernel: OklKernel, allowed: Collection[ast.BarrierSite]) -> dict[ast.BarrierSite, Strength]:
    """A barrier after all that may conflict, as far as sites are `allowed`. It needs no proof."""
    placement = {}
    for body in (body for statement in kernel.loop.walk() for body in statement.bodies()):
        for site, following in zip_longest(body.statements, body.statements[1:]):
            if not (isinstance(site, ast.BarrierSite) and site in allowed):
                continue
            is_doubled = isinstance(following, ast.BarrierSite) and following.written is Strength.BLOCK
            if site.written or not (is_doubled or site.spare):
                placement[site] = site.written or Strength.BLOCK
    return placement


def names_shared(statement: ast.Statement) -> bool:
    return any(symbol.shared for symbol in statement.all_symbols())


def _has_inner_loop(statement: ast.Statement) -> bool:
    return any(loop.inner for loop in statement.find(ast.Parallel))


def _may_conflict(statement: ast.Statement) -> bool:
    """Whether it may touch memory that another thread writes, or write any that another touches."""
    if isinstance(statement, ast.Declaration):
        return statement.symbol.value is not None and _reaches_memory(statement.symbol.value)
    return any(map(_reaches_memory, statement.expressions())) or any(map(_may_conflict, statement.children()))


def _reaches_memory(code: ast.Expression) -> bool:
    return any(_is_memory(one.symbol) for one in code.walk() if one.symbol)


def _is_memory(symbol: ast.Binding) -> bool:
    if symbol.kind is BindingKind.TYPE:
        return False
    constant = symbol.kind if symbol.is_const else None
    is_input = constant is BindingKind.PARAMETER and symbol.rank < 2 and not symbol.changed_at
    is_global = symbol.level is Level.FILE and constant is not BindingKind.VARIABLE
    may_hold_pointers = cxx_type(symbol.base).scalar is None
    return symbol.shared or is_global or may_hold_pointers or (symbol.points and not is_input)


def _add(body: ast.Compound, context: _Context, opened_by: ast.Control | None = None) -> None:
    """A body that is `opened_by` something gets a site before its first statement too."""
    statements = body.statements
    has_loop = [_has_inner_loop(statement) for statement in statements]
    active = [_may_conflict(statement) for statement in statements]
    free = context.uniform is not None and any(has_loop)
    # A site at the end of an @inner loop would be the same as the one after that loop.
    may_end = not context.in_inner or context.in_control
    body.statements = []
    if opened_by and free and any(active):
        spare = not _reaches_memory(opened_by.header)
        body.statements.append(ast.BarrierSite(statements[0].frame, depth=context.depth, spare=spare))
    for at, statement in enumerate(statements):
        followed = context.followed or any(active[at + 1 :])
        body.statements.append(statement)
        if isinstance(statement, ast.BarrierSite):
            statement.depth, statement.may_part = context.depth, context.uniform is None
        elif isinstance(statement, ast.Parallel | ast.Control):
            _descend(statement, context._replace(followed=followed), has_loop=has_loop[at])
        is_outermost = has_loop[at] and not context.in_inner
        is_inner = is_outermost and isinstance(statement, ast.Parallel) and statement.inner
        by_rule = is_inner and (context.depth > 0 or any(has_loop[at + 1 :])) and names_shared(statement)
        if by_rule or (free and active[at] and (any(active[at + 1 :]) or (followed and may_end))):
            site = ast.BarrierSite(statement.frame, follows=statement, by_rule=by_rule, depth=context.depth)
            if is_outermost and isinstance(statement, ast.Control):
                site.spare = not _reaches_memory(statement.header)
            body.statements.append(site)


def _descend(statement: ast.Parallel | ast.Control, context: _Context, *, has_loop: bool) -> None:
    opened_by = None
    if isinstance(statement, ast.Parallel):
        context = context._replace(in_inner=context.in_inner or statement.inner, in_control=False)
    else:
        if has_loop and statement.keyword != "switch":
            opened_by = statement if statement.loops or _reaches_memory(statement.header) else None
        depth, followed = context.depth + statement.loops, context.followed or statement.loops
        context = context._replace(in_control=True, depth=depth, followed=followed)
        if context.in_inner and context.uniform is not None:
            alike = context.uniform.union(statement.declared)
            agree = all(symbol in alike or _is_alike(symbol) for symbol in statement.header.symbols())
            context = context._replace(uniform=alike if agree else None)
    for body in statement.bodies():
        _add(body, context, opened_by)


def _is_alike(symbol: ast.Binding) -> bool:
    return symbol.level < Level.THREAD and not symbol.exclusive and symbol.changed_at is not Level.THREAD


def _forbid(body: ast.Compound, by: ast.Parallel | None) -> ast.Parallel | None:
    """@nobarrier rules out every site from its loop to the next. Returns the loop whose ban is still on."""
    for statement in body.statements:
        if isinstance(statement, ast.BarrierSite):
            if by and not statement.written and not statement.forbidden_by:
                statement.forbidden_by = by
        elif isinstance(statement, ast.Parallel):
            inside = _forbid(statement.body, None if statement.inner else by)
            by = statement if statement.nobarrier else inside
        elif _has_inner_loop(statement):
            bans = [_forbid(inside, by) for inside in statement.bodies()]
            by = next(filter(None, bans), None)
            if by and isinstance(statement, ast.Control) and statement.loops:
                _forbid(statement.body, by)
    return by
