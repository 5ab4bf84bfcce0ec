"""How the package calls collectives, and mpi4py. tests/conformance has the arithmetic."""

from support.python_jobs import returned_by, run_source


def test_collectives_take_numbers_and_views_and_leave_them_alone(tmp_path, device):
    source = """
        import numpy as np
        import rankrun as r

        def main():
            me, other = r.rank(), 1 - r.rank()
            x = (np.arange(4) + 10 * me)[::-1]
            x.flags.writeable = False
            return {
                "sum": r.all_reduce(me + 0.5),
                "max": r.all_reduce(x, "max", "ranks"),
                "gather": r.all_gather(me, group=[1, 0]),
                "scatter": r.reduce_scatter(x),
                "exchange": r.all_to_all(x),
                "broadcast": r.broadcast(x, 1),
                "alone": r.all_reduce(me, group=[me]),
                "ring": r.send_recv(np.full((me, 2), 7), other, other, tag=3),
                "message": r.send(x, 1, tag=5) if me == 0 else r.recv(0, tag=5),
                "x": x,
            }
    """
    same = {"sum": 2, "max": [13, 12, 11, 10], "gather": [1, 0], "broadcast": [13, 12, 11, 10]}
    first = {"scatter": [16, 14], "exchange": [3, 2, 13, 12], "ring": [[7, 7]], "message": None}
    second = {"scatter": [12, 10], "exchange": [1, 0, 11, 10], "ring": [], "message": [3, 2, 1, 0]}
    assert returned_by(tmp_path, source, ranks=2, device=device) == [
        {**same, **first, "alone": 0, "x": [3, 2, 1, 0]},
        {**same, **second, "alone": 1, "x": [13, 12, 11, 10]},
    ]


def test_other_threads_run_during_a_collective(tmp_path):
    # Rank 1 comes to the barrier only once rank 0's other thread has outlived many switches.
    source = f"""
        import pathlib, threading, time
        import rankrun
        sign = pathlib.Path({str(tmp_path / "sign")!r})

        def main():
            if rankrun.rank() == 0:
                threading.Timer(0.2, sign.touch).start()
            while rankrun.rank() == 1 and not sign.exists():
                time.sleep(0.01)
            rankrun.barrier()
    """
    run_source(tmp_path, source, ranks=2).succeeded()


def test_wrong_calls_are_refused(tmp_path):
    calls = {
        "r.all_reduce(1, 'mean')": "'mean' is not a reduction; use one of sum, product",
        "r.all_reduce(1, axis='model')": 'unknown mesh axis "model"; the mesh has ranks',
        "r.barrier('ranks', group=[0])": "an axis or a group, not both",
        "r.all_reduce(1, group=[0, 0])": "rank 0 is listed twice",
        "r.all_reduce('text')": "expected an array or a number, but found str",
        "r.all_reduce(True)": "cannot reduce bool",
        "r.broadcast(1, 4)": "root 4 is not in a group of 1 rank",
        "r.recv(0)": "would wait for itself",
    }
    source = f"""
        import rankrun as r

        def main():
            for call in {list(calls)}:
                try:
                    yield eval(call)
                except r.Error as error:
                    yield str(error)
    """
    for message, words in zip(returned_by(tmp_path, source)[0], calls.values(), strict=True):
        assert words in message


def test_a_wrong_tag_fails_the_receiver_at_its_line(tmp_path):
    source = """
        import rankrun

        def main():
            rankrun.recv(0, tag=2) if rankrun.rank() else rankrun.send(1, 1, tag=1)
    """
    failure = run_source(tmp_path, source, ranks=2).failure
    assert (failure["rank"], failure["reason"]) == (1, "FunctionError")
    assert "expected tag 2 from rank 0, but its next message has tag 1" in failure["message"]
    assert "line 5, in main" in failure["message"]


def test_mpi4py_runs_unchanged(tmp_path, device):
    source = """
        import mpi4py
        mpi4py.rc.initialize = False
        import numpy as np
        from mpi4py import MPI
        import rankrun

        def main():
            MPI.Init()
            world = MPI.COMM_WORLD
            other = 1 - world.rank
            total = np.empty(2)
            world.Allreduce(np.full(2, world.rank + 1.0), total)
            # It must not take the message that rankrun sends meanwhile.
            waiting = world.irecv(source=MPI.ANY_SOURCE, tag=MPI.ANY_TAG)
            ours = rankrun.send_recv(world.rank, other, other)
            world.send(f"from {world.rank}", other)
            found = [world.size, total, waiting.wait(), ours, world.Split(world.rank).size]
            MPI.Finalize()
            return found
    """
    assert returned_by(tmp_path, source, ranks=2, device=device, timeout=120) == [
        [2, [3, 3], "from 1", 1, 1],
        [2, [3, 3], "from 0", 0, 1],
    ]
