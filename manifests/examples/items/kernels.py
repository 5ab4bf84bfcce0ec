"""Compiles variants of a matrix product into a folder. One of them crashes when it runs."""

# TVMScript is parsed by TVM, and its annotations are no Python types.
# mypy: disable-error-code="untyped-decorator, valid-type"

import signal
import sys

import tvm
from tvm.script import tirx as T

SIZE = 128
SIGSEGV = int(signal.SIGSEGV)
SHAPE = (SIZE, SIZE)


def export(name: str, tile: int, crashes: bool = False) -> None:
    @T.prim_func
    def main(a: T.Buffer(SHAPE), b: T.Buffer(SHAPE), c: T.Buffer(SHAPE)) -> None:
        if crashes:
            T.call_extern("int32", "raise", SIGSEGV)
        for row, block, k in T.grid(SIZE, SIZE // tile, SIZE):
            for lane in T.vectorized(tile):
                c[row, block * tile + lane] += a[row, k] * b[k, block * tile + lane]

    tvm.compile(main, tvm.target.Target("llvm")).export_library(f"{sys.argv[1]}/{name}.tar")


for width in 1, 4, 16, 64:
    export(f"tile-{width}", width)
export("broken", 4, crashes=True)
