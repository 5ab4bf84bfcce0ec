"""What a Python module or a command can ask of its rank: its place in the job, and collectives."""

import importlib
from typing import TYPE_CHECKING, Any

from rankrun._errors import Error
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

if TYPE_CHECKING:
    from rankrun._arrays import Array, as_numpy, stream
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
    "DeviceArray",
    "Error",
    "all_gather",
    "all_reduce",
    "all_to_all",
    "as_numpy",
    "attempt",
    "barrier",
    "broadcast",
    "coordinates",
    "device",
    "init_jax",
    "item",
    "local_rank",
    "local_size",
    "mesh",
    "rank",
    "recv",
    "reduce_scatter",
    "send",
    "send_recv",
    "stream",
    "world_size",
]


# A command's Python may have no NumPy, or an older C++ library than the extension needs.
def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'rankrun' has no attribute {name!r}")
    modules = "_native", "_arrays", "_collectives", "_xla"
    loaded = (importlib.import_module(f"rankrun.{module}") for module in modules)
    globals()[name] = next(getattr(module, name) for module in loaded if hasattr(module, name))
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
