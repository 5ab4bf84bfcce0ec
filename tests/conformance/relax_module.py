"""Compiles the steps of a plan as one Relax function."""

import tvm
from tvm import relax
from tvm.relax.op import ccl

OPS = {"product": "prod", "average": "avg"}
TARGETS = {"cpu": "llvm", "cuda": tvm.target.Target({"kind": "cuda", "arch": "sm_75"}, host="llvm")}


def take(x, step, ranks):
    match step["name"]:
        case "all_reduce":
            return ccl.allreduce(x, OPS.get(step["op"], step["op"]))
        case "all_gather":
            return ccl.allgather(x, ranks)
        case "broadcast":
            return ccl.broadcast_from_worker0(x)
        case "scatter":
            return ccl.scatter_from_worker0(x, ranks)


def export(steps, module, ranks, device):
    arguments = [
        relax.Var(f"x{i}", relax.TensorType(step["shape"], step["dtype"]))
        for i, step in enumerate(steps)
    ]
    builder = relax.BlockBuilder()
    with builder.function("main", arguments):
        pairs = zip(arguments, steps, strict=True)
        builder.emit_func_output([builder.emit(take(x, step, ranks)) for x, step in pairs])
    tvm.compile(builder.get(), TARGETS[device]).export_library(str(module))
