"""How a StableHLO module spreads over the ranks."""

import math
from typing import Literal, NamedTuple

import numpy as np
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import sdy

from rankrun._runtime import Error, Reason
from rankrun._xla.module import check_device_count


class Topology(NamedTuple):
    """Rank r is replica r // partitions, and partition r % partitions."""

    replicas: int
    partitions: int
    partitioner: Literal["shardy", "gspmd"] | None


def topology_of(module: ir.Module, world_size: int) -> Topology:
    """The module's own counts hold. One that it leaves out takes up the remaining ranks."""
    operations = _operations(module)
    partitioner = _partitioner(operations)
    replicas, partitions = (_count(module, name) for name in ("replicas", "partitions"))
    if partitions is None:
        partitions = max(1, world_size // (replicas or 1)) if partitioner else 1
        meshes = (op.attributes["mesh"] for op in operations if op.name == "sdy.mesh")
        partitions = max((_mesh_size(mesh) for mesh in meshes), default=partitions)
    replicas = replicas or max(1, world_size // partitions)
    detail = f" (replicas: {replicas}, partitions: {partitions})"
    check_device_count(replicas * partitions, world_size, detail)
    if partitions == 1:
        for op in operations:
            _check_members(op, replicas)
    return Topology(replicas, partitions, partitioner)


def _operations(module: ir.Module) -> list[ir.Operation]:
    found: list[ir.Operation] = []

    def visit(op: ir.Operation) -> ir.WalkResult:
        found.append(op)
        return ir.WalkResult.ADVANCE

    module.operation.walk(visit)
    return found


def _count(module: ir.Module, name: str) -> int | None:
    attributes, key = module.operation.attributes, f"mhlo.num_{name}"
    return max(1, int(attributes[key].value)) if key in attributes else None


def _mesh_size(mesh: ir.Attribute) -> int:
    axes = sdy.MeshAttr(mesh).axes
    return math.prod(sdy.MeshAxisAttr(axis).size for axis in axes)


def _partitioner(operations: list[ir.Operation]) -> Literal["shardy", "gspmd"] | None:
    """Each has its own annotations, and Shardy aborts on those of its forerunner."""
    marks = ""
    for op in operations:
        marks += "sdy." * op.name.startswith("sdy.")
        for name in ("arg_attrs", "res_attrs", "mhlo.frontend_attributes"):
            marks += str(op.attributes[name]) if name in op.attributes else ""
        marks += "".join(
            name for name in ("sdy.sharding", "mhlo.sharding") if name in op.attributes
        )
    if "sdy." in marks:
        return "shardy"
    return "gspmd" if "mhlo.sharding" in marks else None


def _check_members(op: ir.Operation, replicas: int) -> None:
    for name in ("replica_groups", "source_target_pairs"):
        if name not in op.attributes or not isinstance(op.attributes[name], ir.DenseElementsAttr):
            continue
        members = np.array(op.attributes[name])
        needed = int(members.max(initial=-1)) + 1
        may_omit = name == "source_target_pairs" or op.name.endswith("broadcast") or needed == 0
        if needed > replicas or (needed < replicas and not may_omit):
            raise Error(
                Reason.BAD_MODULE,
                f"expected {needed} replicas, one for each rank, since {op.name} has the {name} "
                f"{members.tolist()}, but found {replicas}",
            )
