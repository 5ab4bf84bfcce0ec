"""From what a function returns to what its output holds."""

import json
from collections.abc import Sequence

import numpy as np

from rankrun._arrays import as_numpy, as_tensor, order_after
from rankrun._runtime import DeviceArray, Error, Program, Reason


class Yielded:
    """What a generator yields, each value as it was then: the generator may go on to change it."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._lines: list[bytes] = []
        self._tensors: list[DeviceArray] = []

    def append(self, value: object) -> None:
        if _ends_with(self._program, ".json", ".jsonl"):
            self._lines.append(_json_line(value, self._program))
            return
        try:
            tensor = as_tensor(value)
        except Error as error:
            raise Error(error.reason, f"result {len(self._tensors)}: {error}") from None
        self._tensors.append(tensor.to_host() if tensor.device == "cuda" else tensor.copy())

    def whole(self) -> Sequence[object] | bytes:
        """The output's tensors, or its bytes."""
        if _ends_with(self._program, ".json"):
            return b"[%b]\n" % b", ".join(line[:-1] for line in self._lines)
        return b"".join(self._lines) if _ends_with(self._program, ".jsonl") else self._tensors


def encode(returned: object, program: Program) -> Sequence[object] | bytes:
    """The output's tensors, or its bytes."""
    if returned is None:
        return []
    if isinstance(returned, bytes | bytearray | memoryview):
        return bytes(returned)
    if _ends_with(program, ".jsonl"):
        rows = _several(_plain(returned) if hasattr(returned, "__dlpack__") else returned)
        return b"".join(_json_line(row, program) for row in rows)
    if _ends_with(program, ".json"):
        return _json_line(returned, program)
    if isinstance(returned, dict | str):
        raise Error(
            Reason.BAD_MODULE,
            f"{program.function} returned a {type(returned).__name__}, but {program.output} takes "
            "arrays, numbers or bytes; plain values need an output that ends in .json or .jsonl",
        )
    return _several(returned)


def settle(returned: object) -> None:
    """Makes the rank's stream, or on the CPU the caller, wait for what is still being computed."""
    pending, seen = [returned], set()
    while pending:
        value = pending.pop()
        if not isinstance(value, dict | list | tuple):
            order_after(value)
        elif id(value) not in seen:
            seen.add(id(value))
            pending.extend(value.values() if isinstance(value, dict) else value)


def _ends_with(program: Program, *endings: str) -> bool:
    return program.output.lower().endswith(endings)


def _several(returned: object) -> Sequence[object]:
    return returned if isinstance(returned, list | tuple) else [returned]


def _json_line(value: object, program: Program) -> bytes:
    try:
        text = json.dumps(value, default=_plain, allow_nan=False, ensure_ascii=False)
    except (TypeError, ValueError) as error:
        message = f"what {program.function} returned cannot be written as JSON: {error}"
        raise Error(Reason.FUNCTION_ERROR, message) from None
    # Half a surrogate pair, as in an undecodable file name, becomes JSON's own escape.
    return text.encode(errors="backslashreplace") + b"\n"


def _plain(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        plain = value.tolist()
    elif hasattr(value, "__dlpack__") or hasattr(value, "__array__"):
        plain = as_numpy(value).tolist()
    else:
        raise TypeError(f"{type(value).__name__} is no plain value")
    return float(plain) if isinstance(plain, np.floating) else plain
