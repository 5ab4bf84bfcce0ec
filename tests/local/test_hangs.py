"""Ranks that wait in a framework's own collective, in programs that know nothing of rankrun."""

import os
import textwrap

import pytest

from support import BUILD
from support.jobs import run_job
from support.launchers import OPEN_MPI, build_with_open_mpi
from support.processes import BackgroundRun

PYTHON = os.environ["RANKRUN_PYTHON"]
MPI_WAITS = BUILD / "tests/modules/mpi_waits"

# Each meets the others, and defines rank and reduce().
STARTS = {
    "torch": """
        import datetime, torch, torch.distributed as dist
        dist.init_process_group("gloo")
        rank = dist.get_rank()
        def reduce(group=None):
            dist.all_reduce(torch.ones(4), group=group)
    """,
    "jax": """
        import jax, numpy
        from jax.experimental import multihost_utils
        jax.distributed.initialize()
        rank = jax.process_index()
        def reduce():
            multihost_utils.process_allgather(numpy.ones(4))
    """,
    "mpi4py": """
        from mpi4py import MPI
        rank = MPI.COMM_WORLD.rank
        def reduce():
            MPI.COMM_WORLD.allreduce(1)
    """,
}
# A rank that is slow to start is no part of these tests.
LINE_UP = """
    import glob, os, time
    open(f"ready-{os.environ['RANK']}", "w").close()
    while len(glob.glob("ready-*")) < int(os.environ["WORLD_SIZE"]):
        time.sleep(0.01)
"""


def write_script(folder, framework, body):
    imports, *start = textwrap.dedent(STARTS[framework]).strip().splitlines()
    parts = imports, textwrap.dedent(LINE_UP), *start, "reduce()", textwrap.dedent(body)
    (folder / "train.py").write_text("\n".join(parts))
    return [PYTHON, "train.py"]


def run(folder, framework, body, ranks=2, timeout=3):
    command = write_script(folder, framework, body)
    spec = {"ranks": ranks, "ranksPerPod": 2, "stallTimeoutSeconds": timeout}
    return run_job(folder, command=command, **spec)


def blame(failure):
    return failure["reason"], failure.get("rank")


def place_of(folder, text):
    lines = (folder / "train.py").read_text().splitlines()
    return next(f"train.py:{number}" for number, line in enumerate(lines, 1) if text in line)


@pytest.mark.parametrize(
    ("framework", "call"),
    [("torch", "all_reduce"), ("jax", "process_allgather"), ("mpi4py", "MPI_")],
)
def test_the_absent_rank_is_named(tmp_path, framework, call):
    failure = run(tmp_path, framework, "time.sleep(600 * rank)\nreduce()").failure
    assert blame(failure) == ("Stall", 1)
    assert failure["message"].startswith("for more than 3 s, rank 0 waits for rank 1")
    assert f"rank 1: clock_nanosleep at {place_of(tmp_path, '600')}" in failure["stacks"]
    assert f"rank 0: {call}" in failure["stacks"]


@pytest.mark.parametrize(
    "framework",
    ["torch", *(pytest.param(name, marks=pytest.mark.slow) for name in ("jax", "mpi4py"))],
)
def test_what_only_takes_long_is_no_hang(tmp_path, framework):
    body = """
        for _ in range(12):  # Rank 0 is in the same call at every look.
            time.sleep(0.5 * rank)
            reduce()
        time.sleep(1 * (rank == 0))  # It saves a model.
        reduce()
    """
    run(tmp_path, framework, body).succeeded()


@pytest.mark.slow
@pytest.mark.parametrize("framework", STARTS)
@pytest.mark.parametrize(
    "body",
    [
        "end = time.time() + 8\nwhile time.time() < end: pass\nreduce()",
        "time.sleep(8)\nreduce()",
        "time.sleep(8 * (rank == 0))",
    ],
    ids=["all compute", "all sleep", "one ends late"],
)
def test_ranks_that_nobody_waits_for_are_left_alone(tmp_path, framework, body):
    run(tmp_path, framework, body).succeeded()


@pytest.mark.slow
def test_a_collective_that_keeps_moving_is_no_hang(tmp_path):
    body = """
        large, start = torch.ones(100_000_000), time.time()
        for work in [dist.all_reduce(large, async_op=True) for _ in range(60)]:
            work.wait()
        assert time.time() - start > 4
    """
    run(tmp_path, "torch", body, timeout=2).succeeded()


@pytest.mark.slow
def test_a_rank_that_computes_beside_a_pending_call_is_no_hang(tmp_path):
    body = """
        work = dist.all_reduce(torch.ones(4), async_op=True) if rank == 0 else None
        end = time.time() + 8
        while time.time() < end: pass
        work.wait() if work else reduce()
    """
    run(tmp_path, "torch", body).succeeded()


def test_the_frameworks_own_timeout_blames_the_absent_rank(tmp_path):
    body = """
        group = dist.new_group(timeout=datetime.timedelta(seconds=2))
        time.sleep(600 * (rank == 2))
        reduce(group)
    """
    failure = run(tmp_path, "torch", body, ranks=3, timeout=None).failure
    assert (*blame(failure), failure["pod"]) == ("Stall", 2, "job-1")
    assert "waited for rank 2 until its framework's own timeout" in failure["message"]
    assert f"rank 2: clock_nanosleep at {place_of(tmp_path, '600')}" in failure["stacks"]


def test_a_rank_that_skips_a_call_and_ends_is_blamed(tmp_path):
    failure = run(tmp_path, "torch", "rank or reduce()", timeout=None).failure
    assert blame(failure) == ("Stall", 1)
    assert failure["message"].startswith("rank 1 left while rank 0 waited")


@pytest.mark.slow
def test_only_members_of_the_group_are_suspected(tmp_path):
    body = "pair = dist.new_group([1, 2])\nreduce(pair) if rank == 1 else time.sleep(600)"
    failure = run(tmp_path, "torch", body, ranks=3, timeout=5).failure
    assert blame(failure) == ("Stall", 2)


@pytest.mark.slow
def test_where_all_wait_the_odd_one_is_named(tmp_path):
    body = "other = dist.new_group()\nif rank == 1: reduce(other)\nreduce()"
    failure = run(tmp_path, "torch", body, ranks=3).failure
    assert blame(failure) == ("Stall", 1)
    assert "wait for each other" in failure["message"]


def test_a_rank_that_has_raised_and_waits_in_mpi_finalize(tmp_path):
    command = write_script(tmp_path, "mpi4py", "assert rank == 0, 'no data'\nreduce()")
    open_mpi = {"MPI4PY_LIBMPI": OPEN_MPI / "lib/libmpi.so.40", "LD_LIBRARY_PATH": OPEN_MPI / "lib"}
    failure = run_job(
        tmp_path, command=command, ranks=2, stallTimeoutSeconds=3, env=open_mpi
    ).failure
    assert blame(failure) == ("Stall", 1)
    assert "rank 1: MPI_Finalize" in failure["stacks"]
    assert failure["message"].endswith("AssertionError: no data")


@pytest.mark.parametrize("mpi", ["MPICH", pytest.param("Open MPI", marks=pytest.mark.slow)])
def test_a_compiled_mpi_program(tmp_path, mpi):
    program = MPI_WAITS if mpi == "MPICH" else build_with_open_mpi(tmp_path / "bin", "mpi_waits")

    def run_mode(mode):
        return run_job(tmp_path, command=[program, mode], ranks=2, stallTimeoutSeconds=3)

    run_mode("slow").succeeded()
    assert run_mode("leaves").failure["rank"] == 1
    failure = run_mode("absent").failure
    assert blame(failure) == ("Stall", 1)
    where = "at mpi_waits.cc:21" if mpi == "MPICH" else "in main"
    assert f"rank 1: pause {where}" in failure["stacks"]
    assert "rank 0: MPI_Allreduce" in failure["stacks"]


def test_being_stopped_for_a_look_does_not_end_a_wait(tmp_path):
    spec = {"ranks": 2, "stallTimeoutSeconds": 2, "activeDeadlineSeconds": 20}
    assert blame(run_job(tmp_path, command=[MPI_WAITS, "gloo"], **spec).failure) == ("Stall", 1)


@pytest.mark.slow
def test_a_module_is_watched_as_a_command_is(tmp_path):
    write_script(tmp_path, "torch", "def main():\n    time.sleep(600 * rank)\n    reduce()")
    failure = run_job(tmp_path, module="train.py", ranks=2, stallTimeoutSeconds=3).failure
    assert blame(failure) == ("Stall", 1)


# NCCL's flight recorder has the format of Gloo's. This shows how it is read, and nothing of a GPU.
AS_IF_ON_A_GPU = """
    import sys, torch
    c10d = torch._C._distributed_c10d
    c10d._dump_nccl_trace_json = c10d._dump_fr_trace_json
"""


@pytest.mark.slow
def test_a_call_that_only_the_flight_recorder_shows(tmp_path):
    body = "work = rank or dist.all_reduce(torch.ones(4), async_op=True)\nwhile True: pass"
    command = write_script(tmp_path, "torch", body)
    script = tmp_path / "train.py"
    script.write_text(textwrap.dedent(AS_IF_ON_A_GPU) + script.read_text())
    failure = run_job(tmp_path, command=command, ranks=2, stallTimeoutSeconds=3).failure
    assert blame(failure) == ("Stall", 1)


@pytest.mark.slow
def test_without_a_timeout_a_long_wait_is_only_told(tmp_path):
    command = write_script(tmp_path, "torch", "time.sleep(360 * rank)\nreduce()")
    with BackgroundRun(tmp_path, command=command, ranks=2) as running:
        running.process.wait(450)
        told = running.finish().succeeded().stderr
    assert told.count("for more than 300 s, rank 0 waits for rank 1") == 1
