"""StableHLO and JAX exports as jobs, and JAX inside a Python module."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from support import BUILD, ROOT
from support.jobs import RANKRUN, read_shard, run_job, write_shard
from support.processes import BackgroundRun
from support.waiting import wait_until

SOURCES = Path(__file__).parent / "xla_modules"
REPLICAS = SOURCES / "replicas.mlir"
IN_PYTHON = SOURCES / "in_python.py"
FILES = {"inputs": ["in{rank}.npy"], "outputs": ["out{rank}.npy"]}


@pytest.fixture(scope="module")
def made(tmp_path_factory, run_python):
    folder = tmp_path_factory.mktemp("xla")
    run_python(SOURCES / "make.py", cwd=folder)
    return folder


def launch(folder, shards, **spec):
    for rank, arrays in enumerate(shards):
        write_shard(folder / f"in{rank}.npy", *arrays)
    return run_job(folder, ranks=len(shards), **FILES, **spec)


def outputs(folder, shards, **spec):
    launch(folder, shards, **spec).succeeded()
    return [read_shard(folder / f"out{rank}.npy") for rank in range(len(shards))]


def ranks_lines(stderr):
    """What the ranks printed, but for the one line with which Gloo greets each group."""
    return [line for line in stderr.splitlines() if line.startswith("[") and "[Gloo]" not in line]


def test_the_example():
    subprocess.run([RANKRUN, "run", ROOT / "manifests/examples/xla/job.yaml"], check=True)
    for rank in range(4):
        result = np.load(BUILD / f"examples/xla/out/{rank}.npy")
        np.testing.assert_allclose(result, (rank + 1) * np.arange(1, 5) / 100, rtol=1e-6)


def test_a_named_function_keeps_its_types_and_is_timed(tmp_path, device):
    fine, large = 1 + 2.0**-40, 2**62 + 1
    halves = np.array([1.5, -3], ml_dtypes.bfloat16)
    shards = [
        [np.array([fine, rank]), np.int64(large), halves, np.array([True, False])]
        for rank in range(2)
    ]
    timing = {"number": 2, "repeat": 3, "minRepeatMs": 0}
    run = launch(
        tmp_path, shards, module=REPLICAS, function="wide", device=device, benchmark=timing
    )

    assert [len(each) for each in run.succeeded().status["benchmark"]["samples"]] == [3, 3]
    assert device == "cuda" or ranks_lines(run.stderr) == []  # On a GPU, XLA warns of its host.
    for rank in range(2):
        total, negated, square, flipped, replica = read_shard(tmp_path / f"out{rank}.npy")
        assert total.tolist() == [2 * fine, 1]
        assert negated.tolist() == -large
        assert square.view(ml_dtypes.bfloat16).tolist() == [2.25, 9]
        assert flipped.tolist() == [False, True]
        assert replica.tolist() == rank


@pytest.mark.parametrize("module", ["layer.jaxexport", "layer.mlir"])
def test_each_rank_holds_its_pieces_of_a_partitioned_program(tmp_path, made, device, module):
    random = np.random.default_rng(1)
    x, w, b = (np.float32(random.integers(-9, 9, shape)) for shape in [(8, 6), (6, 4), 4])
    places = [(data, model) for data in range(2) for model in range(2)]
    shards = [[np.split(x, 2)[d], np.int32(0), b, np.split(w, 2, 1)[m]] for d, m in places]

    results = outputs(tmp_path, shards, module=made / module, ranksPerPod=2, device=device)

    y = x @ w + b
    for (data, model), (total, piece) in zip(places, results, strict=True):
        assert total == y.sum()
        np.testing.assert_array_equal(piece, np.split(np.split(y, 2)[data], 2, 1)[model])


def test_the_pieces_decide_the_shape_of_a_polymorphic_export(tmp_path, made, device):
    pieces = np.random.default_rng(1).random((2, 5, 3), np.float32)
    spec = {"module": made / "centre.jaxexport", "function": "centre", "device": device}
    results = outputs(tmp_path, [[piece] for piece in pieces], **spec)
    np.testing.assert_allclose(np.array(results)[:, 0], pieces - pieces.mean((0, 1)), atol=1e-6)


def test_unequal_pieces_are_refused(tmp_path, made):
    shards = [[np.zeros((rows, 3), np.float32)] for rows in (5, 4)]
    failure = launch(tmp_path, shards, module=made / "centre.jaxexport").failure
    assert (failure["rank"], failure["reason"]) == (1, "BadModule")
    assert "expected float32 (5, 3), but found float32 (4, 3); every rank's" in failure["message"]


def test_gspmd_annotations_place_the_pieces(tmp_path, device):
    shards = [[np.int32([3, 4])], [np.int32([1, 2])]]
    results = outputs(tmp_path, shards, module=SOURCES / "gspmd.mlir", device=device)
    assert [[each.tolist() for each in shard] for shard in results] == [
        [[-1, -2], [1, 2, 3, 4]],
        [[-3, -4], [1, 2, 3, 4]],
    ]


def test_replicas_of_a_partitioned_program(tmp_path, device):
    shards = [[np.int32([rank]), np.zeros((0, 2))] for rank in range(4)]
    results = outputs(tmp_path, shards, module=SOURCES / "both.mlir", device=device)
    assert [(whole.tolist(), int(replica), empty.shape) for whole, replica, empty in results] == [
        *[([0, 1], 0, (0, 2))] * 2,
        *[([2, 3], 1, (0, 2))] * 2,
    ]


def test_a_program_for_one_device_runs_on_each_rank_alone(tmp_path, made):
    matrices = np.float32([[[2, 0], [0, 4]], [[1, 1], [0, 1]]])
    results = outputs(tmp_path, [[each] for each in matrices], module=made / "inverse.mlir")
    np.testing.assert_array_equal(np.array(results)[:, 0], np.linalg.inv(matrices))


def test_the_rank_with_the_wrong_shard_is_blamed(tmp_path):
    shards = [[np.int32([1, 2])], [np.int32([1, 2, 3, 4])]]
    run = launch(tmp_path, shards, module=SOURCES / "gspmd.mlir")
    assert (run.failure["rank"], run.failure["reason"]) == (1, "BadModule")
    assert "expected int32 (2,), but found int32 (4,); a shard holds" in run.failure["message"]


def test_the_coordinators_death_is_not_blamed_on_its_peer(tmp_path):
    for rank in range(2):
        write_shard(tmp_path / f"in{rank}.npy", np.zeros(2))
    with BackgroundRun(
        tmp_path, module=REPLICAS, function="endless", ranks=2, ranksPerPod=2, **FILES
    ) as job:
        job.wait_for_log("[Gloo]", 4)  # The world, and then the function's group.
        _, _, ranks, _ = job.generations()  # The last holds rank 0's connections open.
        os.kill(ranks[0], signal.SIGKILL)
        run = job.finish()
    wait_until(lambda: not job.survivors(), seconds=50)
    assert (run.failure["rank"], run.failure["reason"]) == (0, "Signal")
    assert ranks_lines(run.stderr) == []


def test_the_coordinators_connections_outlast_it(tmp_path):
    for rank in range(2):
        write_shard(tmp_path / f"in{rank}.npy", np.zeros(2))
    with BackgroundRun(tmp_path, module=REPLICAS, function="endless", ranks=2, **FILES) as job:
        job.wait_for_log("[Gloo]", 4)
        supervisors, _, ranks, [holder] = job.generations()
        for frozen in (supervisors[1], ranks[1]):  # Its peer ends late.
            os.kill(frozen, signal.SIGSTOP)
        os.kill(ranks[0], signal.SIGKILL)
        time.sleep(1)
        has_lasted = holder in job.survivors()
        for frozen in (supervisors[1], ranks[1]):
            os.kill(frozen, signal.SIGCONT)
        run = job.finish()
    wait_until(lambda: not job.survivors(), seconds=50)
    assert has_lasted
    assert (run.failure["rank"], ranks_lines(run.stderr)) == (0, [])


def test_a_python_without_jax_is_named(tmp_path):
    run = launch(
        tmp_path, [[np.zeros(2)]], module=REPLICAS, environ={"RANKRUN_PYTHON": sys.executable}
    )
    assert run.failure["reason"] == "MissingRuntime"
    assert f"expected the package jax in {sys.executable}, but found: " in run.failure["message"]


VECTOR = [[1, 2, 3], "float32"]
ACCEPTED = {
    "text": ("double.mlir", "main"),
    "text from Windows": ("windows.mlir", "main"),
    "bytecode": ("double.mlirbc", "main"),
    "portable bytecode": ("portable.mlirbc", "main"),
    "export": ("double.jaxexport", "main"),
    "export named like text": ("export.mlir", "double"),
    "dynamic shape": (REPLICAS, "any_length"),
}
REFUSED = {
    "count": (
        ("double.mlir", "main", [VECTOR, VECTOR]),
        "expects 1 argument [float32 (3,)], but found 2 arguments [float32 (3,), float32 (3,)]",
    ),
    "dtype": (
        ("double.jaxexport", "main", [[[1, 2, 3], "float64"]]),
        "argument 0 of the function main: expected float32 (3,), but found float64 (3,)",
    ),
    "shape": (
        ("double.mlir", "main", [[[1, 2], "float32"]]),
        "expected float32 (3,), but found float32 (2,)",
    ),
    "dimensions": (
        (REPLICAS, "any_length", [[[[1]], "float32"]]),
        "expected float32 (?,), but found float32 (1, 1)",
    ),
    "symbolic shape": (("pairs.jaxexport", "main", [VECTOR]), "2*n"),
    "tuple": ((REPLICAS, "of_tuple", [VECTOR]), "found one of the type tuple<tensor<3xf32>>"),
    "function": ((REPLICAS, "mian", []), "named mian, but found: main, wide, endless"),
    "export's function": (("double.jaxexport", "f", []), "named f, but found: double (or main)"),
    "groups": ((REPLICAS, "main", []), "has the replica_groups [[1, 0]], but found 1"),
    "partitions": (("layer.mlir", "main", []), "partitions: 4), but found ranks: 1"),
    "export's devices": (("layer.jaxexport", "main", []), "expected 4 ranks"),
    "export's device": (("cuda.jaxexport", "main", []), "job's device, but found one for cuda"),
    "custom call": ((REPLICAS, "on_cuda", [VECTOR]), "cusolver_getrf_ffi"),
    "version": (("later.mlirbc", "main", []), "reads, but found 9.0.0"),
    "export's version": (("later.jaxexport", "main", []), "reads, but found 99"),
    "cut bytecode": (("cut.mlirbc", "main", []), "bytecode is damaged"),
    "cut export": (("cut.jaxexport", "main", []), "found 200 bytes that are neither"),
    "syntax": (("typo.mlir", "main", []), "line 3, column 10: custom op 'stablehlo.ad'"),
    "empty": (("empty.mlir", "main", []), "expected a function named main, but found: none"),
}


@pytest.fixture(scope="module")
def outcomes(made):
    text = (made / "double.mlir").read_text()
    (made / "windows.mlir").write_text(text, encoding="utf-8-sig", newline="\r\n")
    (made / "typo.mlir").write_text(text.replace("stablehlo.add", "stablehlo.ad"))
    (made / "empty.mlir").touch()
    (made / "export.mlir").write_bytes((made / "double.jaxexport").read_bytes())
    calls = {name: (*call, [VECTOR]) for name, call in ACCEPTED.items()}
    calls |= {name: call for name, (call, _) in REFUSED.items()}
    trials = {name: (str(made / path), *rest) for name, (path, *rest) in calls.items()}
    spec = {"function": "try_each", "outputs": ["out.json"], "env": {"TRIALS": json.dumps(trials)}}
    run_job(made, module=IN_PYTHON, **spec).succeeded()
    return json.loads((made / "out.json").read_text())


@pytest.mark.parametrize("name", ACCEPTED)
def test_a_module_is_judged_by_its_content(outcomes, name):
    assert outcomes[name] == [[2, 4, 6]]


@pytest.mark.parametrize("name", REFUSED)
def test_a_misfit_is_explained(outcomes, name):
    assert outcomes[name].startswith("BadModule: ")
    assert REFUSED[name][1] in outcomes[name]


def test_init_jax_joins_the_ranks_on_loopback_and_past_a_proxy(tmp_path, device):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        env = {"http_proxy": f"http://127.0.0.1:{refusing.getsockname()[1]}", "no_proxy": "none"}
        spec = {"function": "across_processes", "ranks": 3, "ranksPerPod": 2, "device": device}
        run = run_job(tmp_path, module=IN_PYTHON, outputs=["{rank}.json"], env=env, **spec)

    run.succeeded()
    assert device == "cuda" or ranks_lines(run.stderr) == []
    for rank in range(3):
        seen = json.loads((tmp_path / f"{rank}.json").read_text())
        assert seen["place"] == [rank, 3, {"cpu": "cpu", "cuda": "gpu"}[device]]
        assert seen["total"] == 36
        assert {address[-8:] for address in seen["listening"]} == {"0100007F"}


def test_init_jax_says_when_it_comes_too_late(tmp_path):
    failure = run_job(tmp_path, module=IN_PYTHON, function="too_late").failure
    assert "expected rankrun.init_jax() before JAX's first use" in failure["message"]


def test_a_lost_peer_is_blamed_and_not_the_rank_that_waits(tmp_path):
    run = run_job(tmp_path, module=IN_PYTHON, function="lose_a_peer", ranks=2)
    assert (run.failure["rank"], run.failure["reason"]) == (1, "Signal")
