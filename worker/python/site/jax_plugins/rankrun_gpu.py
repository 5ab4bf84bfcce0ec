"""Keeps JAX to the rank's GPU, in any Python that a rank starts.

JAX runs every module of the package jax_plugins before it starts a backend. By itself it heeds
JAX_LOCAL_DEVICE_IDS only in jax.distributed.initialize().
"""

import os

import jax


def initialize() -> None:
    own = os.environ.get("JAX_LOCAL_DEVICE_IDS")
    if own and jax.config.read("jax_cuda_visible_devices") == "all":
        jax.config.update("jax_cuda_visible_devices", own)
