"""Gives JAX the rank's device, and joins the ranks through XLA's coordinator on rank 0."""

import functools
import os
import socket
import time

import jax
import jax.extend.backend
from jax._src import distributed, xla_bridge
from jax.experimental import multihost_utils
from jaxlib import _jax

from rankrun._failures import LOST_PEER
from rankrun._runtime import Error, Reason, context
from rankrun._xla.linger import keep_connections

# The supervisors watch the ranks. XLA would abort a healthy rank whose peer is late or gone.
_PATIENCE_SECONDS = 7 * 24 * 3600
_CONNECT_SECONDS = 120


@functools.cache
def stay_alone() -> None:
    """For a program that has no peers."""
    _choose_platform()
    _start_backend()


@functools.cache
def join() -> None:
    if xla_bridge.backends_are_initialized():
        raise Error(
            Reason.FUNCTION_ERROR,
            "expected rankrun.init_jax() before JAX's first use of a device, but found its "
            "backend running; move the call above all that makes an array or lists devices",
        )
    rank = context()
    _choose_platform()
    endpoint = os.environ["JAX_COORDINATOR_ADDRESS"]
    host, _, port = endpoint.rpartition(":")
    host = host.strip("[]")
    _bypass_proxy(host)
    # This service would catch SIGTERM, and keep the rank running.
    jax.config.update("jax_enable_preemption_service", False)

    rank.world.barrier()
    if rank.rank != 0:
        _wait_for_coordinator(host, int(port))
    jax.distributed.initialize(
        coordinator_address=endpoint,
        coordinator_bind_address=endpoint,
        num_processes=rank.world_size,
        process_id=rank.rank,
        cluster_detection_method="deactivate",
        local_device_ids=[rank.ordinal] if rank.device == "cuda" else None,
        initialization_timeout=_PATIENCE_SECONDS,
        heartbeat_timeout_seconds=_PATIENCE_SECONDS,
    )
    if rank.rank == 0:
        keep_connections(int(port))
    cpu_client = functools.partial(_cpu_client, _address_towards(host, int(port)))
    jax.extend.backend.register_backend_factory("cpu", cpu_client, fail_quietly=False)
    _start_backend()
    if rank.device == "cpu":
        _connect_gloo()


def _choose_platform() -> None:
    rank = context()
    jax.config.update("jax_platforms", "cuda,cpu" if rank.device == "cuda" else "cpu")
    if rank.device == "cuda":
        jax.config.update("jax_cuda_visible_devices", str(rank.ordinal))


def _start_backend() -> None:
    device = context().device
    if device == "cuda":
        xla_bridge._discover_and_register_pjrt_plugins()
        if "cuda" not in xla_bridge._backend_factories:
            raise Error(
                Reason.MISSING_RUNTIME,
                f"expected JAX's CUDA plugin, but found jax {jax.__version__} for the CPU alone; "
                "install jax[cuda13]",
            )
    try:
        jax.local_devices(backend=device)
    except RuntimeError as error:
        # The rank has bound its GPU, so there the fault is in JAX's libraries.
        otherwise = Reason.MISSING_RUNTIME if device == "cuda" else Reason.SYSTEM_ERROR
        reason = reason_of(error, otherwise)
        raise Error(reason, f"XLA cannot start on {device}: {error}") from error


def reason_of(error: Exception, otherwise: Reason) -> Reason:
    if LOST_PEER.search(str(error)):
        return Reason.COLLECTIVE_ERROR
    return Reason.OUT_OF_MEMORY if str(error).startswith("RESOURCE_EXHAUSTED") else otherwise


def _bypass_proxy(host: str) -> None:
    exempt = os.environ.get("no_grpc_proxy", os.environ.get("no_proxy", ""))  # noqa: SIM112
    os.environ["no_grpc_proxy"] = f"{exempt},{host}".lstrip(",")  # noqa: SIM112
    jax.config.update("jax_check_proxy_envs", False)


def _wait_for_coordinator(host: str, port: int) -> None:
    """gRPC would wait a second or more after each refusal."""
    deadline = time.monotonic() + _CONNECT_SECONDS
    while True:
        try:
            socket.create_connection((host, port), _CONNECT_SECONDS).close()
            return
        except OSError as error:
            if time.monotonic() > deadline:
                message = f"cannot reach XLA's coordinator at {host}, port {port}: {error}"
                raise Error(Reason.COLLECTIVE_ERROR, message) from error
        time.sleep(0.02)


def _address_towards(host: str, port: int) -> str:
    """This pod's address on the route to the coordinator. No packet is sent."""
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM) as s:
        s.connect((host, port))
        return str(s.getsockname()[0])


def _connect_gloo() -> None:
    """A group connects in its first collective, and waits only 30 s there for a late member."""
    try:
        multihost_utils.sync_global_devices("rankrun")
    except RuntimeError as error:
        raise Error(Reason.COLLECTIVE_ERROR, f"XLA cannot connect the ranks: {error}") from error


def _cpu_client(address: str) -> _jax.Client:
    # JAX's own factory lets Gloo listen on whatever the host's name resolves to.
    gloo = _jax.make_gloo_tcp_collectives(distributed.global_state.client, hostname=address)
    return xla_bridge.make_cpu_client(gloo)
