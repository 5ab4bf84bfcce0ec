"""Keeps PyTorch's store off the network in a local run, in any Python that a rank starts.

PyTorch calls this as it is imported. Its store listens everywhere, unless it is handed a socket.
"""

import contextlib
import os
import socket
from typing import Any

LOOPBACK = "127.0.0.1"
PARAMETERS = ("host_name", "port", "world_size", "is_master")


def keep_store_on_loopback() -> None:
    import torch.distributed

    if os.environ.get("MASTER_ADDR") != LOOPBACK or not torch.distributed.is_available():
        return
    store: Any = torch.distributed.TCPStore
    original = store.__init__

    def initialise(self: object, *arguments: Any, **options: Any) -> None:
        given = {**dict(zip(PARAMETERS, arguments[: len(PARAMETERS)])), **options}  # noqa: B905
        if given.get("is_master") and given.get("host_name") in (LOOPBACK, "localhost"):
            # The port may be that of an earlier store, which PyTorch then shares.
            with contextlib.suppress(OSError):
                if given.get("port") and given.get("master_listen_fd") is None:
                    listener = socket.create_server((LOOPBACK, given["port"]), backlog=4096)
                    options["master_listen_fd"] = listener.detach()
        original(self, *arguments, **options)

    store.__init__ = initialise
