"""Compiles the modules of test_tvm.py into the current folder, for the build."""

from pathlib import Path

import numpy as np
import tvm
from tvm import relax, te
from tvm.script import ir as I
from tvm.script import relax as R
from tvm.script import tirx as T

TARGETS = {
    "cpu": tvm.target.Target("llvm"),
    "cuda": tvm.target.Target({"kind": "cuda", "arch": "sm_75"}, host="llvm"),
}
WEIGHTS = relax.const(np.arange(6, dtype=np.float32).reshape(3, 2))


@I.ir_module
class Model:
    @R.function
    def main(x: R.Tensor(("n", 3), "float32"), bias: R.Tensor((2,), "float32")):
        y = R.matmul(x, WEIGHTS) + bias
        return y, (R.exp(y), y > bias)

    @R.function
    def narrow(x: R.Tensor((4,), "float16"), y: R.Tensor((4,), "bfloat16")):
        return x * x, y + y

    @R.function
    def nothing(x: R.Tensor((4,), "float32")):
        return R.tuple()

    @R.function
    def collectives(x: R.Tensor((2, 4), "float32")):
        return (
            R.ccl.allreduce(x, "sum"),
            R.ccl.allreduce(x, "prod"),
            R.ccl.allreduce(x, "min"),
            R.ccl.allreduce(x, "max", in_group=False),
            R.ccl.allreduce(x, "avg"),
            R.ccl.allgather(x, 2),
            R.ccl.broadcast_from_worker0(x),
            R.ccl.scatter_from_worker0(x, 2),
            R.ccl.scatter_from_worker0(x, 2, axis=1),
        )

    @R.function
    def reduce_bools(x: R.Tensor((4,), "bool")):
        return R.ccl.allreduce(x, "sum")


@I.ir_module
class Disco:
    """Calls the functions that have no operator in R.ccl, and has no kernel."""

    @R.function
    def main(x: R.Tensor((4,), "float32")):
        place = R.call_pure_packed("runtime.disco.worker_id", ty_args=R.Shape(ndim=1))
        gathered = R.call_dps_packed(
            "runtime.disco.gather_to_worker0", (x, False), R.Tensor((2, 4), "float32")
        )
        first_few = R.call_pure_packed("vm.builtin.reshape", x, place, ty_args=R.Tensor(ndim=1))
        return gathered, first_few

    @R.function(pure=False)
    def exchange(x: R.Tensor((4,), "float32")):
        is_second = R.call_packed("runtime.disco.worker_rank", ty_args=R.Tensor((), "bool"))
        if is_second:
            _done = R.call_packed("runtime.disco.recv_from_worker", x, 0, ty_args=R.Object)
        else:
            _done = R.call_packed("runtime.disco.send_to_worker", x, 1, ty_args=R.Object)
        return x


@I.ir_module
class Foreign:
    @R.function
    def main(x: R.Tensor((4,), "float32")):
        return R.call_dps_packed("my.python.kernel", (x,), R.Tensor((4,), "float32"))


@I.ir_module
class Sorting:
    @R.function
    def main(x: R.Tensor((4,), "float32")):
        return R.sort(x), R.argsort(x)


def plain(device, parallel=False):
    """shifted(a, b) sets b to 2 * a + 1. In parallel it takes TVM's threads and workspace."""
    a = te.placeholder((te.var("n"),), name="a")
    if parallel:
        twice = te.compute(a.shape, lambda i: a[i] * 2, name="twice")
        b = te.compute(a.shape, lambda i: twice[i] + 1, name="b")
    else:
        b = te.compute(a.shape, lambda i: a[i] * 2 + 1, name="b")
    function = te.create_prim_func([a, b]).with_attr("global_symbol", "shifted")
    schedule = tvm.s_tir.Schedule(tvm.IRModule({"shifted": function}))
    [loop] = schedule.get_loops(schedule.get_sblock("b", "shifted"))
    if device == "cuda":
        blocks, threads = schedule.split(loop, [None, 64])
        schedule.bind(blocks, "blockIdx.x")
        schedule.bind(threads, "threadIdx.x")
    elif parallel:
        schedule.parallel(loop)
    return schedule.mod


@I.ir_module
class Counter:
    @T.prim_func(s_tir=True)
    def increment(a: T.Buffer((4,), "float32")):
        for i in range(4):
            a[i] = a[i] + T.float32(1)


def export(executable, name, *extensions):
    for extension in extensions:
        executable.export_library(f"{name}.{extension}")
    return executable


for device, target in TARGETS.items():
    model = export(tvm.compile(Model, target), f"model-{device}", "so", "tar")
    export(tvm.compile(plain(device), target), f"plain-{device}", "so", "tar")
[kernels] = model.mod._collect_from_import_tree(lambda module: module.kind == "cuda")
Path("kernels.cu").write_text(kernels.inspect_source())

export(tvm.compile(plain("cpu", parallel=True), "llvm"), "parallel", "tar")
export(tvm.compile(plain("cpu", parallel=True), "c"), "c", "so", "tar")
export(tvm.compile(Counter, "llvm"), "counter", "tar")
export(tvm.compile(Disco, "llvm"), "disco", "tar")
export(tvm.compile(Sorting, "llvm"), "sorting", "tar")
export(tvm.compile(Foreign, "llvm"), "foreign", "tar")
export(relax.build(Model, "llvm", exec_mode="compiled"), "machine-code", "tar")
export(tvm.compile(Counter, {"kind": "llvm", "mtriple": "aarch64-linux-gnu"}), "arm", "tar")
export(tvm.compile(plain("cuda"), tvm.target.Target("opencl", host="llvm")), "opencl", "tar")
