"""A `rankrun run` in the background, and what it has started."""

import json
import os
import subprocess
import uuid
from pathlib import Path

from support.jobs import RANKRUN, Run, write_manifest
from support.waiting import wait_until


def read_proc(pid, name):
    try:
        return Path(f"/proc/{pid}/{name}").read_bytes()
    except OSError:
        return b""


def parents():
    """The parent of each living process."""
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        fields = read_proc(entry.name, "stat").rpartition(b")")[2].split()
        if fields and fields[0] != b"Z":
            found[int(entry.name)] = int(fields[1])
    return found


class BackgroundRun:
    """A context manager. The run has a temporary folder of its own, `scratch`."""

    def __init__(self, folder, **spec):
        self.scratch = Path(folder) / "scratch"
        self.scratch.mkdir()
        self.log = Path(folder) / f"{uuid.uuid4().hex}.log"
        self.seen = set()
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [RANKRUN, "run", "--json", write_manifest(folder, **spec)],
                env={**os.environ, "TMPDIR": str(self.scratch)},
                stdout=subprocess.PIPE,
                stderr=log,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def wait_for_log(self, text, count=1):
        def is_there():
            running = self.process.poll() is None
            if self.log.read_text().count(text) >= count:
                return True
            assert running, self.log.read_text()

        wait_until(is_there)

    def generations(self):
        """The process ids of the supervisors, the zygotes, the ranks, and so on, each by pod."""
        tree, level, levels = parents(), [self.process.pid], []
        # Ids wrap around, and one pod's rank may start before an earlier pod's.
        by_age = sorted(tree, key=lambda pid: (pid < self.process.pid, pid))
        while level := [pid for parent in level for pid in by_age if tree[pid] == parent]:
            levels.append(level)
            self.seen.update(level)
        return levels

    def survivors(self):
        """Of the processes that generations() has seen, those that still run."""
        return self.seen & parents().keys()

    def finish(self):
        output, _ = self.process.communicate(timeout=180)
        status = json.loads(output) if output else None
        return Run(self.process.returncode, status, self.log.read_text())
