"""PyTorch's tensors, many of which keep their values elsewhere than their memory, or have none.

PyTorch exports most of those through DLPack and to NumPy all the same, as garbage.
"""

import re
import sys
from typing import Any

from rankrun._errors import Error, Reason


def is_tensor(value: object) -> bool:
    return _is_a(value, "torch", "Tensor")


def empty_beside(tensor: Any) -> Any:
    """An ordinary tensor on the same device."""
    return sys.modules["torch"].empty(0, device=tensor.device)


def plain_tensor(tensor: Any) -> Any:
    """A tensor whose memory holds the values of this one. Raises an Error if there is none."""
    if _is_a(tensor, "torch.distributed._functional_collectives", "AsyncCollectiveTensor"):
        return plain_tensor(tensor.wait())
    if _is_a(tensor, "torch.distributed.tensor", "DTensor") and _is_whole_here(tensor):
        return plain_tensor(tensor.to_local())
    if fault := _fault_of(tensor):
        raise Error(Reason.FUNCTION_ERROR, f"cannot read this {type(tensor).__name__}: {fault}")
    # PyTorch exports no tensor with a gradient, and keeps some signs outside the data.
    return tensor.detach().resolve_conj().resolve_neg()


def _is_a(value: object, module: str, name: str) -> bool:
    """Imports nothing: a class has no instances before its module is loaded."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _is_whole_here(tensor: Any) -> bool:
    is_in_mesh = tensor.device_mesh.get_coordinate() is not None
    return is_in_mesh and all(placement.is_replicate() for placement in tensor.placements)


def _fault_of(tensor: Any) -> str | None:
    torch = sys.modules["torch"]
    if _is_a(tensor, "torch.distributed.tensor", "DTensor"):
        # To gather it here would hang unless every rank did the same.
        return "other ranks hold its values; call full_tensor() on every rank, or to_local()"
    if torch.nn.parameter.is_lazy(tensor):
        return "it has no values yet"
    if tensor.is_nested:
        return "it is nested; use its unbind()"
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        return "its class keeps its values elsewhere, or has none; convert it to a plain tensor"
    if tensor.layout != torch.strided:
        return f"its layout is {tensor.layout}; use its to_dense()"
    if tensor.is_quantized:
        return "it is quantized; use its dequantize()"
    if re.fullmatch(r"torch\.u?int[1-7]", str(tensor.dtype)):  # It would be exported as uint8.
        return f"rankrun has no dtype {tensor.dtype}; view() it as uint8 for its bytes"
    if tensor.is_meta:
        return "it is on the device meta, so it has no values"
    if tensor.device.type not in ("cpu", "cuda"):
        return f"it is on the device {tensor.device}; use its cpu()"
    if not _has_memory(tensor):
        return "it has no memory for its values, as inside torch.func or once its storage is freed"
    return None


def _has_memory(tensor: Any) -> bool:
    if tensor.numel() == 0:
        return True
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    last = tensor.storage_offset() + sum((extent - 1) * stride for extent, stride in steps)
    try:
        storage = tensor.untyped_storage()
        return bool(storage.data_ptr() and storage.nbytes() >= (last + 1) * tensor.element_size())
    except RuntimeError:  # It has no storage, or one that only stands for memory.
        return False
