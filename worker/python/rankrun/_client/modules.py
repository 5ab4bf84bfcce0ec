"""A module's function, as something that a pool can call."""

import hashlib
import os
import pickle
import re
import tempfile
import uuid
from typing import Any

from rankrun._client.files import WatchedFile
from rankrun._client.sources import Definition
from rankrun._wire import Packer

_MAX_BYTES = 2 << 30


class Module:
    """What `rankrun.module` returns."""

    __module__ = "rankrun"

    def __init__(
        self, name: str, function: str, runtime: str, content: WatchedFile | bytes | None
    ) -> None:
        self._name, self._function, self._runtime = name, function, runtime
        self._content = content
        self._definition: Definition | None = None
        self.is_source = runtime == "python" or (not runtime and name.endswith(".py"))

    def define(self) -> Definition:
        """A file counts as it is now. A URI is fetched once for each such object."""
        content = self._content
        is_new = isinstance(content, WatchedFile) and content.refresh()
        if is_new or self._definition is None:
            data = content.content if isinstance(content, WatchedFile) else content
            digest = uuid.uuid4().hex if data is None else hashlib.sha256(data).hexdigest()
            fields = self._name, self._runtime, self._function
            pack = Packer().pack((*fields, None if data is None else pickle.PickleBuffer(data)))
            self._definition = Definition(repr((*fields, digest)), pack)
        return self._definition

    def __repr__(self) -> str:
        return f"<rankrun.Module {os.path.basename(self._name.partition('?')[0])}:{self._function}>"


def module(source: Any, function: str = "main", *, runtime: str | None = None) -> Module:
    """A function of a module, for a pool to call.

    `source` is a path or a URI, or what a compiler has returned: a TVM module, the bytes of a
    `.vmfb`, or a JAX export. `runtime` is needed only for a name with none of the usual endings.
    """
    if isinstance(source, str) and re.match(r"(?!file:)[a-zA-Z][\w+.-]*://", source):
        return Module(source, function, runtime or "", None)
    if isinstance(source, str | os.PathLike):
        file = WatchedFile(os.path.abspath(os.fsdecode(source).removeprefix("file://")), _MAX_BYTES)
        file.refresh()
        return Module(os.path.basename(file.path), function, runtime or "", file)

    if isinstance(source, bytes | bytearray | memoryview):
        name, content = "module.vmfb", bytes(source)
    elif hasattr(source, "export_library"):
        with tempfile.TemporaryDirectory() as folder:
            source.export_library(path := os.path.join(folder, "module.tar"))
            with open(path, "rb") as exported:
                name, content = "module.tar", exported.read()
    elif hasattr(source, "mlir_module_serialized"):
        name, content = "module.jaxexport", bytes(source.serialize())
    else:
        raise TypeError(
            "a module is a path, a URI, a TVM module, the bytes of a .vmfb or a JAX export, "
            f"not a {type(source).__name__}"
        )
    if len(content) > _MAX_BYTES:
        raise ValueError(f"the module has more than the {_MAX_BYTES >> 20} MiB that it may")
    return Module(name, function, runtime or "", content)
