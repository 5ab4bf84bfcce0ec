"""The manual's two commands with real models. ./dev examples downloads those, and runs this."""

import io
import json
import os
import shlex
import shutil
import subprocess

import numpy as np
import pytest

from support import ROOT

HUB = ROOT / ".deps/hub"
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not HUB.exists(), reason="./dev examples runs it"),
]

LOSSES = """
import sys, transformers
for name in sys.argv[1:]:
    text = open("src/corpus.txt").readline().strip()
    ids = transformers.AutoTokenizer.from_pretrained(name)(text, return_tensors="pt").input_ids
    print(transformers.AutoModelForCausalLM.from_pretrained(name)(ids, labels=ids).loss.item())
"""


def run_as_written(plugin, index, example, model):
    """But on two ranks and in this bucket, with the model and the packages from this machine."""
    shutil.copytree(ROOT / "manifests/examples" / example, plugin.folder, dirs_exist_ok=True)
    shutil.copytree(
        HUB / model, plugin.folder / model, ignore=shutil.ignore_patterns(".*"), dirs_exist_ok=True
    )
    page = (ROOT / f"docs/guides/{example}.md").read_text().replace("\\\n", "")
    [line] = [line for line in page.splitlines() if line.startswith("kubectl rankrun run")]
    words = shlex.split(line.replace("s3://team", f"s3://{plugin.namespace.name}"))[3:]
    words[words.index("--ranks") + 1] = "2"
    flags = [f"--file={model}/", f"--env=MODEL={model}", f"--env=UV_DEFAULT_INDEX={index.url}"]
    with plugin.started("run", "--staging", plugin.namespace.uri("staging"), *flags, *words) as run:
        errors = run.communicate(timeout=900)[1]
    print(errors)
    assert run.returncode == 0


def test_fine_tuning_ends_in_a_model_folder(plugin, index):
    run_as_written(plugin, index, "finetune", "distilgpt2")
    command = [os.environ["RANKRUN_PYTHON"], "-c", LOSSES, "distilgpt2", "model"]
    env = os.environ | {"PYTHONPATH": str(ROOT / ".deps/models/lib/python3.12/site-packages")}
    losses = subprocess.check_output(command, cwd=plugin.folder, env=env)
    before, after = map(float, losses.split())
    print(f"loss on the first line: {before:.2f} before, {after:.2f} after")
    assert after < before / 2


def test_embedding_a_folder_does_only_new_texts(plugin, namespace, index):
    texts = {"a/cat": "A cat sleeps on the mat.", "tax": "Returns are due in April."}
    for batch in texts, {"a/kitten": "The kitten naps on a rug."}:
        for name, text in batch.items():
            namespace.cluster.s3.put(namespace.uri(f"docs/{name}.txt"), text.encode())
        run_as_written(plugin, index, "embed", "all-MiniLM-L6-v2")
        items = json.loads(namespace.read("vectors/run.report.json"))["items"]
        assert [item["name"][:-4] for item in items if "resumed" not in item] == list(batch)
    cat, kitten, tax = (
        np.load(io.BytesIO(namespace.read(f"vectors/{name}.txt.npy")))
        for name in ("a/cat", "a/kitten", "tax")
    )
    print(f"similarity to the cat: kitten {cat @ kitten:.2f}, tax {cat @ tax:.2f}")
    assert cat.shape == (384,)
    assert cat @ kitten > 0.4 > cat @ tax
