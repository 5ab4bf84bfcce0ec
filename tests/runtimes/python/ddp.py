"""A training script for torchrun, which knows nothing of rankrun. It also serves as a module."""

import json
import os

import torch
import torch._dynamo  # Imported after the group is made, it would keep Gloo's threads.
import torch.distributed as dist
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset


def train(model, batches, device):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for x, y in batches:
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(model(x.to(device)), y.to(device)).backward()
        optimizer.step()
    return next(model.parameters()).flatten().tolist()


def main():
    on_gpu = os.environ.get("USE_GPU") == "1"
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"])) if on_gpu else "cpu"
    dist.init_process_group("nccl" if on_gpu else "gloo")
    torch.manual_seed(0)
    data = TensorDataset(torch.randn(16, 3), torch.randn(16, 1))
    model, alone = torch.nn.Linear(3, 1).to(device), torch.nn.Linear(3, 1).to(device)
    alone.load_state_dict(model.state_dict())

    sampler = DistributedSampler(data, shuffle=False)
    loader = DataLoader(data, 8 // dist.get_world_size(), sampler=sampler, num_workers=1)
    found = {
        "initial": model.weight.flatten().tolist(),
        "together": train(torch.nn.parallel.DistributedDataParallel(model), loader, device),
        "alone": train(alone, DataLoader(data, 8), device),
        "threads": torch.get_num_threads(),
    }
    dist.destroy_process_group()
    return found


if __name__ == "__main__":
    with open(os.environ["RANKRUN_OUTPUT"], "w") as file:
        json.dump(main(), file)
