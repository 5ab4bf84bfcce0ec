"""Calls on many ranks, from any Python; and in a rank, its place in the job and the collectives."""

import importlib.util
from typing import TYPE_CHECKING, Any

from rankrun._errors import Error, RankError
from rankrun._place import (
    attempt,
    coordinates,
    device,
    item,
    local_rank,
    local_size,
    mesh,
    rank,
    world_size,
)
from rankrun._requests import checkpoint, stopping

if TYPE_CHECKING:
    from rankrun._arrays import Array, as_numpy, stream
    from rankrun._client.benchmark import Benchmark
    from rankrun._client.cluster import cluster
    from rankrun._client.jobs import Job, submit
    from rankrun._client.kept import Kept
    from rankrun._client.local import local
    from rankrun._client.modules import Module, module
    from rankrun._client.pool import Pool
    from rankrun._client.values import per_rank, sharded
    from rankrun._collectives import (
        all_gather,
        all_reduce,
        all_to_all,
        barrier,
        broadcast,
        recv,
        reduce_scatter,
        send,
        send_recv,
    )
    from rankrun._native import DeviceArray
    from rankrun._xla import init_jax

__all__ = [
    "Array",
    "Benchmark",
    "DeviceArray",
    "Error",
    "Job",
    "Kept",
    "Module",
    "Pool",
    "RankError",
    "all_gather",
    "all_reduce",
    "all_to_all",
    "as_numpy",
    "attempt",
    "barrier",
    "broadcast",
    "checkpoint",
    "cluster",
    "coordinates",
    "device",
    "init_jax",
    "item",
    "local",
    "local_rank",
    "local_size",
    "mesh",
    "module",
    "per_rank",
    "rank",
    "recv",
    "reduce_scatter",
    "send",
    "send_recv",
    "sharded",
    "stopping",
    "stream",
    "submit",
    "world_size",
]

_CLIENTS = {
    "Benchmark": "benchmark",
    "Job": "jobs",
    "Kept": "kept",
    "Module": "modules",
    "Pool": "pool",
    "cluster": "cluster",
    "local": "local",
    "module": "modules",
    "per_rank": "values",
    "sharded": "values",
    "submit": "jobs",
}


# A command's Python may have no NumPy, or an older C++ library than the extension needs.
def __getattr__(name: str) -> Any:
    if name == "tvm":
        return importlib.import_module("rankrun.tvm")
    if name not in __all__:
        raise AttributeError(f"module 'rankrun' has no attribute {name!r}")
    if name in _CLIENTS:
        return getattr(importlib.import_module(f"rankrun._client.{_CLIENTS[name]}"), name)
    if importlib.util.find_spec("rankrun._native") is None:  # The client's wheel.
        return _OnRank(name)
    modules = "_native", "_arrays", "_collectives", "_xla"
    loaded = (importlib.import_module(f"rankrun.{module}") for module in modules)
    globals()[name] = next(getattr(module, name) for module in loaded if hasattr(module, name))
    return globals()[name]


def __dir__() -> list[str]:
    return __all__


class _OnRank:
    """Stands for what only a rank has, so that a function can import it and be sent there."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __reduce__(self) -> tuple[Any, ...]:
        import pkgutil

        return pkgutil.resolve_name, (f"rankrun:{self._name}",)

    def __call__(self, *args: object, **kwargs: object) -> None:
        raise Error("FunctionError", f"this process is no rank, so it has no rankrun.{self._name}")
