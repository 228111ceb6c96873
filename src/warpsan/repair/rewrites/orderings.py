"""Cures for a race that an instruction almost orders: its near misses say what each one lacks."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, takewhile

from tree_sitter import Node

from warpsan.model import causes
from warpsan.model.effects.decoder import effect_of
from warpsan.model.effects.effect import Kind
from warpsan.model.findings import Finding
from warpsan.model.parties import UNFENCED, Lack, NearMiss
from warpsan.repair.drafts import Draft
from warpsan.repair.editing import EditableSyntax
from warpsan.source.edits import Edit
from warpsan.source.syntax.expressions import CALLS, arguments, assignment_in, base_of
from warpsan.source.syntax.statements import JUMPS, LOOPS, ProgramPoint
from warpsan.source.syntax.trees import field, holds, parts, walk

Span = tuple[int, int]

_WIDER_FENCES = {r"(?<=threadfence)_(block|cluster)\b": "", r"(?<=membar\.)cta\b": "gl"}
_WIDER_ACCESSES = {r"(\batomic[A-Z]\w*?)_block\b": r"\1"}
_WIDER_SCOPES = {
    r"(?<=thread_scope_)(block|thread)\b": "device",
    r"(?<=memory_scope_)(work_group|sub_group)\b": "device",
    r"(?<=__NV_THREAD_SCOPE_)(BLOCK|CLUSTER)\b": "DEVICE",
    r"(?<=__HIP_MEMORY_SCOPE_)(WORKGROUP|WAVEFRONT)\b": "AGENT",
    r'"(workgroup|wavefront)"': '"agent"',
    r"(\b(?:fence|atom|red|ld|st)(?:\.\w+)*\.)(?:cta|cluster)\b": r"\1gpu",
}
_WEAK_PTX = r"\b{}((?:\.(?:weak|volatile|global|shared|c[agsv]|lu|nc|w[bt]))*)(?=\.)"
_RELAXED = (
    r"(?<=memory_order_)relaxed\b|(?<=memory_order::)relaxed\b|(?<=ATOMIC_)RELAXED\b|(?<=\.)relaxed(?=\.)"
)
# What the statement of an instruction looks like, by its name.
_LOOKS = {"atom": r"(?i)atom|fetch|exchange", "red": r"(?i)atom|fetch", "ld": r"\b(while|if|load)\b"}
_LOOK_OF_THE_REST = r"fence|membar|store|barrier|\] *=|\*\w+ *="
_DEFINITIONS = r"(alias_|parameter_|field_)?declaration|type_definition|preproc.*"
_WEAK = (Lack.WEAK_POLL, Lack.WEAK_FLAG_STORE)
_DEEPEST_NAME = 3  # how far a scope is followed through variables, aliases and macros
_PROXY_FENCE = 'asm volatile("fence.proxy.async;" ::: "memory");'


def ordering_cures(draft: Draft, findings: Sequence[Finding]) -> Iterator[list[Edit]]:
    """Sets of edits, the likeliest first."""
    edits = [edit for finding in findings for edit in _Cures(draft, finding).edits()]
    if any("cuda::atomic_ref" in edit.text for edit in edits):
        edits += _include(draft.syntax, "cuda/atomic")
    yield edits
    if any(miss.lack is Lack.NARROW_SCOPE for finding in findings for miss in finding.near_misses):
        # The scope may be part of a type that host code names too.
        yield edits + _substituted(draft.text, [(0, len(draft.text))], _WIDER_SCOPES)


def _include(syntax: EditableSyntax, header: str) -> list[Edit]:
    if re.search(rf"#\s*include\s*<{header}>", syntax.text):
        return []
    leading = list(takewhile(lambda node: node.type in ("comment", "preproc_include"), syntax.root.children))
    includes = [node for node in leading if node.type == "preproc_include"]
    opening = takewhile(lambda pair: pair[1].start_point[0] <= pair[0].end_point[0] + 1, pairwise(leading))
    if last := includes[-1:] or [*leading[:1], *(comment for _, comment in opening)][-1:]:
        at = syntax.line_end(last[0].start_byte if includes else last[0].end_byte - 1)
        return [Edit(at, at, f"{syntax.newline}#include <{header}>")]
    at = syntax.root.children[0].start_byte
    return [Edit(at, at, f"#include <{header}>{syntax.newline}")]


def _substituted(text: str, spans: Iterable[Span], changes: dict[str, str]) -> list[Edit]:
    return [
        Edit(*found.span(), found.expand(replacement))
        for span in spans
        for pattern, replacement in changes.items()
        for found in re.compile(pattern).finditer(text, *span)
    ]


class _Cures:
    def __init__(self, draft: Draft, finding: Finding) -> None:
        self.draft, self.syntax, self.finding = draft, draft.syntax, finding
        self.language = self.syntax.language
        self.racing = draft.statements(*finding.parties)

    def edits(self) -> Iterator[Edit]:
        if isinstance(self.finding.cause, causes.NoProxyFence):
            for statement in self.draft.statements(self.finding.parties[0])[:1]:
                yield from self.syntax.inserted(self.syntax.point_after(statement), _PROXY_FENCE)
        if isinstance(self.finding.cause, causes.EndlessWait) or not self.finding.near_misses:
            yield from self._hoisted_polls()
        weak = {miss.stack for miss in self.finding.near_misses if miss.lack in _WEAK}
        for miss in self.finding.near_misses:
            if miss.stack not in weak or miss.lack in _WEAK:
                cures = (self._cure(miss, statement) for statement in self._suspects(miss))
                yield from next(filter(None, cures), ())

    def _suspects(self, miss: NearMiss) -> Iterator[Node]:
        """Innermost first. Of several statements on a line, those that look like the instruction."""
        pattern = _LOOKS.get(miss.opcode.partition(".")[0], _LOOK_OF_THE_REST)
        for frame in self.draft.own(miss.stack):
            statements = self.syntax.statements_at(frame)[::-1]
            yield from sorted(statements, key=lambda one: not re.search(pattern, self._own_text(one)))

    def _own_spans(self, statement: Node) -> list[Span]:
        bounds = [at for body in self.syntax.bodies_of(statement) for at in (body.start, body.end)]
        bounds = [statement.start_byte, *bounds, statement.end_byte]
        return list(zip(bounds[::2], bounds[1::2], strict=True))

    def _own_text(self, statement: Node) -> str:
        return " ".join(self.syntax.text[start:end] for start, end in self._own_spans(statement))

    def _cure(self, miss: NearMiss, statement: Node) -> list[Edit]:
        match miss.lack:
            case Lack.NARROW_SCOPE:
                wider = _WIDER_FENCES if effect_of(miss.opcode).kind is Kind.FENCE else _WIDER_ACCESSES
                return self._widened(statement, _WIDER_SCOPES | wider)
            case Lack.WEAK_POLL:
                return self._strong_ptx(statement, "ld", "acquire") or self._strong_load(statement)
            case Lack.WEAK_FLAG_STORE:
                return self._strong_ptx(statement, "st", "release") or self._strong_store(statement)
            case Lack.NO_RELEASE:
                return self._reordered(statement, miss) or self._fences([self.syntax.point_before(statement)])
            case Lack.NO_ACQUIRE:
                return self._reordered(statement, miss) or self._fences(self._after_seeing(statement))
            case Lack.NO_LOCAL_FLAG | Lack.NO_GLOBAL_FLAG:
                return self._flagged(statement, UNFENCED[miss.lack])
        return []

    def _widened(self, statement: Node, changes: dict[str, str]) -> list[Edit]:
        text, spans = self.syntax.text, self._own_spans(statement)
        for _ in range(_DEEPEST_NAME + 1):
            if edits := _substituted(text, spans, changes):
                return edits
            words = {word for start, end in spans for word in re.findall(r"\b[A-Za-z_]\w*", text[start:end])}
            spans = [span for word in sorted(words) for span in self._definition(word, statement)]
        return []

    def _definition(self, word: str, use: Node) -> list[Span]:
        """The last macro, alias or declaration before the use that gives this name a meaning."""
        for found in reversed(list(re.compile(rf"\b{word}\b").finditer(self.syntax.text, 0, use.start_byte))):
            node = self.syntax.root.named_descendant_for_byte_range(*found.span())
            while node and (parent := node.parent):
                if not any(node in parent.children_by_field_name(name) for name in ("declarator", "name")):
                    break
                if re.fullmatch(_DEFINITIONS, parent.type):
                    return [parent.byte_range]
                node = parent
        return []

    def _strong_ptx(self, statement: Node, name: str, order: str) -> list[Edit]:
        if not any(node.type == "gnu_asm_expression" for node in parts(statement)):
            return []
        pattern = re.compile(_WEAK_PTX.format(name))
        return [
            Edit(*found.span(), f"{name}.{order}.gpu{''.join(re.findall('.global|.shared', found[1]))}")
            for found in pattern.finditer(self.syntax.text, statement.start_byte, statement.end_byte)
        ]

    def _strong(
        self, template: str, replaced: Node, place: Node, *, is_address: bool, value: str = ""
    ) -> list[Edit]:
        syntax = self.syntax
        if is_address and syntax.takes_address(place):
            place, is_address = field(place, "argument"), False
        spelt = syntax[place]
        address = spelt if is_address else syntax.address_of(place)
        if is_address:
            spelt = f"*{spelt}" if place.type == "identifier" else f"*({spelt})"
        kind = syntax.type_of(place, is_address) or f"cuda::std::remove_cvref_t<decltype({spelt})>"
        const = rf"\bconst\b[^;(),]*\b{re.escape(syntax[base_of(place)])}\b"
        if "{place}" in template and re.search(const, syntax.text):
            spelt = f"const_cast<{kind}&>({spelt})"
        scope = "block" if syntax.is_shared(place) else "device"
        code = template.format(type=kind, scope=scope, place=spelt, address=address, value=value)
        return [syntax.replaced(replaced, code)] if address else []

    def _strong_load(self, statement: Node) -> list[Edit]:
        syntax = self.syntax
        assignment = assignment_in(statement)
        nodes = list(walk(field(assignment, "right")) if assignment else syntax.own_nodes(statement))
        for node in nodes:
            if syntax.calls(node, r"__ld(g|c[agsv]|lu)"):
                return self._strong(self.language.load, node, arguments(node)[0], is_address=True)
        # Of several loads, the flag is the one that the other side names.
        mentioned = syntax.names(*(one for one in self.racing if one != statement))
        loads = [
            node for node in nodes if syntax.is_in_memory(node) and not syntax.takes_address(node.parent)
        ]
        loads.sort(key=lambda node: syntax[base_of(node)] not in mentioned)
        return self._strong(self.language.load, loads[0], loads[0], is_address=False) if loads else []

    def _strong_store(self, statement: Node) -> list[Edit]:
        syntax, template = self.syntax, self.language.store
        if (assignment := assignment_in(statement)) and syntax.operator(assignment) == "=":
            left, value = field(assignment, "left"), syntax[field(assignment, "right")]
            return self._strong(template, assignment, left, is_address=False, value=value)
        for node in parts(statement):
            if syntax.calls(node, r"__st(c[gs]|w[bt])"):
                address, stored = arguments(node)
                return self._strong(template, node, address, is_address=True, value=syntax[stored])
        return []

    def _hoisted_polls(self) -> Iterator[Edit]:
        """The compiler takes a plain load out of a loop that only waits, and may drop the loop."""
        syntax = self.syntax
        for function in dict.fromkeys(map(syntax.function_of, self.racing)):
            for loop in (node for node in walk(function) if node.type == "while_statement"):
                work = "".join(syntax[one] for body in syntax.bodies_of(loop) for one in body.statements)
                condition = field(loop, "condition")
                is_plain = not any(node.type in CALLS for node in walk(condition))
                volatile = set(re.findall(r"volatile\b[^;(),=]*?(\w+)\s*[;(),=\[]", syntax.text))
                is_plain &= "volatile" not in syntax[condition] and not volatile & syntax.names(condition)
                if is_plain and re.fullmatch(r"(;|pass|continue;?|\S*nanosleep\(.*\);?)?", work):
                    yield from self._strong_load(loop)

    def _reordered(self, statement: Node, miss: NearMiss) -> list[Edit]:
        """A relaxed access is given the order that it lacks."""
        lacks = {one.lack for one in self.finding.near_misses if one.stack == miss.stack}
        semantics = effect_of(miss.opcode).semantics
        releases = Lack.NO_RELEASE in lacks or semantics.releases
        acquires = Lack.NO_ACQUIRE in lacks or semantics.acquires
        order = "acq_rel" if releases and acquires else "release" if releases else "acquire"
        edits = _substituted(self.syntax.text, self._own_spans(statement), {_RELAXED: order})
        if len(edits) != 1:
            return []
        return [edits[0]._replace(text=order.upper())] if self.syntax.text[edits[0].start] == "R" else edits

    def _fences(self, points: list[ProgramPoint]) -> list[Edit]:
        fence = self.language.statement(self.language.fence)
        return [edit for point in points for edit in self.syntax.inserted(point, fence)]

    def _after_seeing(self, statement: Node) -> list[ProgramPoint]:
        syntax = self.syntax
        if statement.type in JUMPS:
            return []  # the caller has the place
        arms = [
            body.point(0)
            for body in syntax.bodies_of(statement)
            if statement.type == "if_statement"
            and any(holds(one, racing) for one in body.statements for racing in self.racing)
        ]
        if arms:
            return arms
        owner = syntax.body_around(statement).owner
        only_waits = owner.type in LOOPS and not any(holds(owner, racing) for racing in self.racing)
        if only_waits and statement.type not in LOOPS and not re.search(r"\b(return|goto)\b", syntax[owner]):
            statement = owner
        return [syntax.point_after(statement)]

    def _flagged(self, statement: Node, space: str) -> list[Edit]:
        for call in self.syntax.calls_in(statement, r"(?s).*(barrier|fence).*"):
            for flags in arguments(call)[:1]:
                had, flag = self.syntax[flags], self.language.fence_flags[space]
                return [self.syntax.replaced(flags, flag if had == "0" else f"{had} | {flag}")]
        return []
