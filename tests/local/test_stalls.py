"""Ranks that wait for one that does not come, or disagree on their collectives."""

import pytest

from support.jobs import files_in
from support.processes import BackgroundRun
from support.python_jobs import run_source

PRELUDE = """
import time
import numpy as np
import rankrun

def main():
    rank, x = rankrun.rank(), np.ones(4, np.float32)
    rankrun.barrier()
"""


def run(folder, body, **spec):
    source = f"{PRELUDE}    {body}\n    return x\n"
    return run_source(folder, source, ranks=3, ranksPerPod=2, outputs=["out/{rank}.npy"], **spec)


@pytest.mark.parametrize(
    ("call", "shown"),
    [
        ("all_gather(x)", "all_gather(4 float32)"),
        ("all_reduce(x[:3])", "all_reduce(3 float32, sum)"),
        ("all_reduce(x[:0])", "all_reduce(0 float32, sum)"),
        ("all_reduce(np.tile(x, 9))", "all_reduce(36 float32, sum)"),
        ("all_reduce(x.view(np.int32))", "all_reduce(4 int32, sum)"),
        ("all_reduce(x, op='max')", "all_reduce(4 float32, max)"),
    ],
)
def test_calls_that_differ_are_both_shown(tmp_path, call, shown):
    failure = run(tmp_path, f"rankrun.{call} if rank == 2 else rankrun.all_reduce(x)").failure
    assert (failure["reason"], failure["rank"], failure["pod"]) == (
        "CollectiveMismatch",
        2,
        "job-1",
    )
    assert failure["message"] == (
        "the ranks differ in their call 2: ranks 0, 1 called all_reduce(4 float32, sum); "
        f"rank 2 called {shown}"
    )
    assert not files_in(tmp_path / "out")


def test_ranks_that_wait_for_each_other(tmp_path):
    failure = run(tmp_path, "rankrun.recv(1) if rank == 0 else rankrun.barrier()").failure
    assert (failure["reason"], failure.get("rank")) == ("CollectiveMismatch", None)
    assert failure["message"] == (
        "the ranks wait for each other: "
        "rank 0 waits for rank 1 in recv(); "
        "ranks 1, 2 wait for rank 0 in barrier(), call 2 of the world"
    )


def test_a_rank_that_returns_early_needs_no_timeout(tmp_path):
    failure = run(tmp_path, "rank == 1 or rankrun.all_reduce(x)").failure
    assert (failure["reason"], failure["rank"]) == ("Stall", 1)
    assert failure["message"].startswith("rank 1 has returned, while ranks 0, 2 wait for rank 1")
    assert not files_in(tmp_path / "out")


def test_a_late_rank_is_named_with_its_last_words_and_all_restart(tmp_path):
    late = "(rank, rankrun.attempt()) == (1, 1) and (print('loading'), time.sleep(3600))"
    done = run(tmp_path, f"{late}; rankrun.all_reduce(x)", stallTimeoutSeconds=3, backoffLimit=1)
    failure = done.succeeded().status["failure"]
    assert (failure["reason"], failure["rank"], failure["pod"]) == ("Stall", 1, "job-0")
    assert failure["message"] == (
        "for more than 3 s, ranks 0, 2 wait for rank 1 in all_reduce(4 float32, sum), "
        "call 2 of the world. Its last output:\nloading"
    )


@pytest.mark.parametrize(
    ("body", "timeout"),
    [
        ("time.sleep(6); rankrun.barrier()", 2),
        ("rank == 0 and time.sleep(6)", 1),
        ("rank == 0 and time.sleep(6); rankrun.barrier()", None),
    ],
)
def test_a_long_computation_is_left_alone(tmp_path, body, timeout):
    run(tmp_path, body, stallTimeoutSeconds=timeout).succeeded()


@pytest.mark.slow
def test_without_a_timeout_a_long_wait_is_only_told(tmp_path):
    (tmp_path / "m.py").write_text(f"{PRELUDE}    rank and time.sleep(315); rankrun.barrier()\n")
    with BackgroundRun(tmp_path, module="m.py", ranks=2) as running:
        running.process.wait(400)
        told = running.finish().succeeded().stderr
    assert told.count("more than 300 s, rank 0 waits for rank 1 in barrier()") == 1
