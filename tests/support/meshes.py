"""Whole tensors: their files as NumPy and safetensors write them, and the mesh examples."""

import io

import ml_dtypes
import numpy as np
import safetensors
import safetensors.numpy
import yaml

from support import BUILD, ROOT

MESH_EXAMPLES = ROOT / "manifests/examples/mesh"
MESH_TENSORS = BUILD / "examples/mesh"
SAFETENSORS_DTYPES = {
    "BOOL": np.bool_,
    "BF16": ml_dtypes.bfloat16,
    "F8_E4M3": ml_dtypes.float8_e4m3fn,
    "F8_E5M2": ml_dtypes.float8_e5m2,
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}


def over(axis, *names):
    """One entry of a `shard`."""
    return {"axis": axis, "over": list(names or ["ranks"])}


def encode(name, tensors):
    """The bytes of a file with the tensors, which a dict names."""
    if name.endswith(".safetensors"):
        return safetensors.numpy.save(tensors)
    file = io.BytesIO()
    if name.endswith(".npz"):
        (np.savez_compressed if "compressed" in name else np.savez)(file, **tensors)
    else:
        for tensor in tensors.values():
            np.save(file, tensor)
    return file.getvalue()


def decode(name, data):
    """A file's tensors by key. Those of a .npy file have the keys 0, 1, ..."""
    if name.endswith(".safetensors"):
        return {
            key: np.frombuffer(each["data"], SAFETENSORS_DTYPES[each["dtype"]]).reshape(
                each["shape"]
            )
            for key, each in safetensors.deserialize(data)
        }
    file, tensors = io.BytesIO(data), {}
    if name.endswith(".npz"):
        return dict(np.load(file))
    while file.tell() < len(data):
        tensors[str(len(tensors))] = np.load(file)
    return tensors


def assert_identical(found, expected):
    """Bit for bit. NumPy loads the dtypes of ml_dtypes as opaque bytes."""
    if found.dtype.type is np.void:
        found = found.view(expected.dtype)
    native = expected.astype(expected.dtype.newbyteorder("="))
    assert (found.dtype, found.shape) == (native.dtype, native.shape)
    is_same = found.tobytes() == native.tobytes()
    assert is_same, f"{found} is not {expected}"


def example_spec(name, locate):
    """The example's spec, with each file at the URI that `locate` gives for its path."""
    spec = yaml.safe_load((MESH_EXAMPLES / f"{name}.yaml").read_text())["spec"]
    spec["module"] = locate(MESH_EXAMPLES / spec["module"])
    for entry in spec["arguments"]:
        if "uri" in entry:
            entry["uri"] = locate(MESH_TENSORS / entry["uri"].rpartition("/")[2])
    return spec


def assert_example_answer(name, found):
    rows = np.load(MESH_TENSORS / "x.npy")
    weights = safetensors.numpy.load_file(MESH_TENSORS / "weights.safetensors")
    if name == "mlp":
        rows = np.maximum(rows @ weights["w1"] + weights["b1"], 0) @ weights["w2"] + weights["b2"]
    else:
        for layer in weights["layers"]:
            rows = np.tanh(rows @ layer)
    np.testing.assert_allclose(found, rows, atol=1e-5, strict=True)
