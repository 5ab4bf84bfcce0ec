"""How MPICH behaves beneath a rank."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from support import BUILD
from support.jobs import PROBE, read_shard, run_job

MODULE = BUILD / "tests" / "modules" / "transport.so"


def call(folder, function, ranks):
    run_job(
        folder, module=MODULE, function=function, ranks=ranks, outputs=["{rank}.npy"]
    ).succeeded()
    return np.stack([read_shard(folder / f"{rank}.npy")[0] for rank in range(ranks)])


def test_a_module_can_call_mpi_itself(tmp_path):
    assert call(tmp_path, "raw_mpi", 4).tolist() == [0 + 2, 1 + 3, 0 + 2, 1 + 3]
    report = json.loads((tmp_path / "job.report.json").read_text())
    assert re.fullmatch(r"mpich \d+\.\d+\.\d+", report["transport"])


def test_no_rank_leaves_a_barrier_before_the_last_has_entered(tmp_path):
    entered, left = call(tmp_path, "barrier_times", 3).T
    assert left.min() >= entered.max()


def test_a_waiting_rank_gives_up_its_core(tmp_path):
    assert call(tmp_path, "sleeps_in_wait", 2)[1] > 10


def test_a_local_rank_has_no_socket_beyond_loopback(tmp_path):
    # Even where the user's own settings for clusters would open one.
    environ = {"UCX_TLS": "tcp", "MPIR_CVAR_CH4_NETMOD": "ofi"}
    run = run_job(
        tmp_path, module=MODULE, function="print_sockets", ranks=4, ranksPerPod=2, environ=environ
    ).succeeded()
    addresses = re.findall(r"socket with IP address (\S+)", run.stderr)
    assert "none" in addresses
    assert set(addresses) <= {"none", "127.0.0.1", "::1"}


@pytest.mark.parametrize(("given", "seen"), [({}, b"no"), ({"UCX_MEM_EVENTS": "yes"}, b"yes")])
def test_ucx_hooks_mmap_only_if_the_job_asks(tmp_path, given, seen):
    env = {"PROBE_NAME": "UCX_MEM_EVENTS", **given}
    spec = {"module": PROBE, "function": "env_value", "ranks": 2, "outputs": ["{rank}.npy"]}
    run = run_job(tmp_path, env=env, **spec).succeeded()
    assert read_shard(tmp_path / "0.npy")[0].tobytes() == seen
    assert "UCX" not in run.stderr


def test_libfabric_looks_for_rdma_only_where_there_is_a_device():
    env = {"LD_PRELOAD": BUILD / "lib/librankrun_mpi.so"}
    left_out = subprocess.check_output(["/usr/bin/printenv", "FI_PROVIDER"], env=env, text=True)
    assert left_out == ("^sockets\n" if Path("/dev/infiniband").exists() else "^sockets,verbs\n")


def test_each_run_has_shared_memory_of_its_own_which_no_crash_can_leave_behind(tmp_path):
    def segments():
        run = run_job(tmp_path, module=MODULE, function="print_maps", ranks=2).succeeded()
        return set(re.findall(r"/dev/shm/mpich_.*", run.stderr))

    first, second = segments(), segments()
    assert first
    assert first.isdisjoint(second)
    assert all(name.endswith(" (deleted)") for name in first)
