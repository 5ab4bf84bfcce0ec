"""Makes one function of a StableHLO module the entry point that XLA compiles."""

from jax.extend.mlir import ir, passmanager

from rankrun._runtime import Error, Reason

_DONATIONS = ("jax.buffer_donor", "tf.aliasing_output")


def make_main(module: ir.Module, name: str) -> ir.OpView:
    """XLA compiles `main` alone, so the function takes that name, and all it does not call goes."""
    functions = {op.sym_name.value: op for op in _top_level(module, "func.func")}
    if name not in functions or functions[name].is_external:
        found = ", ".join(each for each, op in functions.items() if _is_public(op)) or "none"
        raise Error(Reason.BAD_MODULE, f"expected a function named {name}, but found: {found}")
    if name != "main" and "main" in functions:
        _rename(module, functions["main"], max(functions, key=len) + ".main")
    main = functions[name]
    _rename(module, main, "main")
    for each, op in functions.items():
        op.sym_visibility = ir.StringAttr.get("public" if each == name else "private")
    _settle_arguments(module, main)
    run_pass(module, "symbol-dce")
    return main


def open_results(main: ir.OpView) -> list[bool]:
    """For each result, whether the function leaves its sharding to XLA."""
    return [not _is_sharded(each) for each in _attributes(main, "res_attrs", main.type.results)]


def run_pass(module: ir.Module, name: str) -> None:
    passmanager.PassManager.parse(f"builtin.module({name})").run(module.operation)


def _settle_arguments(module: ir.Module, main: ir.OpView) -> None:
    meshes = [op.sym_name.value for op in _top_level(module, "sdy.mesh")]
    arguments = _attributes(main, "arg_attrs", main.type.inputs)
    for attributes, type_ in zip(arguments, main.type.inputs, strict=True):
        # A donated argument would be gone by the second call of a benchmark.
        for donation in _DONATIONS:
            attributes.pop(donation, None)
        # Shardy would split an open argument as it likes, but the shards are already written.
        if meshes and not _is_sharded(attributes) and isinstance(type_, ir.RankedTensorType):
            whole = f"{ir.FlatSymbolRefAttr.get(meshes[0])}, [{', '.join(['{}'] * type_.rank)}]"
            attributes["sdy.sharding"] = ir.Attribute.parse(f"#sdy.sharding<{whole}>")
    main.arg_attrs = ir.ArrayAttr.get([ir.DictAttr.get(each) for each in arguments])


def _attributes(main: ir.OpView, key: str, types: list[ir.Type]) -> list[dict[str, ir.Attribute]]:
    if key not in main.attributes:
        return [{} for _ in types]
    return [{item.name: item.attr for item in each} for each in main.attributes[key]]


def _is_sharded(attributes: dict[str, ir.Attribute]) -> bool:
    return any(".sharding" in f"{name} {value}" for name, value in attributes.items())


def _top_level(module: ir.Module, name: str) -> list[ir.OpView]:
    return [op for op in module.body if op.operation.name == name]


def _is_public(function: ir.OpView) -> bool:
    return function.sym_visibility is None or function.sym_visibility.value == "public"


def _rename(module: ir.Module, function: ir.OpView, name: str) -> None:
    old = function.sym_name.value
    for op in module.body:
        ir.SymbolTable.replace_all_symbol_uses(old, name, op)
    ir.SymbolTable.set_symbol_name(function, name)
