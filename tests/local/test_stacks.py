"""Where the ranks are: on Ctrl-\\, and in the failures that record it."""

import os
import signal

import pytest

from support.jobs import PROBE, run_job
from support.processes import BackgroundRun
from support.python_jobs import run_source

PYTHON = os.environ["RANKRUN_PYTHON"]

# The pipe never gets a byte. A wait in epoll would fail if its thread were stopped.
WAITERS = """\
import ctypes, os, select, rankrun
def load():
    ctypes.PyDLL(None).read(os.open("pipe", os.O_RDONLY), ctypes.create_string_buffer(1), 1)
def main():
    pipe, poller = os.open("pipe", os.O_RDWR), select.epoll()
    poller.register(pipe, select.EPOLLIN)
    print("waiting", flush=True)
    if rankrun.rank() == 2:
        load()
    assert ctypes.CDLL(None).epoll_wait(poller.fileno(), (ctypes.c_int * 4)(), 1, -1) == 1
if __name__ == "__main__":
    main()
"""


@pytest.mark.parametrize(
    "program",
    [{"module": "job.py"}, {"command": ["sh", "-c", f"{PYTHON} job.py; exit $?"]}],
    ids=["module", "command"],
)
def test_ctrl_backslash_shows_all_ranks_and_disturbs_none(tmp_path, program):
    (tmp_path / "job.py").write_text(WAITERS)
    os.mkfifo(tmp_path / "pipe")
    with BackgroundRun(tmp_path, ranks=4, ranksPerPod=2, **program) as running:
        running.wait_for_log("waiting", 4)
        running.process.send_signal(signal.SIGQUIT)
        running.wait_for_log("epoll_wait at")
        (tmp_path / "pipe").write_text("xx")
        lines = running.finish().succeeded().stderr.splitlines()
    headings = [line for line in lines if line.startswith("rank") and " at " in line]
    assert headings == ["rank 2: read at job.py:3", "ranks 0, 1, 3: epoll_wait at job.py:10"]
    odd = lines[lines.index(headings[0]) : lines.index(headings[1])]
    assert any("libffi" in line for line in odd)
    assert odd.index("  load (job.py:3)") + 1 == odd.index("  main (job.py:9)")


def test_a_deadline_records_them(tmp_path):
    spec = {"function": "sleep", "env": {"PROBE_SECONDS": 600}, "activeDeadlineSeconds": 6}
    done = run_job(tmp_path, module=PROBE, ranks=2, **spec)
    assert done.failure["reason"] == "DeadlineExceeded"
    assert done.failure["stacks"].startswith("ranks 0, 1: nanosleep in ")
    assert done.failure["stacks"] in done.stderr


def test_an_items_timeout_records_them(tmp_path):
    source = "def main():\n    while True: sum(range(10**6))"
    done = run_source(tmp_path, source, items={"count": 1, "timeoutSeconds": 2})
    assert done.failure["reason"] == "Timeout"
    assert done.failure["stacks"].startswith("rank 0: main at module.py:2")


CRASH = """\
import ctypes, threading
def crash():
    ctypes.string_at(1)
def main():
    threading.Thread(target=crash).start()
    threading.Event().wait()
if __name__ == "__main__":
    main()
"""


@pytest.mark.parametrize(
    ("program", "frames"),
    [
        ({"module": "job.py"}, ["ffi_call", "crash (job.py:3)"]),
        ({"command": [PYTHON, "job.py"]}, ["line 3 in crash"]),
        (
            {"module": PROBE, "function": "fail", "env": {"PROBE_FAULT": "segv", "PROBE_RANK": 0}},
            ["(probe.so)"],
        ),
    ],
    ids=["module", "command", "C++"],
)
def test_a_crash_records_the_thread_that_crashed(tmp_path, program, frames):
    (tmp_path / "job.py").write_text(CRASH)
    failure = run_job(tmp_path, **program).failure
    assert failure["signal"] == "SIGSEGV"
    assert all(frame in failure["stacks"] for frame in frames), failure["stacks"]
    assert "on_crash" not in failure["stacks"]
    assert "job.py:6" not in failure["stacks"]
