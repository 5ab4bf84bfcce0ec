"""models.py FOLDER downloads the examples' models, since the test cluster has no way out."""

import sys

from huggingface_hub import snapshot_download

WANTED = ["config.json", "model.safetensors", "tokenizer*.json", "vocab.*", "merges.txt"]

for model in "distilbert/distilgpt2", "sentence-transformers/all-MiniLM-L6-v2":
    folder = f"{sys.argv[1]}/{model.partition('/')[2]}"
    snapshot_download(model, allow_patterns=WANTED, local_dir=folder)
