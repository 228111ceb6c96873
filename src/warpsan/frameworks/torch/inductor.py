"""Makes torch.compile generate the Triton kernels that it would for a GPU.

PyTorch traces the program on the CPU, where its tensors are. Each graph that reaches Inductor is then
relabelled as CUDA's, and the code that comes back allocates ordinary memory.
"""

from collections.abc import Callable, Sequence
from functools import partial, wraps
from types import ModuleType
from typing import Any

import torch
from torch._dynamo import device_interface
from torch._inductor import config
from torch._inductor.runtime.benchmarking import benchmarker
from torch._subclasses.fake_tensor import FakeTensor
from torch.utils._pytree import tree_map

_CUDA = torch.device("cuda", 0)
_SETTINGS = {
    "compile_threads": 1,
    "use_static_cuda_launcher": False,
    "use_static_triton_launcher": False,
    # Nothing that is chosen here may be kept for a run on a GPU, and nothing chosen there may narrow a check.
    "fx_graph_cache": False,
    "autotune_local_cache": False,
}


def install(module: ModuleType) -> None:
    for name, value in _SETTINGS.items():
        setattr(config, name, value)
    torch._functorch.config.enable_autograd_cache = False
    compiler: Any = module
    compiler._compile_fx_inner = _for_cuda(compiler._compile_fx_inner)
    cuda: Any = device_interface.CudaInterface
    cuda.is_available = staticmethod(lambda: True)
    cuda.get_raw_stream = staticmethod(lambda device: 0)
    cuda.exchange_device = cuda.maybe_exchange_device = staticmethod(lambda device: 0)
    cuda.Worker.get_device_properties = staticmethod(torch.cuda.get_device_properties)
    native: Any = torch._C
    native._cuda_getCurrentRawStream = lambda device: 0
    native._dynamo.guards._empty_strided_cuda = native._dynamo.guards._empty_strided_cpu
    vars(torch.cuda)["_DeviceGuard"] = torch.cuda.device
    vars(benchmarker)["benchmark"] = _run_once


def _run_once(fn: Callable[[], object], *_: object, **__: object) -> float:
    fn()
    return 1.0


def _for_cuda(compile_graph: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(compile_graph)
    def wrapper(graph: Any, inputs: Sequence[Any], **settings: Any) -> Any:
        relabel = partial(tree_map, _relabelled)
        for part in graph.modules():
            for node in part.graph.nodes if isinstance(part, torch.fx.GraphModule) else ():
                node.args, node.kwargs = relabel(node.args), relabel(dict(node.kwargs))
                if "val" in node.meta:
                    node.meta["val"] = relabel(node.meta["val"])
        graph.recompile()
        settings["cudagraphs"] = None
        return compile_graph(graph, relabel(list(inputs)), **settings)

    return wrapper


def _relabelled(value: Any) -> Any:
    if isinstance(value, torch.device) and value.type == "cpu":
        return _CUDA
    if isinstance(value, FakeTensor) and value.fake_device.type == "cpu":
        with value.fake_mode:
            twin = value.detach()
        twin.fake_device = _CUDA
        return twin
    return value
