"""What the C++ rank calls: the steps that every runtime in the interpreter shares."""

import contextlib
import ctypes
import gc
import importlib
import importlib.util
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rankrun import _collectives, _native, _place
from rankrun._arrays import as_array, as_tensor
from rankrun._errors import Error
from rankrun._failures import explain
from rankrun._native import DeviceArray
from rankrun._runtime import Function, Program

__all__ = ["bind", "call", "explain", "load", "preload"]


def preload(runtime: str, device: str) -> None:
    if device == "cuda":
        with contextlib.suppress(ImportError, OSError):
            _load_wheels_nccl()
    with contextlib.suppress(Exception):  # Each rank meets the error again.
        importlib.import_module(f"rankrun._{runtime}").preload(device)
    gc.freeze()  # Collections in a rank then leave the template's pages shared.


def _load_wheels_nccl() -> None:
    """A process has one libnccl.so.2, and the frameworks need the one they were built with."""
    spec = importlib.util.find_spec("nvidia.nccl")
    for folder in (spec and spec.submodule_search_locations) or []:
        ctypes.CDLL(str(Path(folder, "lib", "libnccl.so.2")))


def load(runtime: str, *program: Any) -> Function:
    _become_rank()
    function: Function = importlib.import_module(f"rankrun._{runtime}").load(Program(*program))
    return function


def _become_rank() -> None:
    """Brings what Python remembers from the template up to date."""
    search_path = os.environ.get("PYTHONPATH")
    for entry in _native.environment():
        name, _, value = entry.partition(b"=")
        if name:
            os.environb[name] = value
    if os.environ.get("PYTHONPATH") != search_path:  # The job has `files`.
        sys.path.insert(0, os.getcwd())
    if "numpy.random" in sys.modules:  # Or every rank would draw the same numbers.
        sys.modules["numpy.random"].seed()
    _place.publish(_native.context())
    _collectives.keep_from_children()


def call(function: Function, arguments: list[DeviceArray]) -> tuple[list[DeviceArray], bool]:
    """Returns the results, and whether the one result holds the output file's bytes."""
    results = function.call([as_array(argument) for argument in arguments])
    if isinstance(results, bytes):
        return [_native.from_buffer(results, "uint8", [len(results)])], True
    tensors = []
    for index, result in enumerate(results):
        try:
            tensors.append(as_tensor(result))
        except Error as error:
            raise Error(error.reason, f"result {index}: {error}") from None
    return tensors, False


def bind(function: Function, arguments: list[DeviceArray]) -> Callable[[], object]:
    return function.bind([as_array(argument) for argument in arguments])
