import torch

OFFSETS = torch.arange(100.0).cuda()


def loss(x, weight):
    shifted = x @ weight + OFFSETS / torch.full((1,), 50.0, device="cuda")
    return torch.softmax(shifted, -1).square().sum()


def scatter(target, index, values):
    target[index] = 2 * values


torch.manual_seed(0)
x = torch.randn(33, 8, device="cuda")
weight = torch.randn(8, 100, device="cuda", requires_grad=True)
results = []
for function in (loss, torch.compile(loss)):
    value = function(x, weight)
    results.append((value, *torch.autograd.grad(value, weight)))
torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)

repeated = torch.arange(64, device="cuda") // 2
torch.compile(scatter)(torch.zeros(64, device="cuda"), repeated, torch.rand(64, device="cuda"))
