"""Arguments, results and kept values of a local pool."""

import concurrent.futures
import gc
import os
import threading
import time
import weakref

import ml_dtypes
import numpy as np
import pytest

import rankrun
from rankrun import _messages
from support.jobs import rankrun as command
from support.waiting import wait_until


def same(x):
    return x


def test_each_rank_gets_its_own_or_the_common_argument(pool):
    def step(x, scale, *, shift):
        return rankrun.rank(), rankrun.all_reduce(x) * scale + shift

    xs = [np.float32([rank, 1]) for rank in range(4)]
    results = pool.run(step, rankrun.per_rank(xs), 0.5, shift=rankrun.per_rank([0, 0, 0, 10]))
    assert [rank for rank, _ in results] == [0, 1, 2, 3]
    assert [y.tolist() for _, y in results] == [[3, 2], [3, 2], [3, 2], [13, 12]]


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_sharded_cuts_as_array_split_does(pool, axis):
    whole = np.arange(30).reshape(10, 3)
    pieces = pool.run(same, rankrun.sharded(whole, axis))
    for piece, expected in zip(pieces, np.array_split(whole, 4, axis), strict=True):
        np.testing.assert_array_equal(piece, expected, strict=True)


def test_arrays_of_every_kind_come_back_equal(pair, tmp_path):
    frozen = np.arange(100_000.0)
    frozen.flags.writeable = False
    np.save(tmp_path / "mapped.npy", np.arange(5))
    arrays = [
        *(np.ones(3, kind) for kind in (bool, np.int8, np.uint64, np.float16, np.complex64)),
        np.float32([1.5, -2]).astype(ml_dtypes.bfloat16),
        np.float32([1.5, -2]).astype(ml_dtypes.float8_e5m2),
        np.array(7),
        np.zeros((0, 3)),
        np.arange(12).reshape(3, 4).T,
        np.arange(12)[::-2],
        frozen,
        np.load(tmp_path / "mapped.npy", mmap_mode="r"),
        np.array(["a", "bc"]),
        np.array([{"a": 1}, None]),
        np.array([(1, 2.5)], dtype="i4,f8"),
        np.array(["2020-01-02"], "datetime64[D]"),
    ]
    for array, back in zip(arrays, pair.run(same, arrays)[1], strict=True):
        assert (back.dtype, back.shape, back.tolist()) == (array.dtype, array.shape, array.tolist())
        assert back.flags.writeable
    assert pair.run(same, np.arange(3, dtype=">i4"))[0].tolist() == [0, 1, 2]
    assert pair.run(same, np.ma.array([1, 2], mask=[0, 1]))[0].tolist() == [1, None]


def test_arguments_are_writable_aligned_and_the_ranks_own(pair):
    def spoil(x):
        x += 1
        return x.ctypes.data % 64

    x = np.zeros(1000, np.float32)
    assert pair.run(spoil, x) == [0, 0]
    assert not x.any()


def test_other_values_come_back_as_themselves(pair):
    cycle = [1]
    cycle.append(cycle)
    value = {"a": (1, 2.5, "é", b"\0", None), 3: {frozenset([4])}, "f": np.float32(2)}
    assert pair.run(same, value) == [value, value]
    assert type(pair.run(same, value)[0]["f"]) is np.float32
    [back, _] = pair.run(same, cycle)
    assert back[1] is back


def test_generators_and_coroutines_run_to_their_end(pair):
    def count():
        yield from range(rankrun.rank() + 1)

    async def later():
        return 5

    assert pair.run(count) == [[0], [0, 1]]
    assert pair.run(later) == [5, 5]


def test_a_kept_value_stays_on_the_ranks_and_can_change_there(pool):
    w = pool.put(rankrun.sharded(np.arange(8.0)))
    y = pool.run(lambda x, w: w * x, 2, w, keep=True)
    pool.run(lambda w: w.fill(rankrun.rank()), w)
    assert np.concatenate(y.get()).tolist() == [0, 2, 4, 6, 8, 10, 12, 14]
    assert pool.run(lambda: w.tolist()) == [[0, 0], [1, 1], [2, 2], [3, 3]]
    assert pool.run(lambda given: given["y"].sum(), {"y": y}) == [2, 10, 18, 26]


def test_what_does_not_pickle_can_be_kept(pair):
    with pytest.raises(rankrun.RankError, match=r"result cannot be sent: .*lock.*keep=True"):
        pair.run(threading.Lock)
    lock = pair.run(threading.Lock, keep=True)
    assert pair.run(lambda lock: lock.acquire(), lock) == [True, True]
    assert pair.run(lambda lock: lock.locked(), lock) == [True, True]


def test_the_ranks_free_a_kept_value_that_the_client_has_dropped(pair):
    kept = pair.put(np.ones(3))
    watcher = pair.run(weakref.ref, kept, keep=True)
    assert pair.run(lambda ref: ref() is None, watcher) == [False, False]
    del kept
    gc.collect()
    assert pair.run(lambda ref: ref() is None, watcher) == [True, True]


def test_submit_takes_the_arguments_as_they_are_then(pair, tmp_path):
    gate = tmp_path / "gate"
    first = pair.submit(lambda: wait_until(gate.exists))
    x = np.zeros(100_000)
    second, third = pair.submit(np.sum, x), pair.submit(np.sum, x)
    x += 1
    assert isinstance(first, concurrent.futures.Future)
    assert third.cancel()
    gate.touch()
    assert second.result() == [0, 0]


def test_threads_can_share_a_pool(pair):
    with concurrent.futures.ThreadPoolExecutor(4) as threads:
        sums = list(threads.map(lambda n: pair.run(rankrun.all_reduce, n)[0], range(40)))
    assert sums == [2 * n for n in range(40)]


def test_a_pool_outlives_the_thread_that_made_it():
    with concurrent.futures.ThreadPoolExecutor(1) as thread:
        pool = thread.submit(rankrun.local).result()
    with pool:
        kept = pool.put(1)
        time.sleep(0.3)
        assert kept.get() == [1]


def test_leaving_waits_for_calls_and_flushes_the_ranks_files(tmp_path):
    def write():
        time.sleep(0.2)
        os.left_open = open(tmp_path / str(rankrun.rank()), "w")  # noqa: SIM115
        return os.left_open.write("text")

    with rankrun.local(ranks=2) as pool:
        future = pool.submit(write)
    assert future.result(0) == [4, 4]
    assert (tmp_path / "1").read_text() == "text"
    with pytest.raises(RuntimeError, match="the pool is closed"):
        pool.run(same, 1)


def test_state_lasts_within_a_block_and_no_longer():
    def count():
        os.calls = getattr(os, "calls", 0) + 1
        return os.calls

    for _ in range(2):
        with rankrun.local() as pool:
            assert [pool.run(count) for _ in range(3)] == [[1], [2], [3]]


def test_prints_arrive_before_the_result_and_on_their_own_stream(pair, capsys):
    def talk():
        print("out", rankrun.rank())
        print("unfinished", end="", file=os.sys.stderr)

    pair.run(talk)
    out, err = capsys.readouterr()
    assert sorted(out.splitlines()) == ["[rank 0] out 0", "[rank 1] out 1"]
    assert sorted(err.splitlines()) == ["[rank 0] unfinished", "[rank 1] unfinished"]


def test_prints_arrive_while_the_call_runs_and_from_c_too(pair, capsys, tmp_path):
    def talk():
        print("from Python")
        os.write(1, b"from C\n")
        wait_until((tmp_path / "heard").exists)

    future, heard = pair.submit(talk), []

    def has_both():
        heard.extend(capsys.readouterr())
        return all(f"[rank 1] from {each}" in "".join(heard) for each in ("Python", "C"))

    wait_until(has_both)
    assert not future.done()
    (tmp_path / "heard").touch()


def test_benchmark_reports_the_slowest_rank(pair):
    result = pair.benchmark(time.sleep, rankrun.per_rank([0, 0.02]), repeat=3, min_repeat_ms=0)
    assert (result.rank, result.number, len(result.samples[0])) == (1, 3, 3)
    assert 0.02 <= result.min <= result.median <= result.max
    assert result.median == sorted(result.samples[1])[1]


def test_preload_imports_ahead_and_names_what_it_cannot():
    with rankrun.local(preload=["colorsys"]) as pool:
        assert pool.run(lambda: "colorsys" in os.sys.modules) == [True]
    with pytest.raises(rankrun.RankError, match="cannot preload absent: ModuleNotFoundError"):
        rankrun.local(preload=["absent"])


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda p: p.run(same, 1, threading.Lock()), TypeError, "argument 1 cannot be sent.*lock"),
        (lambda p: p.run(same, x=[threading.Lock()]), TypeError, "argument x cannot be sent"),
        (lambda p: p.run(threading.Lock().locked), TypeError, "the function cannot be sent"),
        (lambda p: p.run(same, rankrun.per_rank([1])), ValueError, "has 1 values for 2 ranks"),
        (lambda p: p.run(same, [rankrun.per_rank([1, 2])]), TypeError, "not inside a value"),
        (lambda p: p.run(same, rankrun.sharded(np.ones(3), 1)), ValueError, "has no axis 1"),
        (lambda p: p.run(same, rankrun.sharded([1, 2])), TypeError, "an array, not a list"),
        (lambda p: p.run("a.so"), TypeError, r"no function; pass rankrun.module"),
        (lambda p: p.run(None, 1), TypeError, "no function"),
        (lambda p: p.run(same, 1, timeout=0), ValueError, "a positive number"),
        (lambda p: p.put(np.broadcast_to(1.0, 1 << 32)), ValueError, "32.0 GiB.*at most 16 GiB"),
        (lambda p: p.benchmark(same, 1, repeat=0), ValueError, "repeat must be"),
        (lambda p: p.map(same, [1], ranks_each=3), ValueError, "must divide the pool's 2 ranks"),
        (lambda p: p.map(same, [1, threading.Lock()]), TypeError, "argument 0 cannot be sent"),
        (lambda p: rankrun.local(ranks=0), ValueError, "from 1 to 1024"),
        (lambda p: rankrun.local(device="gpu"), ValueError, "not 'gpu'"),
        (lambda p: rankrun.module("absent.so"), FileNotFoundError, "absent.so"),
        (lambda p: rankrun.module(3), TypeError, "not a int"),
    ],
)
def test_bad_input_raises_at_once_and_costs_nothing(pair, call, kind, message):
    kept = pair.put(1)
    with pytest.raises(kind, match=message):
        call(pair)
    assert kept.get() == [1, 1]


def test_a_kept_value_is_refused_by_another_pool(pair):
    with rankrun.local() as other, pytest.raises(ValueError, match="only with the pool that has"):
        other.run(same, pair.put(1))


def test_a_pool_of_another_python_is_refused_in_one_sentence(monkeypatch):
    monkeypatch.setattr("rankrun._client.session.greeting", lambda: (_messages.VERSION, "3.9"))
    with pytest.raises(rankrun.RankError, match=r"the pool has Python 3\.\d+, .* but has 3\.9$"):
        rankrun.local()


def test_the_package_has_the_programs_version():
    assert command("--version").stdout.split()[-1] == _messages.VERSION
