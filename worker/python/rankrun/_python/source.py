"""Imports the module's file, and finds its function."""

import functools
import importlib.util
import inspect
import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, cast

from rankrun._python import neighbours
from rankrun._runtime import Error, Reason

_ALIAS = "rankrun_module"


@functools.lru_cache(maxsize=1)  # Items may call many functions of one module.
def import_source(file: str, scratch: str) -> ModuleType:
    """Imports it under a name by which pickle, and so multiprocessing, can find it again."""
    path = Path(file)
    neighbours.replace(path.parent, Path(scratch))
    name = path.stem
    if path.suffix != ".py" or "." in name or name in sys.modules or _is_hidden(name, path):
        name = _ALIAS
        os.symlink(path, Path(scratch, f"{name}.py"))

    # Never from cached bytecode, which knows its source only by size and second.
    code = compile(path.read_bytes(), path, "exec", dont_inherit=True)
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    module.__spec__ = importlib.util.spec_from_file_location(name, path)
    exec(code, vars(module))
    return module


def _is_hidden(name: str, path: Path) -> bool:
    spec = importlib.util.find_spec(name)
    return spec is None or spec.origin != str(path)


def find_function(module: ModuleType, name: str) -> Callable[..., Any]:
    function = getattr(module, name, None)
    if callable(function):
        return cast("Callable[..., Any]", function)
    if hasattr(module, name):
        found = type(function).__name__
        raise Error(Reason.BAD_MODULE, f'expected "{name}" to be a function, but found {found}')
    names = [
        key
        for key, value in vars(module).items()
        if callable(value)
        and not inspect.isclass(value)
        and getattr(value, "__module__", None) == module.__name__
    ]
    raise Error(
        Reason.BAD_MODULE, f'there is no function "{name}"; it has {", ".join(names) or "none"}'
    )
