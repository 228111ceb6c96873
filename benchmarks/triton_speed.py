"""Times Triton programs under warpsan and under Triton's interpreter, on two cores. See docs/python.md."""

import os
import subprocess
import sys
from pathlib import Path

from speed import seconds

# At these sizes the interpreter needs about 20 s. The smaller size compiles the same kernel.
SIZES = {
    "add": (2**25, 2**12),
    "dropout": (2**22, 2**14),
    "softmax": (14_000, 2),
    "layer_norm": (14_000, 2),
    "matmul": (2176, 128),
    "attention": (64, 1),
}
PROGRAM = str(Path(__file__).with_name("triton_kernels.py"))
CHECKED = [sys.executable, "-m", "warpsan", "run", PROGRAM]


def timed(command: list[str], **environment: str) -> tuple[float, float]:
    """Elapsed seconds, and processor seconds."""
    before = os.times()
    elapsed = seconds(command, **environment)
    after = os.times()
    return elapsed, sum(after[2:4]) - sum(before[2:4])


def main() -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    print("| Kernel | Size | Interpreter: elapsed, processor | warpsan: elapsed, processor | Times faster |")
    print("| --- | --- | --- | --- | --- |")
    for name in sys.argv[1:] or SIZES:
        size, small = SIZES[name]
        seconds([*CHECKED, name, str(small)])
        theirs = timed([sys.executable, PROGRAM, name, str(size)], TRITON_INTERPRET="1")
        ours = timed([*CHECKED, name, str(size)])
        ratios = (theirs[0] / ours[0], theirs[1] / ours[1])
        cells = ["{:.1f} s, {:.1f} s".format(*pair) for pair in (theirs, ours)]
        print("| {} | {:,} | {} | {} | {:.1f}, {:.1f} |".format(name, size, *cells, *ratios), flush=True)
    launch = subprocess.run([*CHECKED, "launch", "2000"], capture_output=True, text=True, check=True)
    print(f"\nA small launch takes {float(launch.stdout):.2f} ms.")


if __name__ == "__main__":
    main()
