"""distilgpt2 as a Python module: the logits of this rank's rows, and the loss over all rows."""

import os

import torch
import transformers

import rankrun


def main(tokens):
    model = transformers.AutoModelForCausalLM.from_pretrained(os.environ["MODEL"])
    tokens = torch.from_dlpack(tokens).long()
    with torch.no_grad():
        answer = model.to(rankrun.device())(tokens, labels=tokens)
    return answer.logits, rankrun.all_reduce(answer.loss, "average")
