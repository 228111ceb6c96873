"""Global memory: finding a region, deciding whether it needs a history, and undoing a run's writes."""

from warpsan.engine.core.arena import allocate, keep, lock, stop, unlock, zeroed
from warpsan.engine.core.codes import Status
from warpsan.engine.core.ops import AccessOp
from warpsan.engine.core.records import LINE, PAGE, Line, Page, Region, SavedPage
from warpsan.engine.core.state import Run, Worker
from warpsan.model.qualifiers import Scope
from warpsan.native.dialect import U8, U32, Ptr, export, inline, offset_of, size_of
from warpsan.native.primitives import V32, below, copy, fill

# How a run uses a region. Between these two lie the sizes of strong accesses at device scope.
ONLY_READ = 0
RECORDED = 255
RUN_LOCK = offset_of(Run, "lock")


def regions_up_to(run: Run, address: int) -> int:
    low = 0
    high = run.region_count
    while low < high:
        middle = (low + high) >> 1
        if run.regions[middle].start <= address:
            low = middle + 1
        else:
            high = middle
    return low


def region_at(run: Run, address: int) -> Region:
    count = regions_up_to(run, address)
    if count and below(address - run.regions[count - 1].start, run.regions[count - 1].size):
        return run.regions[count - 1]
    return Region(0)


@inline
def use_of(run: Run, kind: int) -> int:
    return run.number << 8 | kind


def needs_history(run: Run, region: Region, op: AccessOp) -> bool:
    """Accesses of one harmless kind cannot race. If another kind follows, the run starts again, wiser."""
    kind = RECORDED if op.writes else ONLY_READ
    if op.strong:
        kind = op.size if op.scope == Scope.DEVICE and not op.volatile else RECORDED
    if region.use >> 8 != run.number:
        lock(run, run.address + RUN_LOCK)
        if region.use >> 8 != run.number:
            region.first_op = op
            region.use = use_of(run, RECORDED if op.needs_history else kind)
        unlock(run.address + RUN_LOCK)
    use = region.use & 255
    if use != RECORDED and use != kind and (op.writes or use != ONLY_READ):
        region.first_op.needs_history = 1
        stop(run, Status.NEEDS_HISTORY)
    return use == RECORDED


@inline
def page_at(region: Region, address: int) -> Page:
    assert region.start & -PAGE <= address < region.start + region.size
    return region.pages[address // PAGE - region.start // PAGE]


@inline
def open_page(run: Run, region: Region, address: int) -> Page:
    """Locks it."""
    page = page_at(region, address)
    lock(run, page.address)
    if page.run != run.number:
        page.run = run.number
        page.saved = 0
        page.lines = Ptr[Line](0)
    return page


@inline
def line_in(worker: Worker, page: Page, address: int) -> Line:
    if not page.lines:
        page.lines = Ptr[Line](zeroed(worker, PAGE // LINE * size_of(Line)))
    return page.lines[address % PAGE // LINE]


def _has_map(saved: SavedPage) -> bool:
    return saved.offset + saved.size > saved.region.defined_up_to


def _capture(saved: SavedPage, room: int) -> None:
    saved.data = room
    copy(room, saved.region.host + saved.offset, saved.size)
    if _has_map(saved):
        saved.defined = room + saved.size
        copy(saved.defined, saved.region.defined + saved.offset, saved.size)


def _is_uniform(saved: SavedPage) -> bool:
    """Outputs are usually cleared first, and one word then stands for the page."""
    start = saved.region.host + saved.offset
    if saved.size != PAGE or _has_map(saved):
        return False
    saved.word = Ptr[U32](start)[0]
    for offset in range(0, PAGE, 128):  # noqa: SIM110
        if V32.load(start + offset).differs(saved.word):
            return False
    return True


@inline
def _pushed(saved: SavedPage, rest: SavedPage) -> SavedPage:
    saved.next = rest
    same_region = bool(rest and rest.region.address == saved.region.address)
    saved.next_elsewhere = rest.next_elsewhere if same_region else rest
    return saved


def save_page(worker: Worker, region: Region, page: Page, address: int) -> None:
    assert page.run == worker.run.number and not page.saved
    page.saved = 1
    saved = SavedPage(zeroed(worker, size_of(SavedPage)))
    saved.region = region
    saved.offset = max(0, (address & -PAGE) - region.start)
    saved.size = min(region.size, (address & -PAGE) + PAGE - region.start) - saved.offset
    if not region.blank and not _is_uniform(saved):
        _capture(saved, allocate(worker, saved.size << _has_map(saved)))
    worker.saved = _pushed(saved, worker.saved)


@inline
def open_to_write(worker: Worker, region: Region, address: int) -> Page:
    page = open_page(worker.run, region, address)
    if not page.saved:
        save_page(worker, region, page, address)
    return page


@export
def restore(saved: SavedPage) -> None:
    while saved:
        data = saved.region.host + saved.offset
        defined = saved.region.defined + saved.offset
        if saved.data:
            copy(data, saved.data, saved.size)
            copy(defined, saved.defined, saved.size if saved.defined else 0)
        elif saved.region.blank:
            fill(data, 0, saved.size)
            fill(defined, 0, saved.size)
        else:
            for offset in range(0, PAGE, 128):
                V32.of(saved.word).store(data + offset)
        saved = saved.next


@export
def checkpoint(worker: Worker) -> None:
    """Keeps what the run wrote, so that other runs can be tried before it is made final."""
    run = worker.run
    saved = worker.saved
    while saved and run.kept_from > run.arena + 2 * run.arena_limit:
        twin = SavedPage(keep(run, size_of(SavedPage)))
        copy(twin.address, saved.address, size_of(SavedPage))
        twin.defined = 0
        _capture(twin, keep(run, saved.size << _has_map(saved)))
        run.checkpoint = _pushed(twin, run.checkpoint)
        saved = saved.next


@export
def extend_defined(region: Region) -> None:
    while region.defined_up_to + 128 <= region.size:
        if V32.load(region.defined + region.defined_up_to).differs(-1):
            break
        region.defined_up_to += 128
    while region.defined_up_to < region.size and Ptr[U8](region.defined)[region.defined_up_to] == 0xFF:
        region.defined_up_to += 1


@export
def commit(saved: SavedPage) -> None:
    while saved:
        saved.region.blank = 0
        extend_defined(saved.region)
        saved = saved.next_elsewhere
