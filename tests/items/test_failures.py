"""A failure costs one item, and a restart only what is left."""

import json
import os
import signal
import threading
from collections import Counter

import numpy as np
import pytest

from support import BUILD
from support.http_server import answer
from support.jobs import ALLREDUCE
from support.processes import BackgroundRun
from support.waiting import wait_until

OUT = ["out/{item}-{rank}.json"]
FAULTS = {
    "os.kill(os.getpid(), signal.SIGSEGV)": "Signal",
    "os._exit(0)": "EarlyExit",
    "1 / 0": "FunctionError",
    "time.sleep(600)": "Timeout",
    "rankrun.all_gather(1)": "CollectiveMismatch",
}


@pytest.mark.parametrize(("fault", "reason"), FAULTS.items())
def test_a_failing_item_costs_only_itself(folder, module, noted, entries, fault, reason):
    source = f"""
        def main():
            if rankrun.rank() == 2:
                note("calls")
                if rankrun.item() == "5":
                    {fault}
            return [os.getpid(), rankrun.all_reduce(1)]
    """
    run = folder.run(
        module=module(source),
        ranks=6,
        ranksPerPod=2,
        backoffLimit=1,
        items={
            "count": 12,
            "ranksEach": 3,
            "maxFailed": 1,
            "timeoutSeconds": 3 if reason == "Timeout" else None,
        },
        outputs=OUT,
    ).succeeded()

    assert (run.status["attempt"], run.status["items"]["failed"]) == (1, 1)
    assert run.status["failure"].items() >= {"item": "5", "reason": reason}.items()
    assert run.status["failure"].get("rank") == (None if reason == "Timeout" else 2)
    assert Counter(noted("calls")) == {str(item): 2 if item == 5 else 1 for item in range(12)}
    items = entries(folder)
    assert (items["5"]["outcome"], items.pop("5")["tries"]) == ("Failed", 2)
    assert {(item["outcome"], item["tries"]) for item in items.values()} == {("Succeeded", 1)}
    assert not [name for name in folder.names() if name.startswith("out/5-") or "/." in name]
    assert all(json.loads(folder.get(f"out/{item}-0.json"))[1] == 3 for item in items)


def test_other_groups_keep_their_processes_and_a_retry_can_succeed(folder, module, entries):
    source = """
        def main():
            if rankrun.item() == "flaky" and note("tries") < 3:
                os.abort()
            if rankrun.item() == "long":
                note("long")
                wait_until(lambda: len(noted("tries")) == 3)
            return noted("long")
    """
    items = {"names": ["long", "a", "flaky"], "timeoutSeconds": 60}
    folder.run(module=module(source), ranks=2, backoffLimit=2, items=items, outputs=OUT).succeeded()
    assert {name: item["tries"] for name, item in entries(folder).items()} == {
        "long": 1,
        "a": 1,
        "flaky": 3,
    }
    assert json.loads(folder.get("out/long-0.json")) == ["long"]


def test_a_crash_spares_the_item_that_is_being_uploaded(remote, module, noted):
    source = """
        def main():
            note("calls")
            return os.abort() if rankrun.item() == "1" else 0
    """

    def after_the_crash(_request, serve):
        wait_until(lambda: "1" in noted("calls"))
        threading.Event().wait(0.5)
        return serve()

    remote.relay.inject("PUT .*/0.json", after_the_crash)
    items = {"count": 3, "maxFailed": 1}
    remote.run(module=module(source), items=items, outputs=[remote.uri("{item}.json")]).succeeded()
    assert noted("calls") == ["0", "1", "2"]
    assert remote.names() == {"0.json", "2.json", "job.report.json"}


def test_too_many_failures_end_the_job_with_a_report(folder, entries):
    for item in set(range(50)) - {2, 4}:
        folder.save(f"in/{item}.npy", x=np.zeros(1))
    files = {"inputs": ["in/{item}.npy"], "outputs": ["out/{item}.npy"]}
    run = folder.run(backoffLimit=3, items={"count": 50, "maxFailed": 1}, **files)
    assert run.failure.items() >= {"reason": "BadInput", "item": "2"}.items()
    assert "in/2.npy" in run.failure["message"]
    assert run.failure["message"].endswith("2 of 50 items failed, and maxFailed is 1.")
    assert (run.status["attempt"], run.status["items"]) == (
        1,
        {"total": 50, "succeeded": 3, "failed": 2},
    )
    assert run.status["report"] == folder.uri("out/job.report.json")
    outcomes = Counter((item["outcome"], item.get("tries")) for item in entries(folder).values())
    assert outcomes == {("Succeeded", 1): 3, ("Failed", 1): 2, ("NotRun", None): 45}


@pytest.mark.parametrize(
    ("spec", "reason"),
    [({"function": "absent"}, "BadModule"), ({"arguments": [{"uri": "absent.npy"}]}, "BadInput")],
)
def test_a_fault_in_what_all_items_share_fails_the_job_once(folder, spec, reason):
    run = folder.run(ranks=2, items={"count": 1_000_000, "maxFailed": 1_000_000}, **spec)
    assert (run.failure["reason"], run.status["items"]["failed"]) == (reason, 0)
    assert "item" not in run.failure


@pytest.mark.parametrize(
    "spec",
    [
        {"expect": {"outputs": ["absent.npy"]}},
        {"module": None, "command": ["true"], "inputs": ["absent"]},
        {"module": "m.py", "function": "{item}"},
    ],
)
def test_so_does_one_in_any_other_shared_file(folder, spec):
    folder.put("m.py", b"import absent")
    failure = folder.run(items={"count": 3, "maxFailed": 3}, **spec).failure
    assert ("absent" in failure["message"], "item" in failure) == (True, False)


def test_a_slow_fetch_is_no_stall(remote):
    for item, rank in np.ndindex(2, 2):
        remote.save(f"{item}-{rank}", x=np.zeros(1))

    def slowly(_request, serve):
        threading.Event().wait(5)
        return serve()

    remote.relay.inject("GET .*/1-1", slowly)
    items, inputs = {"count": 2, "ranksEach": 2}, [remote.uri("{item}-{rank}")]
    remote.run(module=ALLREDUCE, ranks=2, items=items, inputs=inputs).succeeded()


def test_a_message_does_not_leak_into_the_next_item(folder, module, entries):
    source = """
        def main():
            if rankrun.rank() == 1:
                return rankrun.recv(0)
            for _ in range(2 if rankrun.item() == "0" else 1):
                rankrun.send(int(rankrun.item()), 1)
            return 0
    """
    items = {"count": 3, "ranksEach": 2, "maxFailed": 1}
    folder.run(module=module(source), ranks=2, items=items, outputs=OUT).succeeded()
    assert entries(folder)["0"]["failure"]["reason"] == "CollectiveMismatch"
    assert [json.loads(folder.get(f"out/{item}-1.json")) for item in (1, 2)] == [1, 2]


def test_programs_that_are_out_of_step_fail_only_their_item(folder):
    script = '[ "$RANKRUN_ITEM$RANK" != 10 ] || { echo cmd=barrier_in >&$PMI_FD; sleep 600; }'
    items = {"count": 3, "ranksEach": 2, "maxFailed": 1}
    status = (
        folder.run(module=None, command=["bash", "-c", script], ranks=2, items=items)
        .succeeded()
        .status
    )
    assert (status["attempt"], status["failure"]["item"], status["items"]["succeeded"]) == (
        1,
        "1",
        2,
    )


@pytest.mark.parametrize(
    ("leftover", "reason"),
    [("threading.Timer(600, print).start()", "Timeout"), ("atexit.register(os.abort)", "Signal")],
)
def test_a_group_that_cannot_end_costs_an_attempt(folder, module, leftover, reason):
    source = f"""
        import atexit, threading

        def main():
            if rankrun.attempt() == 1:
                {leftover}
    """
    items = {"count": 1, "timeoutSeconds": 2}
    status = folder.run(module=module(source), items=items, backoffLimit=1).succeeded().status
    assert (status["attempt"], status["failure"]["reason"]) == (2, reason)


@pytest.mark.parametrize(("sibling", "work"), [(0, "records the items"), (1, "uploads outputs")])
def test_a_stopped_helper_costs_an_attempt(folder, module, sibling, work):
    source = f"""
        def main():
            if rankrun.attempt() == 1:
                children = pathlib.Path("/proc/{{0}}/task/{{0}}/children".format(os.getppid()))
                os.kill(int(children.read_text().split()[{sibling}]), signal.SIGSTOP)
                time.sleep(600)
            return 0
    """
    run = folder.run(module=module(source), items={"count": 1}, outputs=OUT, backoffLimit=1)
    assert run.succeeded().status["attempt"] == 2
    assert work in run.status["failure"]["message"]


def test_a_failed_upload_is_retried(remote, entries):
    remote.relay.inject("PUT .*/out/1-1.npy", answer(507))
    items = {"count": 3, "ranksEach": 2}
    outputs = [remote.uri("out/{item}-{rank}.npy")]
    run = remote.run(
        function="whoami", ranks=2, backoffLimit=1, items=items, outputs=outputs
    ).succeeded()
    assert (
        run.status["failure"].items() >= {"item": "1", "rank": 1, "reason": "StorageError"}.items()
    )
    assert [item["tries"] for item in entries(remote).values()] == [1, 2, 1]


def test_an_item_whose_module_is_a_tar_file_is_retried_after_another(remote, entries):
    for item in range(2):
        remote.put(f"{item}.tar", (BUILD / "examples/tvm/softmax.tar").read_bytes())
    for rank in range(4):
        remote.save(f"in/{rank}.npy", x=np.ones(4, np.float32))

    def refuse_late(request, serve):
        wait_until(lambda: remote.relay.matching("GET .*/1.tar"))
        return answer(507)(request, serve)

    remote.relay.inject("PUT .*/out/0-0.npy", refuse_late)
    remote.run(
        module=remote.uri("{item}.tar"),
        ranks=4,
        backoffLimit=1,
        items={"count": 2, "ranksEach": 4},
        inputs=[remote.uri("in/{rank}.npy")],
        outputs=[remote.uri("out/{item}-{rank}.npy")],
    ).succeeded()
    assert [item["tries"] for item in entries(remote).values()] == [2, 1]
    np.testing.assert_allclose(remote.load("out/0-0.npy")["0"], [1 / 16] * 4, rtol=1e-5)


HOLD = """
    def main():
        note("calls")
        if rankrun.item() == "3":
            raise ValueError("always")
        if int(rankrun.item()) >= 40 and rankrun.attempt() == 1:
            time.sleep(600)
        time.sleep(0.06)
        return rankrun.attempt()
"""


@pytest.mark.parametrize("has_outputs", [True, False])
def test_a_lost_pod_leaves_only_the_rest_to_do(store, module, noted, has_outputs):
    spec = {"module": module(HOLD), "ranks": 2, "backoffLimit": 1, "env": store.environ}
    spec["outputs"] = [store.uri("out/{item}.json")] if has_outputs else None
    with BackgroundRun(store.path, items={"count": 45, "maxFailed": 1}, **spec) as run:
        wait_until(
            lambda: (
                (store.path / "calls").exists()
                and sum(int(item) >= 40 for item in noted("calls")) == 2
            )
        )
        first = Counter(noted("calls"))
        threading.Event().wait(2)
        os.kill(run.generations()[0][0 if has_outputs else 1], signal.SIGKILL)
        status = run.finish().succeeded().status
    assert (status["attempt"], status["items"]) == (2, {"total": 45, "succeeded": 44, "failed": 1})
    again = Counter(noted("calls")) - first
    assert again.keys() == {str(item) for item in range(45) if item >= 40 or str(item) not in first}
    assert not [name for name in store.names() if ".items-" in name or ".rankrun-" in name]


def test_a_new_job_trusts_no_other_jobs_record(folder, module, noted):
    spec = {"items": {"count": 42, "maxFailed": 1}, "outputs": ["out/{item}.json"]}
    with BackgroundRun(folder.path, module=module(HOLD), **spec) as run:
        wait_until(lambda: (folder.path / "calls").exists() and "40" in noted("calls"))
        run.process.terminate()
        assert run.finish().failure["reason"] == "Interrupted"
    assert [name for name in folder.names() if ".items-" in name]

    source = """
        if rankrun.attempt() == 1:
            os.abort()

        def main():
            return "new"
    """
    assert (
        folder.run(module=module(source), backoffLimit=1, **spec).succeeded().status["attempt"] == 2
    )
    assert {folder.get(f"out/{item}.json") for item in range(42)} == {b'"new"\n'}
    assert not [name for name in folder.names() if ".items-" in name or ".rankrun-" in name]


def test_an_uploader_whose_lease_is_gone_publishes_nothing(remote):
    """As when a later attempt has begun while this one was cut off."""
    remote.put("out/1.npy", b"of a later attempt")

    def supersede(_request, serve):
        for name in remote.names():
            if name.startswith("out/.rankrun."):
                remote.client.delete(remote.uri(name))
        return serve()

    remote.relay.inject("PUT .*/out/1.npy", supersede)
    run = remote.run(function="whoami", items={"count": 2}, outputs=[remote.uri("out/{item}.npy")])
    assert run.failure["reason"] == "StorageError"
    assert remote.get("out/1.npy") == b"of a later attempt"
    assert "out/job.report.json" not in remote.names()


def test_a_killed_launcher_leaves_nothing(tmp_path, module):
    with BackgroundRun(
        tmp_path, module=module(HOLD), ranks=2, items={"count": 99, "maxFailed": 1}, outputs=OUT
    ) as run:
        wait_until(lambda: (tmp_path / "out/0-0.json").exists())
        run.generations()
        run.process.kill()
        wait_until(lambda: not run.survivors())
        assert not [*run.scratch.iterdir(), *tmp_path.glob("out/.rankrun-*")]
