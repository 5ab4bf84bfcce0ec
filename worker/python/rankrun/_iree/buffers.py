"""NumPy arrays to IREE's buffer views and back. The CPU drivers share the memory."""

from typing import Any

import iree.runtime as rt
import numpy as np
import numpy.typing as npt

from rankrun._mlir import FLOAT8_NAMES
from rankrun._runtime import Error, Reason
from rankrun._tensors import numpy_dtype

ALIGNMENT = 64
ELEMENT_TYPES = {
    "bool": "BOOL_8",
    "bfloat16": "BFLOAT_16",
    **{f"float8_{n}": f"FLOAT_8_{n.upper().replace('FN', '_FN')}" for n in FLOAT8_NAMES},
    **{f"complex{bits}": f"COMPLEX_{bits}" for bits in (64, 128)},
    **{f"float{bits}": f"FLOAT_{bits}" for bits in (16, 32, 64)},
    **{f"int{bits}": f"SINT_{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"UINT_{bits}" for bits in (8, 16, 32, 64)},
}
CODES = {dtype: int(getattr(rt.HalElementType, name)) for dtype, name in ELEMENT_TYPES.items()}
DTYPES = {code: dtype for dtype, code in CODES.items()} | {
    int(getattr(rt.HalElementType, f"INT_{bits}")): f"int{bits}" for bits in (8, 16, 32, 64)
}


class Buffers:
    def __init__(self, device: Any, is_host: bool) -> None:
        self.device = device
        self.is_host = is_host

    def to_view(self, array: npt.NDArray[Any], element_type: int | None = None) -> Any:
        if element_type is None and array.dtype.name not in CODES:
            raise Error(Reason.BAD_INPUT, f"IREE has no type for a tensor of {array.dtype}")
        data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        if self.is_host and data.size and data.flags.writeable and not data.ctypes.data % ALIGNMENT:
            buffer = self.device.from_dlpack_capsule(data.__dlpack__()).get_buffer()
        else:
            buffer = self.device.allocator.allocate_buffer_copy(
                rt.MemoryType.DEVICE_LOCAL, rt.BufferUsage.DEFAULT, self.device, data
            )
        return rt.HalBufferView(buffer, array.shape, element_type or CODES[array.dtype.name])

    def to_array(self, view: Any) -> npt.NDArray[Any]:
        code = int(view.element_type)
        if code not in DTYPES:
            message = f"the module made a tensor of IREE's element type {code:#x}, but expected"
            raise Error(Reason.BAD_MODULE, f"{message} one of {', '.join(CODES)}")
        dtype = numpy_dtype(DTYPES[code])
        if not view.byte_length:
            return np.empty(view.shape, dtype)
        # As bytes, since IREE's own conversion knows fewer dtypes.
        buffer = view.get_buffer()
        data = rt.HalBufferView(buffer, [buffer.byte_length()], CODES["uint8"])
        return np.ndarray(view.shape, dtype, rt.DeviceArray(self.device, data).to_host())
