"""What travels with a function: a script's variables, and the caller's own modules."""

import pytest

from support import BUILD, ROOT
from support.client import run_script

PRELUDE = """
        import importlib, os, shutil, sys, pathlib, rankrun

        def write(name, text):
            pathlib.Path(name).parent.mkdir(exist_ok=True)
            pathlib.Path(name).write_text(text)
            importlib.invalidate_caches()

        pool = rankrun.local()
"""


def run(folder, body):
    return run_script(folder, PRELUDE + body).splitlines()


def test_a_scripts_variables_last_on_the_ranks_until_the_script_changes_them(tmp_path):
    body = """
        rate, cache = 1, {}

        def setup():
            global model
            model = "loaded"

        def step():
            cache[len(cache)] = rate
            return model, list(cache.values())

        pool.run(setup)
        pool.run(step)
        rate = 2
        print(pool.run(step), cache)

        def step():
            return "edited", len(cache)

        print(pool.run(lambda: step()))
    """
    assert run(tmp_path, body) == ["[('loaded', [1, 2])] {}", "[('edited', 2)]"]


def test_a_scripts_classes_go_there_and_back(tmp_path):
    body = """
        import dataclasses, enum, inspect
        scale = 2

        class Kind(enum.Enum):
            A = 1

        @dataclasses.dataclass
        class Point:
            x: int
            kind: Kind = Kind.A

            def scaled(self):
                return Point(self.x * scale)

        [point] = pool.run(Point.scaled, Point(3))
        scale = 10
        print(point == Point(6), point.scaled().x, pool.run(point.scaled)[0].x)
        print(pool.run(lambda: inspect.getsource(Point.scaled))[0].split()[1])
    """
    assert run(tmp_path, body) == ["True 60 60", "scaled(self):"]


def test_a_global_that_does_not_pickle_is_named(tmp_path):
    body = """
        try:
            pool.run(lambda: pool.ranks)
        except TypeError as error:
            print(error)
    """
    assert run(tmp_path, body)[0].startswith("the global variable pool cannot be sent")


def test_an_edit_reaches_the_ranks_and_resets_only_what_imports_it(tmp_path):
    body = """
        write("pkg/__init__.py", "")
        write("pkg/low.py", "VALUE = 1")
        write("pkg/high.py", "from .low import VALUE\\ndef value(): return VALUE")
        write("loose/counter.py", "calls = []\\ndef count(): calls.append(0); return len(calls)")
        import pkg.high
        from loose import counter

        def both():
            return pkg.high.value(), counter.count()

        print(pool.run(both), pool.run(pkg.high.value))
        stamp = os.stat("pkg/low.py").st_mtime_ns
        write("pkg/low.py", "VALUE = 2")
        os.utime("pkg/low.py", ns=(stamp, stamp))
        print(pool.run(both), pool.run(pkg.high.value))
        write("pkg/low.py", "VALUE = (")
        try:
            pool.run(both)
        except rankrun.RankError as error:
            print(error.reason, type(error.__cause__).__name__)
        write("pkg/low.py", "VALUE = 3")
        print(pool.run(both))

        shutil.rmtree("pkg"), shutil.rmtree("loose")
        print(list(pool.map(lambda _: both(), [0])))
    """
    expected = ["[(1, 1)] [1]", "[(2, 2)] [2]", "BadModule SyntaxError", "[(3, 3)]", "[(3, 1)]"]
    assert run(tmp_path, body) == expected


def test_a_modules_lambda_shares_its_variables(tmp_path):
    body = """
        write("own.py", "seen = []\\ndef add(): seen.append(1)\\nread = lambda: seen")
        import own
        pool.run(own.add)
        print(pool.run(own.read))
    """
    assert run(tmp_path, body) == ["[[1]]"]


def test_each_content_is_sent_once(tmp_path):
    body = """
        import numpy as np
        from rankrun import _wire
        write("own.py", "def f(): pass  # " + "x" * 1_000_000)
        write("file.py", "def main(): pass  # " + "x" * 1_000_000)
        import own
        table, sizes, send = np.ones(1_000_000, np.uint8), [], _wire.send

        def counting(stream, header, packs=()):
            sizes.append(sum(len(part) for pack in packs for part in (pack.data, *pack.buffers)))
            send(stream, header, packs)

        _wire.send = counting
        for function in [lambda: (own.f(), table.sum())] * 2 + [lambda: table[0]] + [
            rankrun.module("file.py"), rankrun.module("file.py")
        ]:
            pool.run(function)
            print(sum(sizes) // 1_000_000)
    """
    assert run(tmp_path, body) == ["2", "2", "2", "3", "3"]


def test_a_module_that_makes_a_pool_as_it_is_imported_is_told_so(tmp_path):
    body = """
        write("eager.py", "import rankrun\\ndef f(): pass\\nrankrun.local().run(f)")
        try:
            import eager
        except rankrun.RankError as error:
            print(error.message)
    """
    assert "makes a pool as it is imported" in run(tmp_path, body)[0]


def test_a_rank_can_hand_a_scripts_function_to_its_own_children(tmp_path):
    body = """
        import multiprocessing

        def square(n):
            return n * n

        def spread():
            with multiprocessing.get_context("fork").Pool(2) as children:
                return children.map(square, range(4))

        print(pool.run(spread))
    """
    assert run(tmp_path, body) == ["[[0, 1, 4, 9]]"]


@pytest.mark.parametrize("version", ["310", "311"])
def test_older_pythons_are_clients_too(tmp_path, version):
    python = ROOT / f".deps/python-{version}/bin/python"
    script = """
        import rankrun
        with rankrun.local(ranks=2) as pool:
            print(*pool.run(lambda x: rankrun.all_reduce(x), 2), *pool.map(abs, [-1]))
    """
    path = [str(BUILD / "lib/python"), str(BUILD / "lib/python/spare")]
    assert run_script(tmp_path, script, python=python, path=path) == "4 4 1\n"
