"""What a Python function is given, and what becomes of what it returns."""

import ml_dtypes
import numpy as np
import pytest

from support import ROOT
from support.jobs import read_shard, run_job, write_shard
from support.python_jobs import run_source

DTYPES = ["bool", "int8", "uint16", "int32", "uint64", "float16", "float32", "float64"]
DTYPES += ["float128", "complex64", "complex128"]


def assert_same(found, expected):
    assert len(found) == len(expected)
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_array_equal(one, other, strict=True)


def test_every_dtype_and_shape_returns_unchanged(tmp_path):
    arrays = [np.arange(6).reshape(2, 3).astype(dtype) for dtype in DTYPES]
    arrays += [np.array(2.5), np.zeros((0, 3), "int32")]
    write_shard(tmp_path / "in.npy", *arrays)
    source = "def main(*arrays): return arrays"
    run_source(tmp_path, source, inputs=["in.npy"], outputs=["out.npy"]).succeeded()
    assert_same(read_shard(tmp_path / "out.npy"), arrays)


def test_bfloat16_is_a_number(tmp_path):
    write_shard(tmp_path / "in.npy", np.array([1.5, -2], ml_dtypes.bfloat16))
    source = "def main(x): return x + x"
    run_source(tmp_path, source, inputs=["in.npy"], outputs=["out.npy"]).succeeded()
    assert np.load(tmp_path / "out.npy").view(ml_dtypes.bfloat16).tolist() == [3, -4]


def test_tensors_cross_without_a_copy(tmp_path):
    write_shard(tmp_path / "in.npy", np.zeros(3))
    source = """
        import numpy as np
        import rankrun
        from rankrun._arrays import as_tensor

        def main(x):
            assert x.ctypes.data == x.base.address and x.ctypes.data % 64 == 0
            assert np.from_dlpack(x.base).ctypes.data == x.ctypes.data
            own = np.ones(5)
            assert as_tensor(own).address == own.ctypes.data
            x += 7
            return x
    """
    run_source(tmp_path, source, inputs=["in.npy"], outputs=["out.npy"]).succeeded()
    assert np.load(tmp_path / "out.npy").tolist() == [7, 7, 7]


def test_scalars_and_views_are_written_as_their_values(tmp_path):
    values = """[
        3, 2.5, True, 1j, np.float16(4), grid.T, grid[::-1, ::2], np.broadcast_to(grid[0], (2, 4)),
        np.frombuffer(b"x" + bytes(8), "int32", offset=1), np.frombuffer(b"abcd", "uint8"),
    ]"""
    source = f"""
import numpy as np
grid = np.arange(12).reshape(3, 4)
def main():
    return [*{values}, grid.astype(">f4")]
"""
    run_source(tmp_path, source, outputs=["out.npy"]).succeeded()
    grid = np.arange(12).reshape(3, 4)
    expected = [*map(np.asarray, eval(values, {"np": np, "grid": grid})), grid.astype("f4")]
    assert_same(read_shard(tmp_path / "out.npy"), expected)


def test_bytes_json_and_json_lines(tmp_path):
    source = """
        import numpy as np
        import rankrun

        def rows():
            yield {"a": 1}
            yield "two\\nlines"

        async def later():
            return [1]

        def main():
            return [
                lambda: b"\\0\\xff raw",
                lambda: b"",
                lambda: {"größe": np.float32(0.5), "x": np.eye(2, dtype=int), "no": None},
                lambda: b'{"as": "it is"}',
                rows,
                lambda: [],
                lambda: np.eye(2, dtype=int),
                later,
            ][rankrun.rank()]()
    """
    expected = {
        "raw.bin": b"\0\xff raw",
        "empty.bin": b"",
        "values.json": '{"größe": 0.5, "x": [[1, 0], [0, 1]], "no": null}\n'.encode(),
        "own.json": b'{"as": "it is"}',
        "rows.jsonl": b'{"a": 1}\n"two\\nlines"\n',
        "none.jsonl": b"",
        "array.jsonl": b"[1, 0]\n[0, 1]\n",
        "later.JSON": b"[1]\n",
    }
    run_source(tmp_path, source, ranks=8, ranksPerPod=8, outputs=list(expected)).succeeded()
    assert {name: (tmp_path / name).read_bytes() for name in expected} == expected


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_a_generator_may_reuse_what_it_yields(tmp_path, kind):
    source = f"""
        import numpy as np
        import rankrun

        {kind} main():
            state, row = np.zeros(2, int), {{"seen": []}}
            for step in range(0 if rankrun.rank() == 4 else 3):
                state += 1
                row["seen"].append(step)
                yield [state, row, row, state[::-1]][rankrun.rank()]
            state[:] = -1
            row.clear()
    """
    outputs = ["states.npy", "rows.jsonl", "rows.json", "states.jsonl", "none.json"]
    run_source(tmp_path, source, ranks=5, ranksPerPod=5, outputs=outputs).succeeded()
    assert_same(read_shard(tmp_path / "states.npy"), [np.full(2, step) for step in (1, 2, 3)])
    assert [(tmp_path / name).read_text() for name in outputs[1:]] == [
        '{"seen": [0]}\n{"seen": [0, 1]}\n{"seen": [0, 1, 2]}\n',
        '[{"seen": [0]}, {"seen": [0, 1]}, {"seen": [0, 1, 2]}]\n',
        "[1, 1]\n[2, 2]\n[3, 3]\n",
        "[]\n",
    ]


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_without_an_output_a_generator_runs_to_its_end(tmp_path, kind):
    source = f"{kind} main():\n  yield object()\n  print('the end')"
    assert "[rank 0] the end" in run_source(tmp_path, source).succeeded().stderr


@pytest.mark.parametrize(
    ("value", "output", "reason", "words"),
    [
        ("None", "out.npy", "BadModule", "main returned nothing to write"),
        ("{'a': 1}", "out.npy", "BadModule", "ends in .json or .jsonl"),
        ("1, object()", "out.npy", "FunctionError", "result 1: expected an array or a number"),
        ("(x for x in (1, {}))", "out.npy", "FunctionError", "result 1: expected an array"),
        ("(x for x in (1, {2}))", "out.jsonl", "FunctionError", "set is no plain value"),
        ("np.zeros(1, 'V1')", "out.npy", "FunctionError", "result 0: an array of opaque bytes"),
        ("np.array(['a'])", "out.npy", "FunctionError", "result 0: rankrun has no dtype str32"),
        ("np.ma.array([1], mask=True)", "out.npy", "FunctionError", "would lose its mask"),
        ("{'a': {1}}", "out.json", "FunctionError", "set is no plain value"),
        ("[np.nan]", "out.json", "FunctionError", "cannot be written as JSON"),
    ],
)
def test_what_cannot_be_written_is_refused(tmp_path, value, output, reason, words):
    source = f"import numpy as np\ndef main(): return {value}"
    failure = run_source(tmp_path, source, outputs=[output]).failure
    assert failure["reason"] == reason
    assert words in failure["message"]
    assert not (tmp_path / output).exists()


def test_without_an_output_anything_may_be_returned(tmp_path):
    run_source(tmp_path, "def main(): a = [object()]; a.append({'a': a}); return a").succeeded()


def test_timing_leaves_the_result_of_one_call(tmp_path):
    for rank in range(2):
        write_shard(tmp_path / f"in{rank}.npy", np.array([rank + 1.0]))
    source = """
        import rankrun
        def main(x):
            print("called")
            x += rankrun.all_reduce(x)
            return x
    """
    run = run_source(
        tmp_path,
        source,
        ranks=2,
        inputs=["in{rank}.npy"],
        outputs=["out{rank}.npy"],
        benchmark={"number": 2, "repeat": 3, "minRepeatMs": 0},
    ).succeeded()
    assert [np.load(tmp_path / f"out{rank}.npy").tolist() for rank in range(2)] == [[4], [5]]
    assert run.stderr.count("[rank 1] called") == 1 + 1 + 2 * 3
    assert run.status["benchmark"]["min"] > 0


def test_example(tmp_path):
    shards = [(rank + 1) * np.arange(1, 5, dtype="float32") for rank in range(4)]
    for rank, shard in enumerate(shards):
        write_shard(tmp_path / f"in{rank}.npy", shard)
    module = ROOT / "manifests/examples/python/standardize.py"
    run_job(
        tmp_path, module=module, ranks=4, inputs=["in{rank}.npy"], outputs=["out{rank}.npy"]
    ).succeeded()
    found = [np.load(tmp_path / f"out{rank}.npy") for rank in range(4)]
    np.testing.assert_allclose(found, (shards - np.mean(shards)) / np.std(shards), rtol=1e-5)
