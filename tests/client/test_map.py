"""Many calls, each on the next free rank or group."""

import ctypes
import os
import pty
import time

import numpy as np
import pytest

import rankrun
from support.client import start_script
from support.waiting import wait_until


def test_results_keep_their_order_and_a_slow_item_holds_up_no_other(pair, tmp_path):
    def work(n, m):
        if n == 0:
            wait_until((tmp_path / "9").exists)
        (tmp_path / str(n)).touch()
        return n * m, rankrun.world_size()

    assert list(pair.map(work, range(10), range(99))) == [(n * n, 1) for n in range(10)]
    assert list(pair.map(work, [])) == []


def test_a_group_is_a_world_of_its_own(pool):
    def work(x):
        return int(rankrun.all_reduce(x)), os.environ["WORLD_SIZE"], rankrun.mesh()

    items = [rankrun.per_rank([n, 100]) for n in range(6)]
    expected = [[(n + 100, "2", {"ranks": 2})] * 2 for n in range(6)]
    assert list(pool.map(work, items, ranks_each=2)) == expected


def test_a_failing_item_costs_only_its_own_result(pair):
    w = pair.put(np.float32([10]))
    faults = {2: lambda: ctypes.string_at(0), 4: lambda: 1 / 0, 5: lambda: time.sleep(600)}

    def measure(n):
        faults.get(n, tuple)()
        return n + w[0]

    results = list(pair.map(measure, range(9), timeout=3, return_exceptions=True))
    told = [getattr(each, "reason", each) for each in results]
    assert told == [10, 11, "Signal", 13, "FunctionError", "Timeout", 16, 17, 18]
    assert w.get() == [10, 10]


def test_the_first_failure_raises_in_its_turn_and_ends_the_rest(pair):
    results = pair.map(lambda n: time.sleep(600) if n > 1 else 1 / n, [1, 0, *range(2, 50)])
    assert next(results) == 1
    with pytest.raises(rankrun.RankError, match="ZeroDivisionError"):
        next(results)
    assert list(pair.map(abs, [-1, -2, -3])) == [1, 2, 3]


def test_each_map_sees_a_kept_value_as_it_is_then(pool):
    w = pool.put(rankrun.per_rank([np.array([rank]) for rank in range(4)]))

    def read(_):
        return int(w[0])

    assert list(pool.map(read, [0], ranks_each=4)) == [[0, 1, 2, 3]]
    pool.run(lambda: w.fill(7))
    assert list(pool.map(read, [0], ranks_each=4)) == [[7] * 4]


def test_items_count_as_they_were_when_they_were_yielded(pair):
    def reusing():
        buffer = np.zeros(50_000)
        for n in range(4):
            buffer[:] = n
            yield buffer

    assert list(pair.map(np.max, reusing())) == [0, 1, 2, 3]


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_on_a_terminal_only(tmp_path, is_terminal):
    script = """
        import time, rankrun
        with rankrun.local() as pool:
            list(pool.map(time.sleep, [0.3, -1, 0], return_exceptions=True))
    """
    ours, theirs = pty.openpty() if is_terminal else os.pipe()
    with start_script(tmp_path, script, stderr=theirs) as client:
        client.communicate(timeout=120)
    os.write(theirs, b".")
    shown = os.read(ours, 4096).decode()
    assert "\r3 of 3 done, 1 failed" in shown if is_terminal else shown == "."
    os.close(ours)
    os.close(theirs)
