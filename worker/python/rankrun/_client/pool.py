"""What `rankrun.local` and `rankrun.cluster` return."""

import atexit
import concurrent.futures
import contextlib
import functools
import itertools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, overload

from rankrun._client import waiting
from rankrun._client.benchmark import Benchmark, Timing, timed
from rankrun._client.call import Call, Callee, Future
from rankrun._client.group import Calls, Group
from rankrun._client.kept import Kept
from rankrun._client.line import WORLD, Line, group_number
from rankrun._client.modules import Module
from rankrun._client.progress import Progress
from rankrun._errors import RankError
from rankrun._messages import Request
from rankrun._wire import Pack

Function = Callable[..., Any] | Module

_copies = itertools.count(1)


class Pool:
    """Ranks that take calls, one after another. Any thread may call."""

    __module__ = "rankrun"

    def __init__(self, ranks: int, device: str, line: Line, new_line: Callable[[], Line]) -> None:
        """`new_line` makes another job if the one that holds the ranks has failed."""
        self.ranks, self.device = ranks, device
        self._line, self._new_line, self._line_lock = line, new_line, threading.Lock()
        self._pid, self._lock = os.getpid(), threading.RLock()
        self._takes_calls = self._has_ranks = True
        self._futures: set[Future] = set()
        self._world = Calls()
        self._maps: dict[int, Calls] = {}  # By the size of their groups.
        self._groups = [(Group(WORLD, ranks, self._world, self._current_line), self._world)]
        try:
            self._groups[0][0].ready()
        except BaseException:
            self._line.close()
            raise
        self._groups[0][0].thread.start()
        atexit.register(self.close, wait=False)

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.close(wait=kind is None)

    @overload
    def run(
        self,
        function: Function,
        /,
        *args: Any,
        keep: Literal[True],
        timeout: float | None = None,
        **kwargs: Any,
    ) -> Kept: ...
    @overload
    def run(
        self,
        function: Function,
        /,
        *args: Any,
        keep: Literal[False] = False,
        timeout: float | None = None,
        **kwargs: Any,
    ) -> list[Any]: ...
    def run(
        self,
        function: Function,
        /,
        *args: Any,
        keep: bool = False,
        timeout: float | None = None,
        **kwargs: Any,
    ) -> Kept | list[Any]:
        """Calls the function on every rank, and returns the results by rank.

        With `keep` they stay on the ranks. After `timeout` seconds on the ranks, the call fails.
        """
        callee = Callee(_checked(function), is_deferred=False)
        result: Kept | list[Any] = self._wait(self._call(callee, args, kwargs, keep, timeout))
        return result

    def submit(
        self,
        function: Function,
        /,
        *args: Any,
        keep: bool = False,
        timeout: float | None = None,
        **kwargs: Any,
    ) -> concurrent.futures.Future[Any]:
        """As `run`, but returns at once. The arguments count as they are now."""
        callee = Callee(_checked(function), is_deferred=True)
        return self._enqueue(self._world, self._call(callee, args, kwargs, keep, timeout))

    def put(self, value: Any) -> Kept:
        """Sends a value, which may be `per_rank` or `sharded`, to stay on the ranks."""
        call = self._call(Callee(None, is_deferred=False), [value], {}, True, None)
        call.request = call.request._replace(action="put")
        kept: Kept = self._wait(call)
        return kept

    def benchmark(
        self,
        function: Function,
        /,
        *args: Any,
        number: int = 3,
        repeat: int = 1,
        min_repeat_ms: int = 100,
        flush_cpu_cache: bool = False,
        timeout: float | None = None,
        **kwargs: Any,
    ) -> Benchmark:
        """Times the function on the ranks, as a job's `benchmark` does."""
        call = self._call(
            Callee(_checked(function), is_deferred=False), args, kwargs, False, timeout
        )
        timing = number, repeat, min_repeat_ms, flush_cpu_cache
        result: Benchmark = self._wait(timed(call, timing))[0]
        return result

    def map(
        self,
        function: Function,
        /,
        *iterables: Iterable[Any],
        ranks_each: int = 1,
        timeout: float | None = None,
        return_exceptions: bool = False,
    ) -> Iterator[Any]:
        """Calls the function for each item, on the next free group of `ranks_each` ranks.

        It yields in order: an item's result, or with several ranks each, their results by rank.
        """
        if not iterables:
            raise TypeError("map needs the items to call the function for")
        self._check_group(ranks_each)
        callee = Callee(_checked(function), is_deferred=True, copy=next(_copies))
        calls = [
            self._call(callee, item, {}, False, timeout, ranks_each)
            for item in zip(*iterables, strict=False)
        ]
        progress = Progress(len(calls))
        for call in calls:
            call.future.add_done_callback(progress.count)
            if ranks_each == 1:
                call.finish = lambda packs: packs[0].load()
        return _in_order(deque(self._spread(calls, ranks_each)), return_exceptions)

    def stacks(self) -> str:
        """Where in its code each rank is, with equal stacks merged and the odd ones first."""
        self._check_open()
        if text := self._line.stacks():
            return text
        raise self._line.failure or RankError("PodLost", "the ranks' pods do not answer")

    def close(self, *, wait: bool = True) -> None:
        """Frees the ranks: after the calls that are under way, or without `wait` at once."""
        with self._lock:
            if not self._takes_calls or os.getpid() != self._pid:
                return
            self._takes_calls = False
        atexit.unregister(self.close)
        try:
            if wait:
                for future in self._futures.copy():
                    waiting.wait(future.is_done_within)
            self._has_ranks = False
            for future in self._futures.copy():
                future.interrupt()
            for _, calls in self._groups:
                calls.put(None)
            for group, _ in self._groups:
                group.await_end()
        finally:
            self._has_ranks = False
            self._line.close()

    def _call(
        self,
        callee: Callee,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        keep: bool,
        timeout: float | None,
        ranks: int | None = None,
    ) -> Call:
        if timeout is not None and not timeout > 0:
            raise ValueError(f"a timeout is a positive number of seconds, not {timeout}")
        needs, arguments = callee.bind(ranks or self.ranks, args, kwargs)
        for used in needs.kept:
            if used.pool is not self:
                raise ValueError("a kept value can be used only with the pool that has it")
            used.check()
        kept = Kept(self, self._get) if keep else None
        request = Request("call", function=callee.key, keep=kept.key if kept else None)
        return Call(request, needs, arguments, _load_each, timeout, kept)

    def _time_on_one(
        self,
        function: Function,
        args: Sequence[Any],
        timing: Timing,
        timeout: float | None,
        *,
        returns: bool = False,
    ) -> Future:
        """For rankrun.tvm: as `timed`, on the next free rank."""
        callee = Callee(function, is_deferred=True, copy=next(_copies))
        call = self._call(callee, args, {}, False, timeout, 1)
        return self._spread([timed(call, timing, returns=returns)], 1)[0]

    def _get(self, kept: Kept) -> list[Any]:
        call = self._call(Callee(None, is_deferred=False), [kept], {}, False, None)
        call.request = Request("get")
        results: list[Any] = self._wait(call)
        return results

    def _export(self, ranks: range, kept: Kept) -> list[Pack]:
        call = self._call(Callee(None, is_deferred=False), [kept], {}, False, None)
        call.request, call.finish = Request("export"), list
        call.arguments = {rank: call.arguments[rank] for rank in ranks}
        self._world.put(call)  # Also while the pool waits to close.
        packs: list[Pack] = call.future.result()
        return packs

    def _check_group(self, size: int) -> None:
        if type(size) is not int or size < 1 or self.ranks % size:
            raise ValueError(f"ranks_each must divide the pool's {self.ranks} ranks, unlike {size}")

    def _spread(self, calls: list[Call], size: int) -> list[Future]:
        """Gives each call to the next free group of this size."""
        with _interrupting(calls), self._lock:
            self._check_open()
            if size not in self._maps:
                queue = self._maps[size] = Calls()
                for index, first in enumerate(range(0, self.ranks, size)):
                    export = functools.partial(self._export, range(first, first + size))
                    group = Group(
                        group_number(size, index), size, queue, self._current_line, export
                    )
                    self._groups.append((group, queue))
                    group.thread.start()
            return [self._enqueue(self._maps[size], call) for call in calls]

    def _enqueue(self, calls: Calls, call: Call) -> Future:
        with _interrupting([call]), self._lock:
            self._check_open()
            self._futures.add(call.future)
            call.future.add_done_callback(self._futures.discard)
            calls.put(call)
        return call.future

    def _wait(self, call: Call) -> Any:
        with _interrupting([call]):
            return self._enqueue(self._world, call).result()

    def _check_open(self) -> None:
        if not self._takes_calls or os.getpid() != self._pid:
            raise RuntimeError("the pool is closed, or belongs to another process")

    def _current_line(self) -> Line:
        with self._line_lock:
            if self._line.failure and self._has_ranks:
                self._line.close()
                self._line = self._new_line()
                if not self._has_ranks:
                    self._line.close()
            if not self._has_ranks:
                raise RankError("Interrupted", "the pool is closed")
            return self._line


@contextlib.contextmanager
def _interrupting(calls: Sequence[Call]) -> Iterator[None]:
    """A signal's handler may raise before the caller has the futures with which to end them."""
    try:
        yield
    except BaseException:
        for call in reversed(calls):
            call.future.interrupt()
        raise


def _checked(function: Function) -> Function:
    if function is None:
        raise TypeError("None is no function")
    return function


def _load_each(packs: list[Pack]) -> list[Any]:
    return [pack.load() for pack in packs]


def _in_order(futures: deque[Future], return_exceptions: bool) -> Iterator[Any]:
    try:
        while futures:
            try:
                result = futures[0].result()
            except RankError as error:
                if not return_exceptions:
                    raise
                result = error
            futures.popleft()
            yield result
    finally:
        for future in reversed(futures):
            future.interrupt()
