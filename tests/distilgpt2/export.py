"""Exports GPT-2, weights included, for token rows split over the ranks: MODEL RANKS OUTPUT."""

import json
import sys
from pathlib import Path

import jax
import jax.export
import jax.numpy as jnp
import safetensors.numpy
from jax.sharding import AbstractMesh, AxisType, NamedSharding, PartitionSpec

folder, ranks, output = Path(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3])
config = json.loads((folder / "config.json").read_text())
stored = safetensors.numpy.load_file(folder / "model.safetensors")
weights = {name.removeprefix("transformer."): value for name, value in stored.items()}

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_default_matmul_precision", "highest")  # A GPU would round to TF32.


def dense(x, name):
    return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]


def norm(x, name):
    x = jax.nn.standardize(
        x, variance=x.var(-1, keepdims=True), epsilon=config["layer_norm_epsilon"]
    )
    return x * weights[f"{name}.weight"] + weights[f"{name}.bias"]


def attend(x, name):
    parts = jnp.split(dense(x, f"{name}.c_attn"), 3, axis=-1)
    heads = (part.reshape(*x.shape[:2], config["n_head"], -1) for part in parts)
    mixed = jax.nn.dot_product_attention(*heads, is_causal=True)
    return dense(mixed.reshape(x.shape), f"{name}.c_proj")


def gpt2(tokens):
    vocabulary = jnp.asarray(weights["wte.weight"])
    x = vocabulary[tokens] + jnp.asarray(weights["wpe.weight"])[jnp.arange(tokens.shape[1])]
    for layer in (f"h.{number}" for number in range(config["n_layer"])):
        x += attend(norm(x, f"{layer}.ln_1"), f"{layer}.attn")
        hidden = dense(norm(x, f"{layer}.ln_2"), f"{layer}.mlp.c_fc")
        x += dense(jax.nn.gelu(hidden), f"{layer}.mlp.c_proj")
    logits = jnp.einsum("btd,vd->btv", norm(x, "ln_f"), vocabulary)
    scores = jnp.take_along_axis(jax.nn.log_softmax(logits[:, :-1]), tokens[:, 1:, None], axis=-1)
    return logits, -scores.mean()


mesh = AbstractMesh((ranks,), ("rows",), (AxisType.Auto,))
rows, whole = NamedSharding(mesh, PartitionSpec("rows")), NamedSharding(mesh, PartitionSpec())
shape = jax.export.symbolic_shape(f"{ranks} * rows, length", constraints=["length >= 2"])
function = jax.jit(gpt2, out_shardings=(rows, whole))
exported = jax.export.export(function, platforms=["cpu", "cuda"])(
    jax.ShapeDtypeStruct(shape, "int32", sharding=rows)
)
output.write_bytes(exported.serialize())
