"""A job from its start to its deletion."""

import json
from datetime import datetime

import pytest

from support.waiting import wait_until


def seconds_between(status, first, last):
    start, end = (datetime.fromisoformat(status[key]) for key in (first, last))
    return (end - start).total_seconds()


def test_a_job_completes_on_the_coordinators_word(operator, space):
    job = space.submit()
    first, second = job.all_pods()
    assert first.locate(operator, "127.0.0.1:7000")["verdict"] == "Wait"
    job.schedule()
    assert second.locate(operator)["verdict"] == "Wait"
    assert first.locate(operator, "127.0.0.1:7000")["attemptKey"]
    location = second.locate(operator)
    assert (location["coordinator"], location["attemptKey"]) == ("127.0.0.1:7000", "")

    assert first.advance(operator, "Met") == "Proceed"
    assert job.condition("Ready")["status"] == "True"
    assert first.advance(operator, "Staged") == "Proceed"
    assert job.status()["commitGranted"]
    second.exit(0)
    space.settle()
    report = "https://store.invalid/report.json"
    done = {"timings": {"call": 0.5}, "report": f"{report}?X-Amz-Signature=hush"}
    assert first.advance(operator, "Succeeded", **done) == "Proceed"

    status = job.status()
    assert (status["phase"], status["attempt"], status["report"]) == ("Succeeded", 1, report)
    assert status["timings"]["call"] == 0.5
    space.server.kubectl("wait", "-n", space.name, "--for=condition=Complete", "rankjob/job")
    wait_until(lambda: len(job.events()) == 3)
    assert [reason for _, reason in job.events()] == ["Started", "Running", "Completed"]
    assert operator.metric('rankrun_jobs{phase="Succeeded"}') == 1
    assert operator.metric("rankrun_job_start_seconds_count") == 1


def test_items_show_in_the_status_and_the_metrics(operator, space):
    job = space.submit(items={"count": 10})
    first, _ = job.run(operator)
    assert job.status()["items"] == {"total": 10, "succeeded": 0, "failed": 0}
    items = {"total": 10, "succeeded": 6, "failed": 1}
    assert first.advance(operator, "Items", items=items) == "Proceed"
    assert job.status()["items"] == items
    wait_until(lambda: operator.metric('rankrun_items{state="Left"}') == 3)

    failure = {"reason": "Signal", "message": "it crashed", "item": "4"}
    ending = {"items": items | {"succeeded": 9}, "failure": failure, "report": "s3://b/r"}
    assert first.advance(operator, "Rejected", **ending) == "Stop"
    assert first.advance(operator, "Staged") == "Proceed"
    assert [first.advance(operator, "Rejected", **ending) for _ in "12"] == ["Proceed"] * 2
    assert job.status().items() >= (ending | {"phase": "Failed", "attempt": 1}).items()
    wait_until(lambda: operator.metric('rankrun_items{state="Left"}') == 0)
    assert operator.metric('rankrun_items_finished_total{result="Succeeded"}') == 9


def test_a_finished_job_stays_finished_without_its_pods(start, space):
    operator = start()
    job = space.submit()
    pods = job.run(operator)
    pods[0].advance(operator, "Staged")
    pods[0].advance(operator, "Succeeded")
    status = job.status()
    operator.stop()
    for pod in pods:
        pod.delete(grace=0)
    start()
    space.settle()
    assert (job.status(), job.pods()) == (status, [])


def test_a_workers_failure_ends_the_job_and_shows_no_secret(operator, space):
    job = space.submit()
    first, _ = job.run(operator)
    message = "cannot read https://store.invalid/1.npy?X-Amz-Signature=hush"
    failure = {"reason": "BadInput", "message": message, "rank": 1}
    assert first.advance(operator, "Failed", failure=failure) == "Proceed"
    first.exit(1)
    assert job.status()["failure"] == {**failure, "message": message.split("?")[0]}
    assert job.condition("Failed")["reason"] == "BadInput"
    wait_until(lambda: ("Warning", "Failed") in job.events())
    events = json.dumps(space.call("GET", f"{space.core}/events"))
    for secret in ("hush", job.secret()["token"]):
        assert secret not in events + operator.text() + json.dumps(job.status())


@pytest.mark.slow
def test_a_pod_that_has_exited_keeps_its_log_and_one_that_lingers_is_removed(operator, space):
    job = space.submit()
    first, second = job.run(operator)
    first.exit(1)
    wait_until(lambda: second.name not in [pod.name for pod in job.pods()])
    assert [pod.name for pod in job.pods()] == [first.name]


LAST_WORDS = {"reason": "BadModule", "message": "no function f", "rank": 1}
ENDINGS = {
    "oom": (
        lambda pod: pod.exit(137, reason="OOMKilled"),
        {"reason": "OutOfMemory", "rank": 1, "exitCode": 137, "node": "node-1"},
    ),
    "last words": (lambda pod: pod.exit(1, message=json.dumps(LAST_WORDS)), LAST_WORDS),
    "crash": (lambda pod: pod.exit(139, reason="Error"), {"reason": "PodLost", "exitCode": 139}),
    "early exit": (lambda pod: pod.exit(0), {"reason": "EarlyExit", "exitCode": 0}),
    "evicted": (
        lambda pod: pod.set_status(phase="Failed", reason="Evicted", message="low on memory"),
        {"reason": "PodLost", "message": "the pod was stopped: Evicted: low on memory"},
    ),
    "deleted": (lambda pod: pod.delete(), {"reason": "PodLost", "node": "node-1"}),
    "deleted at once": (lambda pod: pod.delete(grace=0), {"reason": "PodLost", "node": "node-1"}),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_pods_end_becomes_the_jobs_failure(operator, space, ending):
    end, expected = ENDINGS[ending]
    job = space.submit()
    end(job.run(operator)[1])
    assert job.reaches("Failed")["failure"].items() >= expected.items()


def test_a_pod_lost_while_no_operator_ran_is_not_made_again(start, space):
    operator = start()
    job = space.submit()
    first, second = job.run(operator)
    operator.stop()
    second.delete(grace=0)
    start()
    failure = job.reaches("Failed")["failure"]
    assert (failure["reason"], failure["pod"]) == ("PodLost", second.name)
    assert {pod.name for pod in job.pods()} <= {first.name}


def test_suspending_ends_the_attempt_and_resuming_starts_another(operator, space):
    job = space.submit(suspend=True)
    assert "startTime" not in job.reaches("Suspended")
    assert job.pods() == []
    job.change(suspend=False)
    old = job.run(operator)
    job.change(suspend=True)
    wait_until(lambda: job.pods() == [])
    assert job.condition("Suspended")["status"] == "True"

    # The old pods are still terminating, as on a dead node.
    job.change(suspend=False)
    new = job.run(operator)
    assert not {pod.name for pod in old} & {pod.name for pod in new}
    assert old[0].locate(operator, "127.0.0.1:7000")["verdict"] == "Stop"
    assert old[0].advance(operator, "Staged", attempt=2) == "Stop"
    status = job.status()
    assert (status["phase"], status["attempt"], status["observedGeneration"]) == ("Running", 2, 4)
    assert job.condition("Suspended")["status"] == "False"


def test_the_active_deadline_can_be_set_on_a_running_job(operator, space):
    job = space.submit()
    job.run(operator)
    job.change(activeDeadlineSeconds=2)
    status = job.reaches("Failed")
    assert status["failure"]["reason"] == "DeadlineExceeded"
    assert seconds_between(status, "startTime", "completionTime") >= 2
    wait_until(lambda: [pod.spec.get("activeDeadlineSeconds") for pod in job.pods()] == [1, 1])


def test_the_start_deadline_counts_from_when_all_pods_have_a_node(operator, space):
    job = space.submit(startDeadlineSeconds=1)
    job.waits_for("Scheduling")
    job.schedule()
    status = job.reaches("Failed")
    assert status["failure"]["reason"] == "StartDeadlineExceeded"
    assert seconds_between(status, "scheduledTime", "completionTime") >= 1


def test_only_a_finished_job_expires(operator, space):
    running, ending = (space.submit(name, ttlSecondsAfterFinished=1) for name in "ab")
    running.run(operator)
    ending.run(operator)[0].exit(1)
    wait_until(lambda: not ending.exists())
    assert running.exists()


def test_all_that_a_job_made_is_left_to_the_garbage_collector(operator, space):
    job = space.submit()
    job.run(operator)
    space.call("DELETE", job.path)
    assert not job.exists()
    for plural, count in (("pods", 2), ("secrets", 1)):
        made = [item["metadata"] for item in space.call("GET", f"{space.core}/{plural}")["items"]]
        made = [meta for meta in made if meta["name"] != "rankrun-key"]
        assert [meta["ownerReferences"][0]["uid"] for meta in made] == [job.uid] * count
        assert not any("finalizers" in meta for meta in made)
    wait_until(lambda: operator.metric('rankrun_jobs{phase="Running"}') == 0)


def test_a_job_made_again_under_its_name_starts_clean(operator, space):
    old = space.submit()
    stale = old.run(operator)
    space.call("DELETE", old.path)
    new = space.submit()
    new.waits_for("Scheduling")
    assert new.secret()["token"] != old.secret()["token"]
    assert stale[0].advance(operator, "Failed") == "Stop"
    stale[1].exit(1)
    new.run(operator)
    assert new.status()["phase"] == "Running"


def test_a_jobs_token_is_useless_for_another(operator, space):
    one, other = space.submit("one"), space.submit("other")
    pod = one.run(operator)[0]
    other.all_pods()
    failed = {"attempt": 1, "milestone": "Failed"}
    with pytest.raises(ConnectionError, match="decrypt error"):
        pod.ask(operator, "/v1/progress", failed, token=other.secret()["token"])
    assert one.status()["phase"] == "Running"
