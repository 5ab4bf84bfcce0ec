"""After any failure, the error names the cause and the same pool takes the next call."""

import ctypes
import os
import signal
import sys
import time

import numpy as np
import pytest

import rankrun
from support.client import start_script
from support.processes import parents
from support.waiting import wait_until


class OwnError(Exception):
    pass


def assert_works(pool):
    assert pool.run(rankrun.all_reduce, 1) == [pool.ranks] * pool.ranks


def failure(call, *arguments, **options):
    with pytest.raises(rankrun.RankError) as caught:
        call(*arguments, **options)
    return caught.value


def on_rank_1(fault, *arguments):
    """The others wait for it."""
    if rankrun.rank() == 1:
        fault(*arguments)
    rankrun.barrier()


def test_an_exception_has_its_rank_traceback_and_cause_and_loses_nothing(pool):
    def divide(x):
        if rankrun.rank() >= 2:
            raise OwnError("no", x)

    kept = pool.put(5)
    error = failure(pool.run, divide, kept)
    assert (error.rank, error.reason) == (2, "FunctionError")
    assert (type(error.__cause__), error.__cause__.args) == (OwnError, ("no", 5))
    assert 'in divide\n    raise OwnError("no", x)' in error.traceback
    assert "_serve" not in error.traceback
    assert str(error).startswith("rank 2: FunctionError: OwnError: ('no', 5)\nTraceback")
    assert kept.get() == [5] * 4


def test_an_exception_that_does_not_unpickle_is_still_told(pair):
    def fail():
        class Fussy(Exception):
            def __init__(self, a, b):
                super().__init__(a + b)

        raise Fussy("a", "b")

    error = failure(pair.run, fail)
    assert (error.message, error.__cause__) == ("Fussy: ab", None)


@pytest.mark.parametrize(
    ("fault", "reason", "text"),
    [
        (lambda: 1 / 0, "FunctionError", "ZeroDivisionError"),
        (lambda: ctypes.string_at(0), "Signal", "SIGSEGV"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "Signal", "SIGKILL"),
        (lambda: os._exit(3), "EarlyExit", "3"),
        (lambda: sys.exit(3), "EarlyExit", "sys.exit(3)"),
        (lambda: np.empty(1 << 50), "OutOfMemory", "MemoryError"),
        (lambda: os.closerange(3, 1000), "FunctionError", "closed file descriptors"),
    ],
)
def test_one_ranks_fault_ends_the_others_wait_and_the_kept_values(pool, fault, reason, text):
    kept = pool.put(1)
    error = failure(pool.run, on_rank_1, fault)
    assert (error.rank, error.reason) == (1, reason)
    assert text in error.message
    assert_works(pool)
    for use in kept.get, lambda: pool.run(abs, kept):
        assert "this kept value was lost with its ranks" in failure(use).message


def test_a_rank_that_skips_a_collective_is_named(pool):
    error = failure(pool.run, lambda: rankrun.rank() == 3 or rankrun.barrier())
    assert (error.rank, error.reason) == (3, "Stall")
    assert_works(pool)


def test_calls_that_differ_are_named(pair):
    error = failure(pair.run, lambda: rankrun.all_reduce(np.ones(rankrun.rank() + 1)))
    assert error.reason == "CollectiveMismatch"
    assert_works(pair)


def test_a_timeout_names_a_rank_that_has_not_answered(pool):
    error = failure(pool.run, time.sleep, rankrun.per_rank([0, 0, 600, 0]), timeout=1)
    assert (error.rank, error.reason) == (2, "Timeout")
    assert_works(pool)


def test_ranks_that_die_between_calls_are_replaced_with_a_word(pair, capsys):
    kept, pids = pair.put(1), pair.run(os.getpid)
    os.kill(pids[0], signal.SIGKILL)
    wait_until(lambda: "lost" in repr(kept))
    assert_works(pair)
    assert "the ranks start afresh, after rank 0: Signal" in capsys.readouterr().err


@pytest.mark.parametrize("generations", [1, 2, 3], ids=["zygote", "supervisor", "launcher"])
def test_the_pool_survives_the_loss_of_any_of_its_processes(pair, generations):
    [pid, _], tree = pair.run(os.getpid), parents()
    for _ in range(generations):
        pid = tree[pid]
    future = pair.submit(time.sleep, 600)
    wait_until(future.running)
    os.kill(pid, signal.SIGKILL)
    failure(future.result)
    assert_works(pair)


def test_an_exception_in_the_block_does_not_wait_for_calls():
    futures = []

    def leave():
        with rankrun.local() as pool:
            futures.extend(pool.submit(time.sleep, 600) for _ in range(2))
            wait_until(futures[0].running)
            raise OwnError

    with pytest.raises(OwnError):
        leave()
    assert failure(futures[0].result).reason == "Interrupted"
    assert futures[1].cancelled()


@pytest.mark.parametrize(
    "call", ["pool.run(wait, 0)", "pool.submit(wait, 0).result()", "list(pool.map(wait, range(9)))"]
)
@pytest.mark.parametrize("wakes_the_caller", [True, False])
def test_ctrl_c_ends_the_call_and_not_the_pool(tmp_path, call, wakes_the_caller):
    script = f"""
        import signal, time, rankrun
        signal.signal(signal.SIGINT, signal.default_int_handler)

        def wait(_):
            print("waiting")
            time.sleep(600)

        with rankrun.local(ranks=2) as pool:
            if not {wakes_the_caller}:  # Another thread gets the signal.
                signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            try:
                {call}
            except KeyboardInterrupt:
                print(pool.run(rankrun.rank), list(pool.map(abs, [-1, -2])))
    """
    with start_script(tmp_path, script, start_new_session=True) as client:
        assert "waiting" in client.stdout.readline()
        os.killpg(client.pid, signal.SIGINT)
        output, errors = client.communicate(timeout=60)
    assert (output.splitlines()[-1], errors) == ("[0, 1] [1, 2]", "")


@pytest.mark.parametrize("is_killed", [True, False], ids=["killed", "never closed"])
def test_nothing_outlives_the_client(tmp_path, is_killed):
    script = """
        import signal, subprocess, rankrun

        def start():
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            subprocess.Popen(["sleep", "600"], start_new_session=True)

        pool = rankrun.local(ranks=2)
        pool.run(start)
        list(pool.map(lambda _: start(), [0]))
        print("ready", flush=True)
        input()
    """
    (scratch := tmp_path / "scratch").mkdir()
    with start_script(tmp_path, script, env={"TMPDIR": str(scratch)}, stdin=-1) as client:
        assert client.stdout.readline() == "ready\n"
        tree, family = parents(), {client.pid}
        while more := {pid for pid, parent in tree.items() if parent in family} - family:
            family |= more
        assert len(family) >= 10
        client.kill() if is_killed else client.stdin.write("\n")
        client.communicate(timeout=120)
    wait_until(lambda: not family & parents().keys())
    assert not list(scratch.iterdir())


def test_stacks_show_a_call_that_runs_and_stay_with_its_timeout():
    def hang():
        time.sleep(600) if rankrun.rank() == 1 else rankrun.barrier()

    with rankrun.local(ranks=3) as pool:
        future = pool.submit(hang, timeout=6)
        wait_until(lambda: pool.stacks().startswith("rank 1: clock_nanosleep at test_failures.py"))
        error = failure(future.result)
        assert error.reason == "Timeout"
        assert "ranks 0, 2: barrier at test_failures.py" in error.stacks
        assert error.stacks in str(error)
        assert_works(pool)
