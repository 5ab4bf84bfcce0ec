"""Programs that expect another launcher, or that leave MPI's rules."""

import json
import os

import pytest

from support import ROOT
from support.jobs import run_job
from support.python_jobs import returned_by, run_source

PYTHON = os.environ["RANKRUN_PYTHON"]
OPEN_MPI = ROOT / ".deps/openmpi/lib/libmpi.so.40"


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


@pytest.mark.parametrize("as_module", [False, True])
def test_open_mpi_is_refused_unless_the_rank_is_alone(tmp_path, as_module):
    start = f"import ctypes; ctypes.CDLL('{OPEN_MPI}', 256).MPI_Init(None, None)"
    call = f"import subprocess; subprocess.run([{PYTHON!r}, '-c', {start!r}], check=True)"

    def run(ranks):
        spec = {
            "ranks": ranks,
            "backoffLimit": 3,
            "env": {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self"},
        }
        if as_module:
            return run_source(tmp_path, f"def main(): {call}", **spec)
        return run_script(tmp_path, start, **spec)

    refused = run(2)
    assert (refused.failure["reason"], refused.status["attempt"]) == ("BadModule", 1)
    assert "uses Open MPI" in refused.failure["message"]
    run(1).succeeded()


def test_another_launchers_variables_stay_outside(tmp_path):
    theirs = ["JAX_NUM_PROCESSES", "MPI_LOCALNRANKS", "NODE_RANK", "OMPI_COMM_WORLD_SIZE"]
    theirs += ["PMIX_RANK", "PMI_PORT", "SLURM_PROCID", "TORCHELASTIC_USE_AGENT_STORE"]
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
