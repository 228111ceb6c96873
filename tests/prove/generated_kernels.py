"""Random CUDA kernels that are close to the line between racy and not, and a search for their hazards."""

import struct
from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from warpsan.compilers.toolchain import compile_ptx
from warpsan.device.device import Device
from warpsan.device.launch import Ending, Launch
from warpsan.errors import Unsupported
from warpsan.model.results import Results
from warpsan.options import Options
from warpsan.prove.interface import Prover

_BLOCKS = [(32, 1, 1), (64, 1, 1), (64, 1, 1), (96, 1, 1), (16, 4, 1), (40, 1, 1)]
_WORDS = 1 << 15
_SIZES = (-3, -1, 0, 1, 1, 2, 2, 3, 4, 5, 7, 8, 16, 31, 32, 33, 64, 65, 100, 128, 200)
_DATA = (0, 1, 2, 3, 7, 255, -1, -2, 1 << 30, -(1 << 31), (1 << 31) - 1, 0x55555556)
_RUNS = 10
_HAZARDS = ("data-race", "barrier-divergence", "warp-mask", "deadlock")


class Writer:
    def __init__(self, seed: int) -> None:
        self.random = Random(seed)
        self.counters: list[str] = []
        self.names = 0
        self.habit = self.pick("t", "t", "t", "2 * t", "(t ^ 1)", "(B - 1 - t)", "(t % 8 * 16 + t / 8)")

    def pick(self, *choices):
        return self.random.choice(choices)

    def constant(self) -> int:
        return self.pick(1, 1, 2, 2, 3, 4, 5, 7, 8, 16, 31, 32, 33, 64)

    def uniform(self) -> str:
        return str(self.pick("n", "m", "B", "v", "b", self.constant(), self.constant(), *self.counters * 3))

    def datum(self) -> str:
        return self.pick("in[t]", "in[g]", "in[b]", "in[t / 32]", "in[0]", "flag", "acc")

    def number(self, depth: int = 2) -> str:
        if not depth or self.random.random() < 0.25:
            return self.pick("t", "t", self.uniform())
        a, b, c = self.number(depth - 1), self.number(depth - 1), self.constant()
        return self.pick(
            *(f"({a} + {b})", f"({a} - {b})", f"({a} + {c})", f"({a} * {c})", f"({a} * {self.uniform()})"),
            *(f"({a} / {c})", f"({a} % {c})", f"(int)((unsigned){a} % {c})", f"({a} >> {c % 4})"),
            *(
                f"({a} & {c})",
                f"({a} & ~{c})",
                f"({a} | {c})",
                f"({a} ^ {c})",
                f"({a} ^ {b})",
                f"({a} & {b})",
            ),
            *(f"min({a}, {b})", f"max({a}, {b})", f"abs({a})", f"({a} / max({b}, 1))", f"({a} % B)"),
            *(f"(signed char)({a} * {c})", f"(int)({a} * 2654435761u >> {self.pick(22, 26, 31)})"),
            *(f"(1 << ({a} & 7))", f"({self.datum()} & {c})", f"({self.condition(depth - 1)} ? {a} : {b})"),
            *(f"__popc({a})", f"(int)((unsigned){self.datum()} * {c} >> 29)"),
        )

    def condition(self, depth: int = 1) -> str:
        a, u, c = self.number(depth), self.uniform(), self.constant()
        return self.pick(
            *(f"t < {u}", f"t < {u}", f"t >= {u}", f"t == {u}", "t == 0", "g < n", f"{u} > {self.uniform()}"),
            *(f"{u} % 2 == 0", f"{a} < {u}", f"{a} == {c}", f"(unsigned)(t - {c}) < {u}", f"t / 32 == {u}"),
            *(f"{self.datum()} > {c}", f"{self.datum()} * 3u == 2u", f"(t & {u}) == 0", f"{u} != {c}"),
        )

    def index(self) -> str:
        own, u, c = self.habit, self.uniform(), self.constant()
        return self.pick(
            *(own, own, own, own, f"{own} + {u}", f"{own} + {u}", f"{own} + {c}", f"{own} + B * {u}"),
            *(f"{own} + 256 * ({u} & 1)", f"{own} * {c} + {u} % {c}", f"{own} ^ {u}", f"({own} + {u}) % B"),
            *(
                u,
                self.number(),
                self.number(),
                f"{own} + 256 * {self.number(1)}",
                f"t * {u} + {self.uniform()}",
            ),
        )

    def place(self) -> str:
        index = self.index()
        return self.pick(
            *[f"s[{index}]"] * 5,
            *(f"p[{index}]", f"q[{index}]", f"((short*)s)[{index}]", f"out[b * 512 + ({index})]"),
            *(f"out[b * B + ({index})]", f"out[g + G * B * {self.uniform()}]", f"out[b * n + ({index})]"),
        )

    def loop(self, depth: int) -> str:
        self.names += 1
        i, u, c = f"i{self.names}", self.uniform(), self.constant()
        heading = self.pick(
            *(f"int {i} = 0; {i} < {u}; ++{i}", f"int {i} = 0; {i} < n; {i} += {c}"),
            *(f"int {i} = t; {i} < {u}; {i} += B", f"int {i} = g; {i} < n; {i} += G * B"),
            *(f"int {i} = {u}; {i} > 0; {i} >>= 1", f"int {i} = 1; {i} < {u}; {i} *= 2"),
            *(f"int {i} = {u}; {i} >= 0; {i} -= {c}", f"int {i} = 0; {i} != ({u} & 7); ++{i}"),
            *(
                f"int {i} = 0; {i} < {c % 6}; ++{i}",
                f"int {i} = 0; {i} < (in[{self.pick('b', 't')}] & 3); ++{i}",
            ),
            *(f"short {i} = t; {i} < 150; {i} += 64", f"unsigned char {i} = {c}; {i} < 70; {i} += 9"),
            f"int {i} = t; {i} < n; {i} += 32 << (in[{i} & 63] & 1)",
        )
        self.counters.append(i)
        body = self.block(depth - 1)
        if heading.startswith((f"int {i} = t", f"int {i} = g")):
            body += f" {self.pick('s', 'out')}[{i}] {self.pick('=', '+=')} g;"
        body += self.pick("", "", " __syncthreads();", " __syncthreads();", " __syncwarp();")
        self.counters.pop()
        return self.pick("", "", '_Pragma("unroll 1") ') + f"for ({heading}) {{ {body} }}"

    def statement(self, depth: int) -> str:
        kind = self.random.random()
        if kind < 0.16 and depth:
            return self.loop(depth)
        if kind < 0.3 and depth:
            other = self.pick("", "", f" else {{ {self.block(depth - 1)} }}")
            return f"if ({self.condition()}) {{ {self.block(depth - 1)} }}{other}"
        if kind < 0.48:
            return f"{self.place()} = {self.pick('g', 'g', 'g', 'acc', '1', self.number(1))};"
        if kind < 0.62:
            return f"acc += {self.place()};"
        if kind < 0.76:
            return self.pick("__syncthreads();", "__syncthreads();", "__syncthreads();", "__syncwarp();")
        mask = self.pick("~0u", "~0u", "~0u", "0xffffu", f"__ballot_sync(~0u, {self.condition()})")
        leave = self.pick("return", *["break", "continue"] * bool(self.counters))
        return self.pick(
            *(f"if ({self.condition()}) {leave};",) * 3,
            *(
                f"v += {self.uniform()} & 3;",
                "v ^= 1;",
                "v = (v + 1) % 3;",
                "v = v * 2 & 63;",
                f"v = {self.number(1)} & 63;",
            ),
            *(
                "{ int* w = p; p = q; q = w; }",
                f"p += {self.pick('B', 1, 64)};",
                f"atomicAdd(&s[{self.index()}], 1);",
            ),
            *(f"out[atomicAdd(count, {self.pick(1, 1, 2, 'n & 1')}) + {self.pick(0, 0, 't & 1')}] = g;",),
            f"acc += __shfl_down_sync({mask}, g, {self.constant() % 32});",
            f"v = __shfl_sync(~0u, t, {self.constant() % 32});",
            f"if (t % 32 < 16) __syncwarp({mask});",
            f"if (t == 0) box = {self.uniform()}; __sync{self.pick('threads', 'warp')}(); flag = box;",
            f"flag = __syncthreads_or({self.condition()});",
            f"flag = __any_sync(~0u, {self.condition()});",
            f"((int4*)s)[{self.index()}] = make_int4(g, g, g, g);",
        )

    def block(self, depth: int, most: int = 2) -> str:
        return " ".join(self.statement(depth) for _ in range(self.random.randint(1, most)))


def source(seed: int) -> str:
    writer = Writer(seed)
    body = "\n  ".join(writer.statement(2) for _ in range(writer.random.randint(2, 4)))
    return f"""extern "C" __global__ void k{seed}(
    int* out, const int* in, int* sums, int* count, int n, int m) {{
  __shared__ __align__(16) int store[8192]; __shared__ int box;
  int *s = store + 2048, *p = s, *q = s + 1024, acc = 0, v = 0, flag = 0;
  int B = blockDim.x * blockDim.y, G = gridDim.x, b = blockIdx.x;
  int t = threadIdx.y * blockDim.x + threadIdx.x, g = b * B + t;
  {body}
  sums[g] = acc + s[6000 + (n & 1)];
}}
"""


class Outcome(NamedTuple):
    seed: int
    proved: bool
    hazard: str | None  # the launch that showed one


def outcomes(seeds: range, path: str, *, run_all: bool, device_debug: bool = False) -> Iterator[Outcome]:
    """`path` is for the source, and ends in .cu. Unless `run_all`, only kernels that are proved are run."""
    with open(path, "w") as file:
        file.write("".join(map(source, seeds)))
    ptx = compile_ptx(path, Options(device_debug=device_debug))
    for seed in seeds:
        options = launch_of(seed)
        try:
            prover = Prover(ptx, path, f"k{seed}", options, seconds=2)
            proved = not prover.obstacles and prover.finds_nothing()
        except Unsupported:
            proved = False
        yield Outcome(seed, proved, _hazard(ptx, path, seed, options) if proved or run_all else None)


def launch_of(seed: int) -> Options:
    random = Random(seed)
    block, grid = random.choice([*_BLOCKS, None]), random.choice([(1, 1, 1), (3, 1, 1), None])
    return Options(
        block=block, grid=grid, assumptions=() if block else ("blockDim.y == 1",), query_seconds=1, jobs=1
    )


def _hazard(ptx: str, path: str, seed: int, options: Options) -> str | None:
    random, results = Random(seed), Results()
    device = Device(options._replace(max_steps=2_000_000, schedules=1), results)
    kernel = device.load(ptx, path).kernel(f"k{seed}")
    out, data, sums, count = (device.memory.allocate(4 * _WORDS, defined=True).address for _ in range(4))
    for _ in range(_RUNS):
        block = options.block or (random.choice((1, 2, 31, 32, 48, 64, 128)), 1, 1)
        grid = options.grid or (random.choice((1, 2, 3)), 1, 1)
        n, m = random.choice(_SIZES), random.choice(_SIZES)
        values = random.choices(random.sample(_DATA, random.randint(1, 4)), k=512)
        device.memory.write(data, struct.pack("<512i", *values))
        device.memory.write(count, bytes(4))
        results.findings.clear()
        ending = device.launch(
            kernel, Launch(grid, block, struct.pack("<4Q2i", out + 2 * _WORDS, data, sums, count, n, m))
        ).ending
        causes = [finding.cause for finding in results.findings.values()]
        # A proof assumes that accesses are in bounds.
        strays = ending is Ending.FAULTED or any(cause.kind == "out-of-bounds" for cause in causes)
        hazards = [cause.slug for cause in causes if cause.kind in _HAZARDS and not cause.is_note]
        if hazards and not strays:
            return f"{hazards[0]} with grid {grid}, block {block}, n={n}, m={m}, in={values[:4]}"
    return None
