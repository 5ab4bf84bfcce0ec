"""Tensors between Python and the C++ rank. Dense ones cross without a copy."""

import contextlib
import functools
import numbers
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from rankrun import _native, _torch
from rankrun._errors import Error, Reason
from rankrun._native import DeviceArray
from rankrun._tensors import numpy_dtype

Array: TypeAlias = npt.NDArray[Any] | DeviceArray

_DLPACK_CUDA = (2, 13)  # Device memory and managed memory.


@functools.cache
def _name_of(dtype: np.dtype[Any]) -> str:
    # NumPy loads a saved bfloat16 as two opaque bytes, and each of many dtypes as one.
    if dtype == np.dtype("V1"):
        message = "an array of opaque bytes has no dtype; view() it as the one that it was saved in"
        raise Error(Reason.FUNCTION_ERROR, message)
    return "bfloat16" if dtype == np.dtype("V2") else dtype.name


def as_array(tensor: DeviceArray) -> Array:
    """The tensor as functions see it: a NumPy view, unless it is on the GPU."""
    return tensor if tensor.device == "cuda" else as_numpy(tensor)


def as_numpy(value: object) -> npt.NDArray[Any]:
    """A view of what `as_tensor` takes, or a copy if that is on the GPU."""
    if isinstance(value, np.ndarray):
        return value
    tensor = as_tensor(value).to_host()
    return np.ndarray(tensor.shape, numpy_dtype(tensor.dtype), tensor)


def as_tensor(value: object) -> DeviceArray:
    """Takes a NumPy array, a number, or an array with `__dlpack__` or `__array__`.

    The rank's stream waits for the work that makes an array on the GPU. A strided array becomes a
    dense copy.
    """
    if isinstance(value, DeviceArray):
        return value
    if isinstance(value, np.ndarray):
        return _from_numpy(value)
    if _torch.is_tensor(value):
        return _from_dlpack(_torch.plain_tensor(value))
    if hasattr(value, "__dlpack__") and not isinstance(value, np.generic):
        return _from_dlpack(value)
    if isinstance(value, numbers.Number) or hasattr(value, "__array__"):
        return _from_numpy(np.asanyarray(value))
    found = type(value).__name__
    raise Error(Reason.FUNCTION_ERROR, f"expected an array or a number, but found {found}")


def as_scalar(value: bool | int | float, dtype: str, place: int) -> npt.NDArray[Any]:
    """A plain argument, for a runtime whose functions declare the dtype of each."""
    kinds = {bool: ("bool",), int: ("int", "uint", "float", "bfloat", "complex")}
    if dtype.startswith(kinds.get(type(value), ("float", "bfloat", "complex"))):
        with contextlib.suppress(OverflowError, FloatingPointError), np.errstate(over="raise"):
            return np.array(value, numpy_dtype(dtype))
    found = f"the {type(value).__name__} {value}"
    raise Error(Reason.BAD_MODULE, f"argument {place}: expected {dtype}, but found {found}")


def stream() -> int:
    """The cudaStream_t on which rankrun works, or 0 on the CPU."""
    return _native.context().stream


def order_after(value: Any) -> None:
    """Puts the work that makes `value`, if it is a framework's array, before the rank's next."""
    if hasattr(value, "block_until_ready"):
        value.block_until_ready()
    elif _torch.is_tensor(value) and value.is_cuda:
        _from_dlpack(_torch.empty_beside(value))


def _from_numpy(array: npt.NDArray[Any]) -> DeviceArray:
    if hasattr(array, "mask"):
        raise Error(Reason.FUNCTION_ERROR, "a masked array would lose its mask; use its filled()")
    if not (array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative):
        array = np.array(array, array.dtype.newbyteorder("="), order="C")
    return _native.from_buffer(array, _name_of(array.dtype), array.shape)


def _from_dlpack(array: Any) -> DeviceArray:
    try:
        kind, number = array.__dlpack_device__()
        if on_gpu := kind in _DLPACK_CUDA:
            _native.check_reachable(kind, number)  # PyTorch would refuse with a BufferError.
        own = stream() if on_gpu else 0
        capsule = array.__dlpack__(stream=own) if own else array.__dlpack__()
    except BufferError:  # Such as a JAX array that lies on several devices.
        return _from_numpy(np.asanyarray(array))
    try:
        return _native.from_capsule(capsule)
    except Error as error:
        raise Error(error.reason, f"cannot read this {type(array).__name__}: {error}") from None
