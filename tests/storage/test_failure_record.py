"""What a failed job leaves beside its report."""

import json

import pytest

from support.jobs import run_job

RECORD = "out/job.report.json.failure"
WRITE = 'echo good > "$RANKRUN_OUTPUT"'
ALL_SPEAK = """echo "step $RANK at https://u:secret@host/x"; touch up$RANK
until [ -e up0 -a -e up1 -a -e up2 ]; do sleep 0.01; done"""


@pytest.fixture
def run(tmp_path, store):
    def run(script, **spec):
        output = store.uri("out/{item}" if "items" in spec else "out/{rank}")
        defaults = {"ranks": 3, "outputs": [output], "env": store.environ}
        return run_job(tmp_path, command=["sh", "-c", script], **defaults | spec)

    return run


@pytest.mark.parametrize(
    ("ending", "spec", "reason"),
    [
        ("[ $RANK != 2 ] || exit 4", {}, "FunctionError"),
        ("true", {"activeDeadlineSeconds": 4}, "DeadlineExceeded"),
    ],
)
def test_the_cause_and_all_last_lines_lie_beside_the_last_success(store, run, ending, spec, reason):
    run(WRITE).succeeded()
    before = {name: store.get(name) for name in store.names()}
    failure = run(f"{ALL_SPEAK}; {ending}; sleep 600", **spec).failure

    record = json.loads(store.get(RECORD))
    assert (record["job"]["name"], record["failure"]) == ("job", failure)
    assert failure["reason"] == reason
    assert record["ranks"] == [
        {"rank": rank, "lastLines": f"step {rank} at https://host/x"} for rank in range(3)
    ]
    assert {name: store.get(name) for name in store.names() - {RECORD}} == before


@pytest.mark.parametrize("spec", [{}, {"items": {"count": 2}}])
def test_the_next_report_takes_the_record_away(store, run, spec):
    assert run("exit 1").code == 1
    assert RECORD in store.names()
    run(WRITE, **spec).succeeded()
    assert RECORD not in store.names()


def test_a_failure_that_a_restart_mends_or_a_report_tells_leaves_no_record(store, run):
    run(f"[ $RANKRUN_ATTEMPT = 2 ] && {WRITE}", backoffLimit=1).succeeded()
    assert run("exit 1", items={"count": 1}).status["report"]
    assert RECORD not in store.names()


def test_a_job_whose_ranks_cannot_start_is_recorded(tmp_path):
    env = {"RANKRUN_PYTHON": "absent"}
    failure = run_job(tmp_path, module="m.py", outputs=["out/0.npy"], env=env).failure
    assert json.loads((tmp_path / RECORD).read_text())["failure"] == failure


def test_the_second_pod_records_the_loss_of_the_first(store, run):
    supervisor = "$(cut -d' ' -f4 /proc/$(cut -d' ' -f4 /proc/$PPID/stat)/stat)"
    failure = run(f"{ALL_SPEAK}; [ $RANK != 0 ] || kill -9 {supervisor}; sleep 600").failure
    record = json.loads(store.get(RECORD))
    assert (record["failure"], failure["reason"]) == (failure, "PodLost")
    assert [each["rank"] for each in record["ranks"]] == [1]
