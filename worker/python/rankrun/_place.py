"""A rank's place in its job. It is kept in a variable, so that the rank's children know it too."""

import functools
import json
import os
from typing import Any

from rankrun._errors import Error, Reason

_parse = functools.cache(json.loads)


def _field(name: str) -> Any:
    if "RANKRUN_PLACE" not in os.environ:
        message = "this process is no rank: run the file as the module or the command of a job"
        raise Error(Reason.FUNCTION_ERROR, message)
    return _parse(os.environ["RANKRUN_PLACE"])[name]


def rank() -> int:
    """This rank's number, from 0."""
    return int(_field("rank"))


def world_size() -> int:
    """The number of ranks in the job."""
    return int(_field("world_size"))


def local_rank() -> int:
    """This rank's number within its pod. On CUDA, its GPU's number."""
    return int(_field("local_rank"))


def local_size() -> int:
    """The number of ranks in this pod."""
    return int(_field("local_size"))


def attempt() -> int:
    """The job's attempt, from 1."""
    return int(_field("attempt"))


def item() -> str | None:
    """The name of the item that the function is called for, in a job with items."""
    return os.environ.get("RANKRUN_ITEM")


def device() -> str:
    """The rank's device as PyTorch names it: "cpu", or "cuda:1"."""
    return str(_field("device"))


def mesh() -> dict[str, int]:
    """The size of each mesh axis, in order. Without spec.mesh there is one axis, "ranks"."""
    return dict(zip(_field("axes"), _field("shape"), strict=True))


def coordinates() -> dict[str, int]:
    """This rank's place along each mesh axis."""
    return dict(zip(_field("axes"), _field("coordinates"), strict=True))
