"""A group of ranks over all of its sessions: the thread that carries out its calls."""

import contextlib
import queue
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from rankrun._client.call import Call
from rankrun._client.kept import Kept
from rankrun._client.line import WORLD, Line
from rankrun._client.session import Answer, Session
from rankrun._errors import RankError
from rankrun._messages import Key
from rankrun._wire import Pack

# After a rank has raised: how long the error waits for the others' answers, and how long those get
# before they are taken to be waiting for it.
_DOUBT_SECONDS = 0.5
_GRACE_SECONDS = 3
_END_SECONDS = 5
_MOST_MODULES = 256  # A library cannot be unloaded, so a group of a map then starts afresh.

Calls = queue.SimpleQueue[Call | None]


class Group:
    def __init__(
        self,
        number: int,
        size: int,
        calls: Calls,
        line: Callable[[], Line],
        export: Callable[[Kept], list[Pack]] | None = None,
    ) -> None:
        """It takes from `calls` until None. `export` gets its ranks' parts of a kept value."""
        self._number, self._size, self._calls = number, size, calls
        self._line, self._export = line, export
        self._session: Session | None = None
        self.thread = threading.Thread(target=self._work, name="rankrun group", daemon=True)

    def ready(self) -> Session:
        session = self._session
        if session and session.modules >= _MOST_MODULES and self._number != WORLD:
            session.stop(RankError("Interrupted", "the group has loaded many modules"))
        if not session or session.failure:
            if session:
                session.close()
            session = self._session = self._line().session(self._number)
            session.connect(self._size)
        return session

    def await_end(self) -> None:
        """After its None. Ranks that have never served have nothing to finish."""
        if (session := self._session) and session.streams and not session.failure:
            self.thread.join(2 * _END_SECONDS)

    def _work(self) -> None:
        while True:
            # So that no call waits for this group while another is free.
            if self._session is None or self._session.has_job:
                with contextlib.suppress(Exception):  # The next call meets it again.
                    self.ready()
            if not self._take(self._calls.get()):
                break
        if self._session:
            if not self._session.failure:
                self._session.finish(time.monotonic() + _END_SECONDS)
            self._session.close()

    def _take(self, call: Call | None) -> bool:
        if call is None or not call.future.set_running_or_notify_cancel():
            return call is not None
        if (last := self._session) and last.failure and not last.is_told:
            print(f"rankrun: the ranks start afresh, after {last.failure}", file=sys.stderr)
        try:
            self._serve(call)
        except BaseException as error:
            if self._session and not isinstance(error, RankError):  # A message may be half sent.
                self._session.stop(RankError("SystemError", f"the client has met {error!r}"))
            if not call.future.done():
                call.future.set_exception(error)
        if self._session and self._session.failure:
            self._session.is_told = True
        return True

    def _serve(self, call: Call) -> None:
        session = self.ready()
        copies = self._copies(call, session)
        call.future.stop_with(session.stop)
        session.held.update(dict.fromkeys(copies, call.needs.copy))
        if call.keep:
            call.keep.session = session
            session.keep(call.keep)

        waiting, answers = set(call.arguments), dict[int, Answer]()
        with _deadline(session, call.timeout, waiting):
            session.send(call, copies)
            for rank, answer in session.receive(waiting):
                answers[rank] = answer
                if answer[0]:
                    break
        if not any(raised for raised, _ in answers.values()):
            call.future.set_result(_result(call, [answers[rank][1] for rank in sorted(answers)]))
            return

        start = time.monotonic()
        # A lost peer's own failure comes from its supervisor.
        doubt = _GRACE_SECONDS if _cause(answers).reason == "CollectiveError" else _DOUBT_SECONDS
        answers.update(session.receive(waiting, start + doubt))
        error = _cause(answers)
        if not waiting:
            self._stop_if_broken(session, answers, waiting, error)
        call.future.set_exception(error)
        answers.update(session.receive(waiting, start + _GRACE_SECONDS))
        self._stop_if_broken(session, answers, waiting, error)

    @staticmethod
    def _stop_if_broken(
        session: Session, answers: dict[int, Answer], waiting: set[int], error: RankError
    ) -> None:
        if waiting or any(raised and raised.is_fatal for raised, _ in answers.values()):
            session.stop(error)

    def _copies(self, call: Call, session: Session) -> dict[Key, list[Pack]]:
        """A map's groups have processes of their own, and take a copy for each map."""
        if self._export is None:
            for kept in call.needs.kept:
                kept.check()
            return {}
        lacking = [k for k in call.needs.kept if session.held.get(k.key) != call.needs.copy]
        copies = {kept.key: self._export(kept) for kept in lacking}
        for kept in lacking:
            session.keep(kept)
        return copies


def _deadline(
    session: Session, timeout: float | None, waiting: set[int]
) -> contextlib.AbstractContextManager[object]:
    if timeout is None:
        return contextlib.nullcontext()

    def expire() -> None:
        late = min(waiting.copy(), default=None)
        message = f"the call ran for more than {timeout:g} s"
        session.stop(RankError("Timeout", message, late, stacks=session.stacks()))

    timer = threading.Timer(timeout, expire)
    timer.daemon = True
    timer.start()
    stack = contextlib.ExitStack()
    stack.callback(_end_timer, timer, session)
    return stack


def _end_timer(timer: threading.Timer, session: Session) -> None:
    """A call that ends while its stacks are read is late all the same."""
    timer.cancel()
    timer.join()
    if session.failure and session.failure.reason == "Timeout":
        session.fail()


def _result(call: Call, packs: list[list[Pack]]) -> Any:
    if call.keep:
        return call.keep
    try:
        return call.finish([pack for [pack] in packs])
    except Exception as error:
        message = f"the result cannot be unpickled here: {type(error).__name__}: {error}"
        raise RankError("FunctionError", message) from error


def _cause(answers: dict[int, Answer]) -> RankError:
    """The lowest rank's error, among those that are no echo of another's."""
    raised = {rank: each for rank, (each, _) in answers.items() if each}
    rank = min(raised, key=lambda rank: (raised[rank].reason == "CollectiveError", rank))
    error = RankError(raised[rank].reason, raised[rank].message, rank, raised[rank].traceback)
    for pack in answers[rank][1]:
        with contextlib.suppress(Exception):
            error.__cause__ = pack.load()
    return error
