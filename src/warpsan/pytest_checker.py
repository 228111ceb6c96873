"""Under --warpsan, judges each phase of each test by the launches made during it."""

from argparse import Namespace
from collections.abc import Generator
from typing import Any

import pytest

from warpsan.errors import BadInput
from warpsan.frameworks import hooks
from warpsan.frameworks.session import session
from warpsan.model.phrases import counted
from warpsan.model.results import Results
from warpsan.report.assemble import assemble
from warpsan.settings import validated

_INCONCLUSIVE = "inconclusive"  # may be allowed or expected, as a kind is
_SEEN = pytest.StashKey[set[str]]()
Wrapper = Generator[None, Any, Any]


class Checker:
    def __init__(self, given: Namespace) -> None:
        self._allowed = set(given.warpsan_allow)
        try:
            _require_kinds(self._allowed)
            self._options = validated({"strict": given.warpsan_strict, "arch": given.warpsan_arch})
        except BadInput as error:
            raise pytest.UsageError(f"warpsan: {error}") from None
        self._results = Results()
        self._unreported = self._launches = 0
        self._outer = session.sink  # of `warpsan run`, if that started pytest
        hooks.activate(self._options, self._collect)

    def _collect(self, news: Results) -> None:
        self._results.merge(news)
        self._unreported += sum(news.launches.values())
        self._outer(news)

    def _complaint(self, allowed: set[str], seen: set[str]) -> str:
        """About the launches since the last call. What they showed is added to `seen`."""
        results, self._results = self._results, Results()
        if not (results.findings or results.gaps or results.failures):
            return ""
        report = assemble(results, self._options._replace(allow=(*self._options.allow, *allowed)))
        seen.update(name for one in report.findings + report.notes for name in (one.kind, one.cause))
        is_inconclusive = bool(results.gaps or results.failures)
        seen.update([_INCONCLUSIVE] * is_inconclusive)
        return str(report) if report.findings or (is_inconclusive and _INCONCLUSIVE not in allowed) else ""

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self) -> Wrapper:
        report = yield
        self._results.gaps = [gap for gap in self._results.gaps if gap not in session.standing_gaps]
        if (complaint := self._complaint(self._allowed, set())) and not report.failed:
            report.outcome, report.longrepr = "failed", complaint
        return report

    def _phase(self, item: pytest.Item, *, is_call: bool = False) -> Wrapper:
        seen, stopped = item.stash.setdefault(_SEEN, set()), None
        try:
            result = yield
        except (Exception, pytest.skip.Exception, pytest.fail.Exception) as error:
            result, stopped = None, error
        allowed, expected = _marked(item, is_checked=is_call)
        for gap in session.standing_gaps if is_call else ():
            self._results.gap(gap)
        complaint = self._complaint(self._allowed | allowed | expected, seen)
        if stopped and not (complaint and isinstance(stopped, pytest.skip.Exception)):
            if complaint:
                stopped.add_note(complaint)
            raise stopped
        if is_call and expected - seen:
            complaint += f"warpsan: expected {' and '.join(sorted(expected - seen))}, and found none"
        if complaint:
            pytest.fail(complaint, pytrace=False)
        return result

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Wrapper:
        return (yield from self._phase(item))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Wrapper:
        return (yield from self._phase(item, is_call=True))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Wrapper:
        return (yield from self._phase(item))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Wrapper:
        report = yield
        report.warpsan_launches, self._unreported = self._unreported, 0  # xdist carries it to the controller
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._launches += getattr(report, "warpsan_launches", 0)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.line(f"warpsan: the tests made {counted(self._launches, 'launch', 'launches')}")


def _require_kinds(names: set[str]) -> None:
    validated({"allow": sorted(names - {_INCONCLUSIVE})})


def _marked(item: pytest.Item, *, is_checked: bool) -> tuple[set[str], set[str]]:
    """What the test's markers allow, and what they expect."""
    kinds: dict[str, set[str]] = {"allow": set(), "expect": set()}
    try:
        for marker in item.iter_markers("warpsan"):
            if marker.args or marker.kwargs.keys() - kinds.keys():
                raise BadInput("it takes only `allow` and `expect`, by name")
            for key, names in marker.kwargs.items():
                kinds[key].update(map(str, names if isinstance(names, list | tuple | set) else [names]))
        _require_kinds(kinds["allow"] | kinds["expect"])
    except BadInput as error:
        if is_checked:
            reason = str(error).removeprefix("--allow ")
            raise pytest.fail.Exception(f"the warpsan marker is wrong: {reason}", pytrace=False) from None
    return kinds["allow"], kinds["expect"]
