"""Checks every bare kernel of some files."""

import shlex
from collections.abc import Iterator, Sequence

from warpsan.bare.arguments import Argument, arguments, usage
from warpsan.bare.plans import Planner
from warpsan.bare.search import LaunchSearch
from warpsan.bare.subjects import Subject
from warpsan.bare.trials import Bench, Trial
from warpsan.device.device import Device
from warpsan.errors import BadInput
from warpsan.model import causes
from warpsan.model.findings import Finding, Progress
from warpsan.model.results import Results
from warpsan.options import Options
from warpsan.printing import relay
from warpsan.source.mangling import variable_name


def check_subjects(
    chosen: Sequence[Subject], options: Options, results: Results, progress: Progress | None
) -> list[Options]:
    """Returns the launches that counted."""
    benches, launches = [], []
    for subject in chosen:
        with results.recording_gaps():
            benches.append(Bench(subject, _planner(subject, options), progress))
    if benches and not results.gaps:
        require_known([one for bench in benches for one in bench.planner.arguments], options)
    for bench in benches:
        search = LaunchSearch(bench)
        try:
            with results.recording_gaps():
                search.run()
        except KeyboardInterrupt:
            if not search.counted:
                bench.latest.revise(_unfinished)
                for finding in bench.latest.findings.values():
                    results.add(finding)
            raise
        finally:
            _record(search, results)
        launches += [bench.planner.stating(trial.plan) for trial in search.counted]
    return launches


def _unfinished(finding: Finding) -> Finding:
    may_grow = isinstance(finding.cause, causes.OutOfBounds)
    return finding._replace(unmodelled="the made-up buffers were still growing") if may_grow else finding


def _planner(subject: Subject, options: Options) -> Planner:
    kernel = Device(options, Results()).load(subject.ptx, subject.path).kernel(subject.entry.name)
    # Index arithmetic is plain to see only once the compiler has unrolled and folded it.
    optimised = subject.compile(options._replace(device_debug=False)) if options.device_debug else subject.ptx
    used = usage(optimised, subject.path, subject.entry.name)
    return Planner(kernel, used, arguments(subject.entry, used.fields, dict(options.arguments)), options)


def require_known(known: list[Argument], options: Options) -> None:
    for name, value in options.arguments:
        if not any(name in argument.aliases for argument in known):
            names = ", ".join(dict.fromkeys(argument.name for argument in known)) or "none"
            raise BadInput(f"--arg {name}={value}: no such parameter; found {names}")


def _record(search: LaunchSearch, results: Results) -> None:
    bench, caveats = search.bench, list(_caveats(search))
    for trial in search.counted:
        results.remarks += _how_it_ran(bench, trial, is_first=trial is search.counted[0])
        while bench.planner.guesses and trial.results.failures:  # they may be the fault of a guess
            failure = trial.results.failures.pop(0)
            trial.results.gap(f"{failure} (with the launch and arguments that warpsan chose; state your own)")
        results.merge(trial.results)
    results.remarks += caveats
    for trial in search.counted[:1]:
        relay(trial.outcome.output, trial.outcome.errors)


def _how_it_ran(bench: Bench, trial: Trial, *, is_first: bool) -> Iterator[str]:
    yield f"ran with --kernel {shlex.quote(bench.subject.name)} {bench.flags(trial.plan)}"
    names, period, distinct = trial.plan.repeats
    for name in sorted(names):
        if not distinct:
            yield f"`{name}` held values below {period}, as larger ones overran an array"
        elif trial.findings:
            yield f"`{name}` held distinct values in a scrambled order"
    for cursors in bench.buffers if is_first and trial.plan.cursor_spacing else ():
        if cursors.holds_cursors:
            yield (
                f"`{cursors.name}` held values {trial.plan.cursor_spacing} apart, "
                "as with closer ones the places that it hands out collide"
            )


def _caveats(search: LaunchSearch) -> Iterator[str]:
    """What warpsan made up that may be to blame, and the guess that it passed over."""
    bench = search.bench
    if any(trial.findings or trial.results.gaps for trial in search.counted):
        for variable in bench.planner.kernel.module.declarations.variables.values():
            if variable.space == "const" and not variable.initial:
                yield f"`{variable_name(variable.name)}` held zeros, since no host code set it"
    if any(race.space == "global" for trial in search.counted for race in trial.races):
        for steering in bench.buffers:
            if steering.counts and (steering.target.indexes or steering.target.cursors):
                yield (
                    f"the made-up values of `{steering.name}` reach addresses; "
                    f"if the kernel needs particular ones, pass --arg {steering.name}=FILE.npy"
                )
    if first := search.passed_over:
        kinds = dict.fromkeys(one.cause.kind for one in first.hazards)
        yield (
            f"`{bench.subject.name}` seems not to be written for {bench.flags(first.plan)}, which gives "
            f"{' and '.join(kinds)}; pass those flags if it is"
        )
