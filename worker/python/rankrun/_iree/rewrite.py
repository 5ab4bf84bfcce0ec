"""Replaces the collectives of a StableHLO module with calls of rankrun's import."""

from dataclasses import replace
from typing import Any

from iree.compiler import ir

from rankrun._iree.request import FUNCTION, MODULE, Request
from rankrun._iree.stablehlo import check_supported, is_collective, read_request

IMPORT = f"@{MODULE}.{FUNCTION}"
IMPORT_TYPE = "(!util.buffer, !hal.buffer_view) -> !hal.buffer_view"


def operations(module: Any) -> list[Any]:
    found = []

    def visit(op: Any) -> Any:
        found.append(op)
        return ir.WalkResult.ADVANCE

    module.operation.walk(visit)
    return found


def signless(tensor: Any) -> Any:
    element = tensor.element_type
    if isinstance(element, ir.IntegerType):
        element = ir.IntegerType.get_signless(element.width)
    return ir.RankedTensorType.get(tensor.shape, element)


def sized(name: str, tensor: Any, read_extent: str) -> tuple[str, str]:
    """The lines that read a tensor's dynamic extents, and its type with them, as HAL writes it."""
    dynamic = [axis for axis in range(tensor.rank) if tensor.is_dynamic_dim(axis)]
    lines = [f"%{name}{axis} = {read_extent.format(axis=axis)}" for axis in dynamic]
    extents = ", ".join(f"%{name}{axis}" for axis in dynamic)
    return "\n".join(lines), f"{tensor}{{{extents}}}" if dynamic else str(tensor)


def caller_text(name: str, request: Request, operand: Any, result: Any) -> str:
    """A function from `operand` to `result` that calls the import."""
    # A reduction may be done in a wider type than its operand's.
    got = signless(result)
    sent = ir.RankedTensorType.get(operand.shape, got.element_type)
    axes = "\n".join(f"%axis{axis} = arith.constant {axis} : index" for axis in range(sent.rank))
    read_sent, sent_type = sized("sent", sent, f"tensor.dim %sent, %axis{{axis}} : {sent}")
    read_got, got_type = sized(
        "got", got, "hal.buffer_view.dim<%reply : !hal.buffer_view>[{axis}] : index"
    )
    request = replace(request, unsigned=got != result)
    return f"""
        func.func private @{name}(%operand: {operand}) -> {result} {{
          %request = util.buffer.constant : !util.buffer = {ir.StringAttr.get(request.encode())}
          %sent = stablehlo.convert %operand : ({operand}) -> {sent}
          {axes}
          {read_sent}
          %view = hal.tensor.export %sent : {sent_type} -> !hal.buffer_view
          %reply = func.call {IMPORT}(%request, %view) : {IMPORT_TYPE}
          {read_got}
          %got = hal.tensor.import %reply : !hal.buffer_view -> {got_type}
          %result = stablehlo.convert %got : ({got}) -> {result}
          return %result : {result}
        }}"""


def replace_with_calls(op: Any, request: Request, callers: dict[str, str]) -> None:
    with ir.InsertionPoint(op), op.location:
        operands = list(op.operands)
        if not operands:  # The ids have none, and the import needs one.
            zero = {"value": ir.Attribute.parse(f"dense<0> : {op.result.type}")}
            operands = ir.Operation.create("stablehlo.constant", [op.result.type], [], zero).results
        for operand, result in zip(operands, op.results, strict=True):
            name = f"__{MODULE}_{request.operation}_{len(callers)}"
            callers[name] = caller_text(name, request, operand.type, result.type)
            callee = {"callee": ir.FlatSymbolRefAttr.get(name)}
            call = ir.Operation.create("func.call", [result.type], [operand], callee)
            result.replace_all_uses_with(call.result)
    op.erase()


def rewrite(module: Any) -> None:
    """Changes `module` in place. Raises SourceError."""
    callers: dict[str, str] = {}
    for op in operations(module):
        check_supported(op, module)
    for op in [op for op in operations(module) if is_collective(op)]:
        replace_with_calls(op, read_request(op, module), callers)
    if callers:
        added = ir.Module.parse(
            f"func.func private {IMPORT}{IMPORT_TYPE}{''.join(callers.values())}"
        )
        for function in list(added.body.operations):
            module.body.append(function)
