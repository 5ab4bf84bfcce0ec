"""The XLA runtime: StableHLO and JAX exports, compiled and run by jaxlib.

Only this file may be imported where JAX is not installed.
"""

from rankrun._runtime import Function, Program, require


def preload(device: str) -> None:
    _require_jax()
    import rankrun._xla.function  # noqa: F401


def load(program: Program) -> Function:
    _require_jax()
    from rankrun._xla.function import XlaFunction

    return XlaFunction(program)


def init_jax() -> None:
    """Makes the job's ranks one JAX cluster, with the rank as `jax.process_index()`.

    Every rank calls it, before JAX first uses a device. Later calls do nothing.
    """
    _require_jax()
    from rankrun._xla.cluster import join

    join()


def _require_jax() -> None:
    require("jax", "jax")
