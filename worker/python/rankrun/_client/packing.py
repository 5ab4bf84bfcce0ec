"""Packs a function or its arguments, and finds what else the ranks need for them.

What a module defines goes by its name, and the ranks import the module. What a script or a notebook
defines goes by value, into a __main__ that lasts on each rank. There each variable that a function
uses is sent by itself, and again only when the caller has changed it.
"""

import builtins
import dis
import functools
import hashlib
import itertools
import linecache
import marshal
import pickle
import sys
import weakref
from types import CodeType, FunctionType, ModuleType
from typing import Any

from rankrun._client import sources
from rankrun._client.kept import Kept
from rankrun._client.sources import Definition
from rankrun._messages import Key
from rankrun._wire import Pack, Packer, Remote

_tokens: weakref.WeakKeyDictionary[type, int] = weakref.WeakKeyDictionary()
_classes: weakref.WeakValueDictionary[int, type] = weakref.WeakValueDictionary()
_numbers = itertools.count()


def find_class(token: int) -> type:
    return _classes[token]


class Needs:
    """What the packs of one call refer to."""

    def __init__(self, *, is_deferred: bool, copy: int = 0) -> None:
        """A deferred call is sent after its caller has gone on. `copy` numbers a map."""
        self.sources = sources.current()
        self.definitions: dict[Key, Definition] = {}
        self.globals: list[str] = []
        self.kept: set[Kept] = set()
        self.copy = copy
        self._is_deferred = is_deferred
        self._begun: set[str] = set()

    def __copy__(self) -> "Needs":
        twin = object.__new__(Needs)
        vars(twin).update(
            vars(self),
            definitions=dict(self.definitions),
            globals=list(self.globals),
            kept=set(self.kept),
            _begun=set(self._begun),
        )
        return twin

    def pack(self, value: object, what: str) -> Pack:
        return self._pack(value, what)[0]

    def define(self, value: object, what: str) -> Definition:
        """Its version is a digest of its content, and of the modules that it comes from."""
        pack, packer = self._pack(value, what)
        versions = [self.sources["source", name].version for name in sorted(packer.modules)]
        digest = hashlib.sha256(repr((versions, self.copy if packer.kept else 0)).encode())
        for part in pack.data, *pack.buffers:
            digest.update(part)
        return Definition(digest.hexdigest(), pack)

    def _pack(self, value: object, what: str) -> tuple[Pack, "_CodePacker"]:
        packer = _CodePacker(self)
        try:
            pack = packer.pack(value)
        except (AttributeError, RuntimeError, TypeError, ValueError, pickle.PicklingError) as error:
            kind = ValueError if isinstance(error, ValueError) else TypeError
            raise kind(f"{what} cannot be sent to the ranks: {error}") from None
        self.kept |= packer.kept
        for name, used in packer.globals.items():
            if name not in self._begun:
                self._begun.add(name)
                self.definitions["global", name] = self.define(used, f"the global variable {name}")
                self.globals.append(name)
        return pack.snapshot() if self._is_deferred else pack, packer


class _Namespace:
    """In a pickle, the variables of a module as the rank has them."""

    def __init__(self, module: str) -> None:
        self._module = module

    def __reduce__(self) -> tuple[Any, ...]:
        return Remote("rankrun._serve.code:namespace"), (self._module,)


class _CodePacker(Packer):
    def __init__(self, needs: Needs) -> None:
        super().__init__()
        self._needs = needs
        self.globals: dict[str, object] = {}
        self.modules: set[str] = set()
        self.kept: set[Kept] = set()

    def reducer_override(self, value: Any) -> Any:
        if type(value) is Kept:
            self.kept.add(value)
            return Remote("rankrun._serve.values:find_kept"), (value.key,)
        if type(value) is CodeType:  # Cloudpickle would drop the name of its file.
            return marshal.loads, (
                marshal.dumps(value, 2),
            )  # Later formats vary from time to time.
        reduced = super().reducer_override(value)
        if isinstance(value, ModuleType | FunctionType | type):
            self._note(value.__name__ if isinstance(value, ModuleType) else value.__module__)
        if reduced is NotImplemented:
            return reduced
        if isinstance(value, FunctionType):
            return self._with_namespace(value, reduced)
        if isinstance(value, type) and len(reduced) > 2:  # It goes by value.
            token = _tokens.setdefault(value, next(_numbers))
            _classes[token] = value
            return Remote("rankrun._serve.code:make_class"), (token, *reduced[:2]), *reduced[2:]
        return reduced

    def _note(self, module: str) -> None:
        if ("source", module) in self._needs.sources:
            self.modules.add(module)

    def _with_namespace(self, function: FunctionType, reduced: tuple[Any, ...]) -> tuple[Any, ...]:
        """Cloudpickle would give the function a copy of its variables, new for each call."""
        make, (code, _, *more), state, *rest = reduced
        module, used = function.__globals__.get("__name__"), state[1]["__globals__"]
        if getattr(sys.modules.get(module or ""), "__dict__", None) is not function.__globals__:
            return reduced
        if module == "__main__" or ("source", module) in self._needs.sources:
            self._add_lines(code.co_filename)
        if module == "__main__":
            self.globals.update(used)
            used.clear()
        elif ("source", module) in self._needs.sources and _has_state(function):
            self.modules.add(str(module))
            state[1]["__globals__"] = {n: v for n, v in used.items() if isinstance(v, ModuleType)}
        else:
            return reduced
        return make, (code, _Namespace(str(module)), *more), state, *rest

    def _add_lines(self, file: str) -> None:
        if lines := linecache.getlines(file):
            self._needs.definitions["lines", file] = _define_lines("".join(lines))


@functools.lru_cache(256)
def _define_lines(text: str) -> Definition:
    return Definition(text, Packer().pack(text.splitlines(keepends=True)))


def _has_state(function: FunctionType) -> bool:
    """Otherwise the rank need not import the module around a lambda or an inner function."""
    own = function.__globals__
    return any(
        not isinstance(own[name], ModuleType) if name in own else not hasattr(builtins, name)
        for name in _global_names(function.__code__)
    )


@functools.lru_cache(1024)
def _global_names(code: CodeType) -> set[str]:
    names = {each.argval for each in dis.get_instructions(code) if "_GLOBAL" in each.opname}
    return names.union(*(_global_names(c) for c in code.co_consts if isinstance(c, CodeType)))
