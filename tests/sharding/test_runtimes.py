"""Meshes, plain values and the examples, in each runtime."""

import json

import ml_dtypes
import numpy as np
import pytest

from support import ROOT
from support.iree import COMPILED, iree_compile
from support.meshes import assert_example_answer, assert_identical, example_spec, over
from support.python_jobs import returned_by

GRID = {"axes": ["data", "model"], "shape": [2, 2]}
SCALE = """
func.func @main(%x: tensor<?xf8E4M3FN>, %by: tensor<f32>) -> (tensor<?xf8E4M3FN>, tensor<f32>) {
  %twice = stablehlo.add %by, %by : tensor<f32>
  return %x, %twice : tensor<?xf8E4M3FN>, tensor<f32>
}
"""


@pytest.mark.parametrize("name", ["mlp", "pipeline"])
def test_an_example_gives_numpys_answer(folder, name):
    spec = example_spec(name, str)
    spec["results"][0]["uri"] = "y.npy"
    folder.run(**spec).succeeded()
    assert_example_answer(name, folder.load("y.npy")["0"])


def test_cpp_has_the_mesh_and_plain_values(folder):
    x, both = np.arange(18.0).reshape(6, 3), [over(0, "data", "model")]
    values = [{"string": "data"}, {"float": 0.1}, {"int": -(2**40)}, {"bool": True}]
    folder.run(
        function="along",
        ranks=6,
        mesh={"axes": ["data", "model"], "shape": [2, 3], "ranks": [4, 0, 5, 2, 1, 3]},
        arguments=[{"uri": folder.save("x.npy", x=x), "shard": both}, *values],
        results=[{"uri": "sum.npy", "shard": [over(0, "model")]}, {"uri": "at.npy", "shard": both}],
    ).succeeded()
    np.testing.assert_allclose(
        folder.load("sum.npy")["0"], (x[:3] + x[3:]) * 0.1 - 2**40, rtol=1e-15
    )
    places = [[data, 2, model] for data in range(2) for model in range(3)]
    assert folder.load("at.npy")["0"].tolist() == places


def test_python_has_the_mesh_and_plain_values(tmp_path):
    source = """
        import rankrun

        def main(first, zeros, *values):
            return {
                "mesh": rankrun.mesh(),
                "at": rankrun.coordinates(),
                "with": rankrun.all_gather(rankrun.rank(), axis="data"),
                "given": [first, zeros.shape, *map(repr, values)],
            }
    """
    values = {"int": 2**62 + 1, "float": 2.0, "bool": False, "json": {"a": [1, None, "b"]}}
    text = "$(HOME) {rank} '\"\n日本"
    zeros = {"zeros": {"shape": [3], "dtype": "int8"}, "shard": [over(0, "model")]}
    arguments = [{"string": text}, zeros, *({kind: value} for kind, value in values.items())]
    mesh = GRID | {"ranks": [3, 1, 0, 2]}
    assert returned_by(tmp_path, source, ranks=4, mesh=mesh, arguments=arguments)[2] == {
        "mesh": {"data": 2, "model": 2},
        "at": {"data": 1, "model": 1},
        "with": [1, 2],
        "given": [text, [1], *map(repr, values.values())],
    }


def test_an_unknown_axis_in_a_module_lists_those_that_exist(folder):
    folder.put("m.py", b"import rankrun\ndef main(): rankrun.all_reduce(1, axis='modle')")
    failure = folder.run(module="m.py", ranks=4, mesh=GRID).failure
    assert 'unknown mesh axis "modle"; the mesh has data, model' in failure["message"]


def test_python_works_on_sharded_tensors_on_its_device(folder, device):
    folder.put("m.py", b"def main(x): return x")
    x, shard = np.arange(35).astype(ml_dtypes.float8_e5m2).reshape(5, 7), [over(1)]
    folder.run(
        module="m.py",
        device=device,
        ranks=3,
        arguments=[{"uri": folder.save("x.safetensors", x=x), "shard": shard}],
        results=[{"uri": "y.safetensors", "shard": shard}],
    ).succeeded()
    assert_identical(folder.load("y.safetensors")["0"], x)


def test_a_sum_along_a_mesh_axis_makes_a_whole_result(folder, device):
    folder.put("m.py", b"import rankrun\ndef main(x): return rankrun.all_reduce(x, axis='data')")
    x = np.arange(30, dtype=np.float32).reshape(6, 5)
    folder.run(
        module="m.py",
        device=device,
        ranks=4,
        mesh=GRID | {"ranks": [3, 1, 0, 2]},
        arguments=[
            {"uri": folder.save("x.npy", x=x), "shard": [over(0, "data"), over(1, "model")]}
        ],
        results=[{"uri": "y.npy", "shard": [over(1, "model")]}],
    ).succeeded()
    assert_identical(folder.load("y.npy")["0"], x[:3] + x[3:])


@pytest.fixture(params=["iree", "xla"])
def scale(request, tmp_path):
    source = tmp_path / "scale.mlir"
    source.write_text(SCALE)
    return iree_compile(source, tmp_path) if request.param == "iree" else source


def test_a_compiled_function_takes_float8_and_a_plain_number(folder, scale):
    x, shard = np.arange(6).astype(ml_dtypes.float8_e4m3fn), [over(0)]
    tensor = {"uri": folder.save("x.npy", x=x), "dtype": "float8_e4m3fn", "shard": shard}
    results = [{"uri": "y.npy", "shard": shard}, {"uri": "twice.npy"}]
    folder.run(module=scale, ranks=2, arguments=[tensor, {"int": 3}], results=results).succeeded()
    assert_identical(folder.load("y.npy")["0"], x)
    assert_identical(folder.load("twice.npy")["0"], np.array(6, np.float32))

    failure = folder.run(module=scale, arguments=[tensor, {"float": 1e300}]).failure
    assert "argument 1: expected float32, but found the float 1e+300" in failure["message"]


def test_iree_takes_plain_values_as_scalars(folder):
    dtypes = ["bfloat16", "complex64"]
    tensors = [{"zeros": {"shape": [2], "dtype": dtype}} for dtype in dtypes]
    folder.run(
        module=COMPILED / "functions-cpu.vmfb",
        function="unusual",
        arguments=[*tensors, {"int": -7}, {"float": 0.25}, {"bool": True}],
        results=[{}, {}, *({"uri": "out.npz", "key": key} for key in "abc")],
    ).succeeded()
    assert [each.item() for each in folder.load("out.npz").values()] == [49, 0.5, True]


def test_a_partition_spec_is_a_sharding(folder, run_python, device):
    run_python(ROOT / "tests/runtimes/xla_modules/make.py", cwd=folder.path)
    rng = np.random.default_rng(0)
    # Small integers, since a GPU multiplies matrices with fewer bits.
    x, w, b = (np.float32(rng.integers(-9, 9, shape)) for shape in [(8, 6), (6, 4), 4])
    uri = folder.save("in.npz", x=x, w=w, b=b)
    folder.run(
        module="layer.jaxexport",
        device=device,
        ranks=4,
        mesh=GRID,
        arguments=[
            {"uri": uri, "key": "x", "shard": [over(0, "data")]},
            {"int": 0},
            {"uri": uri, "key": "b"},
            {"uri": uri, "key": "w", "shard": [over(1, "model")]},
        ],
        results=[{}, {"uri": "y.npy", "shard": [over(0, "data"), over(1, "model")]}],
    ).succeeded()
    np.testing.assert_array_equal(folder.load("y.npy")["0"], x @ w + b)
    assert json.loads(folder.get("job.report.json"))["outputs"][0]["tensors"][0]["shape"] == [8, 4]
