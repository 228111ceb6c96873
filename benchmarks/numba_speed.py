"""Times Numba programs under warpsan and in Numba's simulator, on two cores. See docs/python.md.

The simulator runs one block after another. Unless --whole is given, it is timed on 1/128 of the blocks, and
all but its start-up is scaled.
"""

import os
import subprocess
import sys
from pathlib import Path

from triton_speed import timed

SIZES = {"matmul": 4096, "reduce": 2**20, "vector_add": 2**23}
PROGRAM = str(Path(__file__).with_name("numba_kernels.py"))
CHECKED = [sys.executable, "-m", "warpsan", "run", PROGRAM]


def simulated(name: str, size: int) -> tuple[float, float]:
    return timed([sys.executable, PROGRAM, name, str(size)], NUMBA_ENABLE_CUDASIM="1")


def main() -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    scale = 1 if "--whole" in sys.argv else 128
    start_up = simulated("vector_add", 256)
    print("| Kernel | Size | Simulator: elapsed, processor | warpsan: elapsed, processor | Times faster |")
    print("| --- | --- | --- | --- | --- |")
    for name, size in SIZES.items():
        timed([*CHECKED, name, str(size // 128)])
        ours, sample = timed([*CHECKED, name, str(size)]), simulated(name, size // scale)
        theirs = [fixed + scale * (part - fixed) for fixed, part in zip(start_up, sample, strict=True)]
        cells = ["{:.1f} s, {:.1f} s".format(*pair) for pair in (theirs, ours)]
        ratios = (theirs[0] / ours[0], theirs[1] / ours[1])
        print("| {} | {:,} | {} | {} | {:.0f}, {:.0f} |".format(name, size, *cells, *ratios), flush=True)
    launch = subprocess.run([*CHECKED, "launches", "2000"], capture_output=True, text=True, check=True)
    print(f"\nA small launch takes {float(launch.stdout):.2f} ms of processor time.")


if __name__ == "__main__":
    main()
