"""`kubectl rankrun run`: from local files to local results."""

import json
import shutil
import signal
from contextlib import contextmanager

import numpy as np
import pytest

from cluster.support.cluster import eventually
from support.jobs import ALLREDUCE, PROBE, write_manifest, write_shard

SUM = [
    "--module=allreduce.so",
    "--ranks=2",
    "--inputs=in put/{rank}.npy",
    "--outputs=out/{rank}.npy",
]


@pytest.fixture
def staging(namespace):
    return f"--staging={namespace.uri('staging')}"


@pytest.fixture
def shards(tmp_path, rng):
    shutil.copy(ALLREDUCE, tmp_path)
    arrays = rng.integers(-1000, 1000, (2, 5))
    for rank, array in enumerate(arrays):
        write_shard(tmp_path / f"in put/{rank}.npy", array)
    return arrays


def assert_summed(folder, shards):
    results = [np.load(folder / f"out/{rank}.npy") for rank in range(2)]
    np.testing.assert_array_equal(results, [shards.sum(axis=0)] * 2)


def assert_nothing_is_left(namespace):
    assert namespace.files("staging") == []
    assert namespace.cluster.s3.uploads(f"s3://{namespace.name}") == []
    eventually(lambda: not namespace.get("rankjobs,pods,secrets")["items"], "the job to go")


def test_flags_run_local_files_and_the_staging_is_remembered(namespace, plugin, shards, staging):
    assert "--staging takes s3://" in plugin("run", *SUM, "--staging=here", code=2).stderr
    told = plugin("run", *SUM, staging).stderr
    for step in ("uploading 3 files", "all ranks have met", "checked 2 outputs", "SECONDS"):
        assert step in told
    assert_summed(plugin.folder, shards)
    assert_nothing_is_left(namespace)

    shutil.rmtree(plugin.folder / "out")
    status = plugin.json("run", *SUM, "--benchmark", "--repeat=3")
    assert status["benchmark"]["median"] > 0
    assert_summed(plugin.folder, shards)
    # The report describes the files here, so they can be checked again.
    assert len(plugin.json("fetch", f"--report={status['report']}", "--to=copy")["files"]) == 2
    assert "to s3://" in plugin("run", *SUM).stderr
    for flags in ["--staging=none"], []:
        assert "to the pods" in plugin("run", *SUM, *flags).stderr


def test_a_manifests_paths_start_at_its_folder_and_replace_runs_it_again(
    namespace, plugin, shards, staging
):
    (plugin.folder / "jobs").mkdir()
    paths = {"inputs": ["../in put/{rank}.npy"], "outputs": ["../out/{rank}.npy"]}
    path = write_manifest(
        plugin.folder / "jobs", module=namespace.upload(ALLREDUCE), ranks=2, **paths
    )
    plugin("run", path, staging, "--keep")
    first = namespace.get("rankjob/job")["metadata"]["uid"]
    assert "--replace" in plugin("run", path, code=2).stderr

    shutil.rmtree(plugin.folder / "out")
    plugin("run", "-f", path, "--replace", "--keep")
    assert namespace.get("rankjob/job")["metadata"]["uid"] != first
    assert_summed(plugin.folder, shards)


def test_a_failure_is_the_exit_code_and_leaves_old_results(namespace, plugin, staging):
    (plugin.folder / "0.npy").write_text("earlier")
    fault = [
        "--function=fail",
        "--env=PROBE_RANK=1",
        "--env=PROBE_FAULT=throw",
        "--backoff-limit=0",
    ]
    done = plugin(
        "run",
        f"--module={PROBE}",
        *fault,
        "--outputs",
        "0.npy",
        "1.npy",
        staging,
        "--junit=j.xml",
        "-o",
        "json",
        code=1,
    )
    assert json.loads(done.stdout)["failure"]["rank"] == 1
    assert "the probe was asked to throw" in done.stderr
    assert "the probe was asked to throw" in (plugin.folder / "j.xml").read_text()
    assert (plugin.folder / "0.npy").read_text() == "earlier"
    [record] = plugin.folder.glob("*.report.json.failure")
    assert "the probe was asked to throw" in record.read_text()
    assert_nothing_is_left(namespace)


def test_junit_has_a_case_for_each_item_and_needs_a_report_for_that(plugin, staging):
    spec = {"module": PROBE, "function": "whoami", "items": {"count": 3}}
    path = write_manifest(plugin.folder, **spec)
    assert "set spec.report" in plugin("run", path, staging, "--junit=j.xml", code=2).stderr

    path = write_manifest(plugin.folder, report="report.json", **spec)
    plugin("run", path, staging, "--junit=j.xml")
    assert 'tests="3" failures="0" errors="0" skipped="0"' in (plugin.folder / "j.xml").read_text()


def test_a_command_gets_its_files_and_its_words_as_they_are(plugin, staging):
    (plugin.folder / "show.py").write_text("import sys; print(sys.argv[1:])")
    done = plugin(
        "run", "--file=show.py", staging, "--", "python", "show.py", "$(HOME) é", "--keep"
    )
    assert "[rank 0] ['$(HOME) é', '--keep']" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_cleans_up(namespace, plugin, staging, number):
    sleep = [f"--module={PROBE}", "--function=sleep", "--env=PROBE_SECONDS=600", "--outputs=o.npy"]
    with plugin.started("run", *sleep, staging) as process:
        assert any("all ranks have met" in line for line in process.stderr)
        assert namespace.files("staging") != []
        process.send_signal(number)
        assert "interrupted" in process.stderr.read()
        assert process.wait() == 1
    assert_nothing_is_left(namespace)


@contextmanager
def with_two_items_done(namespace, plugin, staging):
    script = '[ $RANKRUN_ITEM != 2 ] || sleep 600; printf $RANKRUN_ITEM >"$RANKRUN_OUTPUT"'
    spec = {"command": ["sh", "-c", script], "items": {"count": 3}, "outputs": ["out/{item}"]}
    with plugin.started("run", write_manifest(plugin.folder, **spec), staging) as process:
        eventually(lambda: len(outputs_in_staging(namespace)) == 2, "two items")
        yield process


def outputs_in_staging(namespace):
    return [key for key in namespace.files("staging") if key.endswith(("/0/0", "/0/1"))]


@pytest.mark.parametrize("end", ["interrupt", "delete"])
def test_finished_items_are_downloaded_when_the_job_is_stopped(namespace, plugin, staging, end):
    (plugin.folder / "out").mkdir()
    (plugin.folder / "out/job.report.json").write_text("of an earlier job")
    with with_two_items_done(namespace, plugin, staging) as process:
        if end == "interrupt":
            process.send_signal(signal.SIGINT)
        else:
            namespace.kubectl("delete", "rankjob/job", "--cascade=foreground", "--wait=false")
        assert "downloaded 2 outputs" in process.stderr.read()
        assert process.wait() == 1
    files = {file.name: file.read_text() for file in (plugin.folder / "out").iterdir()}
    assert files == {"0": "0", "1": "1"}
    assert_nothing_is_left(namespace)


def test_a_deadline_keeps_the_logs_and_fetch_tells_of_it(namespace, plugin):
    report = namespace.uri("out/job.report.json")
    spec = {"ranks": 2, "outputs": [namespace.uri("out/{rank}")]}
    namespace.submit(command=["sh", "-c", 'echo >"$RANKRUN_OUTPUT"'], **spec).succeeded()
    namespace.kubectl("delete", "rankjob/job")
    job = namespace.submit(command=["sh", "-c", "echo step 4$RANK; sleep 600"], **spec)
    eventually(lambda: job.logs().count("step 4") == 2, "the ranks' output")
    job.patch(activeDeadlineSeconds=1)
    job.wait_for_pods(["Failed"] * 2)

    assert "[rank 1] step 41" in plugin("logs", "job").stdout
    record = json.loads(namespace.read("out/job.report.json.failure"))
    assert [each["lastLines"] for each in record["ranks"]] == ["step 40", "step 41"]
    fetched = plugin("fetch", f"--report={report}")
    assert "DeadlineExceeded" in fetched.stderr
    assert (plugin.folder / "1").read_text() == "\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([*SUM[:1], "--inputs=absent.npy"], "absent.npy"),
        ([*SUM[:1], "--ranks=0"], "spec.ranks: must be at least 1"),
        ([*SUM[:1], "--inputs=a.npy", "--outputs=./a.npy"], "is both the output"),
        (["job.yaml", "--ranks=2"], "excludes --ranks"),
        ([], "A manifest, --module or a command"),
    ],
)
def test_a_wrong_job_is_refused_before_any_upload(
    namespace, plugin, shards, staging, arguments, cause
):
    assert cause in plugin("run", *arguments, staging, code=2).stderr
    assert_nothing_is_left(namespace)
