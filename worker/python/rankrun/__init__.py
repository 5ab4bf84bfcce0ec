"""What a Python module can ask of its rank: its place in the job, and collectives."""

# First, so that the process gets rankrun's C++ library and not an older one.
from rankrun._native import DeviceArray, context as _context  # isort: skip

from rankrun._arrays import Array, as_numpy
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


def stream() -> int:
    """The cudaStream_t on which rankrun works, or 0 on the CPU."""
    return _context().stream
