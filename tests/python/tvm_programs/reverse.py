"""Reverses each block's values, first with a barrier and then without."""

import numpy as np
import tvm
from tvm.script import tirx as T


@T.prim_func
def ordered(data: T.Buffer((64,), "float32"), scratch: T.Buffer((64,), "float32")):
    thread = T.launch_thread("threadIdx.x", 64)
    scratch[thread] = data[thread]
    T.evaluate(T.tvm_storage_sync("shared"))
    data[thread] = scratch[63 - thread]


@T.prim_func
def unordered(data: T.Buffer((64,), "float32"), scratch: T.Buffer((64,), "float32")):
    thread = T.launch_thread("threadIdx.x", 64)
    scratch[thread] = data[thread]
    data[thread] = scratch[63 - thread]


values = np.arange(64, dtype="float32")
data, scratch = (tvm.runtime.tensor(values, tvm.cuda(0)) for _ in range(2))
tvm.compile(ordered, target="cuda")(data, scratch)
assert (data.numpy() == values[::-1]).all()
tvm.compile(unordered, target="cuda")(data, scratch)  # the launch
