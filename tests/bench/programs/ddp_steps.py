"""The mean time of a DDP step, over long enough for two looks at the ranks."""

import time
from pathlib import Path

import torch
import torch.distributed as dist

SECONDS = 25

dist.init_process_group("gloo")
layers = [torch.nn.Linear(512, 512) for _ in range(4)]
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Sequential(*layers))
optimiser = torch.optim.SGD(model.parameters(), lr=1e-4)
rows = torch.randn(64, 512)


def milliseconds_for_each(steps):
    start = time.perf_counter()
    for _ in range(steps):
        optimiser.zero_grad()
        model(rows).square().mean().backward()
        optimiser.step()
    return (time.perf_counter() - start) * 1000 / steps


milliseconds_for_each(20)
steps = torch.tensor(int(SECONDS * 1000 / milliseconds_for_each(20)))
dist.broadcast(steps, 0)
step = milliseconds_for_each(int(steps))
if dist.get_rank() == 0:
    Path("figures").write_text(f"step {step}")
dist.destroy_process_group()
