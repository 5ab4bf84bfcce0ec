"""The README's job and the CUDA example, with two ranks on one device."""

import json

import numpy as np
import pytest
import yaml

from support import BUILD, ROOT
from support.jobs import run_job

EXAMPLES = ROOT / "manifests/examples"
SHARDS = [BUILD / f"examples/in/{rank}.npy" for rank in range(2)]


def run_example(folder, name, **changes):
    """Returns each rank's output, and the report."""
    text = (EXAMPLES / f"{name}.yaml").read_text().replace("../../build", str(BUILD))
    spec = yaml.safe_load(text)["spec"] | {"ranks": 2, "outputs": ["{rank}.npy"]} | changes
    run_job(folder, **spec).succeeded()
    report = json.loads((folder / "job.report.json").read_text())
    return [np.load(folder / f"{rank}.npy") for rank in range(2)], report


def test_the_readmes_job_sums_the_shards(tmp_path, device, one_gpu):
    outputs, report = run_example(tmp_path, "allreduce", device=device, env=one_gpu)
    np.testing.assert_array_equal(outputs, [sum(map(np.load, SHARDS))] * 2)
    library, place = {"cpu": ("mpich", "cpu"), "cuda": ("nccl", "cuda:0")}[device]
    assert report["transport"].split()[0] == library
    assert [rank["device"].split()[0] for rank in report["ranks"]] == [place] * 2


@pytest.mark.usefixtures("gpus")
def test_the_cuda_example_sums_squares(tmp_path, one_gpu):
    outputs, _ = run_example(tmp_path, "sum-of-squares", env=one_gpu)
    np.testing.assert_array_equal(outputs, [sum(np.load(shard) ** 2 for shard in SHARDS)] * 2)
