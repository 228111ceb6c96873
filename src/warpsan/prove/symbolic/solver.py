"""Decides conditions with Z3, trying the cheapest reading of each first."""

import time
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

import z3

from warpsan.prove.symbolic.lemmas import arithmetic_lemmas, cancellations, congruences, ranks
from warpsan.prove.symbolic.logic import both, every, within
from warpsan.prove.symbolic.smt import IntegerScript, Script, VectorScript, is_beyond_linear
from warpsan.prove.symbolic.substitution import Substitution, narrowing, with_notes_stated
from warpsan.prove.symbolic.terms import FALSE, Sort, Term, subterms

Model = dict[tuple[str, bool], int]  # by a leaf's name, and whether it is the second thread's

_NARROWING_ROUNDS = 3
_NARROW_BITS = 48  # in all the inputs to bit fields and products
_MANY_FIELDS = 6
_SMALL = 255  # counterexamples with values below this are looked for first
_EFFORT_PER_SECOND = 1_000_000  # in Z3's own units, which do not depend on how busy the machine is
# What work takes on a typical processor, for a clock that gives the same readings in every run.
_QUESTION_SECONDS, _CHECK_SECONDS, _EFFORT_SECONDS = 3e-4, 1.5e-3, 5e-7
_PATIENCE = 30  # how much slower than that a machine may be, before real time stops a check


class Verdict(Enum):
    IMPOSSIBLE = auto()
    POSSIBLE = auto()
    UNKNOWN = auto()


class Answer(NamedTuple):
    verdict: Verdict
    model: Model


_IMPOSSIBLE, _UNKNOWN = Answer(Verdict.IMPOSSIBLE, {}), Answer(Verdict.UNKNOWN, {})


class Solver:
    def __init__(self, seconds: float, *, repeatable: bool = False) -> None:
        """If `repeatable`, seconds are reckoned from the work done, however busy the machine is."""
        self.seconds, self._repeatable = seconds, repeatable
        self._overheads, self._effort = 0.0, 0
        self.deadline = float("inf")  # by `clock`; later questions are answered only if it is free
        self._answers: dict[Term, Answer] = {}
        self._not_quick: set[Term] = set()
        self._many_fields = _MANY_FIELDS  # from which bit-vectors are tried first
        self._context = z3.Context()

    def clock(self) -> float:
        return self._overheads + self._effort * _EFFORT_SECONDS if self._repeatable else time.monotonic()

    def is_impossible(self, condition: Term, *, quickly: bool = False) -> bool:
        return self.answer(condition, quickly=quickly).verdict is Verdict.IMPOSSIBLE

    def answer(self, condition: Term, *, quickly: bool = False) -> Answer:
        """If `quickly`, only the cheap ways to show that it is impossible are tried."""
        if (answer := self._answers.get(condition)) or (quickly and condition in self._not_quick):
            return answer or _UNKNOWN
        answer = self._decide(with_notes_stated(condition), quickly)
        if quickly and answer is _UNKNOWN:
            self._not_quick.add(condition)
        elif answer is not _UNKNOWN or self.clock() < self.deadline:
            self._answers[condition] = answer
        return answer

    def _decide(self, condition: Term, quickly: bool) -> Answer:
        self._overheads += _QUESTION_SECONDS
        condition, fixed = _narrowed(condition)
        if condition is FALSE:
            return _IMPOSSIBLE
        end = min(self.clock() + self.seconds, self.deadline)
        readings = _readings(condition, quickly, self._many_fields)
        while (left := end - self.clock()) > 0 and (reading := next(readings, None)):
            answer = self._check(reading.script, left, reading.share)
            if answer.verdict in reading.trusted:
                return answer._replace(model=fixed | (reading.fixed or {}) | answer.model)
            if answer is _UNKNOWN and isinstance(reading.script, IntegerScript):
                self._many_fields = 2
        return _UNKNOWN

    def _check(self, script: Script, seconds: float, share: float | None) -> Answer:
        is_vector = isinstance(script, VectorScript)
        solver = z3.SolverFor("QF_BV", ctx=self._context) if is_vector else z3.SimpleSolver(ctx=self._context)
        efforts = [share * self.seconds * _EFFORT_PER_SECOND] if share else []
        if self._repeatable:
            efforts, seconds = [*efforts, seconds / _EFFORT_SECONDS], _PATIENCE * self.seconds
        solver.set("timeout", max(1, min(int(1000 * seconds), 1 << 31)))
        if efforts:
            solver.set("rlimit", min(int(min(efforts)) + 1, 1 << 31))
        solver.from_string(script.text)
        outcome = solver.check()
        if self._repeatable:
            self._overheads += _CHECK_SECONDS
            self._effort = int(solver.statistics().get_key_value("rlimit count"))  # of the whole context
        if outcome != z3.sat:
            if outcome == z3.unknown and "keyboard" in solver.reason_unknown():
                raise KeyboardInterrupt
            return _IMPOSSIBLE if outcome == z3.unsat else _UNKNOWN
        model = solver.model()
        integer = z3.BitVecNumRef.as_signed_long if is_vector else z3.IntNumRef.as_long
        found = {one.name(): model[one] for one in model.decls()}
        values = {}
        for term in script.terms:
            if term.kind == "leaf":
                value = found.get(script.names[term])
                values[term.detail.name, term.detail.second] = term.low if value is None else integer(value)
        return Answer(Verdict.POSSIBLE, values)


def _narrowed(condition: Term) -> tuple[Term, Model]:
    """An equivalent condition whose leaves have tight intervals, and a value for each that was narrowed."""
    fixed: Model = {}
    for _ in range(_NARROWING_ROUNDS):
        if not (changes := narrowing(condition)):
            break
        condition = Substitution(changes)(condition)
        fixed |= {(old.name, old.second): min(max(0, new.low), new.high) for old, new in changes.items()}
    return condition, fixed


def small(condition: Term, limit: int) -> Term:
    """That every open-ended leaf is near zero."""
    wide = [term for term in subterms([condition]) if term.sort not in (None, Sort.POINTER, Sort.AUXILIARY)]
    return every(within(term, min(-limit, term.high - limit), max(limit, term.low + limit)) for term in wide)


class _Reading(NamedTuple):
    script: Script
    share: float | None  # of the effort; None for all that is left
    trusted: tuple[Verdict, ...] = (Verdict.IMPOSSIBLE, Verdict.POSSIBLE)
    fixed: Model | None = None


def _readings(condition: Term, quickly: bool, many_fields: int) -> Iterator[_Reading]:
    terms = subterms([condition])
    condition = both(condition, *congruences(terms), *ranks(terms))
    kinds = {term.kind for term in terms if is_beyond_linear(term)}
    has_bits = not kinds.isdisjoint(("and_bits", "xor_bits"))
    fields = [term for term in terms if term.kind in ("div", "mod", "and_bits", "xor_bits", "product")]
    inputs = {one for term in fields for one in term.leaves}
    is_narrow = sum((one.high - one.low).bit_length() for one in inputs) <= _NARROW_BITS
    if is_narrow and (has_bits or len(fields) >= many_fields):
        yield _Reading(VectorScript(condition), 0.2)
    if not kinds:
        yield _Reading(linear := IntegerScript(condition, multiplies=False), 0.05)
        yield _Reading(VectorScript(condition), 0.1 if quickly else 1)
        if not quickly:
            yield _Reading(linear, None)
        return
    explained = both(condition, *arithmetic_lemmas(condition))
    yield _Reading(IntegerScript(explained, multiplies=False), 0.05, (Verdict.IMPOSSIBLE,))
    if quickly:
        return
    bounded, fixed = _narrowed(both(condition, small(condition, _SMALL)))
    if bounded is not condition:
        yield _Reading(VectorScript(bounded), 0.2, (Verdict.POSSIBLE,), fixed)
    if has_bits and "product" in kinds:
        yield _Reading(VectorScript(explained, multiplies=False), 2, (Verdict.IMPOSSIBLE,))
    if not has_bits:
        explained = both(explained, *cancellations(explained))
        yield _Reading(IntegerScript(explained, multiplies=False), 0.1, (Verdict.IMPOSSIBLE,))
        yield _Reading(IntegerScript(explained, multiplies=True), 0.3)
    yield _Reading(VectorScript(condition), None)
