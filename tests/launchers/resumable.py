"""DDP training that goes on from its checkpoint: resumable.py STEPS SECONDS save|dcp.

A step depends only on its number, so the weights do not depend on where the run was interrupted.
The file `hang` in $CONTROL makes the rank that removes it hang.
"""

import contextlib
import os
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict

import rankrun

steps, pause, form = int(sys.argv[1]), float(sys.argv[2]), sys.argv[3]
folder = Path(os.environ["RANKRUN_CHECKPOINT"])
dist.init_process_group("gloo")
torch.manual_seed(0)
layers = torch.nn.Linear(32, 256), torch.nn.Tanh(), torch.nn.Linear(256, 1)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Sequential(*layers))
optimiser = torch.optim.Adam(model.parameters())


def state_at(step):
    weights, moments = get_state_dict(model, optimiser)
    return {"model": weights, "optimiser": moments, "step": step}


def save(step):
    if form == "dcp":
        dcp.save(state_at(step), checkpoint_id=folder)
    elif dist.get_rank() == 0:
        torch.save(state_at(step), folder / "state.pt")
    rankrun.checkpoint()


def load():
    if form == "dcp":
        dcp.load(state := state_at(0), checkpoint_id=folder)
    else:
        state = torch.load(folder / "state.pt")
    set_state_dict(
        model, optimiser, model_state_dict=state["model"], optim_state_dict=state["optimiser"]
    )
    return state["step"]


first = load() if any(folder.iterdir()) else 0
for step in range(first, steps):
    rows = torch.randn(8, 32, generator=torch.Generator().manual_seed(step * 64 + dist.get_rank()))
    optimiser.zero_grad()
    (model(rows) - rows.sum(1, keepdim=True)).square().mean().backward()
    optimiser.step()
    is_stopping = rankrun.stopping()
    if is_stopping or step % 10 == 9:
        save(step + 1)
    if is_stopping:
        break
    if step == first:
        print(f"attempt {rankrun.attempt()} trains from step {first}")
    with contextlib.suppress(FileNotFoundError):
        Path(os.environ.get("CONTROL", "/nowhere"), "hang").unlink()
        time.sleep(3600)
    if not Path(os.environ.get("CONTROL", "/nowhere"), "hurry").exists():
        time.sleep(pause)

weights = torch.cat([each.detach().flatten() for each in model.parameters()])
Path(os.environ["RANKRUN_OUTPUT"]).write_bytes(weights.numpy().tobytes())
dist.destroy_process_group()
