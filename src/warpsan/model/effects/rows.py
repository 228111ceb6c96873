"""A row for each instruction that does more than compute, with the defaults of the PTX manual's §9.7.

The first row that fits is taken. docs/model.md and docs/hip.md describe what we add to PTX.
"""

from typing import NamedTuple

from warpsan.model.effects.effect import Effect, Kind, Meeting
from warpsan.model.qualifiers import Actor, Proxy, Scope, Semantics


class Row(NamedTuple):
    opcodes: str  # each is a name, and modifiers that the instruction must have in any order
    effect: Effect  # as far as its modifiers do not say otherwise
    modifiers: str = ""  # a regular expression for each of the others that it may have
    operations: str = ""  # it must have one of these too


ANY = ".*"  # they are checked where the instruction is defined
_SHARED = "shared(::cta|::cluster)?"
_SPACE = f"global {_SHARED} local const param(::entry|::func)?"
_SCOPE = "cta cluster gpu sys gl sub_group"
_TYPE = "(b|u|s|f|bf)(8|16|32|64|128)(x2)? v[248]"
_CACHE = r"c[agsv] lu w[bt] L[12]::\w+"
_ORDER = f"weak relaxed acquire release acq_rel {_SCOPE}"
_ACCESS = f"{_SPACE} {_ORDER} {_TYPE} {_CACHE} volatile mmio nc noftz opencl in_flight may_fail"
_UPDATES = "add min max and or xor inc dec"
_MBARRIER = f"{_SHARED} {_ORDER} b64 layout::v[01] phase_type::(primary|conditional)"
_COPY = f"{_SHARED} {_SCOPE} {_TYPE} {_CACHE} weak relaxed noftz"
_BULK = f"{_COPY} global tensor [1-5]d tile cta_group::1 multicast::cluster mbarrier::report::disabled"
_TILE = rf"{_SPACE} {_TYPE} tf32 [su]4 b1 [abcd] row col m\d+n\d+k\d+ sync aligned"
_RESTRICTED = r"sync_restrict::\S+"
_ASYNC = (Proxy.ASYNC_SHARED, Proxy.ASYNC_GLOBAL)  # the decoder keeps those of the state spaces named

_atomic = Effect(Kind.ATOMIC, writes=True, semantics=Semantics.RELAXED)
_bar = Effect(Kind.BARRIER, meets=Meeting.BLOCK)
_cluster_barrier = Effect(Kind.BARRIER, meets=Meeting.CLUSTER)
_collective = Effect(Kind.COLLECTIVE, result=True, meets=Meeting.LANES)
_mbarrier = Effect(Kind.MBARRIER, writes=True, scope=Scope.BLOCK)._replace
_copy = Effect(Kind.COPY, reads=True, writes=True)._replace
_bulk_group = _copy(proxies=_ASYNC, actor=Actor.BULK_WRITE)
_on_mbarrier = _copy(proxies=_ASYNC, actor=Actor.MBARRIER)
_wgmma = Effect(Kind.WGMMA, actor=Actor.WGMMA, meets=Meeting.WARP)

# fmt: off
ROWS = (
    # Control, and what has no effect that warpsan models
    Row("bra brx ret exit trap brkpt", Effect(Kind.CONTROL), ANY),
    Row("call", Effect(Kind.CALL, result=True), ANY),
    Row("REFUSE", Effect(Kind.REFUSAL), operations=ANY),  # ours; the operation is the reason
    Row("stackrestore", Effect(Kind.UNKNOWN), ANY),
    Row("addc subc madc", Effect(Kind.COMPUTE, result=True, reads_carry=True), ANY),
    Row("prefetch prefetchu cp.prefetch applypriority pmevent setmaxnreg", Effect(Kind.HINT), ANY),
    Row("createpolicy", Effect(Kind.HINT, result=True), ANY),
    Row("nanosleep", Effect(Kind.SLEEP), "u32"),

    # Asynchronous copies
    Row("cp.async.bulk.read", Effect(Kind.COPY_GROUP, actor=Actor.BULK_READ), _RESTRICTED, "wait_group"),
    Row("cp.async.bulk", Effect(Kind.COPY_GROUP, actor=Actor.BULK_WRITE), _RESTRICTED,
        "commit_group wait_group"),
    Row("cp.async", Effect(Kind.COPY_GROUP, actor=Actor.ASYNC_GROUP), "", "commit_group wait_group wait_all"),
    Row("cp.async.mbarrier.arrive", _mbarrier(operation="after_copies"), f"{_MBARRIER} noinc"),
    Row("cp.reduce.async.bulk.bulk_group", _bulk_group._replace(semantics=Semantics.RELAXED), _BULK,
        _UPDATES),
    Row("cp.reduce.async.bulk.mbarrier::complete_tx::bytes",
        _on_mbarrier._replace(semantics=Semantics.RELAXED), _BULK, _UPDATES),
    Row("cp.async.bulk.bulk_group", _bulk_group, _BULK),
    Row("cp.async.bulk.mbarrier::complete_tx::bytes", _on_mbarrier, _BULK),
    Row("cp.async.global", _copy(actor=Actor.ASYNC_GROUP), f"{_SHARED} {_CACHE}"),
    Row("st.async", _copy(reads=False, scope=Scope.CLUSTER, actor=Actor.MBARRIER),
        f"{_COPY} mbarrier::complete_tx::bytes"),
    Row("red.async", _copy(reads=False, semantics=Semantics.RELAXED, actor=Actor.MBARRIER),
        f"{_COPY} mbarrier::complete_tx::bytes", _UPDATES),
    Row("tensormap.replace", Effect(Kind.TENSOR_MAP, writes=True), f"{_SPACE} {_TYPE} tile b1024",
        r"rank elemtype \w+_(address|dim|stride|layout|mode|atomicity)"),
    Row("tensormap", Effect(Kind.TENSOR_MAP, reads=True, writes=True, meets=Meeting.WARP),
        f"{_SPACE} {_SCOPE} tensormap::generic release sync aligned", "cp_fenceproxy"),
    Row("event", Effect(Kind.EVENT, result=True, actor=Actor.EVENT), operations="record"),
    Row("event", Effect(Kind.EVENT, actor=Actor.EVENT), operations="wait"),

    # Accesses. A volatile one is relaxed at system scope (§8.4.2).
    Row("ld ldu", Effect(Kind.LOAD, result=True, reads=True, scope=Scope.SYSTEM), _ACCESS),
    Row("st", Effect(Kind.STORE, writes=True, scope=Scope.SYSTEM), _ACCESS),
    Row("atom", _atomic._replace(result=True, reads=True), _ACCESS, f"{_UPDATES} cas exch"),
    Row("red", _atomic, _ACCESS, _UPDATES),
    Row("tex tld4 txq suld", Effect(Kind.TEXTURE, result=True, reads=True), ANY),
    Row("sust", Effect(Kind.TEXTURE, writes=True), ANY),

    # Fences
    Row("fence.mbarrier_init", Effect(Kind.MBARRIER_FENCE), f"release cluster {_RESTRICTED}"),
    Row("fence.proxy.alias membar.proxy.alias", Effect(Kind.PROXY_FENCE), rf"{_ORDER} \w*:*fabric\S*"),
    Row("fence.proxy membar.proxy", Effect(Kind.PROXY_FENCE, proxies=_ASYNC),
        f"{_SPACE} {_ORDER} {_RESTRICTED}", "async(::generic)?"),
    Row("fence.proxy.tensormap::generic.acquire", Effect(Kind.PROXY_FENCE, proxies=(Proxy.TENSOR_MAP,)),
        _SCOPE),
    Row("fence.proxy.tensormap::generic.release", Effect(Kind.PROXY_FENCE, proxies=(Proxy.MAP_RELEASED,)),
        _SCOPE),
    Row("fence", Effect(Kind.FENCE, semantics=Semantics.ACQ_REL),
        f"sc acq_rel acquire release {_SCOPE} {_RESTRICTED} opencl implicit"),
    Row("membar", Effect(Kind.FENCE, semantics=Semantics.SC), _SCOPE),

    # Barriers and collectives
    Row("bar.warp.sync.wave64", Effect(Kind.WAVEFRONT, meets=Meeting.LANES)),
    Row("shfl.sync.idx.wave64 vote.sync.ballot.wave64", _collective._replace(kind=Kind.WAVEFRONT),
        "b32 low high"),
    Row("bar.warp.sync", Effect(Kind.BARRIER, meets=Meeting.LANES), "opencl implicit"),
    Row("barrier.cluster", _cluster_barrier._replace(semantics=Semantics.RELEASE), "release relaxed aligned",
        "arrive"),
    Row("barrier.cluster", _cluster_barrier._replace(semantics=Semantics.ACQUIRE), "acquire aligned", "wait"),
    Row("bar.red", _bar._replace(result=True, aligned=True), "cta aligned u32 pred", "popc and or"),
    Row("barrier.red", _bar._replace(result=True), "cta aligned u32 pred", "popc and or"),
    Row("bar", _bar._replace(aligned=True), "cta aligned opencl implicit", "sync arrive"),
    Row("barrier", _bar, "cta aligned", "sync arrive"),
    Row("shfl.sync", _collective, "b32", "up down bfly idx"),
    Row("vote.sync", _collective, "b32 pred", "all any uni ballot"),
    Row("match.sync", _collective, "b32 b64", "any all"),
    Row("redux.sync", _collective, f"{_TYPE} abs NaN", _UPDATES),
    Row("elect.sync", _collective),
    Row("activemask", Effect(Kind.ACTIVE_MASK, result=True, meets=Meeting.ACTIVE), "b32 wave32"),
    Row("mapa getctarank", Effect(Kind.CLUSTER_ADDRESS, result=True), "shared::cluster u32 u64"),
    Row("griddepcontrol", Effect(Kind.GRID_DEPENDENCY), operations="launch_dependents wait"),

    # mbarriers
    Row("mbarrier", _mbarrier(), _MBARRIER, "init inval"),
    Row("mbarrier", _mbarrier(result=True, semantics=Semantics.RELEASE), f"{_MBARRIER} expect_tx noComplete",
        "arrive arrive_drop"),
    Row("mbarrier", _mbarrier(semantics=Semantics.RELAXED), _MBARRIER, "expect_tx complete_tx"),
    Row("mbarrier", _mbarrier(result=True, reads=True, writes=False, semantics=Semantics.ACQUIRE),
        f"{_MBARRIER} parity", "test_wait try_wait"),
    Row("mbarrier", _mbarrier(result=True, writes=False), _MBARRIER, "pending_count"),

    # Matrices
    Row("mma wmma.mma movmatrix", Effect(Kind.MMA, result=True, meets=Meeting.WARP), ANY),
    Row("ldmatrix.m8n8.b16", Effect(Kind.MATRIX_ROWS, result=True, reads=True, meets=Meeting.WARP),
        f"{_SHARED} sync aligned x[124] trans"),
    Row("stmatrix.m8n8.b16", Effect(Kind.MATRIX_ROWS, writes=True, meets=Meeting.WARP),
        f"{_SHARED} sync aligned x[124] trans"),
    Row("wmma.load", Effect(Kind.MATRIX_TILE, result=True, reads=True, meets=Meeting.WARP), _TILE),
    Row("wmma.store", Effect(Kind.MATRIX_TILE, writes=True, meets=Meeting.WARP), _TILE),
    Row("wgmma", _wgmma._replace(result=True, reads=True, proxies=_ASYNC[:1], holds_registers=True), ANY,
        "mma_async"),
    Row("wgmma", _wgmma, "sync aligned", "fence commit_group wait_group"),
)
# fmt: on
