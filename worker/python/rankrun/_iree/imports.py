"""The host's side of the import that `rankrun compile` adds to a module (request.py)."""

import json
from typing import Any

import iree.runtime as rt

from rankrun._iree.buffers import Buffers
from rankrun._iree.collectives import Collective
from rankrun._iree.request import FUNCTION, MODULE, VERSION, Request
from rankrun._runtime import Error, Reason


def decode(text: bytes) -> Request:
    fields = json.loads(text)
    if fields["version"] != VERSION:
        raise Error(
            Reason.BAD_MODULE,
            f"expected version {VERSION} of rankrun's collectives, but the module has version "
            f"{fields['version']}; compile it with this release's `rankrun compile`",
        )
    return Request(**fields)


class Imports:
    def __init__(self, buffers: Buffers) -> None:
        self.buffers = buffers
        self.collectives: dict[bytes, Collective] = {}
        # IREE keeps only an exception's text, and the rank's failure needs its reason.
        self.failure: BaseException | None = None
        interface = rt.PyModuleInterface(MODULE, lambda _: self)
        interface.export(FUNCTION, "0rr_r", Imports.serve)
        self.module = interface.create()

    def serve(self, request: Any, operand: Any) -> Any:
        try:
            text = bytes(request.deref(rt.VmBuffer))
            if text not in self.collectives:
                self.collectives[text] = Collective(decode(text))
            view = operand.deref(rt.HalBufferView)
            result = self.collectives[text](self.buffers.to_array(view))
            return self.buffers.to_view(result, int(view.element_type)).ref
        except BaseException as error:
            self.failure = error
            raise
