"""A module is an ordinary Python program: its file, imports, children and end."""

import os
import tarfile

import pytest

from support.python_jobs import returned_by, run_source

TEXT = "def main():\n    return 'é'\n"


@pytest.mark.parametrize(
    "data",
    [
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        ("# coding: latin-1\n" + TEXT.rstrip()).encode("latin-1"),
    ],
    ids=["bom and crlf", "latin-1"],
)
def test_a_file_is_read_as_python_reads_it(tmp_path, data):
    assert returned_by(tmp_path, data) == ["é"]


def test_imports_come_from_files_beside_and_installed(tmp_path):
    (tmp_path / "beside.py").write_text("NAME = 'beside'")
    (tmp_path / "elsewhere/shipped").mkdir(parents=True)
    (tmp_path / "elsewhere/shipped/__init__.py").write_text("NAME = 'shipped'")
    (tmp_path / "elsewhere/words.txt").write_text("words")
    with tarfile.open(tmp_path / "code.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "elsewhere/shipped", "shipped")
    source = """
        import argparse
        import beside, safetensors, shipped

        def main():
            argparse.ArgumentParser().parse_args()
            return [beside.NAME, shipped.NAME, safetensors.__name__, open("words.txt").read()]

        if __name__ == "__main__":
            raise SystemExit("not for a module")
    """
    files = [{"uri": "code.tar.gz", "extract": True}, {"uri": "elsewhere/words.txt"}]
    assert returned_by(tmp_path, source, files=files) == [
        ["beside", "shipped", "safetensors", "words"]
    ]


@pytest.mark.parametrize("file", ["my job.py", "job.v2.py", "time.py", "script"])
def test_multiprocessing_finds_the_module_under_any_name(tmp_path, file):
    source = """
        import multiprocessing
        import rankrun

        def shift(x):
            return x + 10 * rankrun.world_size()

        def main():
            found = []
            for method in ("fork", "spawn"):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    found.append(pool.map(shift, [1, 2]))
            return found
    """
    assert returned_by(tmp_path, source, file=file, runtime="python") == [[[11, 12]] * 2]


def test_a_forked_child_is_no_rank(tmp_path):
    source = """
        import os, sys
        import rankrun

        def main():
            if (child := os.fork()) == 0:
                try:
                    rankrun.barrier()
                except rankrun.Error:
                    sys.exit(7)
            if (other := os.fork()) == 0:
                return "the child's"
            return [os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) for pid in (child, other)]
    """
    assert returned_by(tmp_path, source) == [[7, 0]]


def test_the_program_ends_as_python_ends_it(tmp_path):
    source = f"""
        import atexit
        from concurrent.futures import ProcessPoolExecutor

        log = open({str(tmp_path / "log")!r}, "w")
        pool = ProcessPoolExecutor(1)

        def main():
            log.write(pool.submit(str, "left open").result())
            atexit.register(log.write, ", at exit")
    """
    run_source(tmp_path, source).succeeded()
    assert (tmp_path / "log").read_text() == "left open, at exit"


def test_ranks_know_their_place_and_draw_their_own_numbers(tmp_path):
    # This also loads the system's C++ library, which may be too old for rankrun.
    (tmp_path / "sitecustomize.py").write_text("import random, numpy.random")
    source = """
        import os, random, signal
        import numpy as np
        import rankrun as r

        def main():
            assert signal.pthread_sigmask(signal.SIG_BLOCK, []) == set()
            assert r.attempt() == 1 and "LD_PRELOAD" not in os.environ
            place = [r.rank(), r.world_size(), r.local_rank(), r.local_size(), r.device()]
            return [[*place, os.environ["RANK"]], random.random(), np.random.rand()]
    """
    env = {"PYTHONPATH": tmp_path}
    places, *draws = zip(
        *returned_by(tmp_path, source, ranks=3, ranksPerPod=2, env=env), strict=True
    )
    assert places == ([0, 3, 0, 2, "cpu", "0"], [1, 3, 1, 2, "cpu", "1"], [2, 3, 0, 1, "cpu", "2"])
    assert [len(set(numbers)) for numbers in draws] == [3, 3]


@pytest.mark.parametrize("ranks", [1, 2])
def test_numpy_uses_the_ranks_share_of_the_cpus(tmp_path, ranks):
    source = """
        import ctypes
        import numpy as np

        def main():
            assert (np.ones((512, 512)) @ np.ones((512, 512)))[0, 0] == 512
            blas = next(line.split()[-1] for line in open("/proc/self/maps") if "openblas" in line)
            return ctypes.CDLL(blas).scipy_openblas_get_num_threads64_()
    """
    share = max(1, len(os.sched_getaffinity(0)) // ranks)
    assert returned_by(tmp_path, source, ranks=ranks) == [min(share, 64)] * ranks
