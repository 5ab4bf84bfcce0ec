"""What a function takes, and the check of a shard against it."""

from collections.abc import Sequence
from dataclasses import dataclass

from rankrun._runtime import Error, Reason


@dataclass(frozen=True)
class TensorType:
    dtype: str  # NumPy's name.
    shape: tuple[int | str, ...]  # A string names an extent that the argument decides.

    def __str__(self) -> str:
        extents = ", ".join(map(str, self.shape))
        return f"{self.dtype} ({extents}{',' if len(self.shape) == 1 else ''})"

    @property
    def is_static(self) -> bool:
        return all(isinstance(extent, int) for extent in self.shape)

    def admits(self, other: "TensorType") -> bool:
        return (self.dtype, len(self.shape)) == (other.dtype, len(other.shape)) and all(
            isinstance(ours, str) or ours == theirs
            for ours, theirs in zip(self.shape, other.shape, strict=True)
        )


def check_arguments(
    function: str, expected: Sequence[TensorType], found: Sequence[TensorType], note: str = ""
) -> None:
    if len(found) != len(expected):
        raise Error(
            Reason.BAD_MODULE,
            f"the function {function} expects {_listed(expected)}, but found {_listed(found)}",
        )
    for index, (wanted, given) in enumerate(zip(expected, found, strict=True)):
        if not wanted.admits(given):
            raise Error(
                Reason.BAD_MODULE,
                f"argument {index} of the function {function}: expected {wanted}, "
                f"but found {given}{note if wanted.shape != given.shape else ''}",
            )


def _listed(types: Sequence[TensorType]) -> str:
    shown = ", ".join(map(str, types[:8])) + (", ..." if len(types) > 8 else "")
    return f"{len(types)} argument{'' if len(types) == 1 else 's'}" + (f" [{shown}]" * bool(types))
