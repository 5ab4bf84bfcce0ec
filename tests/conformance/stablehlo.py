"""Writes cases as one StableHLO function, whose result i is case i applied to argument i."""

import numpy as np

ELEMENTS = {"bfloat16": "bf16"} | {f"float{n}": f"f{n}" for n in (16, 32, 64)}
ELEMENTS |= {f"int{n}": f"i{n}" for n in (8, 32, 64)}
REDUCERS = {"sum": "add", "product": "multiply", "min": "minimum", "max": "maximum"}
OPERATIONS = {name: name for name in ("all_reduce", "reduce_scatter", "all_gather", "all_to_all")}
OPERATIONS |= {"broadcast": "collective_broadcast"}
OPERATIONS |= {"ring": "collective_permute", "shift": "collective_permute"}


def can_express(case):
    return case.step.name in OPERATIONS and case.step.op != "average"


def _type(step, shape):
    return f"tensor<{''.join(f'{n}x' for n in shape)}{ELEMENTS[np.dtype(step.dtype).name]}>"


def _table(rows):
    return f"dense<{rows or ''}> : tensor<{len(rows)}x{len(rows[0]) if rows else 2}xi64>"


def _attributes(step, groups):
    if step.name in ("ring", "shift"):
        first = -1 if step.name == "ring" else 0
        pairs = [[group[i], group[i + 1]] for group in groups for i in range(first, len(group) - 1)]
        return f"source_target_pairs = {_table(pairs)}"
    if step.name == "broadcast":  # A group's first rank is its root.
        groups = [group[step.number :] + group[: step.number] for group in groups]
    more = {
        "all_gather": "all_gather_dim = 0 : i64, ",
        "reduce_scatter": "scatter_dimension = 0 : i64, ",
        "all_to_all": "split_dimension = 0 : i64, concat_dimension = 0 : i64, "
        f"split_count = {len(groups[0])} : i64, ",
    }
    return f"{more.get(step.name, '')}replica_groups = {_table(groups)}"


def _reducer(step):
    if not step.op:
        return ""
    scalar = _type(step, ())
    return f"""({{
    ^bb0(%a: {scalar}, %b: {scalar}):
      %c = stablehlo.{REDUCERS[step.op]} %a, %b : {scalar}
      stablehlo.return %c : {scalar}
  }})"""


def _keep_on(ranks, i, type_):
    """A rank that is no target of a permutation gets zeros, and takes its own input instead."""
    lines, chosen = [], f"%y{i}"
    for rank in ranks:
        name = f"%y{i}_{rank}"
        lines.append(f"""
  {name}_id = stablehlo.constant dense<{rank}> : tensor<ui32>
  {name}_is = stablehlo.compare EQ, %id, {name}_id : (tensor<ui32>, tensor<ui32>) -> tensor<i1>
  {name} = stablehlo.select {name}_is, %x{i}, {chosen} : tensor<i1>, {type_}""")
        chosen = name
    return "".join(lines), chosen


def source(cases):
    arguments, body, names, types = [], [], [], []
    for i, case in enumerate(cases):
        step = case.step
        given, result = _type(step, step.shape), _type(step, np.shape(case.expected[0]))
        keepers = [group[0] for group in case.groups] if step.name == "shift" else []
        selection, name = _keep_on(keepers, i, result)
        body.append(f"""
  %y{i} = "stablehlo.{OPERATIONS[step.name]}"(%x{i}) {_reducer(step)}
    {{{_attributes(step, case.groups)}}} : ({given}) -> {result}{selection}""")
        arguments.append(f"%x{i}: {given}")
        names.append(name)
        types.append(result)
    return f"""func.func @main({", ".join(arguments)}) -> ({", ".join(types)}) {{
  %id = stablehlo.replica_id : tensor<ui32>{"".join(body)}
  return {", ".join(names)} : {", ".join(types)}
}}
"""
