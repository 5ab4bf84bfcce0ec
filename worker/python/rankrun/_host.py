"""What the C++ rank calls: the steps that every runtime in the interpreter shares."""

import contextlib
import ctypes
import functools
import gc
import importlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rankrun import _collectives, _native
from rankrun._arrays import as_array, as_tensor
from rankrun._errors import Error
from rankrun._failures import explain
from rankrun._native import DeviceArray
from rankrun._runtime import Function, Program

__all__ = ["bind", "call", "explain", "load", "preload", "serve"]


def preload(runtime: str, device: str) -> None:
    if device == "cuda":
        _load_interpreters_nccl()
    with contextlib.suppress(Exception):  # Each rank meets the error again.
        importlib.import_module(f"rankrun._{runtime}").preload(device)
    gc.freeze()  # Collections in a rank then leave the zygote's pages shared.


def _load_interpreters_nccl() -> None:
    """A process has one libnccl.so.2, and the frameworks need the one they were built with.

    That is NCCL's own wheel, or within PyTorch's, or in a conda environment.
    """
    folders = [Path(entry, package) for package in ("nvidia/nccl", "torch") for entry in sys.path]
    for folder in (*folders, Path(sys.base_prefix)):
        with contextlib.suppress(OSError):
            ctypes.CDLL(folder.absolute() / "lib/libnccl.so.2")
            return


class Loaded:
    """A function, and the program that has its plain arguments."""

    def __init__(self, function: Function, program: Program) -> None:
        self.function, self.program, self.finish = function, program, function.finish

    def arguments(self, tensors: list[DeviceArray]) -> list[Any]:
        return self.program.with_values([as_array(tensor) for tensor in tensors])


def load(runtime: str, *fields: Any) -> Loaded:
    _become_rank()
    _see_call()
    program = Program(*fields)
    return Loaded(importlib.import_module(f"rankrun._{runtime}").load(program), program)


@functools.cache
def _become_rank() -> None:
    """Brings what Python remembers from the zygote up to date."""
    search_path = os.environ.get("PYTHONPATH")
    for entry in _native.environment():
        name, _, value = entry.partition(b"=")
        if name:
            os.environb[name] = value
    if os.environ.get("PYTHONPATH") != search_path:  # The job has `files`.
        sys.path.insert(0, os.getcwd())
    if "numpy.random" in sys.modules:  # Or every rank would draw the same numbers.
        sys.modules["numpy.random"].seed()
    _collectives.keep_from_children()


def _see_call() -> None:
    """The same for the variables that change from call to call."""
    for name in "RANKRUN_ITEM", "RANKRUN_INPUT", "RANKRUN_OUTPUT":
        if (value := _native.variable(name)) is None:
            os.environ.pop(name, None)
        else:
            os.environb[name.encode()] = value


def call(loaded: Loaded, arguments: list[DeviceArray]) -> tuple[list[DeviceArray], bool]:
    """Returns the results, and whether the one result holds the output file's bytes."""
    _see_call()
    results = loaded.function.call(loaded.arguments(arguments))
    if isinstance(results, bytes):
        return [_native.from_buffer(results, "uint8", [len(results)])], True
    tensors = []
    for index, result in enumerate(results):
        try:
            tensors.append(as_tensor(result))
        except Error as error:
            raise Error(error.reason, f"result {index}: {error}") from None
    return tensors, False


def serve(descriptor: int, scratch: str) -> None:
    """A client's calls, which come over this socket."""
    _become_rank()
    importlib.import_module("rankrun._serve").serve(descriptor, scratch)


def bind(loaded: Loaded, arguments: list[DeviceArray]) -> Callable[[], object]:
    return loaded.function.bind(loaded.arguments(arguments))
