"""The client's hold on one job, whose pod 0 starts and stops groups of ranks as it asks.

The orders and the news are JSON, as worker/supervisor/client_link.h lists them.
"""

import contextlib
import socket
import sys
import threading
from abc import ABC, abstractmethod
from typing import Any

from rankrun._client.session import MOST_RANKS, Session
from rankrun._errors import RankError

WORLD = 0


def group_number(size: int, index: int) -> int:
    """As ranks_of_group() in common/api/spec.h reads it."""
    return size * MOST_RANKS + index


def ranks_before(group: int) -> int:
    size, index = divmod(group, MOST_RANKS)
    return size * index


def failure_of(fields: dict[str, Any]) -> RankError:
    """From a job's status.failure."""
    return RankError(fields["reason"], fields["message"], fields.get("rank"))


class Line(ABC):
    """The job starts the world by itself. Once it has failed, a pool needs another."""

    def __init__(self) -> None:
        self.failure: RankError | None = None
        self._sessions = {WORLD: Session(self, WORLD)}
        self._lock = threading.Lock()

    @abstractmethod
    def order(self, message: dict[str, int]) -> None:
        """Does nothing if the job has ended."""

    @abstractmethod
    def dial(self, group: int, rank: int) -> socket.socket:
        """Once the group has met."""

    @abstractmethod
    def close(self) -> None:
        """Frees the ranks. Any thread may call it, and more than once."""

    def session(self, group: int) -> Session:
        """The group's own, or a new one if that has ended."""
        if (last := self._sessions.get(group)) and not last.failure:
            return last
        if last:
            last.ended.wait()
        with self._lock:
            if self.failure:
                raise self.failure
            session = self._sessions[group] = Session(self, group)
        self.order({"start": group})
        return session

    def take(self, news: dict[str, Any]) -> None:
        if "output" in news:
            with contextlib.suppress(OSError, ValueError):  # The caller may have closed it.
                print(news["output"], end="", file=sys.stderr, flush=True)
        elif "met" in news:
            self._sessions[news["met"]].met.set()
        elif "ended" in news:
            self._sessions[news["ended"]].end(failure_of(news["failure"]))

    def end(self, failure: RankError) -> None:
        with self._lock:
            self.failure = self.failure or failure
            for session in self._sessions.values():
                session.end(self.failure)
