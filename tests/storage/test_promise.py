"""What a failed or superseded attempt leaves in storage, and what it can still do there."""

import json
import os
import re
import signal
import subprocess
import threading

import pytest

from support.http_server import HttpServer, answer, deliver
from support.jobs import PROBE, RANKRUN, manifest
from support.processes import BackgroundRun
from support.waiting import wait_until


@pytest.fixture
def relay(s3):
    with HttpServer(upstream=s3.endpoint) as running:
        yield running


@pytest.fixture
def spec(s3, bucket, relay):
    return {
        "module": PROBE,
        "function": "whoami",
        "ranks": 2,
        "outputs": [bucket + "/out{rank}"],
        "env": s3.env() | {"AWS_ENDPOINT_URL": relay.url},
    }


@pytest.mark.parametrize("pod", [0, 1])
def test_a_dead_pods_staging_is_swept_by_another(s3, bucket, relay, spec, tmp_path, pod):
    reached, released = relay.hold(f"PUT .*/out{pod}")
    with BackgroundRun(tmp_path, **spec) as run:
        assert reached.wait(120)
        assert f"out{pod}" in s3.uploads(bucket)
        # The other rank has staged too, so no request is on its way when the ranks are killed.
        wait_until(lambda: relay.matching(f"PUT .*/out{1 - pod}"))
        os.kill(run.generations()[0][pod], signal.SIGKILL)
        assert run.finish().failure["reason"] == "PodLost"
    released.set()
    assert (s3.uploads(bucket), s3.keys(bucket)) == ([], ["job.report.json.failure"])


@pytest.mark.parametrize(
    ("key", "items"), [("out1", None), ("job.report.json", None), ("out1-0", {"count": 1})]
)
def test_an_upload_is_swept_though_its_id_never_came(s3, bucket, relay, spec, tmp_path, key, items):
    if items:
        spec |= {"items": items | {"ranksEach": 2}, "outputs": [bucket + "/out{rank}-{item}"]}
    relay.inject(rf"POST .*/{key}\?uploads", deliver("stall"))
    with BackgroundRun(tmp_path, **spec) as run:
        wait_until(lambda: key in s3.uploads(bucket))
        run.process.send_signal(signal.SIGINT)
        if key == "job.report.json":
            run.wait_for_log("interrupt again")
            run.process.send_signal(signal.SIGINT)
        run.finish()
    assert s3.uploads(bucket) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_lets_publishing_finish(s3, bucket, relay, spec, tmp_path, number):
    s3.put(f"{bucket}/out1", b"old")
    reached, released = relay.hold(r"POST .*/out1\?uploadId")
    with BackgroundRun(tmp_path, **spec) as run:
        assert reached.wait(120)
        run.process.send_signal(number)
        run.wait_for_log("publishing first")
        released.set()
        run.finish().succeeded()
    assert s3.keys(bucket) == ["job.report.json", "out0", "out1"]
    assert s3.get(f"{bucket}/out1") != b"old"


def test_a_second_interrupt_stops_publishing_and_says_so(relay, spec, tmp_path):
    reached, released = relay.hold(r"POST .*/out1\?uploadId")
    with BackgroundRun(tmp_path, **spec) as run:
        assert reached.wait(120)
        run.process.send_signal(signal.SIGINT)
        run.wait_for_log("publishing first")
        run.process.send_signal(signal.SIGINT)
        failure = run.finish().failure
    released.set()
    assert failure["reason"] == "Interrupted"
    assert "some outputs may be replaced" in failure["message"]


def test_an_interrupted_run_does_not_restart_after_publishing_fails(relay, spec, tmp_path):
    reached, released = threading.Event(), threading.Event()

    def refuse_late(request, serve):
        reached.set()
        released.wait(120)
        return answer(507)(request, serve)

    relay.inject(r"POST .*/out1\?uploadId", refuse_late)
    with BackgroundRun(tmp_path, backoffLimit=3, **spec) as run:
        assert reached.wait(120)
        run.process.send_signal(signal.SIGINT)
        run.wait_for_log("publishing first")
        released.set()
        assert run.finish().failure["reason"] == "Interrupted"


def test_an_interrupt_while_publishing_stops_the_manifests_next_job(relay, spec, tmp_path):
    jobs = [manifest(**spec), manifest("next", command=["sleep", "600"])]
    (tmp_path / "two.yaml").write_text("\n---\n".join(map(json.dumps, jobs)))
    reached, released = relay.hold(r"POST .*/out1\?uploadId")
    command = [RANKRUN, "run", tmp_path / "two.yaml"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert reached.wait(120)
        process.send_signal(signal.SIGINT)
        assert any("publishing first" in line for line in process.stderr)
        released.set()
        assert re.search("next.*Interrupted", process.stderr.read())
    assert process.returncode == 1


def test_an_upload_whose_opening_was_not_answered_goes_too(s3, bucket, relay, spec, tmp_path):
    relay.inject(r"POST .*out1\?uploads", deliver("drop"))
    with BackgroundRun(tmp_path, **spec) as run:
        run.finish().succeeded()
    assert len(relay.matching(r"POST .*out1\?uploads")) == 2
    assert s3.uploads(bucket) == []


def test_the_old_report_goes_before_the_new_one_or_any_output_comes(
    s3, bucket, relay, spec, tmp_path
):
    s3.put(f"{bucket}/job.report.json", b"old")
    with BackgroundRun(tmp_path, **spec) as run:
        run.finish().succeeded()
    steps = ["DELETE .*json", r"POST .*json\?uploads", "POST .*out.*Id=", "POST .*json.*Id="]
    times = [request.time for step in steps for request in relay.matching(step)]
    assert (len(times), times) == (5, sorted(times))
    assert json.loads(s3.get(f"{bucket}/job.report.json"))["attempt"] == 1


def test_a_rank_held_up_after_its_grant_spares_a_newer_report(s3, bucket, relay, spec, tmp_path):
    def replace(_request, serve):
        s3.put(f"{bucket}/job.report.json", b"newer")
        return serve()

    s3.put(f"{bucket}/job.report.json", b"old")
    relay.inject("HEAD .*json", replace, after=1)
    reached, released = relay.hold(r"POST .*json\?uploads")
    with BackgroundRun(tmp_path, **spec) as run:
        assert reached.wait(120)
        assert s3.get(f"{bucket}/job.report.json") == b"newer"
        released.set()
        run.finish()
