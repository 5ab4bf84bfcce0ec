"""The line to a job in a pool's pods. The job is the client's place in the pool's queue."""

import contextlib
import hashlib
import json
import secrets
import select
import socket
import sys
import threading
import time

from rankrun._client.jobs import Job, why
from rankrun._client.kube import Api, ApiError, Object
from rankrun._client.line import Line, failure_of, ranks_before
from rankrun._client.tunnel import open_tunnel
from rankrun._errors import Error, RankError

_BEAT_SECONDS = 3
_SILENCE_SECONDS = 20
_CAUSE_SECONDS = 2  # For the job's status to say why the line has broken.
_QUIET_SECONDS = 1  # A shorter wait is not worth a word.
_LOSSES = "Disruption", "PodLost"


class ClusterLine(Line):
    def __init__(self, api: Api, pool: str, ranks: int, device: str, timeout: float | None) -> None:
        """Returns once the job's pod 0 has answered."""
        super().__init__()
        self._api, self._secret = api, secrets.token_hex(32)
        self._sending = threading.Lock()
        spec = {
            "pool": pool,
            "client": hashlib.sha256(self._secret.encode()).hexdigest(),
            "ranks": ranks,
            "device": device,
            "backoffLimit": 0,
            "ttlSecondsAfterFinished": 60,
        }
        kind = {"apiVersion": "rankrun.dev/v1alpha1", "kind": "RankJob"}
        metadata = {"generateName": f"{pool[:47].rstrip('.')}-client-"}
        start = time.monotonic()
        while True:
            self._job = Job(api, {**kind, "metadata": metadata, "spec": spec})
            try:
                self._status, self._control = self._await_turn(start, timeout)
                break
            except BaseException as error:
                self._cancel()
                # The pool replaces a pod that is lost, and nothing has run in it yet.
                if not isinstance(error, RankError) or error.reason not in _LOSSES:
                    raise
        threading.Thread(target=self._read, name="rankrun line", daemon=True).start()

    def order(self, message: dict[str, int]) -> None:
        self._send(json.dumps(message))

    def dial(self, group: int, rank: int) -> socket.socket:
        pod = (ranks_before(group) + rank) // self._status["poolRanksPerPod"]
        try:
            return self._open(self._status, pod, group=group, rank=rank)
        except ApiError as error:
            raise ConnectionError(error) from None

    def close(self) -> None:
        self.end(RankError("Interrupted", "the pool is closed"))
        self._cancel()  # First, or the job would fail for want of its client.
        with contextlib.suppress(OSError):
            self._control.shutdown(socket.SHUT_RDWR)

    def _cancel(self) -> None:
        with contextlib.suppress(Error):  # Its pods then end it.
            self._job.cancel()

    def _open(self, status: Object, pod: int, **place: int) -> socket.socket:
        greeting = {"secret": self._secret, **place}
        return open_tunnel(self._api, status["poolPods"][pod], status["certificate"], greeting)

    def _await_turn(self, start: float, timeout: float | None) -> tuple[Object, socket.socket]:
        told = ""
        for status in self._job._follow():
            reason = why(status)
            if "scheduledTime" in status:
                try:
                    return status, self._open(status, 0)
                except ApiError as error:
                    if error.reason == "AccessDenied":
                        raise
                    reason = str(error)
                except (OSError, EOFError) as error:  # The pod may still be with its last job.
                    reason = f"Pod {status['poolPods'][0]} does not answer yet: {error}"
            waited = time.monotonic() - start
            if timeout is not None and waited > timeout:
                raise TimeoutError(f"no ranks after {timeout:g} s: {reason}")
            if waited > _QUIET_SECONDS and reason != told:
                print(f"rankrun: waiting for ranks: {(told := reason)}", file=sys.stderr)
        raise AssertionError

    def _send(self, line: str) -> None:
        with self._sending, contextlib.suppress(OSError):
            self._control.sendall(line.encode() + b"\n")

    def _read(self) -> None:
        poll, unread = select.poll(), b""
        poll.register(self._control, select.POLLIN)
        unanswered, beaten = 0, time.monotonic()
        with contextlib.suppress(OSError):
            while unanswered * _BEAT_SECONDS < _SILENCE_SECONDS:
                if poll.poll(_BEAT_SECONDS * 1000):
                    if not (more := self._control.recv(1 << 16)):
                        break
                    *lines, unread = (unread + more).split(b"\n")
                    unanswered = 0
                    for line in filter(None, lines):
                        self.take(json.loads(line))
                if time.monotonic() - beaten >= _BEAT_SECONDS:
                    self._send("")
                    unanswered, beaten = unanswered + 1, time.monotonic()
        self.end(self.failure or self._cause())
        with self._sending:
            self._control.close()

    def _cause(self) -> RankError:
        deadline = time.monotonic() + _CAUSE_SECONDS
        try:
            for status in self._job._follow():
                if "failure" in status:
                    return failure_of(status["failure"])
                if time.monotonic() > deadline:
                    break
        except RankError as error:
            return error
        except Error:
            pass
        return RankError("PodLost", f"the connection to pod {self._status['poolPods'][0]} is lost")
