import copy
import io
from concurrent.futures import ThreadPoolExecutor

import torch
import triton
import triton.language as tl


@triton.jit
def triple(x):
    at = x + tl.arange(0, 8)
    tl.store(at, 3 * tl.load(at))


assert torch.cuda.is_available() and torch.cuda.device_count() == 1
assert torch.cuda.get_device_capability() == (9, 0)
host = torch.ones(8)
x = host.cuda()
triple[(1,)](x.to("cuda"))
torch.cuda.synchronize()
back = x.cpu()
triple[(1,)](x)
assert (host[0], back[0], x[0]) == (1, 3, 9)

generator = torch.Generator(device="cuda").manual_seed(1)
saved = io.BytesIO()
torch.save(host, saved)
with torch.device("cuda"):
    by_default = torch.ones(2)
on_device = [
    by_default,
    copy.deepcopy(x),
    torch.load(io.BytesIO(saved.getvalue()), map_location="cuda"),
    x + 1,
    x[2:],
    host.to(x),
    host.to(0),
    host.to(device=x.device, dtype=torch.half),
    x.new_zeros(2),
    torch.empty_like(host, device="cuda:0"),
    torch.as_tensor([1.0], device="cuda"),
    torch.rand(2, device="cuda", generator=generator),
    torch.nn.Linear(2, 2).to("cuda").weight,
    torch.nn.Linear(2, 2, device="cuda").weight,
    ThreadPoolExecutor().submit(lambda: torch.ones(1, device="cuda")).result(),
]
on_host = [host, host * 2, back, x.to("cpu"), torch.ones(1, pin_memory=True), torch.nn.Linear(2, 2).weight]
assert [(tensor.is_cuda, str(tensor.device)) for tensor in on_device] == [(True, "cuda:0")] * len(on_device)
assert [(tensor.is_cuda, str(tensor.device)) for tensor in on_host] == [(False, "cpu")] * len(on_host)
with torch.autocast("cuda"):
    assert (x[None] @ x[:, None]).dtype == torch.float16 and torch.is_autocast_enabled()
assert (x[None] @ x[:, None]).dtype == torch.float32
assert torch.mm(x[None].half(), x[:, None].half(), out_dtype=torch.float32).dtype == torch.float32


class Triple(torch.autograd.Function):
    @staticmethod
    def forward(context, value):
        return 3 * value

    @staticmethod
    def backward(context, gradient):
        assert gradient.is_cuda
        result = gradient * torch.ones(8, device="cuda")
        triple[(1,)](result)
        return result


Triple.apply(x.requires_grad_()).sum().backward()
torch.optim.Adam([x]).step()
assert x.grad.tolist() == [3] * 8 and x[0] < 9
torch.set_default_device("cuda")
assert torch.arange(3).is_cuda and torch.nn.Linear(2, 2).weight.is_cuda
assert triton.testing.do_bench(lambda: triple[(1,)](back), warmup=1, rep=1) > 0
