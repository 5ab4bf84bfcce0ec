"""The caller's own modules: those that it has imported from outside of any installation."""

import ast
import contextlib
import functools
import importlib.util
import os
import site
import sys
import sysconfig
import threading
from types import ModuleType
from typing import NamedTuple

from rankrun._client.files import WatchedFile
from rankrun._messages import Key
from rankrun._wire import Pack, Packer

_MAX_SOURCE_BYTES = 64 << 20


class Definition(NamedTuple):
    """Something for a rank to hold. It is sent if the rank has another version, or none."""

    version: object
    pack: Pack


class _Source:
    def __init__(self, module: ModuleType, file: str) -> None:
        self.file = WatchedFile(file, _MAX_SOURCE_BYTES)
        self.package = module.__package__
        self.folders = list(module.__path__) if hasattr(module, "__path__") else None

    def define(self, version: int) -> Definition:
        return Definition(version, Packer().pack((self.file.path, self.folders, self.file.content)))


_lock = threading.Lock()
_seen: tuple[int, str] = 0, ""  # How many modules there were, and the last.
_sources: dict[str, _Source] = {}
_definitions: dict[Key, Definition] = {}
_version = 0


def current() -> dict[Key, Definition]:
    """As their files are now. A module is new if one that it imports is. Do not change the dict."""
    global _definitions, _version
    with _lock:
        _find_new_modules()
        changed = set()
        for name, source in list(_sources.items()):
            with contextlib.suppress(OSError):  # It stays as it was while an editor replaces it.
                if source.file.refresh():
                    changed.add(name)
        if changed:
            _version += 1
            changed |= _importers({name for name in changed if ("source", name) in _definitions})
            new = {("source", name): _sources[name].define(_version) for name in changed}
            _definitions = {**_definitions, **new}
        return _definitions


def _find_new_modules() -> None:
    global _seen
    if _seen == (now := (len(sys.modules), next(reversed(sys.modules)))):
        return
    _seen = now
    for name, module in sys.modules.copy().items():
        # Not by getattr, which makes a lazy module load.
        file = vars(module).get("__file__") if type(module) is ModuleType else None
        is_known = name in _sources and _sources[name].file.path == file
        if isinstance(file, str) and not is_known and _is_own(name, file):
            _sources[name] = _Source(module, file)


@functools.cache
def _is_own(name: str, file: str) -> bool:
    is_other = name in ("__main__", "__mp_main__", "sitecustomize") or name.startswith("rankrun.")
    if is_other or name == "rankrun" or not file.endswith(".py"):
        return False
    return not (os.path.realpath(file).startswith(_installations()) or "-packages/" in file)


@functools.cache
def _installations() -> tuple[str, ...]:
    folders = [sysconfig.get_path("stdlib"), os.path.dirname(os.__file__), *site.getsitepackages()]
    return tuple(os.path.realpath(folder) + os.sep for folder in folders)


def _importers(names: set[str]) -> set[str]:
    """These, and all that import one of them, directly or not."""
    while names and (
        more := {
            name
            for name, source in _sources.items()
            if name not in names
            and source.file.digest
            and names & _imports(source.file.content, source.package)
        }
    ):
        names = names | more
    return names


@functools.lru_cache(4096)
def _imports(content: bytes, package: str | None) -> set[str]:
    names = set()
    with contextlib.suppress(SyntaxError, ValueError, ImportError):
        for node in ast.walk(ast.parse(content)):
            if isinstance(node, ast.Import):
                names |= {each.name for each in node.names}
            elif isinstance(node, ast.ImportFrom):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                names |= {base, *(f"{base}.{each.name}" for each in node.names)}
    # `import a.b` binds a.
    return {name.rsplit(".", cut)[0] for name in names for cut in range(name.count(".") + 1)}
