"""The runtime iree, and `rankrun compile`. Each needs only its own half of IREE."""

from rankrun._runtime import Function, Program, require


def preload(device: str) -> None:
    require("iree.runtime", "iree-base-runtime")
    import rankrun._iree.loading  # noqa: F401


def load(program: Program) -> Function:
    require("iree.runtime", "iree-base-runtime")
    from rankrun._iree.loading import load_function

    return load_function(program)
