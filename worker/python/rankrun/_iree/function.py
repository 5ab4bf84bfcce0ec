"""Calls one exported function of a module."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import iree.runtime as rt
import numpy as np
import numpy.typing as npt

from rankrun._arrays import as_numpy, as_scalar
from rankrun._iree.failures import explain
from rankrun._iree.imports import Imports
from rankrun._iree.signature import Type, has_fences, read_signature
from rankrun._runtime import Error, Function, Reason
from rankrun._tensors import numpy_dtype


class IreeFunction(Function):
    def __init__(self, context: Any, function: Any, imports: Imports, driver: str) -> None:
        self.context = context
        self.function = function
        self.imports = imports
        self.buffers = imports.buffers
        self.driver = driver
        self.signature = read_signature(function)
        self.has_fences = has_fences(function)

    def call(self, arguments: list[Any]) -> Sequence[object]:
        results = self.bind(arguments)()
        return [self._result(results, *each) for each in enumerate(self.signature.results)]

    def bind(self, arguments: list[Any]) -> Callable[[], Any]:
        arrays = [self._as_array(*each) for each in enumerate(arguments)]
        self.signature.check(arrays)
        values = [
            array.item() if expected.is_scalar else self.buffers.to_view(array)
            for expected, array in zip(self.signature.arguments, arrays, strict=True)
        ]
        if self.has_fences:
            return functools.partial(self._invoke_and_wait, values)
        return functools.partial(self._invoke, variant_list(values))

    def _as_array(self, place: int, argument: object) -> npt.NDArray[Any]:
        declared = self.signature.arguments[place : place + 1]
        if isinstance(argument, int | float) and declared and declared[0].element:
            return as_scalar(argument, declared[0].dtype, place)
        return as_numpy(argument)

    def _invoke(self, inputs: Any, done: Any = None) -> Any:
        results = rt.VmVariantList(len(self.signature.results))
        try:
            self.context.invoke(self.function, inputs, results)
            if done is not None:
                done.wait()
        except Exception as error:
            raise self.imports.failure or explain(error, self.driver, running=True) from None
        return results

    def _invoke_and_wait(self, values: list[Any]) -> Any:
        done = rt.HalFence.create_at(self.buffers.device.create_semaphore(0), 1)
        return self._invoke(variant_list([*values, rt.HalFence(0), done]), done)

    def _result(self, results: Any, place: int, declared: Type) -> npt.NDArray[Any]:
        value = results.get_variant(place)
        if declared.is_scalar:
            return np.array(value).astype(numpy_dtype(declared.dtype))
        if not (isinstance(value, rt.VmRef) and value.isinstance(rt.HalBufferView)):
            raise Error(
                Reason.BAD_MODULE,
                f"result {place} of the function {self.signature.name}: expected a tensor or a "
                f"number, but found {value}",
            )
        return self.buffers.to_array(value.deref(rt.HalBufferView))


def variant_list(values: list[Any]) -> Any:
    packed = rt.VmVariantList(len(values))
    for value in values:
        if isinstance(value, int):
            packed.push_int(value)
        elif isinstance(value, float):
            packed.push_float(value)
        else:
            packed.push_ref(value)
    return packed
