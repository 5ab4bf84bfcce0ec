"""One call: what each rank is to get, and the future of its result."""

import concurrent.futures
import contextlib
import copy
import functools
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rankrun._client import waiting
from rankrun._client.kept import Kept
from rankrun._client.modules import Module
from rankrun._client.packing import Needs
from rankrun._client.values import PerRank
from rankrun._errors import RankError
from rankrun._messages import Key, Request
from rankrun._tensors import as_argument, each_tensor
from rankrun._wire import Pack


class Future(concurrent.futures.Future[Any]):
    """Ctrl-C, while `result` waits, ends the call."""

    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.Lock()
        self._stop: Callable[[RankError], None] | None = None
        self._interruption: RankError | None = None

    def result(self, timeout: float | None = None) -> Any:
        try:
            waiting.wait(self.is_done_within, timeout)
            return super().result(0)
        except KeyboardInterrupt:
            self.interrupt()
            raise

    def is_done_within(self, seconds: float) -> bool:
        with contextlib.suppress(
            concurrent.futures.TimeoutError, concurrent.futures.CancelledError
        ):
            self.exception(seconds)
        return self.done()

    def interrupt(self) -> None:
        """Cancels the call, or ends the ranks that are in it."""
        with self._lock:
            self._interruption = RankError("Interrupted", "a call was interrupted")
            if not self.cancel() and self._stop and not self.done():
                self._stop(self._interruption)

    def stop_with(self, stop: Callable[[RankError], None]) -> None:
        """The call is about to reach its ranks."""
        with self._lock:
            if self._interruption:
                raise self._interruption
            self._stop = stop


@dataclass
class Call:
    request: Request
    needs: Needs
    arguments: Mapping[int, Sequence[Pack]]  # By rank. Other ranks take no part.
    finish: Callable[[list[Pack]], Any]  # Makes the result of those that the ranks send.
    timeout: float | None = None
    keep: Kept | None = None
    future: Future = field(default_factory=Future)


class Callee:
    """A function, packed once for any number of calls."""

    def __init__(self, function: object, *, is_deferred: bool, copy: int = 0) -> None:
        """With None, the ranks return their argument."""
        self._needs = Needs(is_deferred=is_deferred, copy=copy)
        self._is_compiled = isinstance(function, Module) and not function.is_source
        self.key: Key | None = None
        if isinstance(function, Module):
            kind, definition = "module", function.define()
        elif callable(function):
            kind, definition = "function", self._needs.define(function, "the function")
        elif function is None:
            return
        else:
            hint = "; pass rankrun.module(...) of it" if isinstance(function, str | bytes) else ""
            raise TypeError(f"a {type(function).__name__} is no function{hint}")
        self.key = kind, str(definition.version)
        self._needs.definitions[self.key] = definition

    def bind(
        self, ranks: int, arguments: Sequence[Any], named: Mapping[str, Any]
    ) -> tuple[Needs, dict[int, Sequence[Pack]]]:
        if self._is_compiled and named:
            raise TypeError(f"a compiled function takes no argument by name: {', '.join(named)}")
        needs = copy.copy(self._needs)
        given: dict[Any, Any] = {**dict(enumerate(arguments)), **named}
        parts = {n: v.parts(ranks) for n, v in given.items() if isinstance(v, PerRank)}
        common = self._pack(needs, {n: v for n, v in given.items() if n not in parts})
        if not parts:
            return needs, dict.fromkeys(range(ranks), (common,))
        own = ({name: part[rank] for name, part in parts.items()} for rank in range(ranks))
        return needs, {rank: (common, self._pack(needs, each)) for rank, each in enumerate(own)}

    def _pack(self, needs: Needs, given: dict[Any, Any]) -> Pack:
        convert = functools.partial(as_argument, keeps_torch=not self._is_compiled)
        converted = each_tensor(given, convert)
        try:
            return needs.pack(converted, "an argument")
        except TypeError:
            for name, value in converted.items():  # To name the one at fault.
                needs.pack(value, f"argument {name}")
            raise
