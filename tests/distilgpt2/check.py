"""Runs distilgpt2 over sharded token batches, and compares the logits with a single process's.

`./dev distilgpt2 [--device cuda]` runs this file. The model comes from Hugging Face.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import huggingface_hub
import numpy as np
import torch
import transformers

from support.jobs import read_shard, run_job, write_shard

HERE = Path(__file__).parent
MODEL = "distilbert/distilgpt2"
RANKS, ROWS_EACH, TOKENS = 2, 4, 16

# Logits reach about 150, where float32 has steps of 1.5e-5.
TOLERANCE = 2e-3

TEXT = """A job names a module, a function and a number of ranks. Each rank reads its own shard,
calls the function and writes what comes back. The ranks may run on one machine or on many, and
they talk to each other through collectives. When one of them fails, the others are stopped, and
all of them start again. Nobody sees half a file, because the outputs are first staged and only
then published. The last thing to be written is the report, which lists every output with its size
and its checksum. A language model reads a row of tokens, and gives each word of its vocabulary a
score for coming next. Those scores are the logits, and they should not depend on how the rows were
dealt out."""


def reference(model_folder):
    """The tokens, and their logits and loss as transformers computes them in this process."""
    ids = transformers.AutoTokenizer.from_pretrained(model_folder)(TEXT).input_ids
    tokens = torch.tensor(ids[: RANKS * ROWS_EACH * TOKENS]).reshape(RANKS * ROWS_EACH, TOKENS)
    model = transformers.AutoModelForCausalLM.from_pretrained(model_folder)
    with torch.no_grad():
        answer = model(tokens, labels=tokens)
    return tokens.numpy().astype(np.int32), answer.logits.numpy(), float(answer.loss)


def run(folder, name, **spec):
    """Returns the joined logits, and each rank's loss."""
    files = {"inputs": ["tokens/{rank}.npy"], "outputs": [name + "/{rank}.npy"]}
    run_job(folder, name, ranks=RANKS, timeout=1800, **files, **spec).succeeded()
    shards = [read_shard(folder / name / f"{rank}.npy") for rank in range(RANKS)]
    return np.concatenate([logits for logits, _ in shards]), np.array([loss for _, loss in shards])


def main(folder, device):
    wanted = ["config.json", "model.safetensors", "tokenizer*.json", "vocab.json", "merges.txt"]
    model = huggingface_hub.snapshot_download(MODEL, allow_patterns=wanted)
    tokens, logits, loss = reference(model)
    for rank, rows in enumerate(np.split(tokens, RANKS)):
        write_shard(folder / f"tokens/{rank}.npy", rows)
    export = folder / "distilgpt2.jaxexport"
    subprocess.run([sys.executable, HERE / "export.py", model, str(RANKS), export], check=True)

    print(f"reference: logits {logits.shape} up to {abs(logits).max():.1f}, loss {loss:.6f}")
    jobs = {
        "python": {"module": HERE / "module.py", "env": {"MODEL": model}},
        "xla": {"module": export},
    }
    matches = []
    for name, spec in jobs.items():
        found, losses = run(folder, name, device=device, **spec)
        assert found.shape == logits.shape, found.shape
        in_logits, in_loss = abs(found - logits).max(), abs(losses - loss).max()
        matches.append(in_logits <= TOLERANCE and in_loss <= TOLERANCE)
        print(
            f"{name}: {RANKS} ranks, largest difference {in_logits:.1e} in the logits and "
            f"{in_loss:.1e} in the loss: {'matches' if matches[-1] else 'WRONG'}"
        )
    return all(matches)


if __name__ == "__main__":
    parser = argparse.ArgumentParser("./dev distilgpt2")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not main(Path(scratch), options.device))
