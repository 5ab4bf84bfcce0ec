"""Hugging Face's Trainer with the manual's callback. Its first attempt dies at step 5."""

import os

from line import ROWS, Line
from transformers import Trainer, TrainerCallback, TrainingArguments
from transformers.trainer_utils import get_last_checkpoint

import rankrun


class Commit(TrainerCallback):
    def on_step_end(self, args, state, control, **_):
        if rankrun.stopping():
            control.should_save = control.should_training_stop = True

    def on_save(self, args, state, control, **_):
        rankrun.checkpoint()


class Die(TrainerCallback):
    def on_step_begin(self, args, state, control, **_):
        print(f"attempt {rankrun.attempt()}, step {state.global_step}")
        if state.global_step == 5 and rankrun.attempt() == 1 and os.environ["DIES"]:
            os._exit(1)


folder, line = os.environ["RANKRUN_CHECKPOINT"], Line()
arguments = TrainingArguments(
    folder,
    per_device_train_batch_size=1,
    max_steps=8,
    learning_rate=0.1,
    save_steps=1,
    save_total_limit=2,
    report_to="none",
    disable_tqdm=True,
)
trainer = Trainer(line, arguments, train_dataset=ROWS, callbacks=[Commit, Die])
trainer.train(resume_from_checkpoint=get_last_checkpoint(folder))
line.save(arguments.world_size)
