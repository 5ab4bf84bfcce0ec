"""Fine-tunes a language model on the lines of corpus.txt. It knows nothing of rankrun."""

import os
from pathlib import Path

from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    DataCollatorForLanguageModeling,
    Trainer,
    TrainingArguments,
)

name = os.environ.get("MODEL", "distilbert/distilgpt2")
tokenizer = AutoTokenizer.from_pretrained(name)
tokenizer.pad_token = tokenizer.eos_token
lines = Path(__file__).with_name("corpus.txt").read_text().splitlines()

arguments = TrainingArguments(
    "model",
    per_device_train_batch_size=2,
    num_train_epochs=3,
    learning_rate=2e-4,
    logging_strategy="epoch",
    save_strategy="no",
    report_to="none",
    disable_tqdm=True,
)
trainer = Trainer(
    AutoModelForCausalLM.from_pretrained(name),
    arguments,
    data_collator=DataCollatorForLanguageModeling(tokenizer, mlm=False),
    train_dataset=[tokenizer(line) for line in lines],
    processing_class=tokenizer,
)
trainer.train()
trainer.save_model()
