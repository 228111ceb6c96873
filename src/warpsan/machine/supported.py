"""The instructions that are not rows of the `isa` tables, as (syntax, remark), for the manual."""

ENGINE_INSTRUCTIONS = (
    ("ld, ldu, st", "Every state space, vector size, ordering and scope; cache hints are ignored"),
    ("atom, red", "The operations listed under `atom` below, and their vector forms; not `.b128`"),
    ("fence, membar", "Also `.proxy` and `.mbarrier_init`"),
    ("bar, barrier", "`.sync`, `.arrive`, `.red`, `.warp.sync`, `.cluster.arrive` and `.cluster.wait`"),
    ("shfl.sync, vote.sync, match.sync, elect.sync, activemask", ""),
    ("redux.sync", "Integers only"),
    ("bra, brx, call, ret, exit, trap, brkpt, nanosleep", ""),
    ("griddepcontrol", ""),
    ("mapa, getctarank", ""),
    ("mbarrier", "`.init`, `.inval`, arrivals, transactions, waits and `.pending_count`"),
    ("cp.async", "With its groups, and `cp.async.mbarrier.arrive`"),
    ("cp.async.bulk, cp.reduce.async.bulk", "With their groups, and multicast"),
    ("cp.async.bulk.tensor, cp.reduce.async.bulk.tensor", "Tiled maps; not im2col or interleaved ones"),
    ("tensormap.replace, tensormap.cp_fenceproxy", ""),
    ("st.async, red.async", "The forms that complete on an mbarrier"),
    ("ldmatrix, stmatrix", "`.m8n8` with `.b16`"),
    ("wmma.load, wmma.store", "The shapes and types of `wmma.mma` below"),
    ("wgmma.fence, wgmma.commit_group, wgmma.wait_group", ""),
    ("tex, tld4, suld.b, sust.b", "On texture and surface objects, with 32-bit results from textures"),
    ("prefetch, prefetchu, applypriority, createpolicy, pmevent, setmaxnreg", "No effect"),
)
