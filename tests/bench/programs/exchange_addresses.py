"""Says to PMI what MPICH does as it starts, without the peers that MPICH would then connect to."""

import os
import socket
from pathlib import Path

link = socket.socket(fileno=int(os.environ["PMI_FD"])).makefile("rw")


def ask(request):
    print(request, file=link, flush=True)
    return link.readline().strip()


rank, per_pod = int(os.environ["RANK"]), int(os.environ["LOCAL_WORLD_SIZE"])
is_first_in_pod = rank % per_pod == 0
ask("cmd=init")
if is_first_in_pod:
    ask(f"cmd=put key=-allgather-1-{rank} value={rank // per_pod:032x}")
ask("cmd=barrier_in")
for pod in range(int(os.environ["GROUP_WORLD_SIZE"]) if is_first_in_pod else 0):
    assert ask(f"cmd=get key=-allgather-1-{pod * per_pod}").endswith(f"value={pod:032x}")
ask("cmd=barrier_in")
ask("cmd=finalize")
Path(os.environ["RANKRUN_OUTPUT"]).write_text(os.environ["RANKRUN_ATTEMPT"])
