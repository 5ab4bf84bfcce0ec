"""What a job that succeeds gives its user."""

import hashlib
import json
import subprocess

import numpy as np
import pytest

from support import BUILD, ROOT
from support.jobs import ALLREDUCE, PROBE, read_shard, run_job, write_shard

SHARDS = {"inputs": ["in/{rank}.npy"], "outputs": ["out/{rank}.npy"]}


@pytest.mark.parametrize(("ranks", "per_pod"), [(1, 1), (4, 1), (4, 2), (5, 3), (3, 8)])
def test_every_rank_gets_the_sum(tmp_path, ranks, per_pod):
    shards = np.random.default_rng(ranks).integers(-1000, 1000, (ranks, 7, 33))
    for rank, shard in enumerate(shards):
        write_shard(tmp_path / f"in/{rank}.npy", shard)

    run_job(tmp_path, module=ALLREDUCE, ranks=ranks, ranksPerPod=per_pod, **SHARDS).succeeded()

    for rank in range(ranks):
        np.testing.assert_array_equal(np.load(tmp_path / f"out/{rank}.npy"), shards.sum(axis=0))
    assert len(list((tmp_path / "out").iterdir())) == ranks + 1


def test_ranks_know_their_places(tmp_path):
    run_job(
        tmp_path, module=PROBE, function="whoami", ranks=5, ranksPerPod=2, outputs=["{rank:03}.npy"]
    ).succeeded()

    facts = [np.load(tmp_path / f"{rank:03}.npy").tolist() for rank in range(5)]
    assert [each[:5] for each in facts] == [
        [0, 5, 0, 2, 1],
        [1, 5, 1, 2, 1],
        [2, 5, 0, 2, 1],
        [3, 5, 1, 2, 1],
        [4, 5, 0, 1, 1],
    ]
    assert len({each[5] for each in facts}) == 5


def test_a_function_that_works_in_place_leaves_its_input_file_alone(tmp_path):
    write_shard(tmp_path / "in/0.npy", np.float32([1, 2]))
    run_job(tmp_path, module=PROBE, function="in_place", **SHARDS).succeeded()
    assert np.load(tmp_path / "out/0.npy").tolist() == [2, 3]
    assert np.load(tmp_path / "in/0.npy").tolist() == [1, 2]


def test_status_and_report(tmp_path):
    tensors = [np.zeros((2, 3), np.float16), np.int64(4)]
    for rank in range(2):
        write_shard(tmp_path / f"in/{rank}.npy", *tensors)
    digest = hashlib.sha256(PROBE.read_bytes()).hexdigest()

    status = (
        run_job(tmp_path, module=PROBE, moduleSha256=digest, function="identity", ranks=2, **SHARDS)
        .succeeded()
        .status
    )

    holding = {each["type"] for each in status["conditions"] if each["status"] == "True"}
    assert holding == {"Complete", "Finished"}
    assert status["attempt"] == 1
    stages = {"meet", "fetch", "load", "call", "upload"}
    assert status["timings"].keys() == stages | {"start", "publish", "total"}
    assert status["report"] == str(tmp_path / "out/job.report.json")

    report = json.loads((tmp_path / "out/job.report.json").read_text())
    assert (report["formatVersion"], report["job"]["name"], report["attempt"]) == (1, "job", 1)
    assert report["module"] == {"uri": str(PROBE), "sha256": digest}
    assert report["transport"].startswith("mpich")
    for rank in range(2):
        output, path = report["outputs"][rank], tmp_path / f"out/{rank}.npy"
        assert (output["uri"], output["size"]) == (str(path), path.stat().st_size)
        assert output["tensors"] == [
            {"dtype": "float16", "shape": [2, 3]},
            {"dtype": "int64", "shape": []},
        ]
        assert report["ranks"][rank]["device"] == "cpu"
        assert report["ranks"][rank]["timings"].keys() == stages


def test_a_second_run_replaces_outputs_and_report(tmp_path):
    uids = set()
    for value in (1, 2):
        write_shard(tmp_path / "in/0.npy", np.int32([value]))
        run_job(tmp_path, module=ALLREDUCE, **SHARDS).succeeded()
        assert np.load(tmp_path / "out/0.npy").tolist() == [value]
        uids.add(json.loads((tmp_path / "out/job.report.json").read_text())["job"]["uid"])
    assert len(uids) == 2


def test_a_job_without_outputs_has_no_report(tmp_path):
    run = run_job(tmp_path, module=PROBE, function="print", ranks=2).succeeded()
    assert "report" not in run.status
    for rank in range(2):
        assert f"[rank {rank}] stdout of rank {rank}\n" in run.stderr
        assert f"[rank {rank}] stderr of rank {rank}\n" in run.stderr


def read_variable(folder, name, **env):
    spec = {"module": PROBE, "function": "env_value", "outputs": ["value.npy"]}
    return run_job(folder, env={"PROBE_NAME": name, **env}, **spec)


def test_env_reaches_the_rank_as_written(tmp_path):
    text = "$(HOME) $$ `id` {rank} 'é'\n\"%s\""
    read_variable(tmp_path, "TEXT", TEXT=text).succeeded()
    assert read_shard(tmp_path / "value.npy")[0].tobytes().decode() == text


@pytest.mark.parametrize("name", ["RANKRUN_TOKEN", "PMI_SIZE"])
def test_a_module_does_not_see(tmp_path, name):
    assert f"{name} is not set" in read_variable(tmp_path, name).failure["message"]


@pytest.mark.skipif(BUILD != ROOT / "build", reason="the example names the default build folder")
def test_the_demo_shows_the_loop_and_the_sum():
    demo = subprocess.run([ROOT / "dev", "demo"], capture_output=True, text=True, check=True)
    by_rank, edited, broken, mapped, *shards = demo.stdout.splitlines()
    assert by_rank.count("[3., 2.]") == 4
    assert "[24. 32.]" in edited
    assert "rank 2 raised ZeroDivisionError" in broken
    assert mapped.endswith("[1.0, 2.0, 3.0, 4.0]")
    assert [line.partition(" -> ")[2] for line in shards] == ["[10. 20. 30. 40.]"] * 4
    assert f"report: {BUILD}/examples/out/allreduce.report.json" in demo.stderr
