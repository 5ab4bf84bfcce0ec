"""Writes the modules that JAX makes for test_xla.py into the current folder."""

import dataclasses
import io
from pathlib import Path

import jax
import jax.export
import jax.numpy as jnp
from jax.extend.mlir.dialects import stablehlo
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 4)
BOTH = ["cpu", "cuda"]


def tensor(shape, mesh=None, *axes, dtype="float32"):
    return jax.ShapeDtypeStruct(shape, dtype, sharding=mesh and NamedSharding(mesh, P(*axes)))


def export(name, function, *arguments, platforms=BOTH, **options):
    exported = jax.export.export(jax.jit(function, **options), platforms=platforms)(*arguments)
    Path(name).write_bytes(exported.serialize())
    return exported


def layer(x, unused, weights):
    y = x @ weights["w"] + weights["b"]
    add_up = jax.shard_map(
        lambda piece: jax.lax.psum(piece.sum(), grid.axis_names),
        mesh=grid,
        in_specs=P("data", "model"),
        out_specs=P(),
    )
    return {"y": y, "total": add_up(y)}


grid = jax.make_mesh((2, 2), ("data", "model"), axis_types=(AxisType.Auto,) * 2)
weights = {"w": tensor((6, 4), grid, None, "model"), "b": tensor((4,))}
splits = {"y": NamedSharding(grid, P("data", "model")), "total": NamedSharding(grid, P())}
arguments = (tensor((8, 6), grid, "data"), tensor((), dtype="int32"), weights)
export("layer.jaxexport", layer, *arguments, out_shardings=splits)
text = jax.jit(layer, out_shardings=splits, keep_unused=True).lower(*arguments).as_text()
Path("layer.mlir").write_text(text)

line = jax.make_mesh((2,), ("ranks",), axis_types=(AxisType.Auto,))


def centre(x):
    return x - x.mean(0)


rows = tensor(jax.export.symbolic_shape("2*n, 3"), line, "ranks")
export("centre.jaxexport", centre, rows, out_shardings=rows.sharding)

Path("inverse.mlir").write_text(jax.jit(jnp.linalg.inv).lower(tensor((2, 2))).as_text())


def double(x):
    return x + x


vector = tensor((3,))
exported = export("double.jaxexport", double, vector)
export("pairs.jaxexport", double, tensor(jax.export.symbolic_shape("2*n")))
export("cuda.jaxexport", double, vector, platforms=["cuda"])
Path("cut.jaxexport").write_bytes(exported.serialize()[:200])
later = dataclasses.replace(exported, calling_convention_version=99)
Path("later.jaxexport").write_bytes(later.serialize())

lowered = jax.jit(double, donate_argnums=0).lower(vector)
Path("double.mlir").write_text(lowered.as_text())
bytecode = io.BytesIO()
lowered.compiler_ir().operation.write_bytecode(bytecode)
Path("double.mlirbc").write_bytes(bytecode.getvalue())
portable = stablehlo.serialize_portable_artifact_str(lowered.as_text(), "1.0.0")
Path("portable.mlirbc").write_bytes(portable)
Path("cut.mlirbc").write_bytes(portable[:60])
Path("later.mlirbc").write_bytes(portable.replace(b"_v1.0.0", b"_v9.0.0"))
