"""Prints the seconds in which bytes go from pinned memory to a device: DEVICE BYTES."""

import sys
import time

import torch

device, size = sys.argv[1], int(sys.argv[2])
source = torch.zeros(size, dtype=torch.uint8, pin_memory=device == "cuda")
destination = source.to(device, copy=True)
start = time.perf_counter()
destination.copy_(source)  # It returns when the data has arrived.
print(time.perf_counter() - start)
