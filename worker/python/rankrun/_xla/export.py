"""A serialized `jax.export.Exported`."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.export
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxlib._jax import LoadedExecutable

from rankrun._runtime import Error, Reason
from rankrun._xla.module import Module, check_device_count, first_line, is_portable
from rankrun._xla.signature import TensorType


class JaxExport(Module):
    """Its arguments and results are the leaves of its trees, in JAX's order."""

    def __init__(self, content: bytes, function: str, device: str, world_size: int) -> None:
        self._exported = exported = _deserialize(content)
        if function not in ("main", exported.fun_name):
            raise Error(
                Reason.BAD_MODULE,
                f"expected a function named {function}, but found: {exported.fun_name} (or main)",
            )
        _check_platform(exported, device)
        check_device_count(exported.nr_devices, world_size)
        self.device_count = exported.nr_devices
        self.is_partitioned = exported.nr_devices > 1
        self.parameters = [
            TensorType(
                str(aval.dtype), tuple(n if isinstance(n, int) else str(n) for n in aval.shape)
            )
            for aval in exported.in_avals
        ]

    def compile(
        self, devices: Sequence[jax.Device], arguments: Sequence[TensorType] | None
    ) -> LoadedExecutable:
        exported = self._exported
        inputs, outputs = (
            [_placed(sharding, devices) for sharding in shardings]
            for shardings in (exported.in_shardings_jax(None), exported.out_shardings_jax(None))
        )
        meshes = [sharding.mesh for sharding in (*inputs, *outputs) if sharding]
        mesh = meshes[0] if meshes else Mesh(np.array(devices), ("ranks",))
        wholes = []
        for index, (aval, stated) in enumerate(zip(exported.in_avals, inputs, strict=True)):
            sharding = stated or NamedSharding(mesh, PartitionSpec())
            shape = aval.shape if arguments is None else _whole(arguments[index], sharding)
            wholes.append(jax.ShapeDtypeStruct(shape, aval.dtype, sharding=sharding))

        def main(*leaves: jax.Array) -> list[Any]:
            positional, named = jax.tree.unflatten(exported.in_tree, leaves)
            return list(jax.tree.leaves(exported.call(*positional, **named)))

        with jax.set_mesh(mesh):
            lowered = jax.jit(main, out_shardings=outputs, keep_unused=True).lower(*wholes)
            return lowered.compile().runtime_executable()


def _deserialize(content: bytes) -> jax.export.Exported:
    try:
        exported = jax.export.deserialize(bytearray(content))
    except Exception as error:  # A flatbuffer has no check of its own, so damage raises anything.
        raise Error(
            Reason.BAD_MODULE,
            f"expected StableHLO, or an export that jax {jax.__version__} reads, but found "
            f"{len(content)} bytes that are neither: {first_line(error)}",
        ) from error
    is_portable(exported.mlir_module_serialized)
    oldest = jax.export.minimum_supported_calling_convention_version
    newest = jax.export.maximum_supported_calling_convention_version
    if not oldest <= exported.calling_convention_version <= newest:
        raise Error(
            Reason.BAD_MODULE,
            f"expected an export with calling convention {oldest} to {newest}, which jax "
            f"{jax.__version__} reads, but found {exported.calling_convention_version}",
        )
    return exported


def _check_platform(exported: jax.export.Exported, device: str) -> None:
    is_waived = jax.export.DisabledSafetyCheck.platform() in exported.disabled_safety_checks
    if device not in exported.platforms and not is_waived:
        raise Error(
            Reason.BAD_MODULE,
            f"expected an export for {device}, the job's device, but found one for "
            f"{' and '.join(exported.platforms)}; export it with platforms=[{device!r}]",
        )


def _placed(sharding: Any, devices: Sequence[jax.Device]) -> NamedSharding | None:
    """An export's mesh has no devices. The ranks fill it in row-major order."""
    if sharding is None or sharding.mesh.empty:
        return None
    abstract = sharding.mesh
    grid = np.array(devices).reshape(abstract.axis_sizes)
    return NamedSharding(Mesh(grid, abstract.axis_names, abstract.axis_types), sharding.spec)


def _whole(piece: TensorType, sharding: NamedSharding) -> tuple[int, ...]:
    count = sharding.num_devices
    shares = sharding.shard_shape((count,) * len(piece.shape))
    return tuple(int(n) * count // share for n, share in zip(piece.shape, shares, strict=True))
