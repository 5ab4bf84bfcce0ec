"""What a module imports from beside itself. Another item's module has other neighbours."""

import importlib
import os
import sys
from pathlib import Path

_on_path: list[str] = []
_working_folder = 0  # Its inode, which is new when an item brings its own `files`.


def replace(folder: Path, scratch: Path) -> None:
    """Puts both on Python's path, and forgets what came from those of the last module."""
    global _working_folder
    last, _on_path[:] = list(_on_path), [str(folder), str(scratch)]
    outdated = set(last) - set(_on_path)
    inode = os.stat(".").st_ino
    if last and inode != _working_folder:
        outdated.add(os.getcwd())
    _working_folder = inode
    if outdated:
        _forget(outdated)  # First, since a namespace package finds its folder by the path.
    sys.path[:] = [str(folder), *(entry for entry in sys.path if entry not in last), str(scratch)]


def _forget(folders: set[str]) -> None:
    gone = {name for name in list(sys.modules) if "." not in name and _home_of(name) in folders}
    for name in list(sys.modules):
        if name.partition(".")[0] in gone:
            del sys.modules[name]
    importlib.invalidate_caches()


def _home_of(name: str) -> str | None:
    spec = getattr(sys.modules[name], "__spec__", None)
    place = spec and next(iter(spec.submodule_search_locations or []), spec.origin)
    return os.path.dirname(place) if place else None
