"""A rank's place in its job. It is kept in a variable, so that the rank's children know it too."""

import json
import os

from rankrun import _native
from rankrun._errors import Error, Reason
from rankrun._native import Context

_VARIABLE = "RANKRUN_PLACE"


def publish(context: Context) -> None:
    device = f"cuda:{context.ordinal}" if context.device == "cuda" else "cpu"
    axes = json.dumps([context.mesh_axes, context.mesh_shape, context.coordinates])
    os.environ[_VARIABLE] = (
        f"{context.rank} {context.world_size} {context.local_rank} {context.local_size} "
        f"{context.attempt} {device} {axes}"
    )


def publish_item() -> None:
    if (name := _native.item()) is not None:
        os.environ["RANKRUN_ITEM"] = name


def _word(index: int) -> str:
    if _VARIABLE not in os.environ:
        message = "this process is no rank: run the file as the module of a job"
        raise Error(Reason.FUNCTION_ERROR, message)
    return os.environ[_VARIABLE].split(maxsplit=6)[index]


def rank() -> int:
    """This rank's number, from 0."""
    return int(_word(0))


def world_size() -> int:
    """The number of ranks in the job."""
    return int(_word(1))


def local_rank() -> int:
    """This rank's number within its pod. On CUDA, its GPU's number."""
    return int(_word(2))


def local_size() -> int:
    """The number of ranks in this pod."""
    return int(_word(3))


def attempt() -> int:
    """The job's attempt, from 1."""
    return int(_word(4))


def item() -> str | None:
    """The name of the item that the function is called for, in a job with items."""
    return os.environ.get("RANKRUN_ITEM")


def device() -> str:
    """The rank's device as PyTorch names it: "cpu", or "cuda:1"."""
    return _word(5)


def mesh() -> dict[str, int]:
    """The size of each mesh axis, in order. Without spec.mesh there is one axis, "ranks"."""
    axes, shape, _ = json.loads(_word(6))
    return dict(zip(axes, shape, strict=True))


def coordinates() -> dict[str, int]:
    """This rank's place along each mesh axis."""
    axes, _, place = json.loads(_word(6))
    return dict(zip(axes, place, strict=True))
