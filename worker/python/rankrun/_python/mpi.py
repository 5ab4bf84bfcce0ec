"""Puts mpi4py on the rank's own MPICH, if the module imports it."""

import functools
import importlib.abc
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from rankrun._runtime import context


@functools.cache
def serve_mpi4py() -> None:
    # mpi4py's wheel then links to the library that is loaded, and does not search for another.
    os.environ["MPI4PY_MPIABI"] = "mpich"
    sys.meta_path.insert(0, _Finder())


class _Finder(importlib.abc.MetaPathFinder):
    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if fullname != "mpi4py.MPI":
            return None
        for finder in sys.meta_path:
            spec = None if finder is self else finder.find_spec(fullname, path, target)
            if spec is not None and spec.loader is not None:
                spec.loader = _Loader(spec.loader)
                return spec
        return None


class _Loader(importlib.abc.Loader):
    """MPI's start and end are the rank's, and a program's own calls must not repeat them."""

    def __init__(self, loader: importlib.abc.Loader) -> None:
        self._loader = loader

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        context().start_mpi()  # On CUDA nothing has needed it so far.
        return self._loader.create_module(spec)

    def exec_module(self, module: Any) -> None:
        self._loader.exec_module(module)
        module.Init = lambda: None
        module.Init_thread = lambda required=None: module.Query_thread()
        module.Finalize = module.COMM_WORLD.Barrier
