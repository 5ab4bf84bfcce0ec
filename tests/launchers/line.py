"""One step of fitting y = w x, from w = 0, takes w to 7.5 only if all four rows count."""

import json
import os

import torch

ROWS = [{"x": torch.tensor([x]), "labels": torch.tensor([x])} for x in (1.0, 2.0, 3.0, 4.0)]
RATE = 0.5


class Line(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.w = torch.nn.Parameter(torch.zeros(1))

    def forward(self, x, labels):
        return {"loss": (self.w * x - labels).square().mean()}

    def save(self, world_size):
        with open(f"out/{os.environ['RANK']}.json", "w") as file:
            json.dump([world_size, self.w.item()], file)
