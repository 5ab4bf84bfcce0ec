"""A module as a function that a client calls: of any runtime, from its bytes or its URI."""

import contextlib
import ctypes
import functools
import importlib.util
import json
import os
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rankrun import _native
from rankrun._arrays import as_array, as_tensor
from rankrun._errors import Error, Reason
from rankrun._native import DeviceArray
from rankrun._place import world_size
from rankrun._python.source import find_function, import_source
from rankrun._runtime import Program
from rankrun._tensors import is_tensor

Timing = tuple[int, int, int, bool]
Samples = tuple[int, list[float]]

_KINDS = {bool: "bool", int: "int", float: "float", str: "string"}


def load(scratch: str, name: str, runtime: str, function: str, content: Any) -> Callable[..., Any]:
    """`name` is a URI if there is no content."""
    folder = tempfile.mkdtemp(dir=scratch)
    try:
        runtime = _native.runtime_of(name, runtime)
        if content is None:
            path = _native.fetch_module(name, folder)
        else:
            Path(path := os.path.join(folder, name)).write_bytes(content)
        program = Program(path, function, "results", folder, "", [], [])
        if runtime == "python":
            return find_function(import_source(path, folder), function)
        return _Interpreted(runtime, program) if runtime != "tvm" else _Native(runtime, program)
    except Error as error:
        raise Error(
            error.reason, f"module {os.path.basename(name.partition('?')[0])}: {error}"
        ) from None


class Compiled(ABC):
    """It takes tensors and plain values, and returns a tensor or a tuple of them."""

    def __call__(self, *arguments: Any) -> Any:
        results = [as_array(as_tensor(each)) for each in self._call(_flat(arguments))]
        return results[0] if len(results) == 1 else tuple(results)

    @abstractmethod
    def time(self, arguments: Sequence[Any], timing: Timing) -> Samples: ...

    @abstractmethod
    def _call(self, arguments: list[Any]) -> Sequence[object]: ...


def _flat(arguments: Sequence[Any]) -> list[Any]:
    """A kept result may be a tuple."""

    def each(values: Sequence[Any]) -> Iterator[Any]:
        for value in values:
            yield from each(value) if isinstance(value, tuple | list) else [value]

    flat = [value.item() if isinstance(value, np.generic) else value for value in each(arguments)]
    for place, value in enumerate(flat):
        if type(value) not in _KINDS and not is_tensor(value):
            found = type(value).__name__
            message = f"argument {place}: expected a tensor or a scalar, but found {found}"
            raise Error(Reason.BAD_MODULE, message)
    return [value if type(value) in _KINDS else _on_device(value) for value in flat]


def _on_device(value: object) -> DeviceArray:
    tensor = as_tensor(value).to_device()
    return tensor.copy() if tensor.address % 64 else tensor  # What a Python function has kept.


def _tensors(arguments: list[Any]) -> list[DeviceArray]:
    return [each for each in arguments if isinstance(each, DeviceArray)]


class _Interpreted(Compiled):
    def __init__(self, runtime: str, program: Program) -> None:
        module = importlib.import_module(f"rankrun._{runtime}")
        if runtime == "xla" and world_size() > 1:
            # Once JAX runs alone, no later module could span the ranks.
            with contextlib.suppress(Error):
                module.init_jax()
        self._function = module.load(program)

    def time(self, arguments: Sequence[Any], timing: Timing) -> Samples:
        flat = _flat(arguments)
        return _native.time(self._function.bind(self._as_arrays(flat)), _tensors(flat), timing)

    def _call(self, arguments: list[Any]) -> Sequence[object]:
        results: Sequence[object] = self._function.call(self._as_arrays(arguments))
        return results

    @staticmethod
    def _as_arrays(arguments: list[Any]) -> list[Any]:
        for place, value in enumerate(arguments):
            if isinstance(value, str):
                raise Error(Reason.BAD_MODULE, f"argument {place}: this runtime takes no text")
        return [as_array(each) if isinstance(each, DeviceArray) else each for each in arguments]


@functools.cache
def _load_interpreters_tvm() -> None:
    """A process has one TVM, and a function may import the package later."""
    cuda = ["runtime_cuda"] if _native.context().device == "cuda" else []
    for package, names in ("tvm_ffi", ["ffi"]), ("tvm", ["runtime", "runtime_extra", *cuda]):
        if spec := importlib.util.find_spec(package):
            for name in names:
                with contextlib.suppress(OSError):
                    library = Path(spec.origin or "").parent / f"lib/libtvm_{name}.so"
                    ctypes.CDLL(library, ctypes.RTLD_GLOBAL)


class _Native(Compiled):
    """Such a function is loaded with its plain values."""

    def __init__(self, runtime: str, program: Program) -> None:
        _load_interpreters_tvm()
        place = runtime, program.path, program.function, program.scratch
        self._load = functools.lru_cache(1)(functools.partial(_native.Function, *place))
        self._load(())

    def time(self, arguments: Sequence[Any], timing: Timing) -> Samples:
        flat = _flat(arguments)
        return self._with_values(flat).time(_tensors(flat), timing)

    def _call(self, arguments: list[Any]) -> Sequence[object]:
        return self._with_values(arguments).call(_tensors(arguments))

    def _with_values(self, arguments: list[Any]) -> _native.Function:
        later, values = len(_tensors(arguments)), []
        for value in arguments:
            if isinstance(value, DeviceArray):
                later -= 1
            else:
                text = json.dumps(value) if isinstance(value, bool) else str(value)
                values.append((later, _KINDS[type(value)], text))
        return self._load(tuple(values))
