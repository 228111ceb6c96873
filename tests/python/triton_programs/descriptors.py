import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def copy(source, target):
    corner = [32 * tl.program_id(0), 0]
    target.store(corner, source.load(corner) + 1)


@triton.jit
def describe_and_copy(source, target, rows):
    copy(
        tl.make_tensor_descriptor(source, [rows, 64], [64, 1], [32, 64]),
        tl.make_tensor_descriptor(target, [rows, 64], [64, 1], [32, 64]),
    )


triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device="cuda"))
x = torch.randn(100, 64, dtype=torch.float16, device="cuda")
y, z = torch.zeros_like(x), torch.zeros_like(x)
copy[(4,)](*(TensorDescriptor.from_tensor(tensor, [32, 64]) for tensor in (x, y)))
describe_and_copy[(4,)](x, z, 100)
assert torch.equal(y, x + 1) and torch.equal(z, x + 1)
