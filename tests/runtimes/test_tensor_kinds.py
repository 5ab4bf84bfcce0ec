"""A tensor of any kind gives its true values, or an error that names its type."""

from support.python_jobs import returned_by, run_source

OUTCOMES = """
import rankrun

def outcomes(tensors):
    '''What each way into rankrun makes of each tensor: its values, or the error.'''
    def outcome(enter, tensor):
        try:
            return enter(tensor).tolist()
        except rankrun.Error as error:
            return f"{error.reason}: {error}"
    ways = rankrun.as_numpy, lambda tensor: rankrun.all_reduce(tensor, "max")
    return {name: [outcome(way, tensor) for way in ways] for name, tensor in tensors.items()}
"""
DISTRIBUTED = """
import torch
import torch.distributed as dist
from torch.distributed import _functional_collectives as functional
from torch.distributed.tensor import DeviceMesh, DTensor, Partial, Replicate, Shard

dist.init_process_group("gloo")
mesh, x = DeviceMesh("cpu", [0, 1]), torch.arange(1.0, 5.0)
replicated, sharded, partial = (
    DTensor.from_local(x, mesh, [placement]) for placement in (Replicate(), Shard(0), Partial())
)
"""


def assert_outcomes(found, expected):
    """Of what is expected, a list is the values, and a text part of the error."""
    assert found.keys() == expected.keys()
    for name, wanted in expected.items():
        for outcome in found[name]:
            if isinstance(wanted, str):
                assert str(outcome).startswith("FunctionError: "), (name, outcome)
                assert wanted in outcome, name
            else:
                assert outcome == wanted, name


def test_pytorchs_kinds(tmp_path):
    source = """
import torch
from torch._subclasses.fake_tensor import FakeTensorMode

class Tagged(torch.Tensor):
    pass

def resized(size):
    tensor = torch.arange(4.0)
    view = tensor[2:]
    tensor.untyped_storage().resize_(size)
    return view

def main():
    x = torch.tensor([1.0, 2.0])
    found = outcomes({
        "subclass": x.as_subclass(Tagged),
        "parameter": torch.nn.Parameter(x),
        "expanded": x[1:].expand(3),
        "empty": torch.empty(0),
        "lazy": torch.nn.UninitializedParameter(),
        "fake": FakeTensorMode().from_tensor(x),
        "meta": x.to("meta"),
        "sparse": x.to_sparse(),
        "compressed": x[None].to_sparse_csr(),
        "nested": torch.nested.nested_tensor([x, x[:1]]),
        "masked": torch.masked.masked_tensor(x, x > 1),
        "quantized": torch.quantize_per_tensor(x, 0.5, 0, torch.qint8),
        "zero": torch._efficientzerotensor(2),
        "freed": resized(0),
        "shrunk": resized(12),
        "int4": torch.tensor([15], dtype=torch.uint8).view(torch.int4),
    })
    for transform in torch.func.functionalize, torch.func.vmap, torch.func.grad:
        transform(lambda y: found.update(outcomes({transform.__name__: y})) or y.sum())(x)
    return found
"""
    [found] = returned_by(tmp_path, OUTCOMES + source)
    no_memory = ["zero", "freed", "shrunk", "functionalize", "vmap", "grad"]
    expected = {
        "subclass": [1, 2],
        "parameter": [1, 2],
        "expanded": [2, 2, 2],
        "empty": [],
        "lazy": "this UninitializedParameter: it has no values yet",
        "fake": "this FakeTensor: its class keeps its values elsewhere",
        "meta": "on the device meta",
        "sparse": "torch.sparse_coo; use its to_dense()",
        "compressed": "torch.sparse_csr; use its to_dense()",
        "nested": "it is nested",
        "masked": "this MaskedTensor",
        "quantized": "use its dequantize()",
        "int4": "int4",
    }
    assert_outcomes(found, expected | dict.fromkeys(no_memory, "this Tensor: it has no memory"))


def test_distributed_tensors(tmp_path):
    source = """
def main():
    elsewhere = DTensor.from_local(x.sum(), DeviceMesh("cpu", [0]), [Replicate()])
    found = outcomes({
        "replicated": replicated,
        "sharded": sharded,
        "partial": partial,
        "gathered": partial.full_tensor(),
        "pending": functional.all_reduce(x, "sum", mesh),
    })
    try:
        own = rankrun.as_numpy(elsewhere)
    except rankrun.Error as error:
        own = str(error)
    return found, {"loss": replicated.sum()}, own
"""
    results = returned_by(tmp_path, OUTCOMES + DISTRIBUTED + source, ranks=2)
    refusal = "this DTensor: other ranks hold its values; call full_tensor()"
    expected = {"replicated": [1, 2, 3, 4], "sharded": refusal, "partial": refusal}
    for found, metrics, _ in results:
        assert_outcomes(found, expected | {"gathered": [2, 4, 6, 8], "pending": [2, 4, 6, 8]})
        assert metrics == {"loss": 10}
    assert results[0][2] == 10
    assert refusal in results[1][2]


def test_a_sharded_dtensor_is_no_output(tmp_path):
    source = DISTRIBUTED + "def main(): return replicated, sharded"
    failure = run_source(tmp_path, source, ranks=2, outputs=["out{rank}.npy"]).failure
    assert failure["reason"] == "FunctionError"
    assert "result 1: cannot read this DTensor" in failure["message"]
    assert list(tmp_path.glob("out*")) == []


def test_other_exporters(tmp_path):
    source = """
import ctypes
import ml_dtypes
import numpy as np

address_of = ctypes.pythonapi.PyCapsule_GetPointer
address_of.restype, address_of.argtypes = ctypes.c_void_p, [ctypes.py_object, ctypes.c_char_p]

class Hollow:
    def __init__(self, size):
        self.array = np.ones(size)
        self.__dlpack_device__ = self.array.__dlpack_device__

    def __dlpack__(self):
        capsule = self.array.__dlpack__()
        ctypes.c_void_p.from_address(address_of(capsule, b"dltensor")).value = None
        return capsule

class Column:
    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        return self.array

def main():
    return outcomes({
        "null": Hollow(2),
        "null and empty": Hollow(0),
        "plain": Column(np.arange(2)),
        "masked": Column(np.ma.array([1, 2], mask=[0, 1])),
        "opaque": Column(np.ones(2, ml_dtypes.float8_e4m3fnuz).view("V1")),
        "int4": Column(np.ones(2, ml_dtypes.int4)),
    })
"""
    [found] = returned_by(tmp_path, OUTCOMES + source)
    expected = {
        "null": "this Hollow: the tensor float64 (2,) has no data",
        "null and empty": [],
        "plain": [0, 1],
        "masked": "would lose its mask",
        "opaque": "opaque bytes",
        "int4": "no dtype int4",
    }
    assert_outcomes(found, expected)
