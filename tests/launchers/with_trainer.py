from line import RATE, ROWS, Line
from transformers import Trainer, TrainingArguments

line = Line()
arguments = TrainingArguments(
    "scratch",
    per_device_train_batch_size=2,
    num_train_epochs=1,
    optim="sgd",
    learning_rate=RATE,
    max_grad_norm=0,
    save_strategy="no",
    report_to="none",
)
Trainer(line, arguments, train_dataset=ROWS).train()
line.save(arguments.world_size)
