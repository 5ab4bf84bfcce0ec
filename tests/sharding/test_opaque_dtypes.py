"""NumPy saves many dtypes as the same opaque byte, and rankrun guesses none of them."""

import json
import shutil

import ml_dtypes
import numpy as np
import pytest

from support.jobs import rankrun, write_manifest
from support.meshes import assert_identical, over

FLOAT8S = [f"float8_{name}" for name in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")]
VALUES = [1, 2, 4, 8]
MENDS = ["opaque bytes", "spec.opaqueDtype", "--dtype", ".safetensors"]


def tensor_of(name, values=VALUES):
    return np.array(values, getattr(ml_dtypes, name))


def seen_by_python(folder, **spec):
    """The dtype and the values of each argument of rank 0."""
    folder.put("m.py", b"def main(*xs): return [[x.dtype.name, x.astype(float)] for x in xs]")
    folder.run(module="m.py", outputs=["seen{rank}.json"], **spec).succeeded()
    return json.loads(folder.get("seen0.json"))


def command(folder, line):
    return rankrun(*line.split(), cwd=folder.path)


@pytest.mark.parametrize("name", ["float8_e4m3fn", "float8_e4m3fnuz", "int4"])
@pytest.mark.parametrize("file", ["x.npy", "x.npz"])
@pytest.mark.parametrize("field", ["inputs", "arguments"])
def test_without_a_dtype_they_are_refused(folder, name, file, field):
    uri = folder.save(file, x=tensor_of(name, [1, 2, 3, 4]))
    entry = uri if field == "inputs" else {"uri": uri}
    failure = folder.run(**{field: [entry]}, outputs=["y.npy"]).failure
    assert failure["reason"] == "BadInput"
    for word in [uri, *MENDS]:
        assert word in failure["message"]


@pytest.mark.parametrize("name", FLOAT8S)
def test_what_rankrun_writes_comes_back_only_as_itself(folder, name):
    folder.put("make.py", f"import ml_dtypes as m\nmain = lambda: m.{name}(4)".encode())
    folder.run(module="make.py", outputs=["y.npy"]).succeeded()
    assert np.load(folder.path / "y.npy").view(getattr(ml_dtypes, name)) == 4
    assert folder.run(inputs=["y.npy"]).failure["reason"] == "BadInput"
    assert seen_by_python(folder, inputs=["y.npy"], opaqueDtype=name) == [[name, 4]]


@pytest.mark.parametrize("file", ["in.npy", "in.npz"])
def test_the_stated_dtype_is_only_for_opaque_bytes(folder, file):
    names = ["float8_e4m3fnuz", "float8_e5m2", "bfloat16"]
    folder.save(file, **{name: tensor_of(name) for name in names}, plain=np.uint8(VALUES))
    arguments = [
        {"uri": folder.save("a.npy", x=tensor_of("float8_e4m3fnuz"))},
        {"uri": folder.save("b.npy", x=tensor_of("float8_e8m0fnu")), "dtype": "float8_e8m0fnu"},
        {"uri": folder.save("c.npy", x=tensor_of("uint4")), "dtype": "uint8"},
        {"uri": folder.save("d.safetensors", x=tensor_of("float8_e4m3fn"))},
    ]
    seen = seen_by_python(folder, inputs=[file], arguments=arguments, opaqueDtype=names[0])
    names += ["uint8", "float8_e4m3fnuz", "float8_e8m0fnu", "uint8", "float8_e4m3fn"]
    assert seen == [[name, VALUES] for name in names]


def test_a_wider_dtype_cannot_be_stated(folder):
    argument = {"uri": folder.save("x.npy", x=tensor_of("float8_e4m3fn")), "dtype": "float32"}
    assert "an int4, not float32" in folder.run(arguments=[argument]).failure["message"]


def test_an_expected_file_does_not_take_the_results_dtype(folder):
    found, expected = tensor_of("float8_e4m3fn", [2, 4]), tensor_of("float8_e4m3fnuz", [1, 2])
    assert found.tobytes() == expected.tobytes()
    spec = {"inputs": [folder.save("x.safetensors", x=found)]}
    spec["expect"] = {"outputs": [folder.save("right.npy", x=expected)]}
    failure = folder.run(**spec).failure
    assert (failure["reason"], "spec.opaqueDtype" in failure["message"]) == ("BadInput", True)
    failure = folder.run(**spec, opaqueDtype="float8_e4m3fnuz").failure
    assert "is float8_e4m3fn (2,), but float8_e4m3fnuz (2,) is expected" in failure["message"]


@pytest.mark.parametrize("extension", ["npy", "npz"])
def test_a_commands_output_is_compared_in_the_stated_dtype(folder, extension):
    found = folder.save(f"found.{extension}", x=tensor_of("float8_e5m2fnuz", [1, 3]))
    right = folder.save(f"right.{extension}", x=tensor_of("float8_e5m2fnuz", [1, 2]))
    manifest = write_manifest(
        folder.path,
        command=[shutil.which("sh"), "-c", f'cp {found} "$RANKRUN_OUTPUT"'],
        expect={"outputs": [right]},
        opaqueDtype="float8_e5m2fnuz",
    )
    assert "at index (1,): found 3, expected 2" in rankrun("run", manifest).stderr


@pytest.mark.parametrize("name", ["float8_e4m3fnuz", "float8_e5m2"])
def test_split_and_join_keep_the_stated_dtype(folder, name):
    folder.save("x.npy", x=tensor_of(name))
    flags = f"-n 2 --shard 0 --dtype {name}"
    for shards in "{rank}.npy", "{rank}.safetensors":
        assert command(folder, f"split x.npy {shards} {flags}").returncode == 0
    assert command(folder, f"join {{rank}}.npy y.safetensors {flags}").returncode == 0
    assert seen_by_python(folder, ranks=2, inputs=["{rank}.safetensors"]) == [[name, [1, 2]]]
    assert seen_by_python(folder, inputs=["1.npy"], opaqueDtype=name) == [[name, [4, 8]]]
    assert seen_by_python(folder, inputs=["y.safetensors"]) == [[name, VALUES]]
    assert_identical(folder.load("1.npy")["0"], tensor_of(name)[2:])


@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        ("split 0.npy s{rank}.npy -n 2 --shard 0", 1, MENDS),
        ("join {rank}.npy y.safetensors -n 1 --shard 0", 1, MENDS),
        ("split 0.npy s{rank}.npy -n 2 --shard 0 --dtype float8", 2, ["float8_e4m3fn"]),
        ("split f.npy s{rank}.npy -n 2 --shard 0 --dtype uint8", 1, ["converts no dtype"]),
    ],
)
def test_split_and_join_guess_nothing(folder, line, code, words):
    folder.save("0.npy", x=tensor_of("float8_e4m3fn"))
    folder.save("f.npy", x=np.ones(2))
    done = command(folder, line)
    assert done.returncode == code
    for word in words:
        assert word in done.stderr
    assert folder.names() == {"0.npy", "f.npy"}


def test_inspect_and_plan_guess_nothing(folder):
    argument = {"uri": folder.save("x.npy", x=tensor_of("int4", [1, 2])), "shard": [over(0)]}
    assert "0 opaque (2,) 2 B" in " ".join(command(folder, "inspect x.npy").stdout.split())
    spec = {"module": "m.py", "arguments": [argument]}
    assert "spec.opaqueDtype" in rankrun("plan", write_manifest(folder.path, **spec)).stderr
    manifest = write_manifest(folder.path, **spec, opaqueDtype="uint8")
    assert "uint8 (2,)" in rankrun("plan", manifest).stdout
