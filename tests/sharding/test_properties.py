"""Seeded: any tensor, in any format, on any mesh, is cut as NumPy cuts it and comes back whole."""

import math
import os

import numpy as np
import pytest

from support.meshes import SAFETENSORS_DTYPES, assert_identical, over

SEEDS = range(int(os.environ.get("RANKRUN_SHARDING_SEEDS", "20")))
MESHES = [[1], [3], [4], [2, 2], [3, 2], [1, 3], [2, 1, 2], [2, 2, 2]]
FORMATS = [".npy", ".npz", "-compressed.npz", ".safetensors"]
TENSORS_IN_A_JOB = 12


def pick(rng, options):
    return options[rng.integers(len(options))]


def random_mesh(rng):
    shape = pick(rng, MESHES)
    order = rng.permutation(math.prod(shape)).tolist()
    return {"axes": list("abc"[: len(shape)]), "shape": shape, "ranks": order}


def random_tensor(rng, is_for_numpy):
    dtypes = [*SAFETENSORS_DTYPES.values(), *(["complex64", "complex128"] * is_for_numpy)]
    dtype = np.dtype(pick(rng, dtypes))
    shape = [pick(rng, [0, 1, 1, 2, 3, 5, 8, 13, 13]) for _ in range(rng.integers(5))]
    if shape and rng.random() < 0.2:
        shape[-1] = 20_011 // math.prod(filter(None, shape[1:-1]))
    size = math.prod(shape) * dtype.itemsize
    tensor = rng.integers(2 if dtype.kind == "b" else 256, size=size, dtype=np.uint8).view(dtype)
    tensor = tensor.reshape(shape)
    if is_for_numpy and rng.random() < 0.3:
        tensor = tensor.copy("F")
    if is_for_numpy and dtype.isbuiltin == 1 and rng.random() < 0.3:
        tensor = tensor.view(dtype.newbyteorder())
    return tensor


def random_sharding(rng, mesh, tensor):
    splits = {}
    for name in rng.permutation(mesh["axes"]).tolist():
        if tensor.ndim and rng.random() < 0.75:
            splits.setdefault(int(rng.integers(tensor.ndim)), []).append(name)
    return [over(axis - pick(rng, [0, tensor.ndim]), *names) for axis, names in splits.items()]


def slice_of(tensor, sharding, mesh, rank):
    sizes = dict(zip(mesh["axes"], mesh["shape"], strict=True))
    place = np.unravel_index(mesh["ranks"].index(rank), mesh["shape"])
    coordinates = dict(zip(mesh["axes"], place, strict=True))
    for split in sharding:
        counts = [sizes[name] for name in split["over"]]
        piece = np.ravel_multi_index([coordinates[name] for name in split["over"]], counts)
        tensor = np.array_split(tensor, math.prod(counts), split["axis"])[piece]
    return tensor


def random_job(store, rng):
    """A job's fields, and the tensor of each argument."""
    mesh, arguments, tensors = random_mesh(rng), [], []
    for index in range(TENSORS_IN_A_JOB):
        name = f"in{index}{pick(rng, FORMATS)}"
        is_for_numpy = not name.endswith(".safetensors")
        tensor = random_tensor(rng, is_for_numpy)
        uri = store.save(name, first=random_tensor(rng, is_for_numpy), x=tensor, last=np.ones(3))
        key = "1" if name.endswith(".npy") else "x"
        arguments.append({"uri": uri, "key": key, "shard": random_sharding(rng, mesh, tensor)})
        if tensor.dtype.name.startswith("float8"):
            arguments[-1]["dtype"] = tensor.dtype.name
        tensors.append(tensor)
    layout = {"ranks": len(mesh["ranks"]), "ranksPerPod": pick(rng, [1, 2, 8])}
    return layout | {"mesh": mesh, "arguments": arguments}, tensors


def store_for(request, seed):
    return request.getfixturevalue("remote" if seed % 3 == 0 else "folder")


@pytest.mark.parametrize("seed", SEEDS)
def test_each_shard_is_numpys_slice(request, seed):
    store = store_for(request, seed)
    spec, tensors = random_job(store, np.random.default_rng([0, seed]))
    store.run(**spec, outputs=[store.uri("out{rank}.npy")]).succeeded()
    for rank in range(spec["ranks"]):
        shards = store.load(f"out{rank}.npy").values()
        for shard, tensor, argument in zip(shards, tensors, spec["arguments"], strict=True):
            assert_identical(shard, slice_of(tensor, argument["shard"], spec["mesh"], rank))


@pytest.mark.parametrize("seed", SEEDS)
def test_an_identity_function_returns_the_input(request, seed):
    store, rng = store_for(request, seed), np.random.default_rng([1, seed])
    spec, tensors = random_job(store, rng)
    names, results = [], []
    for index, (tensor, argument) in enumerate(zip(tensors, spec["arguments"], strict=True)):
        choices = [f"out{index}.npy", "out.npz", *["out.safetensors"] * (tensor.dtype.kind != "c")]
        names.append(pick(rng, choices))
        key = {} if names[-1].endswith(".npy") else {"key": f"t{index}"}
        results.append({"uri": store.uri(names[-1]), "shard": argument["shard"]} | key)
    store.run(**spec, results=results).succeeded()
    for name, result, tensor in zip(names, results, tensors, strict=True):
        assert_identical(store.load(name)[result.get("key", "0")], tensor)
