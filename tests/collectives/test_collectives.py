"""Every collective on the CPU, through `rankrun run`, against NumPy."""

import os
from pathlib import Path

import numpy as np
import pytest

from collectives.plan import (
    FLOATS,
    INTEGERS,
    MODULE,
    OPS,
    Step,
    check,
    everything,
    launch,
    movements,
    reductions,
)
from support.jobs import read_shard, run_job, write_shard

NUMBERS = INTEGERS + FLOATS


@pytest.mark.parametrize(("ranks", "per_pod"), [(1, 1), (2, 2), (3, 1), (4, 2)])
def test_every_collective_op_and_dtype(tmp_path, ranks, per_pod):
    shape = (2 * ranks, 5)
    steps = [step for dtype in NUMBERS for step in everything(dtype, shape, ranks)]
    for dtype in (np.bool_, np.complex64, np.complex128):
        steps += movements(dtype, shape, ranks)
    check(tmp_path, steps, ranks, ranksPerPod=per_pod)


def test_sizes_for_which_mpich_changes_its_algorithm(tmp_path):
    steps = []
    for dtype in (np.int8, FLOATS[0], FLOATS[1], np.float32):
        steps += everything(dtype, (3, 3001), 3)
    steps += [Step("all_reduce", dtype, (300_001,), "sum") for dtype in FLOATS]
    steps += movements(np.uint8, (3, 200_001), 3)
    check(tmp_path, steps, 3)


def test_all_reduces_on_both_sides_of_the_size_that_rides_on_the_check(tmp_path):
    steps = [
        Step("all_reduce", dtype, (64 // dtype.itemsize + more,), op, form="in_place")
        for dtype in NUMBERS
        for op in OPS
        for more in (0, 1)
    ]
    check(tmp_path, steps, 3)


def test_empty_and_zero_dimensional_tensors(tmp_path):
    steps = everything(np.float32, (0,), 3) + everything(np.int16, (3, 0, 2), 3)
    splitting = ("reduce_scatter", "all_to_all", "scatter")
    steps += [step for step in everything(np.float64, (), 3) if step.name not in splitting]
    check(tmp_path, steps, 3)


def test_nan_and_infinity_reach_every_rank(tmp_path):
    nan, inf = np.nan, np.inf
    values = [[nan, 1, 1, inf, -inf, 1], [1, nan, 2, 1, 1, 2], [2, 2, nan, 2, 2, 3]]
    steps = [step for dtype in FLOATS for step in reductions(dtype, (6,), values=values)]
    check(tmp_path, steps, 3)


def test_an_average_does_not_overflow_where_its_sum_would(tmp_path):
    steps = [
        Step("all_reduce", dtype, (1,), "average", values=[[value]] * 2)
        for dtype, value in [(np.float16, 60000), (np.int8, -128), (np.uint32, 2**32 - 1)]
    ]
    check(tmp_path, steps, 2)


def test_subgroups(tmp_path):
    layouts = [
        [(0, 1)],
        [(2, 3, 4)],  # Disjoint from the first.
        [(3, 1)],  # Out of order, and overlapping both.
        [(4,)],
        [(4, 3, 2, 1, 0)],
        [(0, 1, 2, 3, 4)],
        [(4, 0, 2), (2, 0)],  # Ranks 2 and 4.
        [(0, 1)],  # Again.
    ]
    steps = []
    for groups in layouts:
        steps += everything(np.int32, (30,), len(groups[-1]), groups=groups)
        steps.append(Step("all_reduce", np.int32, (3,), "sum"))
    check(tmp_path, steps, 5, ranksPerPod=2)


def test_twelve_ranks_on_one_core(tmp_path):
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        check(tmp_path, everything(np.int64, (12, 4), 12), 12, ranksPerPod=6)
    finally:
        os.sched_setaffinity(0, cores)


def test_a_tensor_of_more_than_2_gib(tmp_path):
    meminfo = dict(line.split(":") for line in Path("/proc/meminfo").read_text().splitlines())
    if int(meminfo["MemAvailable"].split()[0]) < 9 << 20:
        pytest.skip("needs 9 GiB of free memory")
    doublings, stride = 11, 65521
    shards = np.random.default_rng(1).integers(0, 256, (2, 2**19 + 3), np.uint8)
    for rank, shard in enumerate(shards):
        write_shard(tmp_path / f"in{rank}.npy", shard)
    count = shards.size << doublings
    assert count > 2**31

    run_job(
        tmp_path,
        module=MODULE,
        function="large",
        ranks=2,
        inputs=["in{rank}.npy"],
        outputs=["out{rank}.npy"],
        env={"DOUBLINGS": doublings, "STRIDE": stride},
    ).succeeded()

    expected = 2 * shards.ravel()[np.arange(count - 1, -1, -stride) % shards.size]
    for rank in range(2):
        np.testing.assert_array_equal(read_shard(tmp_path / f"out{rank}.npy")[0], expected)


def test_a_wrong_tag_fails_the_receiver(tmp_path):
    run, _ = launch(tmp_path, [Step("mistag", np.float32, (4,))], 2)
    assert run.failure["rank"] == 1
    assert run.failure["reason"] == "FunctionError"
    assert "expected tag 2 from rank 0, but its next message has tag 1" in run.failure["message"]
    assert not list(tmp_path.glob("out*"))


def test_an_uneven_split_is_refused(tmp_path):
    run, _ = launch(tmp_path, [Step("all_to_all", np.float32, (3, 2))], 2)
    assert run.failure["reason"] == "FunctionError"
    assert "all_to_all: cannot split float32 (3, 2) evenly" in run.failure["message"]
