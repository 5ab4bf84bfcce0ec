"""A file's content as it is now, read again only when it may have changed."""

import hashlib
import os
import time

# A file that changes twice within one tick of its clock keeps its time.
_SETTLED_NS = 2_000_000_000


class WatchedFile:
    def __init__(self, path: str, limit: int) -> None:
        self.path, self.content, self.digest = path, b"", ""
        self._limit = limit
        self._stamp: tuple[int, ...] = ()

    def refresh(self) -> bool:
        """Returns whether the content is new."""
        status = os.stat(self.path)
        stamp = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        if stamp == self._stamp:
            return False
        if status.st_size > self._limit:
            raise ValueError(f"{self.path} has more than the {self._limit >> 20} MiB that it may")
        is_settled = time.time_ns() - status.st_ctime_ns > _SETTLED_NS
        with open(self.path, "rb") as file:
            content = file.read()
        self._stamp = stamp if is_settled else ()
        if self.digest and content == self.content:
            return False
        self.content, self.digest = content, hashlib.sha256(content).hexdigest()
        return True
