"""Values and messages as bytes, between a client and its ranks. Both ends use this file.

A message is a pickled header of plain values, and any number of packs. On a stream it is the
header's length in 32 bits, the header with the sizes of the packs' parts, and then those parts.
"""

import functools
import io
import pickle
import pkgutil
import socket
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
import numpy.typing as npt

from rankrun._tensors import Tensor, numpy_dtype

MAX_BYTES = 16 << 30  # Of one pack.

_LENGTH = struct.Struct("<I")
_SMALL_BYTES = 1 << 16  # Smaller parts are sent and received together.
_ALIGNMENT = 64


class Pack(NamedTuple):
    """A pickle, and the memory of its tensors, which is not in it."""

    data: bytes
    buffers: Sequence[Any] = ()

    def load(self) -> Any:
        return pickle.loads(self.data, buffers=self.buffers)

    def snapshot(self) -> "Pack":
        """One that stays as it is when the tensors change."""
        return Pack(self.data, [bytes(buffer) for buffer in self.buffers])


class Remote:
    """In a pickle, a function of the other end's: "module:name". This end need not have it."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __reduce__(self) -> tuple[Any, ...]:
        return _resolve, (self._name,)

    def __call__(self) -> None:
        """Pickle takes only what can be called."""


@functools.cache
def _resolve(name: str) -> Any:
    return pkgutil.resolve_name(name)


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(
            f"it takes {size / 2**30:.1f} GiB, and one call moves at most {MAX_BYTES >> 30} GiB "
            "to or from a rank"
        )


class Packer(cloudpickle.Pickler):  # type: ignore[misc]
    """Packs one value."""

    def __init__(self) -> None:
        self._file = io.BytesIO()
        self._buffers: list[pickle.PickleBuffer] = []
        self._size = 0
        super().__init__(self._file, protocol=5, buffer_callback=self._buffers.append)

    def pack(self, value: object) -> Pack:
        self.dump(value)
        buffers = [buffer.raw() for buffer in self._buffers]
        check_size(self._file.tell() + sum(map(len, buffers)))
        self.clear_memo()
        return Pack(self._file.getvalue(), buffers)

    def reducer_override(self, value: Any) -> Any:
        tensor = Tensor.of(value) if type(value) is np.ndarray else value
        if type(tensor) is not Tensor:
            return super().reducer_override(value)
        self._size += tensor.array.nbytes
        check_size(self._size)  # Before a strided one is made dense.
        memory = np.ascontiguousarray(tensor.array).reshape(-1).view(np.uint8)
        parts = pickle.PickleBuffer(memory), tensor.dtype, tensor.array.shape
        return (Remote(tensor.maker) if tensor.maker else make_array), parts


def make_array(buffer: Any, dtype: str, shape: tuple[int, ...]) -> npt.NDArray[Any]:
    return np.ndarray(shape, numpy_dtype(dtype), writable(buffer))


def writable(buffer: Any) -> Any:
    """Pickle makes memory read-only if the sender's was, but this is the receiver's own."""
    return buffer.obj if isinstance(buffer, memoryview) else buffer


def send(stream: socket.socket, header: object, packs: Sequence[Pack] = ()) -> None:
    sizes = [[len(pack.data), *map(len, pack.buffers)] for pack in packs]
    start = pickle.dumps((header, sizes))
    pending = bytearray(_LENGTH.pack(len(start)) + start)
    for pack in packs:
        for part in pack.data, *pack.buffers:
            if len(part) < _SMALL_BYTES:
                pending += memoryview(part)
            if len(part) >= _SMALL_BYTES or len(pending) >= _SMALL_BYTES:
                stream.sendall(pending)
                pending.clear()
            if len(part) >= _SMALL_BYTES:
                stream.sendall(part)
    if pending:
        stream.sendall(pending)


def receive(stream: socket.socket) -> tuple[Any, list[Pack]]:
    """Raises EOFError if the stream ends."""
    [length] = _LENGTH.unpack(fill(stream, bytearray(_LENGTH.size)))
    header, sizes = pickle.loads(fill(stream, bytearray(length)))
    packs = [
        Pack(fill(stream, bytearray(data)), [fill(stream, _aligned(size)) for size in buffers])
        for data, *buffers in sizes
    ]
    return header, packs


def fill(stream: socket.socket, buffer: Any) -> Any:
    rest = memoryview(buffer)
    while rest:
        if not (count := stream.recv_into(rest)):
            raise EOFError("the connection has closed")
        rest = rest[count:]
    return buffer


def _aligned(size: int) -> npt.NDArray[np.uint8]:
    memory = np.empty(size + _ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % _ALIGNMENT
    return memory[start : start + size]
