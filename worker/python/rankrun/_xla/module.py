"""What the two formats of module have in common."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence

import jax
import jaxlib
from jax.extend.mlir.dialects import stablehlo
from jaxlib._jax import LoadedExecutable

from rankrun._runtime import Error, Reason
from rankrun._xla.signature import TensorType

BYTECODE_MAGIC = b"ML\xefR"


class Module(ABC):
    """One function of a module that has been read, for which JAX needs no device."""

    device_count: int  # The world's size, or 1 if each rank runs the function alone.
    is_partitioned: bool
    parameters: list[TensorType]  # Of whole tensors.

    @abstractmethod
    def compile(
        self, devices: Sequence[jax.Device], arguments: Sequence[TensorType] | None
    ) -> LoadedExecutable:
        """`arguments`, this rank's pieces, are given only where a parameter is not static."""


def check_device_count(count: int, world_size: int, detail: str = "") -> None:
    if count not in (1, world_size):
        raise Error(
            Reason.BAD_MODULE,
            f"expected {count} ranks, one for each device that it was made for{detail}, "
            f"but found ranks: {world_size}",
        )


def is_portable(bytecode: bytes) -> bool:
    """Whether bytecode is in StableHLO's versioned form. Refuses a version that cannot be read."""
    producer = re.match(rb"ML\xefR.StableHLO_v(\d+\.\d+\.\d+)", bytecode[:64], re.DOTALL)
    if not producer:
        return False
    found = producer[1].decode()
    oldest, newest = stablehlo.get_minimum_version(), stablehlo.get_current_version()
    if not _numbers(oldest) <= _numbers(found) <= _numbers(newest):
        raise Error(
            Reason.BAD_MODULE,
            f"expected StableHLO {oldest} to {newest}, which jaxlib {jaxlib.__version__} reads, "
            f"but found {found}; serialize it for a version in that range, or use another jaxlib",
        )
    return True


def first_line(error: BaseException) -> str:
    """XLA follows its sentence with places in its own source, and often with the whole module."""
    return str(error).strip().partition("\n")[0][:1000]


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")[:2]))  # A patch release changes no format.
