"""A rank that serves a client's calls, one after another. rankrun/_client is the other end.

A request's header is a Request of _messages.py. The rank sends what the call has Printed, and then
None with the result's pack, or what it has Raised.
"""

import contextlib
import faulthandler
import importlib
import json
import os
import signal
import socket
import sys

# An image may lack cloudpickle.
sys.path.append(os.path.join(os.path.dirname(os.path.dirname(os.path.dirname(__file__))), "spare"))

from rankrun import _native, _wire
from rankrun._errors import Error
from rankrun._messages import Request, greeting
from rankrun._python import ending, mpi
from rankrun._serve import code
from rankrun._serve.calls import Calls
from rankrun._serve.prints import Prints


def preload(device: str) -> None:
    """Imports what the pool lists. A rank meets a failure again, and reports it."""
    with contextlib.suppress(Error):
        _import_preloaded()


def _import_preloaded() -> None:
    clients_path = json.loads(os.environ.pop("RANKRUN_CLIENT_PATH", "[]"))  # If it is local.
    sys.path += [entry for entry in clients_path if entry not in sys.path]
    for name in os.environ.get("RANKRUN_PRELOAD", "").split():
        try:
            importlib.import_module(name)
        except Exception as error:
            message = f"cannot preload {name}: {type(error).__name__}: {error}"
            raise Error("MissingRuntime", message) from None


def serve(descriptor: int, scratch: str) -> None:
    """Never returns. The supervisor ends the rank, when its client says so."""
    stream = socket.socket(fileno=descriptor)
    stream.settimeout(None)
    faulthandler.enable(2, all_threads=False)
    mpi.serve_mpi4py()
    _import_preloaded()
    code.install()
    calls, prints = Calls(scratch), Prints(stream)
    _native.set_calling(False)
    with contextlib.suppress(EOFError, ConnectionError):
        _wire.send(stream, greeting())
        while True:
            request, packs = _wire.receive(stream)
            if request.action == "end":
                with prints:
                    ending.end_program()
                _wire.send(stream, None)
                break
            _native.set_calling(True)
            if request.action != "begin":
                _answer(stream, calls, prints, request, packs)
    while True:
        signal.pause()


def _answer(
    stream: socket.socket, calls: Calls, prints: Prints, request: Request, packs: list[_wire.Pack]
) -> None:
    with prints:
        answer, results = calls.carry_out(request, packs)
    packs.clear()  # Or their memory would stay until the next call has arrived.
    _native.set_calling(False)
    _wire.send(stream, answer, results)
