"""A function's arguments and results, from the declaration that IREE's compiler records."""

import re
from dataclasses import dataclass
from typing import Any

import numpy.typing as npt

from rankrun._mlir import DTYPES
from rankrun._runtime import Error, Reason


@dataclass(frozen=True)
class Type:
    text: str  # As MLIR writes it.
    element: str = ""  # Empty for a type that says nothing of its contents.
    shape: tuple[int | None, ...] = ()  # None is a dynamic extent.
    is_scalar: bool = False

    @property
    def dtype(self) -> str:
        return DTYPES.get(self.element, self.element)

    def __str__(self) -> str:
        return describe(self.dtype, self.shape) if self.element else self.text

    def accepts(self, array: npt.NDArray[Any]) -> bool:
        if not self.element:
            return True
        # As in IREE, an integer type without a sign takes both.
        either = (self.dtype, f"u{self.dtype}") if self.element[0] == "i" else (self.dtype,)
        return (
            array.dtype.name in either
            and array.ndim == len(self.shape)
            and all(want in (None, got) for want, got in zip(self.shape, array.shape, strict=True))
        )


def describe(dtype: str, shape: tuple[int | None, ...]) -> str:
    return f"{dtype}[{', '.join('?' if extent is None else str(extent) for extent in shape)}]"


def parse_type(text: str) -> Type:
    """Takes a type and its attributes, of which the encoding has the source's own type."""
    if text.partition(" ")[0] in DTYPES:
        return Type(text, text.partition(" ")[0], is_scalar=True)
    tensor = r"tensor<((?:[\d?]+x)*)(complex<\w+>|\w+)"
    match = re.search(rf"iree\.abi\.encoding = {tensor}", text) or re.match(tensor, text)
    if not match:
        return Type(text)
    extents = match[1].split("x")[:-1]
    return Type(text, match[2], tuple(None if e == "?" else int(e) for e in extents))


def parse_types(text: str) -> list[Type]:
    return [parse_type(item) for item in re.split(r"(?:^|, )%[^:]*: ", text)[1:]]


@dataclass(frozen=True)
class Signature:
    name: str
    arguments: list[Type]
    results: list[Type]

    def check(self, arrays: list[npt.NDArray[Any]]) -> None:
        found = [describe(array.dtype.name, array.shape) for array in arrays]
        if len(arrays) != len(self.arguments):
            count = len(self.arguments)
            raise Error(
                Reason.BAD_MODULE,
                f"the function {self.name} takes {count} argument{'' if count == 1 else 's'} "
                f"({', '.join(map(str, self.arguments))}), but was given {len(arrays)} "
                f"({', '.join(found)})",
            )
        for place, (expected, array) in enumerate(zip(self.arguments, arrays, strict=True)):
            if not expected.accepts(array):
                raise Error(
                    Reason.BAD_MODULE,
                    f"argument {place} of the function {self.name}: expected {expected}, but "
                    f"found {found[place]}",
                )


def read_signature(function: Any) -> Signature:
    declaration = function.reflection.get("iree.abi.declaration", "")
    if match := re.fullmatch(r"\w+ func @[^(]*\((.*)\) -> \((%.*|)\)", declaration):
        return Signature(function.name, parse_types(match[1]), parse_types(match[2]))

    # A function that has its own ABI, as PyTorch's exports do, shows only its calling convention.
    match = re.search(r"\(0(\w*)_(\w*)\), reflection", repr(function))
    assert match, repr(function)
    scalars = {"i": "i32", "I": "i64", "f": "f32", "F": "f64"}
    arguments, results = (
        [parse_type(scalars.get(code, "a tensor")) for code in codes.strip("v")]
        for codes in match.groups()
    )
    return Signature(function.name, arguments[:-2] if has_fences(function) else arguments, results)


def has_fences(function: Any) -> bool:
    """Whether it is asynchronous, and takes a fence to wait for and one to signal."""
    model = function.reflection.get("iree.abi.model")
    return bool(model == "coarse-fences" or function.name.endswith("$async"))
