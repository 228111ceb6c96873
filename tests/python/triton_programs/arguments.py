import torch
import triton
import triton.language as tl


@triton.jit
def scalars(out, flag, small, large, one, real, pair, half: tl.float16, brain: tl.bfloat16, absent):
    tl.store(out, flag + small + large + one + pair[0] + tl.load(pair[1]))
    tl.store(out + 1, real + half + brain.to(tl.float32))


out = torch.zeros(2, dtype=torch.float64, device="cuda")
scalars[(1,)](out, True, -7, 2**40, 1, 0.25, (30, torch.tensor([500], device="cuda")), 1.5, -4.0, None)
scalars[(0,)](out, False, 0, 0, 1, 0.0, (0, out), 0.0, 0.0, None)
assert out.tolist() == [2**40 + 525, -2.25], out


@triton.jit
def double_through_table(table):
    at = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32)) + tl.arange(0, 32)
    tl.store(at, 2 * tl.load(at))


rows = [torch.full((32,), float(value), device="cuda") for value in range(3)]
double_through_table[(3,)](torch.tensor([row.data_ptr() for row in rows], device="cuda"))
assert [row.sum().item() for row in rows] == [0, 64, 128]


@triton.jit
def dot(x, y, out, stride, SIZE: tl.constexpr):
    at = tl.arange(0, SIZE) * stride
    tl.store(out, tl.sum(tl.load(x + at) * tl.load(y + at), 0))


torch.manual_seed(0)
for size in (64, 128):  # threads store copies of the sum that differ in their rounding
    matrix = torch.randn(size, 3, device="cuda")
    dot[(1,)](matrix[:, 1], matrix[:, 2], out, 3, size)
    assert abs(out[0] - matrix[:, 1] @ matrix[:, 2]) < 1e-4

grown = torch.ones(1, device="cuda")
dot[(1,)](grown, grown, out, 0, 64)
grown.resize_(4096).fill_(2)
dot[(1,)](grown, grown, out, 64, 64)
assert out[0] == 256
