"""spec.benchmark. A sleep gives the only bounds on time here, and they are lower bounds."""

import json

import numpy as np
import pytest

from support.jobs import ALLREDUCE, PROBE, run_job, write_shard

SHARDS = {"inputs": ["in/{rank}.npy"], "outputs": ["out/{rank}.npy"]}


def test_the_figures_are_those_of_the_slowest_rank(tmp_path):
    benchmark = {"number": 2, "repeat": 4, "minRepeatMs": 0}
    run = run_job(
        tmp_path,
        module=PROBE,
        function="sleep",
        env={"PROBE_SECONDS": 0.005},
        ranks=3,
        benchmark=benchmark,
        report="report.json",
    ).succeeded()

    figures = run.status["benchmark"]
    samples = np.array(figures.pop("samples"))
    assert samples.shape == (3, 4)
    assert samples.min() >= 0.005
    slowest = samples.mean(axis=1).argmax()
    names = ("mean", "median", "min", "max", "std")
    expected = {name: getattr(np, name)(samples[slowest]) for name in names}
    assert figures == pytest.approx({"rank": slowest, "number": 2, **expected})
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["benchmark"] == figures
    assert [rank["samples"] for rank in report["ranks"]] == samples.tolist()
    assert "one call on the slowest rank" in run.stderr


def test_calls_are_one_for_the_outputs_one_to_warm_up_and_the_samples(tmp_path):
    benchmark = {"number": 5, "repeat": 3, "minRepeatMs": 0}
    run = run_job(tmp_path, module=PROBE, function="print", benchmark=benchmark).succeeded()
    assert run.stderr.count("stdout of rank 0") == 1 + 1 + 5 * 3


def test_ranks_agree_on_a_number_that_fills_the_least_time(tmp_path):
    for rank in range(3):
        write_shard(tmp_path / f"in/{rank}.npy", np.int32([rank + 1]))

    run = run_job(tmp_path, module=ALLREDUCE, ranks=3, benchmark={}, **SHARDS).succeeded()

    figures = run.status["benchmark"]
    assert figures["number"] * figures["mean"] >= 0.0999
    assert np.load(tmp_path / "out/2.npy").tolist() == [6]


def test_a_function_that_works_in_place_gives_the_outputs_of_one_call(tmp_path):
    write_shard(tmp_path / "in/0.npy", np.float32([1, 2]))
    benchmark = {"repeat": 2, "minRepeatMs": 1}
    run_job(tmp_path, module=PROBE, function="in_place", benchmark=benchmark, **SHARDS).succeeded()
    assert np.load(tmp_path / "out/0.npy").tolist() == [2, 3]


def test_many_samples_with_the_cache_flushed(tmp_path):
    write_shard(tmp_path / "in/0.npy", np.ones(3), np.ones(1001), np.ones(0))
    benchmark = {"repeat": 10_000, "number": 1, "minRepeatMs": 0, "flushCpuCache": True}
    run = run_job(tmp_path, module=PROBE, function="identity", benchmark=benchmark, **SHARDS)
    assert len(run.succeeded().status["benchmark"]["samples"][0]) == 10_000
