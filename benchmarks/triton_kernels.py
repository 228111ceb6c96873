"""Triton workloads for triton_speed.py: `triton_kernels.py NAME SIZE`. Each checks its own result."""

import sys
import time

import torch
import triton
import triton.language as tl

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@triton.jit
def add_kernel(x, y, out, size, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < size) + tl.load(y + at, at < size), at < size)


def add(size):
    x, y = torch.rand(2, size, device=DEVICE)
    out = torch.empty_like(x)
    add_kernel[(triton.cdiv(size, 1024),)](x, y, out, size, 1024)
    assert torch.equal(out, x + y)


def launch(count):
    """Prints the milliseconds that one small launch takes."""
    x, y, out = (torch.rand(1024, device=DEVICE) for _ in range(3))
    add_kernel[(1,)](x, y, out, 1024, 1024)
    start = time.perf_counter()
    for _ in range(count):
        add_kernel[(1,)](x, y, out, 1024, 1024)
    print(1000 * (time.perf_counter() - start) / count)
    assert torch.equal(out, x + y)


@triton.jit
def dropout_kernel(x, out, size, seed, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.where(tl.rand(seed, at) > 0.5, 2 * tl.load(x + at, at < size), 0.0), at < size)


def dropout(size):
    x = 1 + torch.rand(size, device=DEVICE)
    out = torch.empty_like(x)
    dropout_kernel[(triton.cdiv(size, 1024),)](x, out, size, 7, 1024)
    kept = out != 0
    assert torch.equal(out, 2 * x * kept) and abs(kept.float().mean() - 0.5) < 0.02


@triton.jit
def softmax_kernel(x, out, width, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * width + column
    row = tl.load(x + at, column < width, -float("inf"))
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(out + at, powers / tl.sum(powers, 0), column < width)


def softmax(rows):
    x = torch.randn(rows, 781, device=DEVICE)
    out = torch.empty_like(x)
    softmax_kernel[(rows,)](x, out, 781, 1024, num_warps=8)
    assert torch.allclose(out, x.softmax(1))


@triton.jit
def layer_norm_kernel(x, gain, out, WIDTH: tl.constexpr):
    column = tl.arange(0, WIDTH)
    at = tl.program_id(0) * WIDTH + column
    row = tl.load(x + at)
    centred = row - tl.sum(row, 0) / WIDTH
    tl.store(
        out + at, centred * tl.rsqrt(tl.sum(centred * centred, 0) / WIDTH + 1e-5) * tl.load(gain + column)
    )


def layer_norm(rows):
    x, gain = torch.randn(rows, 2048, device=DEVICE), torch.rand(2048, device=DEVICE)
    out = torch.empty_like(x)
    layer_norm_kernel[(rows,)](x, gain, out, 2048, num_warps=8)
    assert torch.allclose(out, torch.nn.functional.layer_norm(x, (2048,), gain), atol=1e-4)


@triton.jit
def matmul_kernel(a, b, c, size, TILE: tl.constexpr, STEP: tl.constexpr):
    m = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    n = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, size, STEP):
        k = start + tl.arange(0, STEP)
        total = tl.dot(tl.load(a + m * size + k[None, :]), tl.load(b + k[:, None] * size + n), total)
    tl.store(c + m * size + n, total)


def matmul(size):
    a, b = torch.randint(-3, 4, (2, size, size), device=DEVICE).float()
    c = torch.empty_like(a)
    matmul_kernel[size // 128, size // 128](a.half(), b.half(), c, size, 128, 32, num_stages=4)
    assert torch.equal(c, a @ b)


@triton.jit
def attention_kernel(q, k, v, out, length, DEPTH: tl.constexpr, ROWS: tl.constexpr, STEP: tl.constexpr):
    head = tl.program_id(1) * length * DEPTH + tl.arange(0, DEPTH)[None, :]
    mine = head + (tl.program_id(0) * ROWS + tl.arange(0, ROWS))[:, None] * DEPTH
    queries = tl.load(q + mine)
    peak, weight = tl.full((ROWS,), -float("inf"), tl.float32), tl.zeros((ROWS,), tl.float32)
    total = tl.zeros((ROWS, DEPTH), tl.float32)
    for start in range(0, length, STEP):
        theirs = head + (start + tl.arange(0, STEP))[:, None] * DEPTH
        scores = tl.dot(queries, tl.load(k + theirs).T) * DEPTH**-0.5
        higher = tl.maximum(peak, tl.max(scores, 1))
        powers, shrink = tl.exp(scores - higher[:, None]), tl.exp(peak - higher)
        total = tl.dot(powers.to(tl.float16), tl.load(v + theirs), total * shrink[:, None])
        peak, weight = higher, weight * shrink + tl.sum(powers, 1)
    tl.store(out + mine, total / weight[:, None])


def attention(heads):
    q, k, v = torch.randn(3, heads, 1024, 64, device=DEVICE).half()
    out = torch.empty_like(q, dtype=torch.float32)
    attention_kernel[8, heads](q, k, v, out, 1024, 64, 128, 64, num_stages=2)
    wanted = torch.nn.functional.scaled_dot_product_attention(
        q[None].float(), k[None].float(), v[None].float()
    )
    assert torch.allclose(out, wanted[0], atol=1e-2)


if __name__ == "__main__":
    torch.manual_seed(0)
    globals()[sys.argv[1]](int(sys.argv[2]))
