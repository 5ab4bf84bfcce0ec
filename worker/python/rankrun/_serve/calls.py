"""Carries out a client's requests, and holds what they leave in the rank."""

import contextlib
import inspect
import os
import sys
import traceback
from collections.abc import Callable
from typing import Any

from rankrun import _failures, _native
from rankrun._errors import Error, Reason
from rankrun._messages import Key, Raised, Request
from rankrun._python import ending
from rankrun._python.results import settle
from rankrun._serve import code, modules, values
from rankrun._tensors import Tensor, as_argument, each_tensor, on_host
from rankrun._wire import Pack, Packer, Remote

_FATAL = Reason.COLLECTIVE_ERROR, Reason.DEVICE_ERROR


class _ResultPacker(Packer):
    """A class of the client's __main__ goes back by its name there. A copy would overwrite it."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type) and value in code.tokens:
            return Remote("rankrun._client.packing:find_class"), (code.tokens[value],)
        return super().reducer_override(value)


class Calls:
    def __init__(self, scratch: str) -> None:
        self._scratch = scratch
        self._pid = os.getpid()
        self._unloaded: dict[Key, Pack] = {}  # What fails to load is tried again by the next call.
        self._functions: dict[Key, Callable[..., Any]] = {}

    def carry_out(self, request: Request, packs: list[Pack]) -> tuple[Raised | None, list[Pack]]:
        otherwise = Reason.BAD_MODULE
        try:
            self._update(request, packs)
            code.load_globals(request.globals)
            function = self._function(request.function) if request.function else _identity
            given = {}
            for pack in packs[len(request.defined) :]:
                given.update(pack.load())
            count = sum(type(name) is int for name in given)
            arguments = [given.pop(place) for place in range(count)]

            otherwise = Reason.FUNCTION_ERROR
            if request.timing:
                samples = self._time(function, arguments, given, request.timing)
                if request.action == "try":
                    self._call(function, arguments, given)
                after = arguments if request.action == "try" else None
                return None, [_pack((samples, after), is_argument=False)]
            result = self._call(function, arguments, given)
            settle(result)
            _native.context().world.wait()
            if request.keep:
                values.kept[request.keep] = result
                return None, []
            return None, [_pack(result, is_argument=request.action == "export")]
        except BaseException as error:
            return _describe(error, otherwise)

    def _update(self, request: Request, packs: list[Pack]) -> None:
        for key in request.dropped:
            for held in self._unloaded, self._functions, values.kept:
                held.pop(key, None)
        for key, pack in zip(request.defined, packs, strict=False):
            kind, name = key
            if kind == "source":
                code.define_source(name, pack)
            elif kind == "lines":
                code.define_lines(name, pack.load())
            elif kind == "global":
                code.define_global(name, pack)
            else:
                self._unloaded[key] = pack
        for key in [key for key in self._unloaded if key[0] == "kept"]:
            values.kept[key] = self._unloaded.pop(key).load()

    def _function(self, key: Key) -> Callable[..., Any]:
        if key in self._unloaded:
            loaded = self._unloaded[key].load()
            is_module = key[0] == "module"
            self._functions[key] = modules.load(self._scratch, *loaded) if is_module else loaded
            del self._unloaded[key]
        return self._functions[key]

    def _call(self, function: Callable[..., Any], arguments: list[Any], named: Any) -> Any:
        try:
            result = function(*arguments, **named)
            if inspect.iscoroutine(result):
                import asyncio

                return asyncio.run(result)
            return list(result) if inspect.isgenerator(result) else result
        finally:
            if os.getpid() != self._pid:
                ending.end_child(sys.exc_info()[1])

    def _time(
        self, function: Callable[..., Any], arguments: list[Any], named: Any, timing: modules.Timing
    ) -> modules.Samples:
        if isinstance(function, modules.Compiled):
            return function.time(arguments, timing)
        return _native.time(lambda: settle(self._call(function, arguments, named)), [], timing)


def _identity(value: object) -> object:
    return value


def _pack(result: object, *, is_argument: bool) -> Pack:
    def as_result(tensor: Any) -> object:
        array = on_host(tensor)
        return Tensor.of(array) or array

    try:
        if is_argument:
            return Packer().pack(each_tensor(result, as_argument))
        return _ResultPacker().pack(each_tensor(result, as_result))
    except Exception as error:
        message = f"the result cannot be sent: {error}; with keep=True it stays on the ranks"
        raise Error(getattr(error, "reason", Reason.FUNCTION_ERROR), message) from None


def _describe(error: BaseException, otherwise: str) -> tuple[Raised, list[Pack]]:
    report = _failures.users_part(error)
    reason, message, _ = _failures.summarise(error, otherwise)
    is_ours = isinstance(error, Error) and not report.stack
    is_fatal = reason in _FATAL
    try:
        _native.context().world.wait()
    except Error:  # As after a kernel's fault.
        is_fatal = True
    raised = Raised(str(reason), message, "" if is_ours else "".join(report.format()), is_fatal)
    traceback.clear_frames(error.__traceback__)
    with contextlib.suppress(Exception):
        return raised, [] if is_ours else [_ResultPacker().pack(error)]
    return raised, []
