"""StableHLO as text, bytecode or a portable artifact."""

import io
import re
from collections.abc import Sequence

import jax
import jax.extend.backend
import jax.extend.mlir
import numpy as np
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters.mlir import dtype_to_ir_type, make_ir_context
from jaxlib import lapack
from jaxlib._jax import LoadedExecutable

from rankrun._mlir import DTYPES
from rankrun._runtime import Error, Reason
from rankrun._xla.entry import make_main, open_results, run_pass
from rankrun._xla.module import BYTECODE_MAGIC, Module, first_line, is_portable
from rankrun._xla.signature import TensorType
from rankrun._xla.topology import topology_of


class StableHlo(Module):
    def __init__(self, content: bytes, function: str, world_size: int) -> None:
        self._context = make_ir_context()
        with self._context, ir.Location.unknown():
            self._module = _parse(content)
            main = make_main(self._module, function)
            self._open_results = open_results(main)
            self.parameters = [_tensor_type(type_) for type_ in main.type.inputs]
            self._topology = topology_of(self._module, world_size)
        self.device_count = self._topology.replicas * self._topology.partitions
        self.is_partitioned = self._topology.partitioner is not None
        if self.is_partitioned and not all(type_.is_static for type_ in self.parameters):
            raise Error(
                Reason.BAD_MODULE,
                "expected static shapes in partitioned StableHLO, but found "
                f"{', '.join(map(str, self.parameters))}; a JAX export can have both",
            )

    def compile(
        self, devices: Sequence[jax.Device], arguments: Sequence[TensorType] | None
    ) -> LoadedExecutable:
        replicas, partitions, partitioner = self._topology
        grid = np.array(devices).reshape(replicas, partitions)
        options = jax.extend.backend.get_compile_options(replicas, partitions, grid)
        build = options.executable_build_options
        build.use_spmd_partitioning = partitioner is not None
        build.use_shardy_partitioner = partitioner == "shardy"
        build.allow_spmd_sharding_propagation_to_output = self._open_results
        lapack._lapack.initialize()  # JAX does this while it lowers a call of LAPACK.
        code = _bytecode(self._module) if arguments is None else self._refined(arguments)
        return devices[0].client.compile_and_load(code, list(devices), options)

    def _refined(self, arguments: Sequence[TensorType]) -> bytes:
        with self._context, ir.Location.unknown():
            types = ",".join(
                str(ir.RankedTensorType.get(each.shape, dtype_to_ir_type(np.dtype(each.dtype))))
                for each in arguments
            )
            stablehlo.register_stablehlo_passes()
            run_pass(self._module, f"stablehlo-refine-arguments{{types='{types}'}}")
        refine = jax.extend.mlir.refine_polymorphic_shapes
        return bytes(refine(_bytecode(self._module), enable_shardy=True))


def _parse(content: bytes) -> ir.Module:
    if is_portable(content):
        try:
            return jax.extend.mlir.deserialize_portable_artifact(content)
        except (RuntimeError, ValueError) as error:
            message = f"its StableHLO bytecode is damaged: {first_line(error)}"
            raise Error(Reason.BAD_MODULE, message) from error
    try:
        return ir.Module.parse(content.removeprefix(b"\xef\xbb\xbf"))
    except ir.MLIRError as error:
        cause = error.error_diagnostics[0]
        place = re.search(r":(\d+):(\d+)\)$", str(cause.location))
        is_text = place and not content.startswith(BYTECODE_MAGIC)
        where = f"line {place[1]}, column {place[2]}: " if place and is_text else ""
        raise Error(
            Reason.BAD_MODULE,
            f"expected StableHLO that jaxlib {jax.lib.__version__} reads, or a JAX export, "
            f"but found an error: {where}{cause.message}",
        ) from error


def _tensor_type(type_: ir.Type) -> TensorType:
    if not isinstance(type_, ir.RankedTensorType) or str(type_.element_type) not in DTYPES:
        raise Error(
            Reason.BAD_MODULE,
            f"expected arguments that a shard can hold, but found one of the type {type_}",
        )
    shape = ("?" if type_.is_dynamic_dim(axis) else n for axis, n in enumerate(type_.shape))
    return TensorType(DTYPES[str(type_.element_type)], tuple(shape))


def _bytecode(module: ir.Module) -> bytes:
    file = io.BytesIO()
    module.operation.write_bytecode(file)
    return file.getvalue()
