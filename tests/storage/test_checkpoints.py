"""What a checkpoint holds, what is stored for it, and what the next attempt starts with."""

import json
import os
import signal
import textwrap
import threading

import pytest

from support.jobs import rankrun, run_job
from support.processes import BackgroundRun
from support.waiting import wait_until

PRELUDE = """
import mmap, os, pathlib, shutil, time
import rankrun
from rankrun import checkpoint

def write(name, text):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text)

def main():
    global folder
    folder, rank = pathlib.Path(os.environ["RANKRUN_CHECKPOINT"]), rankrun.rank()
    found = {str(p.relative_to(folder)): p.read_text() for p in folder.rglob("*") if p.is_file()}
    rankrun.barrier()
"""


def spec_of(store, body, ranks=2, checkpoint=None, **spec):
    store.path.mkdir(exist_ok=True)
    source = PRELUDE + textwrap.indent(textwrap.dedent(body), "    ") + "\n    return found\n"
    (store.path / "job.py").write_text(source)
    checkpoint = {"uri": store.uri("saved/")} | (checkpoint or {})
    outputs = ["found/{rank}.json"]
    return {"module": "job.py", "ranks": ranks, "outputs": outputs, "checkpoint": checkpoint} | spec


def run(store, body, **spec):
    return store.run(**spec_of(store, body, **spec))


def found(store, ranks=2):
    """What all ranks of the last job saw as they started."""
    first, *others = (
        json.loads((store.path / f"found/{r}.json").read_text()) for r in range(ranks)
    )
    assert others == [first] * (ranks - 1)
    return first


def resumed(store):
    run(store, "", checkpoint={"resume": True}).succeeded()
    return found(store)


def stored(store):
    """The numbers of the checkpoints, and the contents of their files."""
    names = [name.partition("saved/")[2] for name in store.names() if "saved/" in name]
    numbers = sorted(int(name[11:-5]) for name in names if name.startswith("checkpoint-"))
    files = [store.get(f"saved/{name}").decode() for name in names if name.startswith("files/")]
    assert len(numbers) + len(files) == len(names), names
    return numbers, sorted(files)


def test_every_rank_starts_with_what_any_rank_committed(store):
    body = """
        if rankrun.attempt() == 1:
            write(f"parts/{rank}", f"part {rank}")
            write("empty", "") if rank == 0 else write("näme with spaces", "x")
            checkpoint()
            write(f"parts/{rank}", "second")
            checkpoint()  # It returns only once the first is stored.
            write(f"parts/{rank}", "third")
            rankrun.barrier()
            checkpoint()
            write(f"parts/{rank}", "never committed")
            os._exit(1)
    """
    done = run(store, body, ranks=3, ranksPerPod=2, backoffLimit=1).succeeded()
    number = done.status["checkpoint"]["number"]
    parts = {f"parts/{rank}": {2: "second", 3: "third"}[number] for rank in range(3)}
    assert found(store, 3) == {**parts, "empty": "", "näme with spaces": "x"}
    assert done.status["checkpoint"]["restoredBy"] == 2
    assert done.stderr.count(f"restored checkpoint {number} of") == 1
    assert 0 < done.status["goodput"]["ratio"] < 1


def test_only_changes_are_stored_and_old_checkpoints_go(store):
    body = """
        write("frozen", "frozen")
        for step in range(4):
            rank or write("weights", f"step {step}")  # Of one size, and in quick succession.
            checkpoint()
        rank or write("weights", "late")
    """
    assert run(store, body).succeeded().status["checkpoint"]["number"] == 4
    assert stored(store) == ([3, 4], ["frozen", "step 2", "step 3"])
    assert (
        json.loads(store.get("saved/checkpoint-000004.json"))["files"]["frozen"]["storedWith"] == 1
    )
    assert resumed(store) == {"frozen": "frozen", "weights": "step 3"}


def test_a_file_that_changes_through_a_mapping(folder):
    body = """
        write("table", "0")
        with open(folder / "table", "r+b") as file:
            table = mmap.mmap(file.fileno(), 1)
        for step in b"123":
            table[0] = step
            checkpoint()
    """
    run(folder, body, ranks=1).succeeded()
    assert resumed(folder) == {"table": "3"}


def test_what_one_pod_removes_is_gone_for_all(folder):
    body = """
        for step in range(4):
            write(f"step-{step}/{rank}", f"{step} of {rank}")
            if rank == 0 and step > 0:
                shutil.rmtree(folder / f"step-{step - 1}")
            checkpoint()
        assert not (folder / "step-1").exists()
    """
    run(folder, body, checkpoint={"keep": 1}).succeeded()
    assert stored(folder) == ([4], ["3 of 0", "3 of 1"])
    assert resumed(folder) == {"step-3/0": "3 of 0", "step-3/1": "3 of 1"}


def test_a_pods_old_copy_does_not_undo_anothers_write(folder):
    run(folder, "write('weights', 'old'); checkpoint()").succeeded()
    body = "rank or write('weights', 'new'); checkpoint(); checkpoint()"
    run(folder, body, checkpoint={"resume": True}).succeeded()
    assert resumed(folder) == {"weights": "new"}


def test_a_restart_takes_it_from_the_pods_own_disk(folder):
    body = """
        if rankrun.attempt() == 1:
            write("weights", "all the same"); checkpoint(); checkpoint(); os._exit(1)
    """
    assert "2 of 2 pods had all on disk" in run(folder, body, backoffLimit=1).succeeded().stderr


@pytest.mark.parametrize("damage", ["flipped", "short", "missing", "manifest"])
def test_a_damaged_one_is_passed_over(folder, damage):
    run(folder, "for step in '12': write('weights', step * 8); checkpoint()").succeeded()
    [file] = folder.path.glob("saved/files/2-*")
    manifest = folder.path / "saved/checkpoint-000002.json"
    match damage:
        case "flipped":
            file.write_text("22223222")
        case "short":
            file.write_text("2222")
        case "missing":
            file.unlink()
        case "manifest":
            manifest.write_text(manifest.read_text().replace("weights", "weighty"))

    assert rankrun("restore", "saved", "copy", cwd=folder.path).returncode == 0
    assert (folder.path / "copy/weights").read_text() == "1" * 8
    done = run(
        folder, "write('weights', '3'); checkpoint()", checkpoint={"resume": True}
    ).succeeded()
    assert found(folder) == {"weights": "1" * 8}
    assert "checkpoint 2 is passed over" in done.stderr
    assert stored(folder) == ([1, 3], ["1" * 8, "3"])


def test_with_none_whole_the_job_does_not_start_afresh(folder):
    run(folder, "write('weights', 'x'); checkpoint()").succeeded()
    next(folder.path.glob("saved/files/*")).write_text("y")
    failure = run(folder, "checkpoint()", checkpoint={"resume": True}).failure
    assert (failure["reason"], "is whole" in failure["message"]) == ("BadInput", True)
    assert stored(folder) == ([1], ["y"])


def test_another_jobs_are_neither_used_nor_pruned(store):
    run(store, "write('weights', 'theirs'); checkpoint()").succeeded()
    failure = run(store, "checkpoint(); checkpoint(); checkpoint()", backoffLimit=3).failure
    assert (failure["reason"], "set resume" in failure["message"]) == ("InvalidSpec", True)
    assert stored(store) == ([1], ["theirs"])


def test_one_job_writes_at_a_time(folder):
    spec = spec_of(folder, "print('holding'); time.sleep(600)", ranks=1)
    with BackgroundRun(folder.path, **spec) as first:
        first.wait_for_log("holding")
        second = run_job(folder.path, "second", startDeadlineSeconds=4, **spec)
    assert "the job job (UID" in second.failure["message"]
    assert "holding" not in second.stderr


def test_a_kill_during_the_upload_leaves_the_one_before(remote):
    body = """
        if rankrun.attempt() == 1:
            for step in "12":
                write(f"part-{rank}", step + str(rank))
                checkpoint()
            while not os.path.exists("uploading"):
                time.sleep(0.01)
            os._exit(1)
    """
    over = threading.Event()

    def hold(request, serve):
        (remote.path / "uploading").touch()
        over.wait(60)
        return serve()

    remote.relay.inject("PUT .*/files/2-", hold)
    done = run(remote, body, backoffLimit=1)
    over.set()
    assert done.succeeded().status["checkpoint"]["number"] == 1
    assert found(remote) == {"part-0": "10", "part-1": "11"}


def test_a_lost_attempts_checkpoint_cannot_appear_late(remote, monkeypatch):
    body = """
        if rankrun.attempt() == 1:
            for step in "12":
                write("weights", step)
                checkpoint()
        print("running attempt", rankrun.attempt())
        while not os.path.exists("end"):
            time.sleep(0.01)
    """
    for name, value in remote.environ.items():
        monkeypatch.setenv(name, value)
    reached, released, replies = threading.Event(), threading.Event(), []

    def hold(_request, serve):
        reached.set()
        released.wait(120)
        replies.append(serve())
        return replies[0]

    remote.relay.inject(r"POST .*/checkpoint-000002.json\?uploadId", hold)
    with BackgroundRun(remote.path, **spec_of(remote, body, ranks=1, backoffLimit=1)) as running:
        assert reached.wait(120)
        os.kill(running.generations()[0][0], signal.SIGKILL)
        running.wait_for_log("running attempt 2")
        released.set()
        wait_until(lambda: replies)
        (remote.path / "end").touch()
        running.finish().succeeded()
    assert (found(remote, 1), stored(remote)[0]) == ({"weights": "1"}, [1])


@pytest.mark.parametrize(
    ("body", "reason", "words"),
    [
        ("write('weights', str(rank)); checkpoint()", "BadModule", "different contents to weights"),
        ("write('a/b' if rank else 'a', ''); checkpoint()", "BadModule", "a is a file in one pod"),
        ("rank or checkpoint()", "CollectiveMismatch", "rank 1 has returned, while rank 0 called"),
    ],
)
def test_misuse_is_named(folder, body, reason, words):
    failure = run(folder, body).failure
    assert (failure["reason"], words in failure["message"]) == (reason, True), failure
    assert not list(folder.path.glob("saved/checkpoint-*"))
