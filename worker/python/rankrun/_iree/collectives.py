"""StableHLO's collectives on NumPy arrays, over rankrun's communicator."""

from typing import Any

import numpy as np
import numpy.typing as npt

import rankrun
from rankrun._arrays import as_numpy
from rankrun._collectives import Op
from rankrun._iree.request import Request
from rankrun._runtime import Error, Reason

Tensor = npt.NDArray[Any]

NATIVE: dict[str, Op] = {"add": "sum", "multiply": "product", "minimum": "min", "maximum": "max"}
UFUNCS: dict[str, np.ufunc] = {
    "add": np.add,
    "multiply": np.multiply,
    "minimum": np.minimum,
    "maximum": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


def split(x: Tensor, parts: int, axis: int) -> Tensor:
    """`x` in equal parts, along a new first axis."""
    extent = x.shape[axis]
    if extent % parts:
        message = f"expected dimension {axis} to split among {parts} ranks, but it is {extent}"
        raise Error(Reason.BAD_MODULE, message)
    shape = (*x.shape[:axis], parts, extent // parts, *x.shape[axis + 1 :])
    return np.moveaxis(x.reshape(shape), axis, 0)


def join(parts: Tensor, axis: int) -> Tensor:
    """The inverse of `split`."""
    count, *shape = parts.shape
    shape[axis] *= count
    return np.moveaxis(parts, 0, axis).reshape(shape)


class Collective:
    """One operation of a module, as this rank takes part in it."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.rank = rankrun.rank()
        world = list(range(rankrun.world_size()))
        groups = [world] if request.groups is None else request.groups
        needed = request.ranks or max([len(world), *(max(g, default=0) + 1 for g in groups)])
        if needed != len(world):
            message = f"the module's {request.operation} is for {needed} ranks, but the job has"
            raise Error(Reason.BAD_MODULE, f"{message} {len(world)}")
        self.groups = [group for group in groups if self.rank in group]
        self.group = None if self.groups in ([], [world]) else self.groups[0]
        self.size = len(self.group or world)

    def __call__(self, x: Tensor) -> Tensor:
        if self.request.unsigned:
            x = x.view(f"u{x.itemsize}")
        return np.asarray(getattr(self, self.request.operation)(x, *self.request.dimensions))

    def replica_id(self, x: Tensor) -> Tensor:
        return np.full_like(x, self.rank // self.request.partitions)

    def partition_id(self, x: Tensor) -> Tensor:
        return np.full_like(x, self.rank % self.request.partitions)

    def all_gather(self, x: Tensor, axis: int) -> Tensor:
        return join(self._gathered(x), axis)

    def all_to_all(self, x: Tensor, split_axis: int, join_axis: int) -> Tensor:
        return join(self._exchanged(split(x, self.size, split_axis)), join_axis)

    def all_reduce(self, x: Tensor) -> Tensor:
        if op := self._native_op(x):
            return as_numpy(rankrun.all_reduce(x, op, group=self.group))
        return self._reduced(self._gathered(x))

    def reduce_scatter(self, x: Tensor, axis: int) -> Tensor:
        parts = split(x, self.size, axis)
        if op := self._native_op(x):
            return as_numpy(rankrun.reduce_scatter(parts, op, group=self.group)).squeeze(0)
        return self._reduced(self._exchanged(parts))

    def collective_broadcast(self, x: Tensor) -> Tensor:
        if not self.groups:
            return np.zeros_like(x)
        return as_numpy(rankrun.broadcast(x, group=self.group))

    def collective_permute(self, x: Tensor) -> Tensor:
        target = next((to for start, to in self.groups if start == self.rank), None)
        source = next((start for start, to in self.groups if to == self.rank), None)
        if source == self.rank:
            return x.copy()
        if source is None:
            if target is not None:
                rankrun.send(x, target)
            return np.zeros_like(x)
        if target is None:
            return as_numpy(rankrun.recv(source))
        return as_numpy(rankrun.send_recv(x, target, source))

    def _native_op(self, x: Tensor) -> Op | None:
        """The communicator does no bitwise reduction, and none of booleans or complex numbers."""
        return None if x.dtype.kind in "bc" else NATIVE.get(self.request.reduction)

    def _gathered(self, x: Tensor) -> Tensor:
        return as_numpy(rankrun.all_gather(x[np.newaxis], group=self.group))

    def _exchanged(self, parts: Tensor) -> Tensor:
        return as_numpy(rankrun.all_to_all(parts, group=self.group))

    def _reduced(self, parts: Tensor) -> Tensor:
        return np.asarray(UFUNCS[self.request.reduction].reduce(parts, 0, parts.dtype))
