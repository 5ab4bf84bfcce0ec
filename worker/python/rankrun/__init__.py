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
    "device",
    "local_rank",
    "local_size",
    "rank",
    "recv",
    "reduce_scatter",
    "send",
    "send_recv",
    "stream",
    "world_size",
]


def rank() -> int:
    """This rank's number, from 0."""
    return _context().rank


def world_size() -> int:
    """The number of ranks in the job."""
    return _context().world_size


def local_rank() -> int:
    """This rank's number within its pod."""
    return _context().local_rank


def local_size() -> int:
    """The number of ranks in this pod."""
    return _context().local_size


def attempt() -> int:
    """The job's attempt, from 1."""
    return _context().attempt


def device() -> str:
    """The rank's device as PyTorch names it: "cpu", or "cuda:1"."""
    context = _context()
    return f"cuda:{context.ordinal}" if context.device == "cuda" else "cpu"


def stream() -> int:
    """The cudaStream_t on which rankrun works, or 0 on the CPU."""
    return _context().stream
