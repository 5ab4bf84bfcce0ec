"""Python modules for test_xla.py."""

import json
import os
import signal
from pathlib import Path

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import NamedSharding, PartitionSpec

import rankrun
from rankrun import _runtime, _xla


def try_each():
    """Loads and calls many one-rank modules, which spares each the import of JAX."""
    outcomes = {}
    for name, (path, function, arguments) in json.loads(os.environ["TRIALS"]).items():
        try:
            loaded = _xla.load(_runtime.Program(path, function, "", "", "", [], []))
            results = loaded.call([np.array(values, dtype) for values, dtype in arguments])
            outcomes[name] = [result.tolist() for result in results]
        except rankrun.Error as error:
            outcomes[name] = f"{error.reason}: {error}"
    return outcomes


def listening_addresses():
    """Of this process's TCP servers, in the kernel's hexadecimal."""
    sockets = {os.path.realpath(fd).rpartition("/")[2] for fd in Path("/proc/self/fd").iterdir()}
    tables = (Path("/proc/net", name) for name in ("tcp", "tcp6"))
    rows = [row.split() for t in tables if t.exists() for row in t.read_text().splitlines()[1:]]
    return [r[1].split(":")[0] for r in rows if r[3] == "0A" and f"socket:[{r[9]}]" in sockets]


def total(piece):
    mesh = jax.sharding.Mesh(np.array(jax.devices()), ("ranks",))
    pieces = NamedSharding(mesh, PartitionSpec("ranks"))
    return jax.make_array_from_process_local_data(pieces, piece).sum()


def across_processes():
    rankrun.init_jax()
    rankrun.init_jax()
    multihost_utils.sync_global_devices("start")
    return {
        "place": [jax.process_index(), jax.process_count(), jax.devices()[0].platform],
        "total": float(total(np.float32([rankrun.rank() + 1, 10]))),
        "listening": listening_addresses(),
    }


def too_late():
    jax.config.update("jax_platforms", "cpu")
    jax.numpy.zeros(1)
    rankrun.init_jax()


def lose_a_peer():
    rankrun.init_jax()
    float(total(np.float32([1])))
    if rankrun.rank() == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    float(total(np.float32([1])))
