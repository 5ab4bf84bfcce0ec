"""The Python runtime: a function of a source file."""

import contextlib
import inspect
import os
import sys
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from pathlib import Path
from typing import Any

from rankrun._python import ending, mpi
from rankrun._python.results import Yielded, encode, settle
from rankrun._python.source import find_function, import_source
from rankrun._runtime import Error, Function, Program, Reason
from rankrun._tensors import numpy_dtype


def preload(device: str) -> None:
    with contextlib.suppress(Error):
        numpy_dtype("bfloat16")


def load(program: Program) -> Function:
    sys.argv = [program.path]
    mpi.serve_mpi4py()
    module = import_source(program.path, program.scratch)
    function = find_function(module, program.function) if program.function else tuple
    return PythonFunction(function, program)


def _describe(argument: Any) -> str:
    is_tensor = hasattr(argument, "dtype")
    return f"{argument.dtype} {argument.shape}" if is_tensor else type(argument).__name__


def _run(coroutine: Coroutine[Any, Any, object]) -> object:
    import asyncio

    return asyncio.run(coroutine)


async def _take_each(generator: AsyncIterator[object], take: Callable[[object], None]) -> None:
    async for value in generator:
        take(value)


class PythonFunction(Function):
    def __init__(self, function: Callable[..., Any], program: Program) -> None:
        self._function = function
        self._program = program
        self._pid = os.getpid()

    def call(self, arguments: list[Any]) -> Sequence[object] | bytes:
        arguments = self._with_input(arguments)
        self._check(arguments)
        writes_folder = "RANKRUN_OUTPUT" in os.environ
        returned = self._invoke(arguments, is_written=bool(self._program.output))
        if writes_folder:
            ending.flush_files()
        if not self._program.output:
            settle(returned)
            return []
        return encode(returned, self._program)

    def bind(self, arguments: list[Any]) -> Callable[[], object]:
        arguments = self._with_input(arguments)
        return lambda: settle(self._invoke(arguments, is_written=False))

    def finish(self) -> None:
        ending.end_program()

    def _with_input(self, arguments: list[Any]) -> list[Any]:
        """An input that holds no tensors comes first, unless the function has no place for it."""
        if "RANKRUN_INPUT" not in os.environ:
            return arguments
        with_path = [Path(os.environ["RANKRUN_INPUT"]), *arguments]
        return arguments if self._misfit(with_path) and not self._misfit(arguments) else with_path

    def _check(self, arguments: list[Any]) -> None:
        if misfit := self._misfit(arguments):
            raise Error(Reason.BAD_MODULE, misfit)

    def _misfit(self, arguments: list[Any]) -> str | None:
        try:
            # A decorator may supply arguments, so it is its own signature that counts.
            signature = inspect.signature(self._function, follow_wrapped=False)
            signature.bind(*arguments)
        except ValueError:  # A builtin need not have one.
            pass
        except TypeError as error:
            found = ", ".join(map(_describe, arguments))
            return (
                f"{self._program.function}{signature} does not take these arguments "
                f"({found or 'none'}): {error}"
            )
        return None

    def _invoke(self, arguments: list[Any], *, is_written: bool) -> object:
        try:
            returned = self._function(*arguments)
            if inspect.iscoroutine(returned):
                returned = _run(returned)
            if inspect.isgenerator(returned) or inspect.isasyncgen(returned):
                returned = self._exhaust(returned, is_written)
        except SystemExit as request:
            if request.code not in (0, None):
                raise
            returned = None
        finally:
            if os.getpid() != self._pid:
                ending.end_child(sys.exc_info()[1])
        return returned

    def _exhaust(self, generator: Any, is_written: bool) -> object:
        values: Yielded | list[object] = Yielded(self._program) if is_written else []
        if inspect.isasyncgen(generator):
            _run(_take_each(generator, values.append))
        else:
            for value in generator:
                values.append(value)
        return values.whole() if isinstance(values, Yielded) else values
