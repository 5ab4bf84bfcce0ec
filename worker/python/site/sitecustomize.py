"""Tells JAX and Lightning of the job as they are imported, in any Python that a rank starts.

jax.distributed.initialize() reads no variable for its rank, and JAX runs no plugin before it. Any
Python 3 runs this file as it starts, and then the sitecustomize that this one hides.
"""

import os
import sys
from importlib.machinery import PathFinder

TYPE_CHECKING = False  # Importing typing would slow every start.
if TYPE_CHECKING:
    from typing import Any


def _with_defaults(initialize: "Any") -> "Any":
    import functools

    @functools.wraps(initialize)
    def wrapper(*arguments: "Any", **options: "Any") -> "Any":
        if not arguments and options.get("coordinator_address") is None:
            options.setdefault("num_processes", int(os.environ["WORLD_SIZE"]))
            options.setdefault("process_id", int(os.environ["RANK"]))
            options.setdefault("cluster_detection_method", "deactivate")
            _bind_gloo()
        return initialize(*arguments, **options)

    return wrapper


def _bind_gloo() -> None:
    """It would listen on what the host's name resolves to, which on a node is often loopback."""
    import functools

    for name in "jaxlib._jax", "jaxlib.xla_extension":
        module: Any = sys.modules.get(name)
        if hasattr(module, "make_gloo_tcp_collectives"):
            module.make_gloo_tcp_collectives = functools.partial(
                module.make_gloo_tcp_collectives, hostname=os.environ["RANKRUN_POD_IP"]
            )


class _Finder:
    @staticmethod
    def find_spec(name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if "RANKRUN_PLACE" not in os.environ:
            return None
        if name in ("lightning", "lightning_fabric"):  # Or in a module it would dial a host name.
            os.environ.setdefault("TORCHELASTIC_RUN_ID", "rankrun")
        if name != "jax.distributed":
            return None
        spec: Any = PathFinder.find_spec(name, path)
        execute = spec.loader.exec_module

        def execute_and_wrap(module: "Any") -> None:
            execute(module)
            module.initialize = _with_defaults(module.initialize)

        spec.loader.exec_module = execute_and_wrap
        return spec


def _run_hidden() -> None:
    others = sys.path[sys.path.index(os.path.dirname(__file__)) + 1 :]
    spec: Any = PathFinder.find_spec("sitecustomize", others)
    if spec is not None:
        from importlib.util import module_from_spec

        sys.modules["sitecustomize"] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


sys.meta_path.insert(0, _Finder)
_run_hidden()
