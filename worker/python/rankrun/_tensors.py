"""The frameworks' tensors on their way between a client and its ranks. It needs no extension."""

import functools
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from rankrun import _torch
from rankrun._errors import Error, Reason

# Those whose arrays are tensors. Some other libraries' values have __dlpack__ too.
_FRAMEWORKS = frozenset(("cupy", "jax", "jaxlib", "rankrun", "torch", "tvm", "tvm_ffi"))
_PLAIN = frozenset((bool, bytes, float, int, str, type(None)))


@functools.cache
def numpy_dtype(name: str) -> np.dtype[Any]:
    if not name.startswith(("bfloat", "float8")):
        return np.dtype(name)
    try:
        import ml_dtypes
    except ImportError as error:
        message = f"NumPy needs the package ml_dtypes to hold {name}, but found: {error}"
        raise Error(Reason.MISSING_RUNTIME, message) from error
    dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, name))
    return dtype


@functools.cache
def _tensor_dtype(dtype: np.dtype[Any]) -> str | None:
    is_number = (
        dtype.kind in "biufc" and dtype.char not in "gG" and dtype.type.__module__ == "numpy"
    )
    is_ours = is_number or dtype.name.startswith(("bfloat", "float8"))
    return dtype.name if is_ours and dtype.isnative else None


@dataclass
class Tensor:
    """In a pickle, raw bytes. They become a NumPy array, or what the function `maker` returns."""

    array: npt.NDArray[Any]
    dtype: str
    maker: str = ""

    @staticmethod
    def of(array: npt.NDArray[Any], maker: str = "") -> "Tensor | None":
        """None for an array of anything but numbers, which is pickled."""
        dtype = _tensor_dtype(array.dtype)
        return Tensor(array, dtype, maker) if dtype else None


def is_tensor(value: object) -> bool:
    """A subclass of NumPy's array has more to it than its values, unless it maps a file."""
    kind = type(value)
    if isinstance(value, np.ndarray):
        return kind in (np.ndarray, np.memmap)
    return hasattr(kind, "__dlpack__") and kind.__module__.partition(".")[0] in _FRAMEWORKS


def on_host(tensor: Any) -> npt.NDArray[Any]:
    """A view, where the tensor is in host memory."""
    if isinstance(tensor, np.ndarray):
        return np.asarray(tensor)
    if _torch.is_tensor(tensor):
        plain = _torch.plain_tensor(tensor.cpu() if tensor.device.type == "mps" else tensor).cpu()
        memory = plain.contiguous().reshape(-1).view(sys.modules["torch"].uint8).numpy()
        dtype = numpy_dtype(str(plain.dtype).removeprefix("torch."))
        return np.ndarray(tuple(plain.shape), dtype, memory)
    if "rankrun._arrays" in sys.modules and hasattr(tensor, "to_host"):  # A DeviceArray.
        array: npt.NDArray[Any] = sys.modules["rankrun._arrays"].as_numpy(tensor)
        return array
    if hasattr(tensor, "numpy"):  # TVM's.
        return np.asarray(tensor.numpy())
    if hasattr(tensor, "get"):  # CuPy's.
        return np.asarray(tensor.get())
    return np.asarray(tensor) if hasattr(tensor, "__array__") else np.from_dlpack(tensor)


def each_tensor(
    value: Any, change: Callable[[Any], Any], seen: dict[int, Any] | None = None
) -> Any:
    """The value with its tensors changed, those in plain tuples, lists and dicts too."""
    kind = type(value)
    if kind in _PLAIN:
        return value
    seen = {} if seen is None else seen
    if id(value) in seen:
        return seen[id(value)]
    if kind is list:
        changed: Any = seen.setdefault(id(value), [])
        changed.extend([each_tensor(each, change, seen) for each in value])
    elif kind is dict:
        changed = seen.setdefault(id(value), {})
        changed.update({key: each_tensor(each, change, seen) for key, each in value.items()})
    elif kind is tuple:
        changed = tuple([each_tensor(each, change, seen) for each in value])
    else:
        changed = change(value) if is_tensor(value) else value
    return seen.setdefault(id(value), changed)


def as_argument(tensor: Any, *, keeps_torch: bool = True) -> Any:
    """What arrives on the rank's device: as PyTorch's if it was that, or else as in a job."""
    is_torch = keeps_torch and _torch.is_tensor(tensor)
    is_ordinary = not is_torch or type(tensor) is sys.modules["torch"].Tensor
    try:
        array = on_host(tensor) if is_ordinary else None
    except (Error, TypeError):  # Such as a sparse tensor, or JAX's random key.
        if not keeps_torch:
            raise
        array = None
    if array is None:
        return tensor
    kind = "torch_with_gradient" if is_torch and tensor.requires_grad else "torch"
    maker = f"rankrun._serve.values:make_{kind if is_torch else 'array'}"
    return Tensor.of(array.astype(array.dtype.newbyteorder("="), copy=False), maker) or tensor
