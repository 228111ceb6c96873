"""Times whole warpsan processes, held to two cores, and prints Markdown tables. See docs/speed.md."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from statistics import geometric_mean, median

from warpsan.compilers.toolchain import find_nvcc
from warpsan.options import Options

LONG_SECONDS = 10  # a run of racecheck this long is timed once
HERE = Path(__file__).absolute().parent
WORKLOADS = {
    "matmul": (64, 512, 1024),
    "transpose": (1024, 4096),
    "reduce": (2**20, 2**24),
    "scan": (2**20, 2**24),
    "bitonic": (2**20, 2**22),
    "histogram": (2**20, 2**24),
}
ORDERING = (
    ("ordering.cu", "grid-barriers", 100),
    ("ordering.cu", "spin-lock", 10_000),
    ("ordering.cu", "no-ticket", 65_536),
    ("ordering.cu", "last-block", 65_536),
    ("libraries.cu", "cub-scan", 2**20),
    ("libraries.cu", "thrust-sort", 2**20),
)


def check(source: Path, *words: object) -> list[str]:
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    return ["taskset", "-c", cores, sys.executable, "-m", "warpsan", "check", str(source), *map(str, words)]


def seconds(command: list[str], **environment: str) -> float:
    """A run counts only if it is clean and the program's own result is right: both exit with 0."""
    started = time.perf_counter()
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=False)
    taken = time.perf_counter() - started
    if done.returncode:
        sys.exit(f"{' '.join(command)} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return taken


def warm_seconds(command: list[str], runs: int) -> float:
    seconds(command)
    return median(seconds(command) for _ in range(runs))


def kilobytes(pid: int) -> int:
    """The proportional set size of a process and its descendants, so that shared pages count once."""
    with suppress(OSError, StopIteration):
        lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
        own = next(int(line.split()[1]) for line in lines if line.startswith("Pss:"))
        lists = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")]
        return own + sum(kilobytes(int(child)) for child in " ".join(lists).split())
    return 0


def peak_megabytes(command: list[str]) -> int:
    """Sampled in a run of its own, since sampling would slow a timed one."""
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, kilobytes(process.pid))
            time.sleep(0.005)
    return peak * 1024 // 10**6


def row(*cells: object) -> None:
    print("| " + " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |")
    sys.stdout.flush()


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def build_for_gpu(source: Path, arch: str, folder: str) -> str:
    nvcc, program = find_nvcc(Options()), os.path.join(folder, source.stem)
    libraries = Path(nvcc).parent.parent / "lib"
    target = f"-gencode=arch={arch.replace('sm', 'compute')},code={arch}"
    subprocess.run([nvcc, "-O2", target, "-lineinfo", f"-L{libraries}", "-o", program, source], check=True)
    return program


def beside_racecheck(options: argparse.Namespace, folder: str, source: Path, arch: str, sizes: dict) -> None:
    program = build_for_gpu(source, arch, folder) if options.sanitizer else None
    heading("Workload", "Size", "warpsan (s)", "Peak (MB)", *(("racecheck (s)", "Ratio") if program else ()))
    ratios = []
    for name, size in [(key, size) for key in sizes for size in sizes[key]]:
        command = check(source, "--arch", arch, "--", name, size)
        ours = warm_seconds(command, options.runs)
        beside: tuple[float, ...] = ()
        if program:
            racecheck = [options.sanitizer, "--tool", "racecheck", program, name, str(size)]
            first = seconds(racecheck)
            more = options.runs - 1 if first < LONG_SECONDS else 0
            theirs = median([first, *(seconds(racecheck) for _ in range(more))])
            ratios.append(theirs / ours)
            beside = (theirs, ratios[-1])
        row(name, f"{size:,}", ours, peak_megabytes(command), *beside)
    if ratios:
        row("Geometric mean", "", "", "", "", geometric_mean(ratios))


def workloads(options: argparse.Namespace, folder: str) -> None:
    beside_racecheck(options, folder, options.source, "sm_90", WORKLOADS)


def kernel_seconds(command: list[str], cores: int, runs: int) -> float:
    """Time spent in launches, without start-up, the program's host code or its copies."""
    allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
    timed = ["taskset", "-c", allowed, sys.executable, str(HERE / "launch_time.py"), *command]
    outputs = [subprocess.run(timed, capture_output=True, text=True, check=True) for _ in range(runs + 1)]
    return median(float(done.stdout.split()[-1]) for done in outputs[1:])


def scaling(options: argparse.Namespace, _: str) -> None:
    cores = len(os.sched_getaffinity(0))
    heading("Workload", "Size", "2 cores (ms)", f"{cores} cores (ms)", "Ratio")
    for name, sizes in WORKLOADS.items():
        command = [str(options.source), name, str(sizes[-1])]
        few, all_ = (kernel_seconds(command, count, options.runs) for count in (2, cores))
        row(name, f"{sizes[-1]:,}", round(1000 * few), round(1000 * all_), few / all_)


def gemm(options: argparse.Namespace, folder: str) -> None:
    beside_racecheck(options, folder, HERE / "gemm.cu", "sm_90a", {"mma": (1024,), "wgmma": (1024,)})


def ordering(options: argparse.Namespace, _: str) -> None:
    heading("Program", "Size", "warpsan (s)", "Peak (MB)")
    for file, name, size in ORDERING:
        command = check(HERE / file, "--", name, size)
        row(name, f"{size:,}", warm_seconds(command, options.runs), peak_megabytes(command))


def latency(options: argparse.Namespace, folder: str) -> None:
    heading("Small check", "First run (s)", "After an edit (s)", "Warm (s)")
    for name in ("moving_average.cu", "block_sum.cu"):
        source = Path(shutil.copy(HERE.parent / "examples" / name, folder))
        command, cache = check(source, "-DFIXED"), os.path.join(folder, f"{name}.cache")
        first, edited = seconds(command, WARPSAN_CACHE=cache), []
        for _ in range(options.runs):
            source.write_text("// Every line moves down.\n" + source.read_text())
            edited.append(seconds(command, WARPSAN_CACHE=cache))
        warm = [seconds(command, WARPSAN_CACHE=cache) for _ in range(3 * options.runs)]
        row(f"`examples/{name}`", first, median(edited), median(warm))


def main() -> None:
    tables = {table.__name__: table for table in (workloads, scaling, gemm, ordering, latency)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", choices=tables, action="append", help="print only this one (default all)")
    parser.add_argument("--source", type=Path, default=HERE / "workloads.cu", help="run as PROGRAM NAME SIZE")
    on_path = shutil.which("compute-sanitizer") if os.path.exists("/dev/nvidiactl") else None
    parser.add_argument("--sanitizer", default=on_path, help="compute-sanitizer, to time racecheck as well")
    parser.add_argument("--runs", type=int, default=3, help="timed runs for each median")
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an editable install would be recompiled on every run
    with tempfile.TemporaryDirectory() as folder:
        for name in options.table or tables:
            tables[name](options, folder)


if __name__ == "__main__":
    main()
