"""Programs that expect another launcher, or that leave MPI's rules."""

import json
import os
import socket
import subprocess

import pytest

from support import BUILD
from support.jobs import run_job
from support.launchers import OPEN_MPI, SCRIPTS, build_with_open_mpi
from support.python_jobs import returned_by, run_source

PYTHON = os.environ["RANKRUN_PYTHON"]


def run_script(folder, source, **spec):
    (folder / "script.py").write_text(source)
    return run_job(folder, command=[PYTHON, "script.py"], **{"ranks": 2} | spec)


def test_mpi4py_finds_mpi_in_a_command(tmp_path):
    source = "from mpi4py import MPI; assert MPI.COMM_WORLD.allreduce(1) == 2"
    run_script(tmp_path, source).succeeded()


@pytest.mark.parametrize("spec", [{}, {"ranksPerPod": 3}, {"items": {"count": 2, "ranksEach": 3}}])
@pytest.mark.parametrize(
    ("leave", "lack"),
    [("sys.exit()", "MPI_Init"), ("import mpi4py.MPI; os._exit(0)", "MPI_Finalize")],
)
def test_a_rank_that_leaves_its_peers_in_mpi_is_named(tmp_path, spec, leave, lack):
    source = f"""import os, sys
if os.environ["RANK"] == "1": {leave}
from mpi4py import MPI
MPI.COMM_WORLD.Barrier()
"""
    failure = run_script(tmp_path, source, ranks=3, **spec).failure
    assert (failure["reason"], failure["rank"]) == ("EarlyExit", 1)
    assert f"ended without {lack}, while rank 0 is in MPI" in failure["message"]


@pytest.mark.parametrize(
    "source",
    [
        "from mpi4py import MPI; MPI.COMM_WORLD.Barrier(); os._exit(0)",
        "from mpi4py import MPI; MPI.Finalize(); time.sleep(5 * int(os.environ['RANK']))",
        "time.sleep(5 * int(os.environ['RANK'])); from mpi4py import MPI",
    ],
)
def test_ranks_for_which_nobody_waits_in_vain_are_left_alone(tmp_path, source):
    run_script(tmp_path, f"import os, time; {source}").succeeded()


START_OPEN_MPI = f"""import ctypes, os, sys
mpi = ctypes.CDLL('{OPEN_MPI}/lib/libmpi.so.40', ctypes.RTLD_GLOBAL)
world = ctypes.byref(ctypes.c_char.in_dll(mpi, 'ompi_mpi_comm_world'))
"""
QUICK = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,sm,tcp", "UCX_MEM_EVENTS": "no"}


def test_open_mpi_is_refused_in_a_module_unless_the_rank_is_alone(tmp_path):
    start = f"{START_OPEN_MPI}mpi.MPI_Init(None, None)"
    source = f"import subprocess\ndef main(): subprocess.run({[PYTHON, '-c', start]}, check=True)"
    refused = run_source(tmp_path, source, ranks=2, backoffLimit=3, env=QUICK)
    assert (refused.failure["reason"], refused.status["attempt"]) == ("BadModule", 1)
    assert "Run it as a command" in refused.failure["message"]
    run_source(tmp_path, source, env=QUICK).succeeded()


@pytest.mark.parametrize(
    "spec", [{"ranks": 3}, {"ranks": 6, "items": {"count": 4, "ranksEach": 3}}]
)
def test_a_program_of_open_mpi_is_one_world(tmp_path, spec):
    for rank in range(3):
        (tmp_path / f"in{rank}").write_text(str(10**rank))
    items = range(4) if "items" in spec else [""]
    spec = spec | {"inputs": ["in{rank}"], "outputs": ["out{rank}" + "-{item}" * ("items" in spec)]}
    shared = set(os.listdir("/dev/shm"))
    program = build_with_open_mpi(tmp_path / "mpi")
    run_job(tmp_path, command=[program], ranksPerPod=2, env=QUICK, **spec).succeeded()
    for name, rank in (
        (f"out{rank}-{item}".strip("-"), rank) for item in items for rank in range(3)
    ):
        assert (tmp_path / name).read_text() == f"{rank} 111"
    assert not [name for name in set(os.listdir("/dev/shm")) - shared if "segment" in name]


@pytest.mark.parametrize(
    ("leave", "reason", "cause"),
    [
        ("sys.exit()", "EarlyExit", "ended without MPI_Init"),
        ("mpi.MPI_Init(None, None); os._exit(0)", "EarlyExit", "ended without MPI_Finalize"),
        ("mpi.MPI_Init(None, None); mpi.MPI_Abort(world, 7)", "CollectiveError", "with code 7"),
    ],
)
def test_a_rank_that_leaves_open_mpi_is_named(tmp_path, leave, reason, cause):
    source = f"""{START_OPEN_MPI}if os.environ["RANK"] == "1": {leave}
mpi.MPI_Init(None, None)
import time; time.sleep(600)"""
    failure = run_script(tmp_path, source, env=QUICK).failure
    assert (failure["reason"], failure.get("rank"), cause in failure["message"]) == (
        reason,
        1,
        True,
    ), failure


def saved(folder, ranks=2):
    return [json.loads((folder / f"out/{rank}.json").read_text()) for rank in range(ranks)]


def test_torchruns_variables_are_as_torchrun_sets_them(tmp_path):
    script = SCRIPTS / "torchrun_variables.py"
    torchrun = [PYTHON, "-m", "torch.distributed.run", "--nproc-per-node=2", "--max-restarts=3"]
    with socket.create_server(("127.0.0.1", 0)) as probe:
        torchrun.append(f"--master-port={probe.getsockname()[1]}")
    on_loopback = {"MASTER_ADDR": "127.0.0.1", "PYTHONPATH": str(BUILD / "lib/python/site")}
    subprocess.run([*torchrun, script], cwd=tmp_path, check=True, env=os.environ | on_loopback)
    theirs = saved(tmp_path)
    spec = {"ranks": 2, "ranksPerPod": 2, "backoffLimit": 3, "env": {"RANKRUN_THREADS": 1}}
    run_job(tmp_path, command=[PYTHON, script], **spec).succeeded()
    own = {
        "MASTER_PORT",
        *(f"TORCHELASTIC_{name}" for name in ("RUN_ID", "ERROR_FILE", "USE_AGENT_STORE")),
    }
    for ours, expected in zip(saved(tmp_path), theirs, strict=True):
        assert {name for name in ours if ours[name] != expected[name]} <= own


def test_jax_starts_without_arguments(tmp_path):
    run_job(
        tmp_path, command=[PYTHON, SCRIPTS / "with_jax.py"], ranks=2, outputs=["out/"]
    ).succeeded()
    assert saved(tmp_path) == [[1, 2]] * 2


def test_a_command_imports_rankrun_and_keeps_its_own_sitecustomize(tmp_path):
    (tmp_path / "site").mkdir()
    source = """import sys, rankrun
assert (rankrun.rank(), rankrun.world_size()) == (int(__import__("os").environ["RANK"]), 2)
assert (rankrun.item(), rankrun.device(), rankrun.attempt()) == ("a", "cpu", 1)
assert "numpy" not in sys.modules and sys.was_customised
try:
    rankrun.barrier()
except rankrun.Error as error:
    print(error)
"""
    subprocess.run(
        [PYTHON, "-m", "venv", "--without-pip", "--system-site-packages", tmp_path / "site"]
    )
    [site] = tmp_path.glob("site/lib/*/site-packages")
    (site / "sitecustomize.py").write_text("import sys; sys.was_customised = True")
    spec = {"ranks": 2, "items": {"names": ["a"], "ranksEach": 2}}
    done = run_job(tmp_path, command=[tmp_path / "site/bin/python", "-c", source], **spec)
    assert "a command has torch.distributed and mpi4py" in done.succeeded().stderr


def test_another_launchers_variables_stay_outside(tmp_path):
    theirs = ["JAX_NUM_PROCESSES", "MPI_LOCALNRANKS", "NODE_RANK", "OMPI_COMM_WORLD_SIZE"]
    theirs += ["PMIX_RANK", "PMI_PORT", "SLURM_PROCID", "TORCHELASTIC_RUN_ID"]
    environ = dict.fromkeys([*theirs, "RANK", "SLURMLIKE"], "7")
    source = "import os\ndef main(): return dict(os.environ)"
    for seen in returned_by(tmp_path, source, ranks=2, environ=environ, env={"SLURM_JOB_ID": 5}):
        assert not seen.keys() & theirs
        assert (seen["SLURMLIKE"], seen["SLURM_JOB_ID"], seen["WORLD_SIZE"]) == ("7", "5", "2")


LISTENERS = """
import json, os, pathlib, torch

def main():
    torch.distributed.init_process_group("gloo")
    torch.distributed.barrier()
    own = {os.readlink(fd) for fd in pathlib.Path("/proc/self/fd").iterdir() if fd.exists()}
    rows = [row.split() for name in ("tcp", "tcp6") for row in open(f"/proc/net/{name}")]
    found = [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in own]
    text = json.dumps([found, os.environ["MASTER_PORT"]])
    pathlib.Path("found" + os.environ["RANK"]).write_text(text)
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()
"""


@pytest.mark.parametrize("as_module", [False, True])
def test_pytorch_listens_on_loopback_only(tmp_path, as_module):
    if as_module:
        run_source(tmp_path, LISTENERS, ranks=2).succeeded()
    else:
        run_script(tmp_path, LISTENERS + "main()").succeeded()
    found, port = json.loads((tmp_path / "found0").read_text())
    assert f"0100007F:{int(port):04X}" in found
    assert {address.partition(":")[0] for address in found} == {"0100007F"}
