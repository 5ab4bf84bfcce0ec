"""Each runtime, and commands, in the image that the operator picks and across both nodes."""

import json
import secrets
import zipfile

import numpy as np
import pytest
import yaml

from cluster.support.cluster import NODES, run
from cluster.support.namespace import Namespace
from support import BUILD, ROOT
from support.jobs import ALLREDUCE

IN, OUT = "in/{rank}.npy", "out/{rank}.npy"

# The image, and the outputs of all ranks from their shards.
EXAMPLES = {
    "iree": ("worker-iree", lambda x: x / x.sum(axis=0)),
    "python": ("worker-python", lambda x: (x - x.mean()) / x.std()),
    "tvm": ("worker", lambda x: np.exp(x) / np.exp(x).sum()),
    "xla": ("worker-xla", lambda x: x / x.sum()),
}

TRAIN = """
import os
import numpy as np
import torch
import torch._dynamo  # With `del` below, lets Gloo's threads end: see docs/runtimes/programs.md.

torch.distributed.init_process_group()
model = torch.nn.Linear(3, 1, bias=False, dtype=torch.float64)
torch.nn.init.ones_(model.weight)
parallel = torch.nn.parallel.DistributedDataParallel(model)
parallel(torch.from_numpy(np.load(os.environ["RANKRUN_INPUT"]))).square().mean().backward()
torch.optim.SGD(model.parameters(), lr=0.1).step()
with open(os.environ["RANKRUN_OUTPUT"], "wb") as output:
    np.save(output, model.weight.detach().numpy()[0])
del parallel
torch.distributed.destroy_process_group()
"""

FRAMEWORKS = """
import numpy as np
import rankrun

def main(x):
    from mpi4py import MPI
    rankrun.init_jax()
    from jax.experimental.multihost_utils import process_allgather
    return np.stack([MPI.COMM_WORLD.allreduce(x), process_allgather(x).sum(axis=0)])
"""


def ran_on_both_nodes(job, variant):
    status = job.succeeded()
    pods = [pod["spec"] for pod in job.pods()]
    assert sorted({pod["nodeName"] for pod in pods}) == NODES
    images = {pod["containers"][0]["image"].partition(":")[0] for pod in pods}
    assert images == {f"localhost/rankrun-{variant}"}
    return status


@pytest.mark.parametrize("runtime", EXAMPLES)
def test_the_example_runs_with_its_files_on_s3(namespace, rng, runtime):
    run(ROOT / "dev", "build", "framework_examples")
    variant, expected = EXAMPLES[runtime]
    folder = ROOT / "manifests/examples" / runtime
    spec = yaml.safe_load((folder / "job.yaml").read_text())["spec"]
    module = (folder / spec["module"]).resolve().relative_to(ROOT / "build")
    shards = rng.uniform(1, 2, (spec["ranks"], 4)).astype(np.float32)
    spec |= {
        "module": namespace.upload(BUILD / module),
        "inputs": namespace.write_shards(IN, shards),
        "outputs": [namespace.uri(OUT)],
    }
    ran_on_both_nodes(namespace.submit(**spec), variant)
    outputs = np.array(namespace.read_shards(OUT, spec["ranks"]))
    np.testing.assert_allclose(outputs, expected(shards), rtol=1e-4, atol=1e-4, strict=True)


@pytest.mark.parametrize(("ranks", "ranks_per_pod"), [(2, 1), (4, 2)])
def test_an_mpi_program_runs_as_the_ranks(cluster, namespace, rng, ranks, ranks_per_pod):
    numbers = rng.integers(2**40, size=ranks)
    for rank, number in enumerate(numbers):
        cluster.s3.put(namespace.uri(f"in/{rank}"), b"%d" % number)
    job = namespace.submit(
        command=["./mpi_sum"],
        files=[{"uri": namespace.upload(BUILD / "tests/modules/mpi_sum")}],
        ranks=ranks,
        ranksPerPod=ranks_per_pod,
        inputs=[namespace.uri("in/{rank}")],
        outputs=[namespace.uri("out/{rank}")],
    )
    ran_on_both_nodes(job, "worker-python")
    for rank in range(ranks):
        assert namespace.read(f"out/{rank}").decode() == f"{rank} {numbers.sum()}"


def test_a_torchrun_script_trains_from_an_archive(namespace, tmp_path, rng):
    with zipfile.ZipFile(tmp_path / "code.zip", "w") as archive:
        archive.writestr("modèle/学習.py", TRAIN)
    batches = rng.standard_normal((2, 8, 3))
    job = namespace.submit(
        command=["python", "modèle/学習.py"],
        files=[{"uri": namespace.upload(tmp_path / "code.zip"), "extract": True}],
        ranks=2,
        inputs=namespace.write_shards(IN, batches),
        outputs=[namespace.uri(OUT)],
    )
    ran_on_both_nodes(job, "worker-python")
    rows = batches.reshape(-1, 3)
    gradient = 2 * rows.T @ rows.sum(axis=1) / len(rows)
    np.testing.assert_allclose(namespace.read_shards(OUT, 2), [1 - 0.1 * gradient] * 2, atol=1e-12)


def test_a_module_uses_mpi4py_and_jax(namespace, tmp_path, rng):
    (tmp_path / "module.py").write_text(FRAMEWORKS)
    shards = rng.integers(1000, size=(2, 5), dtype=np.int32)
    job = namespace.submit(
        module=namespace.upload(tmp_path / "module.py"),
        ranks=2,
        inputs=namespace.write_shards(IN, shards),
        outputs=[namespace.uri(OUT)],
    )
    ran_on_both_nodes(job, "worker-python")
    np.testing.assert_array_equal(namespace.read_shards(OUT, 2), [[shards.sum(axis=0)] * 2] * 2)


def test_a_script_has_tools_folders_to_write_in_and_its_share_of_the_cpus(namespace):
    script = """set -e
        touch here ~/there
        pytest --version && pip --version
        /usr/bin/env python -c 'import numpy.testing, sqlite3, ssl; from mpi4py import MPI
assert ssl.create_default_context().get_ca_certs()'
        echo "$(id -un) $OMP_NUM_THREADS" | grep . | sed s/^/as:/ >"$RANKRUN_OUTPUT"
    """
    worker = {"name": "worker", "resources": {"limits": {"cpu": "900m"}, "requests": {"cpu": "0"}}}
    namespace.submit(
        command=["/bin/sh", "-c", script],
        outputs=[namespace.uri("out")],
        podTemplate={"spec": {"containers": [worker]}},
    ).succeeded()
    assert namespace.read("out") == b"as:rankrun 1\n"


def test_without_a_limit_a_rank_gets_its_request_or_one_cpu(namespace):
    for name, cpus, share in ("none", 0, b"1"), ("some", "1100m", b"2"):
        worker = {"name": "worker", "resources": {"requests": {"cpu": cpus}}}
        namespace.submit(
            name,
            command=["sh", "-c", 'printf $OMP_NUM_THREADS >"$RANKRUN_OUTPUT"'],
            outputs=[namespace.uri(name)],
            podTemplate={"spec": {"containers": [worker]}},
        ).succeeded()
        assert namespace.read(name) == share


def test_the_time_zone_applies(namespace):
    check = "import zoneinfo; zoneinfo.ZoneInfo('Europe/Oslo')"
    script = f'python -c "{check}" && date -d @0 "+%H %Z" >"$RANKRUN_OUTPUT"'
    spec = {"env": {"TZ": "Asia/Tokyo"}, "outputs": [namespace.uri("out")]}
    namespace.submit(command=["sh", "-c", script], **spec).succeeded()
    assert namespace.read("out") == b"09 JST\n"


@pytest.mark.parametrize("as_module", [False, True])
def test_mpi_makes_a_graph_across_pods(namespace, tmp_path, as_module):
    source = """
import ctypes
from mpi4py import MPI

def main():
    world = MPI.COMM_WORLD
    for targets in [], [1 - world.rank], [0, 1], [0, 1, 1 - world.rank]:
        sources = [world.rank] if targets else []
        graph = world.Create_dist_graph(sources, [len(targets)] * len(sources), targets)
        assert sorted(graph.Get_dist_neighbors()[1]) == sorted(targets)
        graph.Free()
    getenv = ctypes.CDLL(None).getenv
    getenv.restype = ctypes.c_char_p
    assert getenv(b"MPIR_CVAR_CH4_NETMOD") == b"ofi"
"""
    (tmp_path / "graph.py").write_text(source)
    module = {"module": namespace.upload(tmp_path / "graph.py")}
    program = module if as_module else {"command": ["python", "-c", source + "main()"]}
    ran_on_both_nodes(
        namespace.submit(ranks=2, activeDeadlineSeconds=90, **program), "worker-python"
    )


def test_gloo_connects_on_the_hosts_network(cluster):
    source = """
import torch, torch._dynamo
torch.distributed.init_process_group("gloo")
torch.distributed.barrier()
torch.distributed.destroy_process_group()
"""
    with Namespace(cluster, f"test-{secrets.token_hex(4)}", "privileged") as namespace:
        template = {"spec": {"hostNetwork": True}}
        job = namespace.submit(command=["python", "-c", source], ranks=2, podTemplate=template)
        ran_on_both_nodes(job, "worker-python")


def test_a_timed_job_reports_every_ranks_samples(namespace, rng):
    shards = rng.integers(-1000, 1000, (2, 1000))
    job = namespace.submit(
        module=namespace.upload(ALLREDUCE),
        ranks=2,
        benchmark={"number": 2, "repeat": 5, "minRepeatMs": 0},
        inputs=namespace.write_shards(IN, shards),
        outputs=[namespace.uri(OUT)],
    )
    timing = ran_on_both_nodes(job, "worker")["benchmark"]

    np.testing.assert_array_equal(namespace.read_shards(OUT, 2), [shards.sum(axis=0)] * 2)
    report = json.loads(namespace.read("out/job.report.json"))
    samples = np.array([rank["samples"] for rank in report["ranks"]])
    assert samples.shape == (2, 5)
    assert samples.min() > 0
    slowest = samples.mean(axis=1).argmax()
    figures = ("mean", "median", "min", "max", "std")
    expected = {name: getattr(np, name)(samples[slowest]) for name in figures}
    assert timing == pytest.approx({"rank": slowest, "number": 2, **expected})
