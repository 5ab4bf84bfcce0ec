"""Collectives over all ranks, a mesh axis or a list of ranks.

Every member makes the same calls in the same order, from one thread at a time. An operation leaves
its argument as it is, and returns when its result is complete: a DeviceArray for an argument on the
GPU, and otherwise a NumPy array. Tensors are split and joined along their first axis. Roots and
peers are places in the group.
"""

import os
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np

from rankrun import _native
from rankrun._arrays import Array, as_numpy, as_tensor
from rankrun._errors import Error, Reason
from rankrun._native import Communicator, DeviceArray

Op = Literal["sum", "product", "min", "max", "average"]
Group = Sequence[int] | None

_OPS = ("sum", "product", "min", "max", "average")  # In the order of ReduceOp.

# What a message says of itself before its data.
_HEADER = np.dtype([("dtype", "S15"), ("on_gpu", "?"), ("ndim", "i8"), ("shape", "i8", 64)])

_is_child = False


def _disown() -> None:
    global _is_child
    _is_child = True


def keep_from_children() -> None:
    """A forked child shares the rank's connections, and would corrupt them."""
    os.register_at_fork(after_in_child=_disown)


def _communicator(axis: str | None, group: Group) -> Communicator:
    if _is_child:
        message = "collectives work in the rank's own process, not in one that it has started"
        raise Error(Reason.FUNCTION_ERROR, message)
    if axis is not None and group is not None:
        raise Error(Reason.FUNCTION_ERROR, "give a collective an axis or a group, not both")
    if axis is not None:
        return _native.context().along(axis)
    world = _native.context().world
    return world if group is None else world.subgroup(list(group))


def _number_of(op: Op) -> int:
    if op not in _OPS:
        message = f"{op!r} is not a reduction; use one of {', '.join(_OPS)}"
        raise Error(Reason.FUNCTION_ERROR, message)
    return _OPS.index(op)


def _apply(operation: Callable[[DeviceArray], DeviceArray], x: object) -> Array:
    tensor = as_tensor(x)
    result = operation(tensor.to_device())
    return result if tensor.device == "cuda" else as_numpy(result)


def barrier(axis: str | None = None, *, group: Group = None) -> None:
    """Returns when every member has called it."""
    _communicator(axis, group).barrier()


def all_reduce(x: object, op: Op = "sum", axis: str | None = None, *, group: Group = None) -> Array:
    """The members' `x`, reduced element by element."""
    members = _communicator(axis, group)
    return _apply(lambda tensor: members.all_reduce(tensor, _number_of(op)), x)


def reduce_scatter(
    x: object, op: Op = "sum", axis: str | None = None, *, group: Group = None
) -> Array:
    """This member's part of what `all_reduce` would give."""
    members = _communicator(axis, group)
    return _apply(lambda tensor: members.reduce_scatter(tensor, _number_of(op)), x)


def all_gather(x: object, axis: str | None = None, *, group: Group = None) -> Array:
    """The members' `x`, joined in order. Scalars make a vector."""
    return _apply(_communicator(axis, group).all_gather, x)


def all_to_all(x: object, axis: str | None = None, *, group: Group = None) -> Array:
    """Member i gets part i of every member's `x`, joined in order."""
    return _apply(_communicator(axis, group).all_to_all, x)


def broadcast(x: object, root: int = 0, axis: str | None = None, *, group: Group = None) -> Array:
    """The root's `x`. Every member's has the same dtype and shape."""
    members = _communicator(axis, group)

    def spread(tensor: DeviceArray) -> DeviceArray:
        result = (
            tensor.copy() if members.rank == root else _native.empty(tensor.dtype, tensor.shape)
        )
        members.broadcast(result, root)
        return result

    return _apply(spread, x)


def send(x: object, to: int, axis: str | None = None, *, tag: int = 0, group: Group = None) -> None:
    """Sends `x`, and may wait until it is received. In a ring, use `send_recv`."""
    members = _communicator(axis, group)
    tensor = as_tensor(x)
    members.send((_header_of(tensor), to, tag))
    members.send((tensor.to_device(), to, tag))


def recv(source: int, axis: str | None = None, *, tag: int = 0, group: Group = None) -> Array:
    """The next message from `source`. It is an error if that has another tag."""
    members = _communicator(axis, group)
    return _receive(lambda _, into: members.recv((into, source, tag)))


def send_recv(
    x: object, to: int, source: int, axis: str | None = None, *, tag: int = 0, group: Group = None
) -> Array:
    """Sends and receives at once."""
    members = _communicator(axis, group)
    tensor = as_tensor(x)
    parts = (_header_of(tensor), tensor.to_device())
    return _receive(lambda i, into: members.send_recv((parts[i], to, tag), (into, source, tag)))


def _header_of(tensor: DeviceArray) -> DeviceArray:
    header = np.zeros(1, _HEADER)
    header["dtype"] = tensor.dtype
    header["on_gpu"] = tensor.device == "cuda"
    header["ndim"] = len(tensor.shape)
    header["shape"][0, : len(tensor.shape)] = tensor.shape
    return as_tensor(header.view(np.uint8)).to_device()


def _receive(receive_part: Callable[[int, DeviceArray], None]) -> Array:
    """A message has two parts: 0 is its header, and 1 its data."""
    raw = _native.empty("uint8", [_HEADER.itemsize])
    receive_part(0, raw)
    header = as_numpy(raw).view(_HEADER)[0]
    tensor = _native.empty(header["dtype"].decode(), header["shape"][: header["ndim"]].tolist())
    receive_part(1, tensor)
    return tensor if header["on_gpu"] else as_numpy(tensor)
