"""Compiles the steps of a plan as one Relax function: PLAN MODULE.so RANKS DEVICE."""

import json
import sys
from pathlib import Path

import tvm
from tvm import relax
from tvm.relax.op import ccl

OPS = {"product": "prod", "average": "avg"}
TARGETS = {"cpu": "llvm", "cuda": tvm.target.Target({"kind": "cuda", "arch": "sm_75"}, host="llvm")}

plan, module, ranks, device = sys.argv[1:]


def take(x, step):
    match step["name"]:
        case "all_reduce":
            return ccl.allreduce(x, OPS.get(step["op"], step["op"]))
        case "all_gather":
            return ccl.allgather(x, int(ranks))
        case "broadcast":
            return ccl.broadcast_from_worker0(x)
        case "scatter":
            return ccl.scatter_from_worker0(x, int(ranks))


steps = json.loads(Path(plan).read_text())
arguments = [
    relax.Var(f"x{i}", relax.TensorType(step["shape"], step["dtype"]))
    for i, step in enumerate(steps)
]
builder = relax.BlockBuilder()
with builder.function("main", arguments):
    results = [builder.emit(take(x, step)) for x, step in zip(arguments, steps, strict=True)]
    builder.emit_func_output(results)
tvm.compile(builder.get(), TARGETS[device]).export_library(module)
