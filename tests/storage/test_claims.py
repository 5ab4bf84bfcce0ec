"""Jobs that have the same outputs write them one at a time."""

import os
import re
import signal
import time
from contextlib import ExitStack
from math import inf

import pytest

from support.http_server import answer
from support.processes import BackgroundRun
from support.waiting import wait_until

WRITE = 'printf $WHO > "$RANKRUN_OUTPUT"'
ITEMS = {"items": {"count": 3}, "ranks": 1}
LAST_ITEM_WAITS = "[ $RANKRUN_ITEM != 2 ] || until [ -e go ]; do sleep 0.01; done"


@pytest.fixture
def start(tmp_path):
    """Starts a job, in a folder of its name, that writes its name to out/0, out/1 and out/2."""

    def start(store, name, before="true", **spec):
        (tmp_path / name).mkdir()
        output = "out/{item}" if "items" in spec else "out/{rank}"
        defaults = {
            "command": ["sh", "-c", f"{before} && {WRITE}"],
            "ranks": 3,
            "outputs": [store.uri(output)],
            "env": store.environ | {"WHO": name},
        }
        return runs.enter_context(BackgroundRun(tmp_path / name, name=name, **defaults | spec))

    with ExitStack() as runs:
        yield start


def written(store):
    return b"".join(store.get(f"out/{index}") for index in range(3)).decode()


def claims(store):
    return [name for name in store.names() if ".rankrun." in name or ".claim/" in name]


def await_record(store, name):
    """Until the job has recorded its first two items."""

    def has_both():
        files = [each for each in store.names() if f"{name}.report.json.items-" in each]
        return b'"index":1' in b"".join(map(store.get, files))

    wait_until(has_both)


def kill(run):
    """As a power cut would: no process gets to clean up."""
    pids = [run.process.pid, *(pid for level in run.generations() for pid in level)]
    for number in signal.SIGSTOP, signal.SIGKILL:
        for pid in pids:
            try:
                os.kill(pid, number)
            except ProcessLookupError:
                continue


def test_jobs_that_end_together_leave_the_outputs_of_one(store, start, tmp_path):
    gate = "touch ready$RANK && until [ -e ../go ]; do sleep 0.01; done"
    runs = [start(store, name, gate) for name in "abcd"]
    wait_until(lambda: len(list(tmp_path.glob("*/ready*"))) == 12)
    (tmp_path / "go").touch()
    for run in runs:
        run.finish().succeeded()
    assert written(store) in ("aaa", "bbb", "ccc", "ddd")
    assert claims(store) == []


def test_a_restarted_job_waits_and_spares_the_uploads_of_the_first(remote, start):
    reached, released = remote.relay.hold(r"POST .*/out/1\?uploadId")
    first = start(remote, "a")
    assert reached.wait(120)
    second = start(remote, "b", "[ $RANKRUN_ATTEMPT = 2 ]", backoffLimit=1)
    second.wait_for_log("waiting: the job a (UID ")
    released.set()
    first.finish().succeeded()
    second.finish().succeeded()
    assert (written(remote), claims(remote)) == ("bbb", [])


def test_a_job_with_items_gives_up_and_names_the_first(store, start, tmp_path):
    first = start(store, "a", LAST_ITEM_WAITS, **ITEMS)
    await_record(store, "a")
    items = {"items": {"names": ["2", "1", "0"]}, "ranks": 1}
    failure = start(store, "b", startDeadlineSeconds=10, **items).finish().failure
    assert failure["reason"] == "StorageError"
    cause = rf"the job a \(UID \w+\) is writing {re.escape(store.uri('out/0'))}; "
    assert re.match(cause, failure["message"])
    (tmp_path / "a/go").touch()
    first.finish().succeeded()
    assert (written(store), claims(store)) == ("aaa", [])


def test_other_outputs_in_the_same_folder_are_free(store, start):
    start(store, "a", LAST_ITEM_WAITS, **ITEMS)
    await_record(store, "a")
    run = start(store, "b", items={"names": ["x", "y"]}, ranks=1).finish().succeeded()
    assert "waiting" not in run.stderr


def test_an_interrupted_job_holds_nobody_up(store, start):
    first = start(store, "a", LAST_ITEM_WAITS, **ITEMS)
    await_record(store, "a")
    first.process.terminate()
    first.finish()
    assert "waiting" not in start(store, "b").finish().succeeded().stderr
    assert (written(store), claims(store)) == ("bbb", [])


def test_a_job_that_died_is_ousted_and_one_that_lives_is_not(folder, start):
    first = start(folder, "a", LAST_ITEM_WAITS, **ITEMS)
    await_record(folder, "a")

    def age(names):
        for name in names:
            os.utime(folder.path / name, (time.time() - 3600,) * 2)

    wait_until(lambda: len(claims(folder)) == 2)
    age(name for name in claims(folder) if not name.endswith("_beat"))
    second = start(folder, "b")
    second.wait_for_log("waiting: the job a ")
    kill(first)
    age(name for name in claims(folder) if "__a" in name)
    second.finish().succeeded()
    assert (written(folder), claims(folder)) == ("bbb", [])


@pytest.mark.parametrize("spec", [{}, ITEMS])
def test_a_job_that_was_cut_off_cannot_publish_over_its_successor(remote, start, s3, spec):
    """Its request to publish arrives after the next job has ended."""
    remote.relay.inject("PUT .*__a_beat", answer(507), times=inf)
    reached, released = remote.relay.hold(r"POST .*/out/1\?uploadId")
    slow = remote.environ | {"WHO": "a", "RANKRUN_STORAGE_TIMEOUT_SECONDS": 600}
    first = start(remote, "a", env=slow, **spec)
    assert reached.wait(120)
    start(remote, "b", **spec).finish().succeeded()
    released.set()
    assert first.finish().failure["reason"] == "StorageError"
    assert (written(remote), claims(remote)) == ("bbb", [])
    assert "out/a.report.json" not in remote.names()


def test_a_job_that_lost_its_claim_while_staging_publishes_nothing(remote, start):
    def oust(_request, serve):
        for name in claims(remote):
            remote.client.delete(remote.uri(name))
        return serve()

    remote.relay.inject("PUT .*/out/1", oust)
    assert "has taken over the outputs" in start(remote, "a").finish().failure["message"]
    assert remote.names() == {"out/a.report.json.failure"}


@pytest.mark.parametrize("intervenes", [False, True])
def test_items_are_done_again_only_if_another_job_came_between(folder, start, tmp_path, intervenes):
    before = "echo $RANKRUN_ITEM >> calls; [ $RANKRUN_ITEM$RANKRUN_ATTEMPT != 21 ] || sleep 600"
    first = start(folder, "a", before, backoffLimit=1, **ITEMS)
    await_record(folder, "a")
    [supervisor] = first.generations()[0]
    first.process.send_signal(signal.SIGSTOP)  # So the next attempt has to wait.
    os.kill(supervisor, signal.SIGTERM)
    wait_until(lambda: any(name.endswith("_idle") for name in claims(folder)))
    if intervenes:
        start(folder, "b").finish().succeeded()
    first.process.send_signal(signal.SIGCONT)
    assert first.finish().succeeded().status["attempt"] == 2
    assert (written(folder), claims(folder)) == ("aaa", [])
    assert (tmp_path / "a/calls").read_text().count("0") == 1 + intervenes


def test_a_record_from_before_there_were_claims_is_read(folder, start, tmp_path):
    before = "echo $RANKRUN_ITEM >> calls; [ $RANKRUN_ITEM$RANKRUN_ATTEMPT != 21 ] || sleep 600"
    first = start(folder, "a", before, backoffLimit=1, **ITEMS)
    await_record(folder, "a")
    for name in folder.names():
        if ".items-" in name:
            text, count = re.subn(rb',"term":"\w+"', b"", folder.get(name))
            assert count == 1
            folder.put(name, text)
    for name in claims(folder):
        (folder.path / name).unlink()
    os.kill(first.generations()[0][0], signal.SIGKILL)
    assert first.finish().succeeded().status["attempt"] == 2
    assert (tmp_path / "a/calls").read_text().count("0") == 1


@pytest.mark.parametrize("spec", [{}, ITEMS])
@pytest.mark.parametrize("denied", ["DELETE", "PUT"])
def test_without_rights_beside_the_outputs_the_claim_is_beside_the_report(
    remote, start, spec, denied
):
    refusal = answer(403, b"<Error><Code>AccessDenied</Code></Error>")
    remote.relay.inject(rf"{denied} .*/\.rankrun\.", refusal, times=inf)
    start(remote, "a", **spec).finish().succeeded()
    assert remote.relay.matching(r"PUT .*/out/a\.report\.json\.claim/")
    assert (written(remote), claims(remote)) == ("aaa", [])


def test_a_job_that_can_claim_nowhere_runs_and_says_so(remote, start):
    refusal = answer(403, b"<Error><Code>AccessDenied</Code></Error>")
    remote.relay.inject("GET .*list-type", refusal, times=inf)
    run = start(remote, "a").finish().succeeded()
    assert f"other jobs were not kept out: cannot claim {remote.uri('out/')}" in run.stderr
    assert written(remote) == "aaa"
