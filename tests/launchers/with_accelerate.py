import torch
from accelerate import Accelerator
from line import RATE, ROWS, Line

accelerator, line = Accelerator(), Line()
model, optimizer, batches = accelerator.prepare(
    line, torch.optim.SGD(line.parameters(), RATE), torch.utils.data.DataLoader(ROWS, 2)
)
for batch in batches:
    accelerator.backward(model(**batch)["loss"])
    optimizer.step()
line.save(accelerator.num_processes)
accelerator.end_training()
