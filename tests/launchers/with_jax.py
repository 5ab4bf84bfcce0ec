import json

import jax

jax.distributed.initialize()

from jax.experimental.multihost_utils import process_allgather  # noqa: E402

with open(f"out/{jax.process_index()}.json", "w") as file:
    json.dump(process_allgather(jax.numpy.int32(jax.process_index() + 1)).tolist(), file)
