"""Makes the device, and loads a module with its parameters."""

import contextlib
import functools
import mmap
import os
from typing import Any

import iree.runtime as rt

from rankrun._iree.buffers import Buffers
from rankrun._iree.channels import hide_mpi, provide_channels
from rankrun._iree.failures import explain, status_of
from rankrun._iree.function import IreeFunction
from rankrun._iree.imports import Imports
from rankrun._runtime import Error, Program, Reason, context

HOST_DRIVERS = ("local-sync", "local-task")
MAX_THREADS = 64  # IREE's limit for one executor.


# A device is never destroyed. That would wait, holding the GIL, for threads that may need the GIL
# to release an array.
@functools.cache
def make_device(driver_name: str) -> Any:
    if driver_name not in (drivers := rt.query_available_drivers()):
        raise Error(
            Reason.MISSING_RUNTIME,
            f"expected IREE to have the driver {driver_name}, but found {', '.join(drivers)}",
        )
    threads = min(max(int(os.environ["RANKRUN_THREADS"]), 1), MAX_THREADS)
    # With a count, threads are not pinned: every rank would choose the same cores.
    rt.flags.parse_flags(f"--task_topology_group_count={threads}")
    hide_mpi()
    rank = context()
    on_cuda = rank.device == "cuda"
    try:
        with provide_channels() if on_cuda else contextlib.nullcontext():
            driver = rt.get_driver(driver_name)
            devices = driver.query_available_devices()
            if not devices:
                raise RuntimeError("it finds none")
            place = rank.ordinal if on_cuda else rank.rank
            return driver.create_device(devices[place % len(devices)]["device_id"])
    except Exception as error:
        message = f"IREE's driver {driver_name} has no device here: {status_of(error)}"
        raise Error(Reason.MISSING_RUNTIME, message) from None


def map_module(instance: Any, path: str) -> Any:
    # VmModule.mmap would open the file for writing.
    with open(path, "rb") as file:
        start = file.read(12)
        # A ZIP archive, or a FlatBuffer after its length.
        if not start.startswith(b"PK") and start[8:] != b"IREE":
            found = f"a file that begins with {start!r}" if start else "an empty file"
            raise Error(Reason.BAD_MODULE, f"expected a .vmfb from IREE, but found {found}")
        return rt.VmModule.wrap_buffer(instance, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ))


def parameter_format(path: str) -> str:
    with open(path, "rb") as file:
        start = file.read(9)
    if start[:4] in (b"IRPA", b"GGUF"):
        return start[:4].decode().lower()
    if start[8:] == b"{":
        return "safetensors"
    raise ValueError(f"expected an IRPA, GGUF or safetensors file, but it begins with {start!r}")


def parameters_module(instance: Any, parameters: list[tuple[str, str]]) -> Any:
    indexes = {scope: rt.ParameterIndex() for scope, _ in parameters}
    for place, (scope, path) in enumerate(parameters):
        try:
            indexes[scope].load(path, format=parameter_format(path))
        except Exception as error:
            field = f"spec.iree.parameters[{place}] ({os.path.basename(path)})"
            raise Error(Reason.BAD_INPUT, f"{field}: {status_of(error)}") from None
    providers = [index.create_provider(scope=scope) for scope, index in indexes.items()]
    return rt.create_io_parameters_module(instance, *providers)


def load_function(program: Program) -> IreeFunction:
    driver = program.driver or ("cuda" if context().device == "cuda" else "local-task")
    instance = rt.VmInstance()
    device = make_device(driver)
    imports = Imports(Buffers(device, is_host=driver in HOST_DRIVERS))
    try:
        module = map_module(instance, program.path)
        function = module.lookup_function(program.function)
        if function is None:
            names = ", ".join(name for name in module.function_names if not name.startswith("__"))
            message = f"expected the function {program.function}, but found {names or 'none'}"
            raise Error(Reason.BAD_MODULE, message)
        hal = rt.create_hal_module(instance, device)
        parameters = parameters_module(instance, program.parameters)
        vm = rt.VmContext(instance, [hal, parameters, imports.module, module])
    except Error:
        raise
    except Exception as error:
        raise imports.failure or explain(error, driver) from None
    return IreeFunction(vm, function, imports, driver)
