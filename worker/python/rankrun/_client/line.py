"""The client's hold on one job, whose pod 0 starts and stops groups of ranks as it asks.

The orders and the news are JSON, as worker/supervisor/client_link.h lists them.
"""

import contextlib
import itertools
import socket
import sys
import threading
from abc import ABC, abstractmethod
from typing import Any

from rankrun._client import waiting
from rankrun._client.session import MOST_RANKS, Session
from rankrun._errors import RankError

WORLD = 0
_SURVEY_SECONDS = 15  # More than the coordinator gives the pods.


def group_number(size: int, index: int) -> int:
    """As ranks_of_group() in common/api/spec.h reads it."""
    return size * MOST_RANKS + index


def ranks_before(group: int) -> int:
    size, index = divmod(group, MOST_RANKS)
    return size * index


def failure_of(fields: dict[str, Any]) -> RankError:
    """From a job's status.failure."""
    return RankError(
        fields["reason"], fields["message"], fields.get("rank"), stacks=fields.get("stacks", "")
    )


class Line(ABC):
    """The job starts the world by itself. Once it has failed, a pool needs another."""

    def __init__(self) -> None:
        self.failure: RankError | None = None
        self._sessions = {WORLD: Session(self, WORLD)}
        self._lock = threading.Lock()
        self._numbers = itertools.count()
        self._surveys: dict[int, tuple[threading.Event, list[str]]] = {}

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

    def stacks(self, group: int | None = None) -> str:
        """Of one group's ranks, or of all. Empty if the job has ended."""
        number = next(self._numbers)
        has_come, texts = self._surveys[number] = threading.Event(), list[str]()
        self.order({"stacks": number} if group is None else {"stacks": number, "group": group})
        waiting.wait(lambda seconds: has_come.wait(seconds) or bool(self.failure), _SURVEY_SECONDS)
        del self._surveys[number]
        return "".join(texts)

    def take(self, news: dict[str, Any]) -> None:
        if "output" in news:
            with contextlib.suppress(OSError, ValueError):  # The caller may have closed it.
                print(news["output"], end="", file=sys.stderr, flush=True)
        elif survey := self._surveys.get(news.get("stacks", -1)):
            survey[1].append(news["text"])
            survey[0].set()
        elif "met" in news:
            self._sessions[news["met"]].met.set()
        elif "ended" in news:
            self._sessions[news["ended"]].end(failure_of(news["failure"]))

    def end(self, failure: RankError) -> None:
        with self._lock:
            self.failure = self.failure or failure
            for session in self._sessions.values():
                session.end(self.failure)
