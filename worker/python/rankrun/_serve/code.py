"""The client's own code in a rank: its modules, its __main__, and the classes defined there."""

import importlib
import importlib.abc
import linecache
import sys
import weakref
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import decode_source
from types import ModuleType
from typing import Any

from rankrun._wire import Pack

main = ModuleType("__main__")
tokens: weakref.WeakKeyDictionary[type, int] = weakref.WeakKeyDictionary()  # The client's names.
importing: list[str] = []  # The client's modules that are being run.

_sources: dict[str, tuple[str, list[str] | None, bytes]] = {}  # File, a package's path, and text.
_unloaded: dict[str, Pack] = {}  # Variables of __main__.
_zygotes_main = sys.modules["__main__"]  # Its frame is still running.


def install() -> None:
    sys.modules["__main__"] = main
    sys.argv = [""]
    sys.meta_path.insert(0, _Importer())


def define_source(name: str, pack: Pack) -> None:
    """The next import runs it afresh."""
    _sources[name] = pack.load()
    parent, _, child = name.rpartition(".")
    old = sys.modules.pop(name, None)
    if old is not None and getattr(sys.modules.get(parent), child, None) is old:
        delattr(sys.modules[parent], child)


def define_lines(file: str, lines: list[str]) -> None:
    """For tracebacks, and for compilers that read a function's source."""
    linecache.cache[file] = sum(map(len, lines)), None, lines, file


def define_global(name: str, pack: Pack) -> None:
    _unloaded[name] = pack


def load_globals(names: Sequence[str]) -> None:
    """One that the client has not changed stays as the rank's functions have left it."""
    for name in names:
        if name in _unloaded:
            setattr(main, name, _unloaded[name].load())
            del _unloaded[name]


def namespace(module: str) -> dict[str, Any]:
    return vars(importlib.import_module(module))


def make_class(token: int, make: Callable[..., type], arguments: tuple[Any, ...]) -> type:
    made = make(*arguments)
    tokens[made] = token
    return made


class _Importer(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if fullname in _sources:
            file, folders, _ = _sources[fullname]
            spec = ModuleSpec(fullname, self, origin=file)
            spec.submodule_search_locations, spec.has_location = folders, True
            return spec
        is_above = any(name.startswith(fullname + ".") for name in _sources)
        if is_above and PathFinder.find_spec(fullname, path) is None:  # A folder with no __init__.
            return ModuleSpec(fullname, None, is_package=True)
        return None

    def exec_module(self, module: ModuleType) -> None:
        file, _, text = _sources[module.__name__]
        define_lines(file, decode_source(text).splitlines(keepends=True))
        importing.append(module.__name__)
        try:
            exec(compile(text, file, "exec", dont_inherit=True), vars(module))
        finally:
            importing.remove(module.__name__)
        # A package that is run afresh keeps those of its modules that have not changed.
        for name, child in list(sys.modules.items()):
            if name.rpartition(".")[0] == module.__name__:
                vars(module).setdefault(name.rpartition(".")[2], child)
