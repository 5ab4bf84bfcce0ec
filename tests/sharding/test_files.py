"""Files of several tensors, and those that are not what the job says."""

import io
import zipfile

import ml_dtypes
import numpy as np
import pytest

from support.meshes import assert_identical, encode, over

X = np.arange(12, dtype=np.float32).reshape(4, 3)
NPZ = encode(".npz", {"w1": X, "bias": X[0]})
SAFETENSORS = encode(".safetensors", {"w1": X, "bias": X[0]})


def zipped(name, data):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(name, data)
    return file.getvalue()


@pytest.mark.parametrize("source", ["in.npz", "in-compressed.npz", "in.safetensors"])
@pytest.mark.parametrize("target", ["out.npy", "out.npz", "out.safetensors"])
def test_a_shard_file_keeps_its_order(folder, source, target):
    tensors = [np.full(2, index, [np.int8, np.float64][index % 2]) for index in range(11)]
    keys = map(str, range(11)) if "safetensors" in source else "zyxwvutsrqp"
    folder.save(source, **dict(zip(keys, tensors, strict=True)))
    folder.run(inputs=[source], outputs=[target]).succeeded()
    found = folder.load(target)
    for index, tensor in enumerate(tensors):
        assert_identical(found[f"arr_{index}" if target == "out.npz" else str(index)], tensor)


def test_arguments_follow_a_shards_tensors(folder):
    folder.save("in.npy", x=X)
    zeros = {"zeros": {"shape": [5, 2], "dtype": "bfloat16"}, "shard": [over(-2)]}
    folder.run(
        ranks=2, inputs=["in.npy"] * 2, arguments=[zeros], outputs=["{rank}.npy"]
    ).succeeded()
    for rank, rows in enumerate([3, 2]):
        first, second = folder.load(f"{rank}.npy").values()
        assert_identical(first, X)
        assert_identical(second, np.zeros((rows, 2), ml_dtypes.bfloat16))


@pytest.mark.parametrize("name", ["w.npz", "w.safetensors"])
def test_keys_stay_text(folder, name):
    key = 'blocks/0."注意" {rank}.weight'
    shard = [over(0)]
    folder.run(
        ranks=2,
        arguments=[{"uri": folder.save(name, **{key: X, "b": X}), "key": key, "shard": shard}],
        results=[{"uri": f"out-{name}", "key": key, "shard": shard}],
    ).succeeded()
    assert_identical(folder.load(f"out-{name}")[key], X)


def test_dtype_says_which_float8_numpys_bytes_are(folder):
    uri = folder.save("x.npy", x=X.astype(ml_dtypes.float8_e5m2fnuz))
    arguments = [{"uri": uri, "dtype": "float8_e5m2fnuz"}]
    folder.run(arguments=arguments, results=[{"uri": "y.npy"}]).succeeded()
    assert b'"float8_e5m2fnuz"' in folder.get("job.report.json")
    assert folder.get("y.npy") == folder.get("x.npy")


@pytest.mark.parametrize(
    ("name", "data", "fields", "words"),
    [
        ("w.npz", NPZ, {"key": "w2"}, ['no key "w2"', '"w1", "bias"']),
        ("w.safetensors", SAFETENSORS, {"key": "biass"}, ['did you mean "bias"', '"w1"']),
        ("w.safetensors", SAFETENSORS, {}, ["holds 2 tensors", '"w1"']),
        ("w.npz", NPZ, {"key": "w1", "shard": [over(2)]}, ["no axis 2"]),
        ("w.npz", NPZ, {"key": "bias", "shard": [over(-2)]}, ["no axis -2"]),
        ("w.npz", NPZ, {"key": "w1", "dtype": "float16"}, ["float32", "not float16"]),
        ("w.npz", NPZ[:-30], {"key": "w1"}, ["w.npz"]),
        ("w.npz", b"", {}, ["not a .npz file", "empty"]),
        ("w.npz", encode(".npz", {}), {}, ["0 tensors"]),
        ("w.npz", zipped("notes.txt", "hello"), {}, ["notes.txt"]),
        ("w.npz", encode(".npz", {"x": np.array(["a"])}), {}, ['tensor "x"', "string"]),
        ("w.safetensors", SAFETENSORS[:-1], {"key": "w1"}, ["truncated"]),
        ("w.safetensors", SAFETENSORS[:20], {"key": "w1"}, ["truncated"]),
        ("w.safetensors", b"version https://git-lfs.github.com/spec/v1\n", {}, ["Git LFS"]),
        ("w.safetensors", SAFETENSORS.replace(b"F32", b"F31"), {"key": "w1"}, ['"F31"']),
        ("w.npy", NPZ, {}, [".npz"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_argument_fails_at_once_with_its_cause(folder, name, data, fields, words):
    folder.put(name, data)
    run = folder.run(ranks=2, backoffLimit=3, arguments=[{"int": 1}, {"uri": name} | fields])
    assert (run.failure["reason"], run.status["attempt"]) == ("BadInput", 1)
    for word in ["spec.arguments[1]", *words]:
        assert word in run.failure["message"]


def test_a_damaged_compressed_member_is_refused(folder):
    data = bytearray(encode("compressed.npz", {"x": np.random.default_rng(0).random(1000)}))
    data[4000] ^= 0x10
    folder.put("x.npz", data)
    assert folder.run(arguments=[{"uri": "x.npz"}]).failure["reason"] == "BadInput"


@pytest.mark.parametrize(
    ("shards", "sharding", "rank", "words"),
    [
        ([X, X + 1, X], [], 1, ["copies differ", "ranks 0, 2 have", "rank 1 has"]),
        ([X, X + 1], [], None, ["copies differ", "rank 0 has", "rank 1 has"]),
        ([X, X, X[:, :2]], [over(0)], 2, ["do not fit together along axis 1", "rank 2 has"]),
        ([X.astype(np.int32), X, X], [over(0)], 0, ["differ in dtype", "rank 0 has int32"]),
        ([X, X], [over(2)], None, ["no axis 2"]),
    ],
)
def test_shards_that_make_no_whole(store, shards, sharding, rank, words):
    store.put("y.npy", b"old")
    inputs = [store.save(f"{index}.npy", x=shard) for index, shard in enumerate(shards)]
    results = [{"uri": store.uri("y.npy"), "shard": sharding}]
    before = store.names() | {"job.yaml"}
    failure = store.run(ranks=len(shards), inputs=inputs, results=results).failure
    assert (failure["reason"], failure.get("rank")) == ("BadModule", rank)
    for word in ["spec.results[0]", *words]:
        assert word in failure["message"]
    assert store.get("y.npy") == b"old"
    assert store.names() <= before | {"job.report.json.failure"}


def test_a_wrong_number_of_results(folder):
    arguments = [{"uri": folder.save("x.npy", x=X)}] * 3
    failure = folder.run(arguments=arguments, results=[{"uri": "y.npy"}, {}]).failure
    assert failure["reason"] == "BadModule"
    assert "gave 3 results, but spec.results lists 2" in failure["message"]
