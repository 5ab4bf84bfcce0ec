"""Compiles a module for the ranks' devices, and runs this rank's part of it."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import jax
import jax.dlpack
import numpy as np
from jax._src import xla_bridge
from jaxlib.xla_client import XlaComputation

from rankrun._arrays import as_numpy, as_scalar
from rankrun._collectives import broadcast
from rankrun._runtime import Array, Error, Function, Program, Reason, context
from rankrun._xla import cluster
from rankrun._xla.export import JaxExport
from rankrun._xla.module import Module, first_line
from rankrun._xla.signature import TensorType, check_arguments
from rankrun._xla.stablehlo import StableHlo

_P = ParamSpec("_P")
_Result = TypeVar("_Result")

_PIECES = "; a shard holds the rank's own piece of a sharded argument, and the whole of any other"


def _with_64_bits(method: Callable[_P, _Result]) -> Callable[_P, _Result]:
    """For the module alone: a client's Python functions may share the process."""

    def wrapper(*args: _P.args, **kwargs: _P.kwargs) -> _Result:
        with jax.enable_x64(True):
            return method(*args, **kwargs)

    return wrapper


class XlaFunction(Function):
    @_with_64_bits
    def __init__(self, program: Program) -> None:
        if not xla_bridge.backends_are_initialized():
            jax.config.update("jax_num_cpu_devices", 1)
        self._name = program.function
        self._module = _read(program)
        if self._module.device_count > 1:
            cluster.join()
            self._devices = sorted(jax.devices(), key=lambda device: device.process_index)
        else:
            cluster.stay_alone()
            self._devices = jax.local_devices()
        self._parameters = self._module.parameters
        self._is_compiled = False
        if all(parameter.is_static for parameter in self._parameters):
            self._compile(None)

    @_with_64_bits
    def call(self, arguments: list[Any]) -> Sequence[object]:
        results = self.bind(arguments)()
        return [np.asarray(each) for each in results] if context().device == "cpu" else results

    @_with_64_bits
    def bind(self, arguments: list[Any]) -> Callable[[], list[jax.Array]]:
        arguments = [self._as_array(*each) for each in enumerate(arguments)]
        found = [TensorType(str(each.dtype), tuple(each.shape)) for each in arguments]
        if not self._is_compiled:
            # Here the parameters are whole tensors, so a piece's extents may be smaller.
            check_arguments(self._name, self._loosened(), found)
            if self._module.is_partitioned:
                self._check_pieces_are_equal(found)
            self._compile(found)
        note = _PIECES if self._module.is_partitioned else ""
        check_arguments(self._name, self._parameters, found, note)
        return functools.partial(self._run, [_to_jax(each) for each in arguments])

    def _as_array(self, place: int, argument: Array | float) -> Array:
        if not isinstance(argument, int | float):
            return argument
        declared = self._parameters[place : place + 1]
        return as_scalar(argument, declared[0].dtype, place) if declared else np.array(argument)

    def _loosened(self) -> list[TensorType]:
        if not self._module.is_partitioned:
            return self._parameters
        return [TensorType(each.dtype, tuple(map(str, each.shape))) for each in self._parameters]

    def _check_pieces_are_equal(self, found: list[TensorType]) -> None:
        """Otherwise each rank would compile a program for another whole."""
        ours = np.array([n for each in found for n in each.shape], np.int64)
        extents = iter(as_numpy(broadcast(ours)).tolist())
        first = [TensorType(t.dtype, tuple(next(extents) for _ in t.shape)) for t in found]
        check_arguments(self._name, first, found, "; every rank's piece has the shape of rank 0's")

    def _compile(self, arguments: Sequence[TensorType] | None) -> None:
        try:
            self._executable = self._module.compile(self._devices, arguments)
        except (RuntimeError, TypeError, ValueError) as error:
            shapes = f" and the arguments {', '.join(map(str, arguments))}" if arguments else ""
            raise Error(
                cluster.reason_of(error, Reason.BAD_MODULE),
                f"jaxlib {jax.lib.__version__} cannot compile the function {self._name} for "
                f"{context().device}{shapes}: {first_line(error.__cause__ or error)}",
            ) from error
        self._is_compiled = True
        # Only the partitioned program knows the shapes of this rank's pieces.
        hlo = self._executable.hlo_modules()[0].as_serialized_hlo_module_proto()
        self._parameters = [
            TensorType(shape.numpy_dtype().name, shape.dimensions())
            for shape in XlaComputation(hlo).program_shape().parameter_shapes()
        ]
        if self._module.device_count > 1:
            context().world.barrier()  # A subgroup waits only 30 s for a rank that still compiles.

    def _run(self, arguments: list[jax.Array]) -> list[jax.Array]:
        try:
            results = self._executable.execute_sharded(arguments)
            pieces = [each[0] for each in results.disassemble_into_single_device_arrays()]
            for piece in pieces:
                piece.block_until_ready()
        except jax.errors.JaxRuntimeError as error:
            reason = cluster.reason_of(error, Reason.FUNCTION_ERROR)
            raise Error(reason, f"XLA failed: {first_line(error)}") from error
        return pieces


def _read(program: Program) -> Module:
    rank, content = context(), Path(program.path).read_bytes()
    # An export begins with a small 32-bit offset, where text and bytecode have no zeros.
    if content[2:4] == b"\0\0":
        return JaxExport(content, program.function, rank.device, rank.world_size)
    return StableHlo(content, program.function, rank.world_size)


def _to_jax(argument: Array) -> jax.Array:
    if isinstance(argument, np.ndarray):
        return jax.device_put(argument, jax.local_devices()[0], may_alias=True)
    return jax.dlpack.from_dlpack(argument)
