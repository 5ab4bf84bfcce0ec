"""Turns a text file into a vector of length 1. The model is loaded once for each rank."""

import os
from pathlib import Path

import torch
from transformers import AutoModel, AutoTokenizer

import rankrun

name = os.environ.get("MODEL", "sentence-transformers/all-MiniLM-L6-v2")
tokenizer = AutoTokenizer.from_pretrained(name)
model = AutoModel.from_pretrained(name).to(rankrun.device())


def main(file: Path) -> torch.Tensor:
    tokens = tokenizer(file.read_text("utf-8-sig"), truncation=True, return_tensors="pt")
    with torch.no_grad():
        mean = model(**tokens.to(model.device)).last_hidden_state[0].mean(0)
    return mean / mean.norm()
