"""Compares the merged histories and vector clocks with a plain graph of every operation."""

from hypothesis import given, settings
from hypothesis import strategies as st

from warpsan.device.launch import FOOTPRINT_PAGE
from warpsan.driver.ordering.happens_before import StreamOrder, Timeline, Touch
from warpsan.driver.ordering.history import AccessHistory, Accessor, pages_of
from warpsan.model.parties import Party

LEGACY, BLOCKING = 0, (1, 2)
STREAM, EVENT = st.integers(0, 4), st.integers(0, 1)
SITES = [Accessor(Party(f"site {number}", ()), writes=number > 0) for number in range(3)]
WORK = st.tuples(
    st.just("work"), STREAM, st.sampled_from(SITES), st.integers(FOOTPRINT_PAGE - 4, FOOTPRINT_PAGE + 3)
)
RECORD, WAIT = (st.tuples(st.just(name), STREAM, EVENT) for name in ("record", "wait"))
HOST = st.tuples(st.sampled_from(["stream", "event", "device"]), STREAM, EVENT)


def plain_races(program):
    """For each piece of work, the streams and sites of the earlier work that it races with."""
    before = {stream: set() for stream in range(5)}
    events, host, work, races = {}, set(), [], []
    for action, stream, *rest in program:
        if action in ("work", "record", "stream"):
            partners = BLOCKING if stream == LEGACY else [LEGACY] if stream in BLOCKING else []
            before[stream] = before[stream].union(*(before[other] for other in partners))
        if action == "work":
            site, start = rest
            races.append({
                (other_stream, other_site)
                for number, (other_stream, other_site, other_start) in enumerate(work)
                if number not in before[stream] | host
                and abs(start - other_start) < 2
                and (site.writes or other_site.writes)
            })  # fmt: skip
            before[stream] = before[stream] | {len(work)}
            work.append((stream, site, start))
        elif action == "record":
            events[rest[0]] = before[stream]
        elif action == "wait":
            before[stream] = before[stream] | events.get(rest[0], set())
        else:
            host |= {"stream": before[stream], "event": events.get(rest[0], set())}.get(
                action, set(range(len(work)))
            )
    return races


def product_races(program):
    ordering = StreamOrder()
    timelines = [ordering.legacy, *(Timeline("", blocking=number in BLOCKING) for number in range(1, 5))]
    events, races = {}, []
    for action, stream, *rest in program:
        timeline = timelines[stream]
        if action == "work":
            conflicts = ordering.perform(timeline, [Touch(rest[0], pages_of([rest[1]], 2))], kernel=True)
            races.append({(timelines.index(conflict.timeline), conflict.earlier) for conflict in conflicts})
        elif action == "record":
            events[rest[0]] = ordering.clock(timeline)
        elif action == "wait":
            ordering.wait(timeline, events.get(rest[0], {}))
        elif action == "device":
            ordering.finish(ordering.everything())
        else:
            ordering.finish(ordering.clock(timeline) if action == "stream" else events.get(rest[0], {}))
    return races


@settings(max_examples=400)
@given(st.lists(st.one_of(WORK, WORK, RECORD, WAIT, HOST), min_size=15, max_size=60))
def test_races_match_the_plain_graph(program):
    assert product_races(program) == plain_races(program)


@given(st.lists(st.integers(0, 12), min_size=20, max_size=80), st.integers(0, 80), st.integers(0, 12))
def test_compaction_keeps_the_latest_touch_of_each_byte(bytes_touched, known, asked):
    history = AccessHistory()
    for epoch, byte in enumerate(bytes_touched, 1):
        history.add(epoch, pages_of([byte * 1000], 1))
    assert bool(history.overlap_after(known, pages_of([asked * 1000], 1))) == (asked in bytes_touched[known:])


@given(st.lists(st.integers(0, 3 * FOOTPRINT_PAGE), max_size=3), st.integers(1, 3 * FOOTPRINT_PAGE))
def test_pages_hold_exactly_the_bytes(starts, size):
    expected = 0
    for start in starts:
        expected |= (1 << size) - 1 << start
    assert sum(bits << page * FOOTPRINT_PAGE for page, bits in pages_of(starts, size).items()) == expected


def test_history_stays_small_when_the_host_never_waits():
    ordering, timeline = StreamOrder(), Timeline("", blocking=False)
    for step in range(5000):
        ordering.perform(timeline, [Touch(SITES[1], pages_of([step % 2 << 20], 9000))], kernel=True)
        ordering.clock(timeline)
    assert len(timeline.histories[SITES[1]]) <= 8


def test_freed_pages_are_forgotten():
    ordering, first, second = StreamOrder(), Timeline("", blocking=False), Timeline("", blocking=False)
    freed, kept = pages_of([0], 9000), pages_of([1 << 20], 4)
    ordering.perform(first, [Touch(SITES[1], freed | kept)], kernel=True)
    ordering.forget(freed, second)
    [conflict] = ordering.perform(second, [Touch(SITES[0], freed | kept)], kernel=True)
    assert conflict.pages == kept


def test_overlap_with_unrecorded_work_is_admitted():
    ordering = StreamOrder()
    ordering.perform(ordering.legacy, None, kernel=True)
    ordering.perform(Timeline("", blocking=True), [], kernel=True)
    assert not ordering.incomplete
    ordering.perform(Timeline("", blocking=False), [], kernel=True)
    assert ordering.incomplete
