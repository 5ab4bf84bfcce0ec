"""Exports a JAX function for four devices: python normalize.py MODULE.jaxexport"""

import sys
from pathlib import Path

import jax
import jax.export
from jax.sharding import AbstractMesh, NamedSharding, PartitionSpec


def normalize(x: jax.Array) -> jax.Array:
    return x / x.sum()  # XLA makes the sum an all-reduce.


pieces = NamedSharding(AbstractMesh((4,), ("ranks",)), PartitionSpec("ranks"))
whole = jax.ShapeDtypeStruct((16,), "float32", sharding=pieces)
function = jax.jit(normalize, out_shardings=pieces)
exported = jax.export.export(function, platforms=["cpu", "cuda"])(whole)
Path(sys.argv[1]).write_bytes(exported.serialize())
