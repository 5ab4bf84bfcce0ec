"""In any Python that a rank starts: tells JAX and Lightning of the job, and shows its stacks.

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


def _show_stacks() -> None:
    import faulthandler

    # A signal's handler cannot open a file, so this one stays open.
    path = os.path.join(os.environ["RANKRUN_RANK_FOLDER"], "crash")
    if not faulthandler.is_enabled():
        faulthandler.enable(
            os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), all_threads=False
        )
    if os.getppid() != os.getpgrp():  # As allow_reading() does for the rank's own child.
        import ctypes

        set_ptracer = 0x59616D61
        ctypes.CDLL(None).prctl(
            set_ptracer, ctypes.c_ulong(int(os.environ["RANKRUN_SUPERVISOR_PID"]))
        )


def _run_hidden() -> None:
    others = sys.path[sys.path.index(os.path.dirname(__file__)) + 1 :]
    spec: Any = PathFinder.find_spec("sitecustomize", others)
    if spec is not None:
        from importlib.util import module_from_spec

        sys.modules["sitecustomize"] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


sys.meta_path.insert(0, _Finder)
if "RANKRUN_PLACE" in os.environ:
    try:  # noqa: SIM105, since importing contextlib would slow every start.
        _show_stacks()
    except (ImportError, KeyError, OSError):
        pass
_run_hidden()
