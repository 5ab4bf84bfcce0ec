"""Reads StableHLO's collective operations as requests."""

from dataclasses import replace
from typing import Any

from iree.compiler import ir

from rankrun._iree.request import Request

# The attributes that name the dimensions which each operation splits and joins.
DIMENSIONS = {
    "all_gather": ["all_gather_dim"],
    "all_reduce": [],
    "all_to_all": ["split_dimension", "concat_dimension"],
    "collective_broadcast": [],
    "collective_permute": [],
    "partition_id": [],
    "reduce_scatter": ["scatter_dimension"],
    "replica_id": [],
}
REDUCTIONS = ("add", "multiply", "minimum", "maximum", "and", "or", "xor")
UNPARTITIONED = (
    "is sharded for XLA to partition, which IREE cannot do; run the program with the runtime xla"
)


class SourceError(Exception):
    """The source cannot be compiled."""


def refusal(op: Any, problem: str) -> SourceError:
    place = str(op.location).removeprefix("loc(").removesuffix(")")
    return SourceError(f"{place}: {op.name} {problem}")


def is_collective(op: Any) -> bool:
    dialect, _, name = op.name.partition(".")
    return dialect == "stablehlo" and name in DIMENSIONS


def check_supported(op: Any, module: Any) -> None:
    """Refuses what would compile, and then fail or give each rank the whole computation."""
    dialect, _, name = op.name.partition(".")
    if dialect == "vhlo" and name.rpartition("_v")[0] in DIMENSIONS:
        raise refusal(op, "is in a portable artifact; expected StableHLO text or plain bytecode")
    holders = ("mhlo.sharding", "arg_attrs", "res_attrs")
    if count_of(module, "partitions") > 1 and any(
        "mhlo.sharding" in f"{key}{op.attributes[key]}" for key in holders if key in op.attributes
    ):
        raise refusal(op, UNPARTITIONED)


def count_of(module: Any, what: str) -> int:
    attributes = module.operation.attributes
    name = f"mhlo.num_{what}"
    return int(attributes[name].value) if name in attributes else 1


def read_reduction(op: Any) -> str:
    if not len(op.regions):
        return ""
    block = op.regions[0].blocks[0]
    *steps, end = (step.operation for step in block.operations)
    name = str(steps[0].name).removeprefix("stablehlo.") if len(steps) == 1 else ""
    if (
        name not in REDUCTIONS
        or set(steps[0].operands) != set(block.arguments)
        or end.operands[0] != steps[0].result
    ):
        raise refusal(op, f"must reduce its two arguments with one of {', '.join(REDUCTIONS)}")
    return name


def read_groups(op: Any) -> list[list[int]] | None:
    is_permute = "source_target_pairs" in op.attributes
    table = op.attributes["source_target_pairs" if is_permute else "replica_groups"]
    if not isinstance(table, ir.DenseIntElementsAttr):
        raise refusal(op, f"must list its replica_groups as numbers, not as {table}")
    if len(table) == 0:
        return [] if is_permute else None
    ids = list(table)
    width = table.type.shape[-1]
    # Shorter groups are padded with -1.
    return [[i for i in ids[at : at + width] if i >= 0] for at in range(0, len(ids), width)]


def as_ranks(
    op: Any, groups: list[list[int]] | None, replicas: int, partitions: int
) -> list[list[int]] | None:
    """StableHLO's process groups, for a grid whose rank is replica * partitions + partition."""
    if partitions == 1 or "use_global_device_ids" in op.attributes:
        return groups
    channel = str(op.attributes["channel_handle"]) if "channel_handle" in op.attributes else ""
    has_channel = channel != "" and "handle = 0" not in channel and "handle = -" not in channel
    joins_partitions = op.name.endswith(("all_gather", "all_reduce", "reduce_scatter"))
    of_partitions = has_channel and not joins_partitions
    if groups is None:
        groups = [list(range(partitions if of_partitions else replicas))]
    if of_partitions:
        return [[r * partitions + p for p in group] for group in groups for r in range(replicas)]
    if has_channel:
        return [[r * partitions + p for p in range(partitions) for r in group] for group in groups]
    return [[r * partitions + p for r in group] for group in groups for p in range(partitions)]


def implied_size(op: Any, dimensions: list[int]) -> int | None:
    """The size of a group, as far as the operation's attributes and shapes tell it."""
    if "split_count" in op.attributes:
        return int(op.attributes["split_count"].value)
    if not dimensions:
        return None
    small, large = sorted(v.type.shape[dimensions[0]] for v in (op.operands[0], op.results[0]))
    return int(large // small) if small > 0 else None


def read_request(op: Any, module: Any) -> Request:
    name = op.name.removeprefix("stablehlo.")
    replicas, partitions = count_of(module, "replicas"), count_of(module, "partitions")
    declared = replicas * partitions if replicas * partitions > 1 else None
    request = Request(name, ranks=declared, partitions=partitions)
    if name.endswith("_id"):
        return request

    dimensions = [int(op.attributes[key].value) for key in DIMENSIONS[name]]
    groups = as_ranks(op, read_groups(op), replicas, partitions)
    ranks = declared
    if groups is None:
        ranks = ranks or implied_size(op, dimensions)
    elif not name.startswith("collective_"):
        members = sorted(rank for group in groups for rank in group)
        ranks = ranks or len(members)
        if members != list(range(ranks)):
            raise refusal(op, f"must have each of {ranks} ranks in one group, but has {groups}")
    return replace(
        request, groups=groups, ranks=ranks, reduction=read_reduction(op), dimensions=dimensions
    )
