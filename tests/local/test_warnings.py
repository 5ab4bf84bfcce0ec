"""One pod is told to stop: all ranks hear of it, get time to save, and publish nothing."""

import os
import signal

from support.jobs import PROBE, files_in, rankrun, run_job
from support.processes import BackgroundRun

PYTHON = os.environ["RANKRUN_PYTHON"]


def stop_pod(running, index, sign, ranks):
    running.wait_for_log(sign, ranks)
    os.kill(running.generations()[0][index], signal.SIGTERM)


def restored(folder):
    assert rankrun("restore", "saved/", "restored", cwd=folder).returncode == 0
    return {path.name: path.read_text() for path in (folder / "restored").iterdir()}


def test_stopping_turns_true_at_one_call_and_half_work_is_not_published(tmp_path):
    (tmp_path / "job.py").write_text("""
import itertools, os, pathlib, subprocess, time, rankrun
def main():
    loader = subprocess.Popen(["sleep", "600"])
    for calls in itertools.count(1):  # The ranks run at different speeds.
        time.sleep(0.001 * rankrun.rank())
        if rankrun.stopping():
            break
        if calls == 20:
            print("stepping")
    time.sleep(0.2)
    assert loader.poll() is None
    pathlib.Path(os.environ["RANKRUN_CHECKPOINT"], str(rankrun.rank())).write_text(str(calls))
    rankrun.checkpoint()
    return "half"
""")
    spec = {"checkpoint": {"uri": "saved/"}, "outputs": ["out/{rank}.json"]}
    with BackgroundRun(tmp_path, module="job.py", ranks=3, ranksPerPod=2, **spec) as running:
        stop_pod(running, 1, "stepping", 3)
        done = running.finish()
    assert (done.failure["reason"], done.failure["pod"]) == ("PodLost", "job-1")
    assert done.status["checkpoint"]["number"] == 1
    calls = restored(tmp_path)
    assert calls == dict.fromkeys("012", calls["0"])
    assert not files_in(tmp_path / "out")


def test_a_cpp_module_saves_on_ctrl_c(tmp_path):
    spec = {"function": "count_steps", "checkpoint": {"uri": "saved/"}}
    with BackgroundRun(tmp_path, module=PROBE, ranks=2, **spec) as running:
        running.wait_for_log("counting", 2)
        running.process.send_signal(signal.SIGINT)
        assert running.finish().failure["reason"] == "Interrupted"
    steps = restored(tmp_path)
    assert steps == dict.fromkeys("01", steps["0"])


def test_a_script_uses_the_commands_and_goes_on_in_the_next_attempt(tmp_path):
    script = """
        file=$RANKRUN_CHECKPOINT/$RANK
        [ -e $file ] && exec cp $file $RANKRUN_OUTPUT
        rankrun stopping || echo stepping
        until rankrun stopping; do sleep 0.05; done
        echo saved by attempt $RANKRUN_ATTEMPT > $file
        rankrun checkpoint
        echo half > $RANKRUN_OUTPUT
    """
    spec = {"checkpoint": {"uri": "saved/"}, "outputs": ["out/{rank}"], "backoffLimit": 1}
    with BackgroundRun(tmp_path, command=["sh", "-c", script], ranks=2, **spec) as running:
        stop_pod(running, 0, "stepping", 2)
        status = running.finish().succeeded().status
    assert status["checkpoint"].items() >= {"number": 1, "restoredBy": 2}.items()
    assert [(tmp_path / f"out/{rank}").read_text() for rank in "01"] == ["saved by attempt 1\n"] * 2


def test_every_pods_ranks_get_sigterm_and_their_time(tmp_path):
    script = 'trap "sleep $RANK; touch told-$RANK; echo half > $RANKRUN_OUTPUT; exit 0" TERM'
    command = ["sh", "-c", f"{script}; echo waiting; sleep 600 & wait"]
    with BackgroundRun(tmp_path, command=command, ranks=2, outputs=["out/{rank}"]) as running:
        stop_pod(running, 0, "waiting", 2)
        assert running.finish().failure["reason"] == "PodLost"
    assert {path.name for path in tmp_path.glob("told-*")} == {"told-0", "told-1"}
    assert not files_in(tmp_path / "out")


def test_an_item_that_was_told_to_stop_is_done_again(tmp_path):
    script = """
        [ $RANKRUN_ATTEMPT = 2 ] && echo whole > $RANKRUN_OUTPUT && exit
        trap 'echo half > $RANKRUN_OUTPUT; exit 0' TERM
        echo waiting; sleep 600 & wait
    """
    spec = {"items": {"count": 2}, "outputs": ["out/{item}"], "backoffLimit": 1}
    with BackgroundRun(tmp_path, command=["sh", "-c", script], ranks=2, **spec) as running:
        stop_pod(running, 1, "waiting", 2)
        running.finish().succeeded()
    assert [(tmp_path / f"out/{item}").read_text() for item in "01"] == ["whole\n"] * 2


def test_the_calls_say_what_they_lack(tmp_path):
    failure = run_job(
        tmp_path, command=[PYTHON, "-c", "import rankrun; rankrun.checkpoint()"]
    ).failure
    assert failure["message"].endswith("the job has no spec.checkpoint")
    outside = rankrun("stopping")
    assert (outside.returncode, "this process is no rank" in outside.stderr) == (2, True)
