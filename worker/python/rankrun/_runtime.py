"""What a runtime provides, and what it is given.

A runtime is the module `rankrun._<name>`, with two functions:

`preload(device: str) -> None` runs once, in the process that forks the ranks. It only imports, and
must leave the process able to fork. What it raises is dropped, since `load` will meet it again.

`load(program: Program) -> Function` runs in each rank, once the ranks have met. With items
it may run again, for another module or function.

From `load` on, `context()` gives the rank's place, GPU and stream, and the collectives of the
package `rankrun` work. `rankrun._arrays` converts tensors. An `Error` fails the rank with its
reason and message. Any other exception is a BadModule in `load` and a FunctionError after it.
"""

import functools
import importlib
import json
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from rankrun._arrays import Array
from rankrun._errors import Error, Reason
from rankrun._native import Context, DeviceArray, context

__all__ = [
    "Array",
    "Context",
    "DeviceArray",
    "Error",
    "Function",
    "Program",
    "Reason",
    "context",
    "require",
]


@dataclass(frozen=True)
class Program:
    """What to load. Paths are of local files."""

    path: str  # It has the module's own file name.
    function: str
    output: str  # For messages, and with the output's ending; empty if there is none.
    scratch: str  # A folder for this rank alone.
    driver: str  # IREE's, or empty.
    parameters: list[tuple[str, str]]  # IREE's: scope and path.
    values: list[tuple[int, str, str]]  # Plain arguments: tensors after it, kind and text.

    def with_values(self, tensors: list[Array]) -> list[Any]:
        """All arguments, in order."""
        arguments: list[Any] = list(tensors)
        for later, kind, text in self.values:
            value = text if kind == "string" else json.loads(text)
            arguments.insert(len(arguments) - later, value)
        return arguments


class Function(ABC):
    """A module's function, loaded and ready to call."""

    @abstractmethod
    def call(self, arguments: list[Any]) -> Sequence[object] | bytes:
        """Returns the results, or the bytes of the output file.

        Tensors are writable, aligned to 64 bytes and complete: NumPy arrays on the CPU, and
        DeviceArrays on CUDA. A result is anything that `_arrays.as_tensor` takes, on the host or
        on the rank's GPU. It is not copied, and is kept alive until it is written.
        """

    def bind(self, arguments: list[Any]) -> Callable[[], object]:
        """For timing: the same call, with as little as possible left to convert each time.

        When the callable returns, its work must be done or be on the rank's stream.
        """
        return functools.partial(self.call, arguments)

    def finish(self) -> None:  # noqa: B027
        """Ends an orderly run, once every rank's output is staged."""


def require(module: str, package: str) -> ModuleType:
    """Imports `module`, or raises a MissingRuntime that names the package to install."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise Error(
            Reason.MISSING_RUNTIME,
            f"expected the package {package} in {sys.executable}, but found: {error}; "
            "install it there, or name another Python in RANKRUN_PYTHON",
        ) from error
