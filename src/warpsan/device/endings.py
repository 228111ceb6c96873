"""Says why a launch failed, or was not checked to its end."""

import os

from warpsan.device.transaction import Transaction
from warpsan.engine.core.codes import Status
from warpsan.model.results import Results
from warpsan.source.mangling import function_name


def record_ending(transaction: Transaction, results: Results, schedule: str) -> None:
    """`schedule` is the words that name it, unless it is the first."""
    status = transaction.status
    kernel = f"kernel `{function_name(transaction.kernel.entry.name).plain}`"
    worker = transaction.pool.active[0]
    frames = transaction.site(worker.last_op.step).stack if worker.last_op else ()
    where = f"{os.path.basename(frames[-1].file)}:{frames[-1].line}" if frames else ""
    if status in (Status.TRAPPED, Status.ASSERTED):
        what = "trapped" if status == Status.TRAPPED else "failed an assertion"
        results.failures.append(
            f"{kernel} {what} at {where}{schedule}, so the rest of its launch did not run"
        )
    elif status == Status.UNSUPPORTED:
        results.gap(f"{transaction.system_calls.unsupported} ({kernel}, {where})")
    elif status == Status.UNUSABLE_TENSOR_MAP:
        results.gap(f"the tensor map at {where} is not a valid tiled one for that instruction ({kernel})")
    elif status == Status.STEP_LIMIT:
        limit = f"{transaction.context.options.max_steps:,} warp instructions"
        results.gap(
            f"a block of {kernel} was stopped after {limit}{schedule}; raise --max-steps if it does end"
        )
    elif status == Status.MEMORY_LIMIT:
        results.gap(
            f"{kernel} needs more than {transaction.pool.history_limit >> 20:,} MiB of access history"
        )
    if transaction.undecided:
        results.gap(f"{kernel} has too many racing loads to learn whether any of them is used")
