"""What a program or a module leaves running, open or closed when its work ends."""

import gzip
import json
import os
import signal
from pathlib import Path

import pytest

from support.jobs import run_job
from support.processes import BackgroundRun, parents
from support.python_jobs import run_source
from support.waiting import wait_until

DAEMON = """
setsid sh -c 'sleep 600 & echo $! > pid$RANKRUN_ITEM; wait' >/dev/null 2>&1 &
until [ -s pid$RANKRUN_ITEM ]; do sleep 0.01; done
"""


def living(folder):
    pids = {int(file.read_text()) for file in folder.glob("pid*")}
    assert pids
    return pids & parents().keys()


@pytest.mark.parametrize(("ending", "code"), [("true", 0), ("exit 3", 1), ("kill -9 $PPID", 1)])
def test_a_commands_daemon_ends_with_it(tmp_path, ending, code):
    assert run_job(tmp_path, command=["sh", "-c", DAEMON + ending]).code == code
    assert living(tmp_path) == set()


@pytest.mark.parametrize(("ending", "code"), [("pass", 0), ("os.abort()", 1)])
def test_so_does_a_modules(tmp_path, ending, code):
    source = f"import os\ndef main(): os.system({DAEMON!r}); {ending}"
    assert run_source(tmp_path, source).code == code
    assert living(tmp_path) == set()


def test_an_items_daemon_ends_before_the_next_item(tmp_path):
    check = "for f in pid*; do [ ! -e $f ] || [ ! -e /proc/$(cat $f) ] || exit 1; done"
    run_job(tmp_path, command=["sh", "-c", check + DAEMON], items={"count": 3}).succeeded()
    assert len(list(tmp_path.glob("pid*"))) == 3


def test_one_groups_end_spares_another_groups_daemon(tmp_path):
    source = f"""
import os, pathlib, time

def main():
    item = os.environ["RANKRUN_ITEM"]
    if item == "crash":
        while not os.path.exists("pidkeep"):
            time.sleep(0.01)
        pathlib.Path("crasher").write_text(str(os.getpid()))
        os.abort()
    os.system({DAEMON!r})
    crasher = pathlib.Path("crasher")
    while not crasher.exists() or os.path.exists("/proc/" + crasher.read_text()):
        time.sleep(0.01)
    time.sleep(0.3)
    os.kill(int(open("pidkeep").read()), 0)
"""
    items = {"names": ["keep", "crash"], "maxFailed": 1}
    run = run_source(tmp_path, source, ranks=2, ranksPerPod=2, items=items).succeeded()
    assert run.status["items"] == {"total": 2, "succeeded": 1, "failed": 1}


def test_the_output_is_read_after_its_last_writer_has_gone(tmp_path):
    script = "(while :; do echo $((n += 1)); done) > $RANKRUN_OUTPUT & sleep 0.1"
    run_job(tmp_path, command=["sh", "-c", script], outputs=["out.txt"]).succeeded()
    [output] = json.loads((tmp_path / "job.report.json").read_text())["outputs"]
    numbers = (tmp_path / "out.txt").read_text()
    assert len(numbers) == output["size"]
    assert numbers.split() == [str(n + 1) for n in range(numbers.count("\n"))]


def test_a_filter_that_is_still_draining_finishes_the_output(tmp_path):
    script = "seq 300000 > >(gzip -9 > $RANKRUN_OUTPUT)"
    run_job(tmp_path, command=["bash", "-c", script], outputs=["out.gz"]).succeeded()
    assert gzip.decompress((tmp_path / "out.gz").read_bytes()).endswith(b"\n300000\n")


@pytest.mark.parametrize("spec", [{}, {"items": {"count": 2}}])
def test_a_modules_interpreter_is_finalised(tmp_path, spec):
    source = """
        import json, pathlib
        from multiprocessing import shared_memory

        class Note:
            def __init__(self, name):
                self.path = pathlib.Path(name)
            def __del__(self):
                self.path.touch()

        class Last:
            def __del__(self):
                pathlib.Path("own").write_text(MEMORY.name)

        LAST = Last()
        json.kept = Note("foreign")
        MEMORY = shared_memory.SharedMemory(create=True, size=8)

        def main():
            pass
    """
    run_source(tmp_path, source, **spec).succeeded()
    assert (tmp_path / "foreign").exists()
    assert not Path("/dev/shm", (tmp_path / "own").read_text()).exists()


@pytest.mark.parametrize("spec", [{}, {"ranks": 2}, {"items": {"count": 1}}])
@pytest.mark.parametrize("then", ["pass", "time.sleep(2)", "raise ValueError"])
def test_a_function_that_closes_its_descriptors_fails_and_its_files_stay_its_own(
    tmp_path, spec, then
):
    source = f"""
        import os, time
        KEPT = []

        def main():
            os.closerange(3, 4096)
            KEPT.extend(open(f"mine{{os.getpid()}}-{{n}}", "w") for n in range(64))
            {then}
    """
    failure = run_source(tmp_path, source, **spec).failure
    assert failure["reason"] == "FunctionError"
    assert "closed file descriptors" in failure["message"]
    assert {file.read_bytes() for file in tmp_path.glob("mine*")} == {b""}


@pytest.mark.parametrize("spec", [{}, {"ranksPerPod": 2}, {"items": {"count": 99}}])
@pytest.mark.parametrize(
    "trap", ["", "trap 'exit 0' TERM;", "[ $RANK = 1 ] || trap 'exit 0' TERM;"]
)
def test_a_stopped_pods_ranks_end_with_their_programs(tmp_path, spec, trap):
    """The launcher is held, so that no grace period runs out."""
    script = f"{trap} echo $PPID > up$$; mv up$$ pid$$; sleep 600 & wait"
    with BackgroundRun(tmp_path, command=["sh", "-c", script], ranks=2, **spec) as run:
        wait_until(lambda: len(list(tmp_path.glob("pid*"))) == 2)
        run.process.send_signal(signal.SIGSTOP)
        for supervisor in run.generations()[0]:
            os.kill(supervisor, signal.SIGTERM)
        if trap.startswith("trap") or ("items" in spec and trap):
            run.process.send_signal(signal.SIGCONT)  # Work that ends well is still published.
        first = {int(file.read_text()) for file in tmp_path.glob("pid*")}
        wait_until(lambda: not first & parents().keys(), seconds=60)
