"""What a client's pickles call as a rank loads them: its arguments, and what it has kept."""

from typing import Any

import numpy as np

from rankrun import _native, _wire
from rankrun._arrays import Array, as_array, as_tensor
from rankrun._messages import Key
from rankrun._place import device
from rankrun._runtime import require
from rankrun._tensors import numpy_dtype

kept: dict[Key, Any] = {}


def find_kept(key: Key) -> Any:
    return kept[key]


def make_array(buffer: Any, dtype: str, shape: tuple[int, ...]) -> Array:
    if _native.context().device == "cpu":
        return _wire.make_array(buffer, dtype, shape)
    return as_array(_native.from_buffer(_wire.writable(buffer), dtype, shape).to_device())


def make_random(dtype: str, shape: tuple[int, ...]) -> Array:
    """Small positive numbers, which are quick in any dtype and are indices into most tensors."""
    array = (np.random.default_rng().random(shape, np.float32) + 1).astype(numpy_dtype(dtype))
    return as_array(as_tensor(array).to_device())


def make_torch(buffer: Any, dtype: str, shape: tuple[int, ...]) -> Any:
    torch = require("torch", "torch")
    if 0 in shape:
        return torch.empty(shape, dtype=getattr(torch, dtype), device=device())
    flat = torch.frombuffer(_wire.writable(buffer), dtype=getattr(torch, dtype))
    return flat.reshape(shape).to(device())


def make_torch_with_gradient(buffer: Any, dtype: str, shape: tuple[int, ...]) -> Any:
    return make_torch(buffer, dtype, shape).requires_grad_()
