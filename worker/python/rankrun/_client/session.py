"""One life of a group's processes, as the client sees it: a stream to each, and what they hold."""

import contextlib
import copy
import select
import socket
import sys
import threading
import time
import weakref
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, NoReturn

from rankrun import _wire
from rankrun._client import waiting
from rankrun._client.sources import Definition
from rankrun._errors import RankError
from rankrun._messages import Key, Printed, Raised, Request, greeting
from rankrun._wire import Pack

if TYPE_CHECKING:
    from rankrun._client.call import Call
    from rankrun._client.kept import Kept
    from rankrun._client.line import Line

MOST_RANKS = 16384
_MOST_FUNCTIONS = 64  # That a rank holds.
_LARGE_BYTES = 1 << 16
_DIALERS = 32
_CAUSE_SECONDS = 5  # For a supervisor to say why a rank's stream has ended.

Answer = tuple[Raised | None, list[Pack]]


class Session:
    """Only its group's thread calls. Any thread may stop or end it."""

    def __init__(self, line: "Line", group: int) -> None:
        self.met, self.ended = threading.Event(), threading.Event()
        self.failure: RankError | None = None  # Why it has ended, or is about to.
        self.is_told = False  # The caller knows of that.
        self.streams: list[socket.socket] = []
        self.modules = 0  # How many its ranks have loaded.
        self.held: dict[Key, object] = {}  # With their versions.
        self._line, self._group = line, group
        self._functions: OrderedDict[Key, None] = OrderedDict()
        self._kept: dict[Key, weakref.ref[Kept]] = {}
        self._sources: Mapping[Key, Definition] = {}
        self._lock = threading.Lock()

    @property
    def has_job(self) -> bool:
        return not self._line.failure

    def connect(self, size: int) -> None:
        waiting.wait(self.met.wait)
        with self._failing():
            if self.failure:
                raise EOFError
            with ThreadPoolExecutor(_DIALERS) as dialers:
                self.streams = list(dialers.map(self._dial, range(size)))
            if self.failure:
                raise EOFError
            for stream in self.streams:
                self._check_versions(*_wire.receive(stream)[0])

    def stacks(self) -> str:
        return self._line.stacks(self._group)

    def stop(self, failure: RankError) -> None:
        with self._lock:
            if not self.failure:
                self.failure = failure
                self._line.order({"stop": self._group})
        self._wake()

    def end(self, failure: RankError) -> None:
        with self._lock:
            self.failure = self.failure or failure
        self.ended.set()
        self.met.set()
        self._wake()

    def close(self) -> None:
        with self._lock:
            for stream in self.streams:
                stream.close()

    def fail(self) -> NoReturn:
        """Each call gets an exception of its own."""
        assert self.failure
        raise copy.copy(self.failure) from None

    def keep(self, kept: "Kept") -> None:
        self._kept[kept.key] = weakref.ref(kept)

    def send(self, call: "Call", copies: Mapping[Key, list[Pack]]) -> None:
        """`copies` are kept values that these ranks lack, by rank."""
        new = self._lacking(call) if call.request.action not in ("get", "export") else {}
        is_for_all = len(call.arguments) == len(self.streams)
        request = call.request._replace(
            dropped=self._unwanted(call.request.function) if is_for_all else (),
            defined=[*new, *copies],
            globals=call.needs.globals,
        )
        packs = {
            rank: [*new.values(), *(each[rank] for each in copies.values()), *arguments]
            for rank, arguments in call.arguments.items()
        }
        with self._failing():
            # A rank that still waits for its request must not pass for one that has returned.
            if any(sum(map(_size, each)) > _LARGE_BYTES for each in packs.values()):
                for rank in packs:
                    _wire.send(self.streams[rank], Request("begin"))
            for rank, each in packs.items():
                _wire.send(self.streams[rank], request, each)

    def receive(self, ranks: set[int], until: float | None = None) -> Iterator[tuple[int, Answer]]:
        """Takes each rank out of the set as it answers. Ends early at the time `until`."""
        by_descriptor = {self.streams[rank].fileno(): rank for rank in ranks}
        poll = select.poll()
        for descriptor in by_descriptor:
            poll.register(descriptor, select.POLLIN)
        while ranks:
            wait = None if until is None else max(0, until - time.monotonic()) * 1000
            if not (events := poll.poll(wait)):
                return
            for descriptor, _ in events:
                rank = by_descriptor[descriptor]
                with self._failing():
                    header, packs = _wire.receive(self.streams[rank])
                if isinstance(header, Printed):
                    self._show(rank, header)
                    if until is not None and time.monotonic() > until:
                        return
                else:
                    ranks.remove(rank)
                    poll.unregister(descriptor)
                    yield rank, (header, packs)

    def finish(self, until: float) -> None:
        """Lets the ranks end as programs do, with their files flushed."""
        with contextlib.suppress(RankError, OSError):
            for stream in self.streams:
                _wire.send(stream, Request("end"))
            list(self.receive(set(range(len(self.streams))), until))

    def _dial(self, rank: int) -> socket.socket:
        return self._line.dial(self._group, rank)

    def _check_versions(self, *theirs: str) -> None:
        for name, own, other in zip(("rankrun", "Python"), greeting(), theirs, strict=True):
            if own != other:
                message = f"the pool has {name} {other}, and this client must too, but has {own}"
                self.stop(RankError("MissingRuntime", message))
                self.fail()

    def _lacking(self, call: "Call") -> dict[Key, Pack]:
        wanted = call.needs.definitions
        if call.needs.sources is not self._sources:
            self._sources = call.needs.sources
            wanted = {**self._sources, **wanted}
        new = {key: each for key, each in wanted.items() if self.held.get(key) != each.version}
        self.held.update({key: each.version for key, each in new.items()})
        self.modules += sum(kind == "module" for kind, _ in new)
        return {key: each.pack for key, each in new.items()}

    def _unwanted(self, function: Key | None) -> list[Key]:
        keys = [key for key, kept in self._kept.items() if kept() is None]
        if function:
            self._functions[function] = None
            self._functions.move_to_end(function)
        if len(self._functions) > _MOST_FUNCTIONS:
            keys.append(self._functions.popitem(last=False)[0])
        for key in keys:
            self._kept.pop(key, None)
            self.held.pop(key, None)
        return keys

    def _show(self, rank: int, printed: Printed) -> None:
        group = f"group {self._group % MOST_RANKS}, " if self._group else ""
        lines = printed.text.splitlines(keepends=True)
        text = "".join(f"[{group}rank {rank}] {line}" if line != "\r" else line for line in lines)
        with contextlib.suppress(OSError, ValueError):  # The caller may have closed it.
            print(text, end="", file=sys.stderr if printed.is_error else sys.stdout, flush=True)

    @contextlib.contextmanager
    def _failing(self) -> Iterator[Any]:
        try:
            yield
        except (EOFError, OSError) as error:
            if not self.failure and not self.ended.wait(_CAUSE_SECONDS):
                self.stop(RankError("PodLost", f"the connection to a rank is lost: {error}"))
            self.fail()

    def _wake(self) -> None:
        with self._lock:
            for stream in self.streams:
                with contextlib.suppress(OSError):
                    stream.shutdown(socket.SHUT_RDWR)


def _size(pack: Pack) -> int:
    return len(pack.data) + sum(map(len, pack.buffers))
