"""The words and cures of the two languages whose kernels are Python: Triton and Numba."""

import re

from warpsan.languages.cuda.words import CUDA
from warpsan.model.parties import Lack, Party
from warpsan.model.words import Words
from warpsan.source.text import Grammar

_RELEASE = 'set the flag with an atomic whose `sem` is "release", after `{barrier}`'
_ACQUIRE = 'read the flag with an atomic whose `sem` is "acquire"'


def _triton_race_cure(earlier: Party, later: Party) -> str:
    if earlier.block != later.block:
        return "give each program its own elements, use {an_atomic_add}, or launch twice"
    if earlier.stack == later.stack:
        return "give each element of the block its own address, or use {an_atomic_add}"
    return "put `{barrier}` between the two accesses; Triton adds none for global memory"


TRITON = CUDA._replace(
    block_barrier="tl.debug_barrier()",
    cooperative_launch="launch_cooperative_grid=True",
    a_barrier="`tl.debug_barrier()`",
    an_atomic_add="an atomic such as `tl.atomic_add`",
    grid_barrier="`warpsan.gridsync.triton.sync`",
    resident_launch="",
    numbered_block="program",
    thread_index="{}",
    why_apart="the threads are in different programs, where a barrier cannot help",
    cures={
        "outside": "give the access a `mask` that leaves these elements out",
        "same-value": "mask the store so that one program makes it",
    },
    near_miss_cures={
        Lack.WEAK_POLL: _ACQUIRE,
        Lack.NO_ACQUIRE: _ACQUIRE,
        Lack.WEAK_FLAG_STORE: _RELEASE,
        Lack.NO_RELEASE: _RELEASE,
        Lack.NARROW_SCOPE: 'give the atomic `scope="gpu"`',
    },
    race_cure=_triton_race_cure,
    shared_memory_cure="outside Gluon, Triton itself manages shared memory: "
    "try another version, and report this",
    suggests_lines=False,
)


def numba(script: str = "") -> Words:
    """By the name through which the script reaches `numba.cuda`."""
    used = re.search(r"([\w.]+)\.(threadIdx|syncthreads|shared\.array|grid\()", script)
    cuda = used[1] if used else "cuda"
    return CUDA._replace(
        grammar=Grammar.PYTHON,
        module=cuda,
        block_barrier=f"{cuda}.syncthreads()",
        warp_barrier=f"{cuda}.syncwarp()",
        fence=f"{cuda}.threadfence()",
        load=cuda + ".atomic.add({address}, 0)",
        store=cuda + ".atomic.exch({address}, {value})",
        atomic=cuda + ".atomic.{operation}({address}, {value})",
        ballot=f"{cuda}.ballot_sync",
        active_mask=f"{cuda}.activemask()",
        record_event="event.record",
        wait_event="event.wait",
        a_barrier=f"`{cuda}.syncthreads()`",
        an_atomic_add=f"an atomic such as `{cuda}.atomic.add`",
        fills="`copy_to_device`",
        grid_barrier="`warpsan.gridsync.numba.sync`",
        resident_launch="",
        cures={"mixed-reduction": f"let every thread call the same form, such as `{cuda}.syncthreads_count`"},
        near_miss_cures={
            **CUDA.near_miss_cures,
            Lack.WEAK_POLL: "poll with `{module}.atomic.add(flag, 0, 0)`, and then call `{fence}`",
            Lack.WEAK_FLAG_STORE: "set the flag with `{fence}` and then `{module}.atomic.exch`",
            Lack.NO_RELEASE: "put `{fence}` before the flag is set",
            Lack.NO_ACQUIRE: "put `{fence}` after the flag is seen",
        },
        suggests_lines=False,
    )


# The others' kernels are CUDA C++.
FRAMEWORKS = {"Triton": TRITON, "Numba": numba()}
