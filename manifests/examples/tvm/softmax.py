"""Compiles a softmax over all ranks. The arguments are the file and, if wanted, a target."""

# TVMScript is parsed by TVM, and its annotations are no Python types.
# mypy: disable-error-code="untyped-decorator, valid-type"

import sys

import tvm
from tvm.script import ir as I
from tvm.script import relax as R


@I.ir_module
class Softmax:
    @R.function
    def main(x: R.Tensor(("n",), "float32")) -> R.Tensor(("n",), "float32"):
        largest = R.ccl.allreduce(R.max(x, keepdims=True), "max")
        powers = R.exp(x - largest)
        total = R.ccl.allreduce(R.sum(powers, keepdims=True), "sum")
        return powers / total


target = sys.argv[2] if len(sys.argv) > 2 else "llvm"
tvm.compile(Softmax, tvm.target.Target(target, host="llvm")).export_library(sys.argv[1])
