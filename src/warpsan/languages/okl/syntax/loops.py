"""The headers of @outer, @inner and @tile loops."""

import re
from collections.abc import Sequence
from dataclasses import replace

from warpsan.languages.okl.syntax import ast
from warpsan.languages.okl.syntax.arithmetic import evaluate
from warpsan.languages.okl.syntax.ast import BindingKind, Level
from warpsan.languages.okl.syntax.attributes import Attribute, attribute_at
from warpsan.languages.okl.syntax.declarations import require_only
from warpsan.languages.okl.syntax.expressions import Reader
from warpsan.languages.okl.syntax.preprocess import error
from warpsan.source.frames import Frame

OF_LOOPS = ("outer", "inner", "tile", "nobarrier", "max_inner_dims", "simd_length")
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


class Marks:
    """What the attributes of one `for` ask for. A tile is two loops, and anything else is one."""

    def __init__(self, reader: Reader, attributes: Sequence[Attribute]) -> None:
        self.reader = reader
        self.given = {attribute.name: attribute for attribute in attributes}
        kinds = [one for one in attributes if one.name in ("outer", "inner", "tile")]
        if len(kinds) > 1:
            raise error(kinds[1].frame, f"a loop cannot be both `@{kinds[0].name}` and `@{kinds[1].name}`")
        self.tile = self.given.get("tile")
        self.checked = True
        self.loops = self._tile_loops(self.tile) if self.tile else [kinds]
        self.names = {attribute.name for loop in self.loops for attribute in loop}
        if "inner" not in self.names:
            require_only(attributes, set(OF_LOOPS) - {"nobarrier"}, "a loop that is not `@inner`")
        if "outer" not in self.names:
            require_only(attributes, set(OF_LOOPS[:4]), "a loop that is not `@outer`")

    @property
    def level(self) -> Level | None:
        """Of the loop's body."""
        return Level.THREAD if "inner" in self.names else Level.BLOCK if "outer" in self.names else None

    def _tile_loops(self, tile: Attribute) -> list[list[Attribute]]:
        loops: list[list[Attribute]] = []
        for argument in tile.arguments[1:]:
            if check := re.fullmatch(r"check\s*=(.*)", argument, re.S):
                self.checked = bool(self.reader.constants(tile._replace(arguments=(check[1],)))[0])
            elif argument[:1] in ("", "@") and len(loops) < 2:
                starts = [found.start() for found in re.finditer("@", argument)]
                loops.append([attribute_at(argument, start, tile.frame) for start in starts])
                require_only(loops[-1], set(OF_LOOPS) - {"tile"}, "a loop of a `@tile`")
                self.given |= {one.name: one for one in loops[-1]}
            else:
                raise error(tile.frame, "`@tile` takes a size, attributes for two loops, and `check=false`")
        return [*loops, [], []][:2]

    def applied(self, loop: ast.Parallel, condition: ast.Expression) -> ast.Statement:
        """`loop` holds the header and the body as they are written."""
        if self.tile is None:
            return self._marked(loop, self.loops[0])
        size = self.reader.argument(self.tile, self.tile.arguments[0])
        stride = size if evaluate(loop.step).constant == 1 else ast.binary(size, "*", loop.step)
        first = replace(loop.iterator, name=f"_occa_tiled_{loop.iterator.name}", changed_at=None)
        body = loop.body
        if self.checked:
            body = ast.Compound([ast.Control(loop.frame, "if", condition, body)])
        bound = ast.binary(ast.named(first), "+" if loop.ascends else "-", stride)
        loop = replace(loop, tile=True)
        within = replace(loop, start=ast.named(first), bound=bound, inclusive=False, body=body, pragmas=())
        body = ast.Compound([self._marked(within, self.loops[1])])
        return self._marked(replace(loop, iterator=first, step=stride, body=body), self.loops[0])

    def _marked(self, loop: ast.Parallel, attributes: Sequence[Attribute]) -> ast.Statement:
        kind = next((one for one in attributes if one.name in ("outer", "inner")), None)
        if kind is None:
            return _serial(loop)
        loop.inner = kind.name == "inner"
        loop.iterator.kind = BindingKind.ITERATOR
        loop.iterator.level = Level.THREAD if loop.inner else Level.BLOCK
        for loop.axis in self.reader.constants(kind):
            if loop.axis not in range(3):
                raise error(kind.frame, f"`@{kind.name}` takes 0, 1 or 2")
        loop.nobarrier = loop.inner and "nobarrier" in self.given
        if not loop.inner and (most := self.given.get("max_inner_dims")):
            loop.most_threads = self._positive(most)
        if not loop.inner and (simd := self.given.get("simd_length")):
            loop.simd_length = self._positive(simd)[0]
        return _below_tiles(loop) if loop.inner else loop

    def _positive(self, attribute: Attribute) -> tuple[int, ...]:
        values = self.reader.constants(attribute)
        if min(values) < 1:
            raise error(attribute.frame, f"the arguments of `@{attribute.name}` must be positive")
        return values


def header(
    frame: Frame,
    declared: Sequence[ast.Declaration],
    condition: ast.Expression | None,
    update: ast.Expression | None,
    body: ast.Compound,
) -> ast.Parallel:
    if len(declared) != 1 or (start := declared[0].symbol.value) is None:
        raise error(frame, "a parallel loop must declare one iterator and give it a value")
    iterator = declared[0].symbol
    if not iterator.is_integer:
        kind = f"`{iterator.base}`{_hint(iterator)}"
        raise error(frame, f"the iterator `{iterator.name}` must be an integer, and its type is {kind}")
    test = _test(condition.bare, iterator) if condition else None
    if test is None:
        raise error(frame, f"a parallel loop must compare `{iterator.name}` with a bound, by <, <=, > or >=")
    stride = _stride(update.bare, iterator) if update else None
    if stride is None:
        raise error(frame, f"a parallel loop must step `{iterator.name}` by ++, --, += or -=")
    (sign, bound), (ascends, step) = test, stride
    if (size := evaluate(step).constant) is not None and size < 0:
        ascends, step = not ascends, ast.number(-size)
    if size == 0 or ascends != sign.startswith("<"):
        raise error(frame, f"this loop never takes `{iterator.name}` towards its bound")
    if iterator.changed_at is not None:
        raise error(frame, f"the body of a parallel loop cannot change its iterator `{iterator.name}`")
    iterator.value = None
    return ast.Parallel(frame, False, iterator, start, bound, step, ascends, sign.endswith("="), body)


def _hint(iterator: ast.Binding) -> str:
    is_unknown = re.fullmatch(r"(?!float$|double$)\w+", iterator.base) and not iterator.rank
    return f"; if the host defines that, pass -D{iterator.base}=int" if is_unknown else ""


def _test(condition: ast.Expression, iterator: ast.Binding) -> tuple[str, ast.Expression] | None:
    if condition.kind == "binary_expression" and condition.operator in _MIRRORED:
        left, right = condition.fields["left"], condition.fields["right"]
        if left.bare.symbol is iterator:
            return condition.operator, right
        if right.bare.symbol is iterator:
            return _MIRRORED[condition.operator], left
    return None


def _stride(update: ast.Expression, iterator: ast.Binding) -> tuple[bool, ast.Expression] | None:
    if update.operator in ("++", "--", "+=", "-=") and update.operands[0].bare.symbol is iterator:
        return update.operator.startswith("+"), update.fields.get("right", ast.number(1))
    return None


def _serial(loop: ast.Parallel) -> ast.Control:
    """The half of a tile that has no attribute."""
    name, sign = ast.named(loop.iterator), "<" if loop.ascends else ">"
    loop.iterator.changed_at = loop.iterator.level
    test = ast.binary(name, sign + "=" * loop.inclusive, loop.bound)
    step = ast.text(name, " += " if loop.ascends else " -= ", loop.step)
    clauses = ast.text(f"{loop.iterator.base} ", name, " = ", loop.start, "; ", test, "; ", step)
    return ast.Control(loop.frame, "for", clauses, loop.body, declared=(loop.iterator,), span=loop.span)


def _below_tiles(inner: ast.Parallel) -> ast.Parallel:
    """Nested tiles put an @outer loop inside an @inner one. Like OCCA, this moves it out."""
    holder = inner.body
    while len(holder.statements) == 1:
        [only] = holder.statements
        if isinstance(only, ast.Parallel) and only.tile and not only.inner:
            holder.statements = only.body.statements
            only.body = ast.Compound([_below_tiles(inner)])
            return only
        if not (isinstance(only, ast.Control) and only.keyword in ("if", "") and not only.otherwise):
            break
        holder = only.body
    return inner
