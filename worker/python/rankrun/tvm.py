"""TVM's runners on a pool: those of `tvm.testing.runner`, and one for MetaSchedule."""

import os
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

import numpy as np
import tvm
from tvm.ir.utils import derived_object
from tvm.runtime.module import BenchmarkResult
from tvm.s_tir.meta_schedule.runner import EvaluatorConfig, PyRunner, PyRunnerFuture, RunnerResult

from rankrun._client.benchmark import Benchmark, Timing
from rankrun._client.local import local
from rankrun._client.modules import Module, module
from rankrun._client.pool import Pool
from rankrun._errors import RankError
from rankrun._wire import Remote

__all__ = ["Runner", "local_run", "rpc_run"]

Export = Callable[[Any, str], None] | str

_DEVICES = {"llvm": "cpu", "c": "cpu", "nvptx": "cuda"}


def local_run(
    mod: Any,
    device_type: str,
    args: Sequence[Any],
    evaluator_config: Any = None,
    export_func: Export = "tar",
    output_format: str | None = None,
) -> tuple[list[Any], Any]:
    """Times the module's function in a process of its own, as `rpc_run` does."""
    with local(device=_DEVICES.get(device_type, device_type)) as pool:
        return rpc_run(mod, device_type, args, evaluator_config, pool, export_func, output_format)


def rpc_run(
    mod: Any,
    device_type: str,
    args: Sequence[Any],
    evaluator_config: Any = None,
    pool: Pool | None = None,
    export_func: Export = "tar",
    output_format: str | None = None,
) -> tuple[list[Any], Any]:
    """Times the module's function on the pool's next free rank, and then calls it once more.

    Returns the arguments as that call leaves them, and TVM's BenchmarkResult.
    """
    if pool is None:
        raise TypeError("rpc_run needs a pool, from rankrun.cluster or rankrun.local")
    _check_device(pool, device_type)
    for each in args:
        if not isinstance(each, np.ndarray | tvm.runtime.Tensor | int | float):
            raise ValueError(f"an argument is an array or a number, not a {type(each).__name__}")
    with tempfile.TemporaryDirectory() as folder:
        function = module(_export(mod, export_func, output_format, folder), runtime="tvm")
        future = pool._time_on_one(function, args, _timing(evaluator_config), None, returns=True)
    benchmark, results = future.result()
    return list(results), BenchmarkResult(benchmark.samples[0])


@derived_object
class Runner(PyRunner):  # type: ignore[misc]
    """Measures MetaSchedule's candidates, each on the pool's next free rank."""

    def __init__(self, pool: Pool, timeout_sec: float = 30, evaluator_config: Any = None) -> None:
        self._pool, self._timeout, self._timing = pool, timeout_sec, _timing(evaluator_config)

    def run(self, runner_inputs: Sequence[Any]) -> list[Any]:
        return [_Measurement(self._start(each)) for each in runner_inputs]

    def _start(self, candidate: Any) -> Future[tuple[Benchmark, Any]]:
        _check_device(self._pool, str(candidate.device_type))
        function: Module = module(str(candidate.artifact_path), runtime="tvm")
        arguments = [_Random(*each.as_json()[1:]) for each in candidate.args_info]
        return self._pool._time_on_one(function, arguments, self._timing, self._timeout)


@derived_object
class _Measurement(PyRunnerFuture):  # type: ignore[misc]
    def __init__(self, future: Future[tuple[Benchmark, Any]]) -> None:
        self._future = future

    def done(self) -> bool:
        return self._future.done()

    def result(self) -> Any:
        try:
            return RunnerResult(self._future.result()[0].samples[0], None)
        except RankError as error:
            return RunnerResult(None, str(error))


class _Random:
    """In a pickle, a tensor that the rank makes itself."""

    def __init__(self, dtype: object, shape: Sequence[int]) -> None:
        self._arguments = str(dtype), tuple(map(int, shape))

    def __reduce__(self) -> tuple[Any, ...]:
        return Remote("rankrun._serve.values:make_random"), self._arguments


def _check_device(pool: Pool, device_type: str) -> None:
    if _DEVICES.get(device_type, device_type) != pool.device:
        raise ValueError(f"the module is for {device_type}, but the pool's device is {pool.device}")


def _timing(config: Any) -> Timing:
    config = config or EvaluatorConfig()
    return config.number, config.repeat, config.min_repeat_ms, config.enable_cpu_cache_flush


def _export(mod: Any, export: Export, ending: str | None, folder: str) -> str:
    if export == "tar":
        mod.export_library(path := os.path.join(folder, "module.tar"))
    elif not callable(export):
        raise ValueError(f'export_func is "tar" or a function; ranks cannot run {export!r}')
    elif ending is None:
        raise ValueError("with a function as export_func, output_format must name its ending")
    else:
        export(mod, path := os.path.join(folder, f"module.{ending}"))
    return path
