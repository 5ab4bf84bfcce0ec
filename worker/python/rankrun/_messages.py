"""The headers of the messages between a client and a rank. _wire.py carries them."""

import sys
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

VERSION = "0.1.0"

# What a rank holds from call to call, by kind and name:
#   source    a module of the client's own      lines     the text of a script or a notebook's cell
#   global    a variable of its __main__        function  what to call, by its digest
#   module    a compiled module, by its digest  kept      a value, by its number
Key: TypeAlias = tuple[str, str]


def greeting() -> tuple[str, str]:
    """A rank's first message, which any release can read: the versions of rankrun and Python."""
    return VERSION, f"{sys.version_info.major}.{sys.version_info.minor}"


class Request(NamedTuple):
    """Its packs are those of `defined`, and then dicts of arguments, by place or by name.

    "call" and "time" use a function, and "try" does both and returns the samples with the
    arguments as they then are. "put" keeps its argument, "get" returns one that is kept, and
    "export" returns that as an argument for another rank. "begin" only says that a large request
    follows, and "end" that no more will.
    """

    action: Literal["call", "time", "try", "put", "get", "export", "begin", "end"]
    dropped: Sequence[Key] = ()
    defined: Sequence[Key] = ()
    globals: Sequence[str] = ()  # Those that the call uses, each after those that it uses itself.
    function: Key | None = None
    keep: Key | None = None  # Where the result stays, in place of coming back.
    timing: tuple[int, int, int, bool] | None = None  # As Benchmark in common/api/spec.h.


class Printed(NamedTuple):
    is_error: bool
    text: str


class Raised(NamedTuple):
    """Its pack is the exception, if that pickles."""

    reason: str
    message: str
    traceback: str
    is_fatal: bool  # The rank's device or its collectives cannot be used again.
