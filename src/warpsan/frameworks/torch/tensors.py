"""A tensor as a kernel's argument. Importing this does not import PyTorch."""

import sys
from typing import TYPE_CHECKING, Any

from warpsan.model.origins import Array

if TYPE_CHECKING:
    from warpsan.frameworks.host_arrays import HostArray


def is_tensor(value: object) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def layout(name: str, tensor: Any) -> Array:
    size = tensor.element_size()
    strides = tuple(size * stride for stride in tensor.stride())
    return Array(name, size, tuple(tensor.shape), strides, str(tensor.dtype).removeprefix("torch."))


def host_array(tensor: Any) -> "HostArray":
    from warpsan.frameworks.host_arrays import HostArray

    with sys.modules["torch"]._C.DisableTorchFunction():
        storage = tensor.untyped_storage()
        if storage.device.type != "cpu":
            raise ValueError(f"a tensor is on the device `{storage.device}`, where it has no data to check")
        return HostArray(tensor.data_ptr(), storage.data_ptr(), storage.nbytes(), storage)
