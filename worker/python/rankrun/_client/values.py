"""Arguments that differ from rank to rank."""

from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

import numpy as np

from rankrun._tensors import is_tensor, on_host


class PerRank:
    """What `per_rank` returns."""

    def __init__(self, values: Sequence[Any]) -> None:
        self._values = values

    def parts(self, ranks: int) -> Sequence[Any]:
        if len(self._values) != ranks:
            raise ValueError(f"per_rank has {len(self._values)} values for {ranks} ranks")
        return self._values

    def __reduce__(self) -> NoReturn:
        raise TypeError("per_rank and sharded must be arguments themselves, not inside a value")


class Sharded(PerRank):
    """What `sharded` returns."""

    def __init__(self, tensor: Any, axis: int) -> None:
        self._tensor, self._axis = tensor, axis

    def parts(self, ranks: int) -> Sequence[Any]:
        if hasattr(self._tensor, "tensor_split"):  # So that it stays PyTorch's.
            return list(self._tensor.tensor_split(ranks, self._axis))
        return np.array_split(on_host(self._tensor), ranks, self._axis)


def per_rank(values: Iterable[Any]) -> PerRank:
    """An argument of which rank i gets `values[i]`."""
    return PerRank(list(values))


def sharded(tensor: Any, axis: int = 0) -> PerRank:
    """An argument of which each rank gets its piece along `axis`, as `numpy.array_split` cuts."""
    if not is_tensor(tensor):
        raise TypeError(f"sharded takes an array, not a {type(tensor).__name__}")
    if not -len(tensor.shape) <= axis < len(tensor.shape):
        raise ValueError(f"an array of the shape {tuple(tensor.shape)} has no axis {axis}")
    return Sharded(tensor, axis)
