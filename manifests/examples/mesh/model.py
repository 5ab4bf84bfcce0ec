"""Two ways to spread a network over ranks. Each function sees only its rank's slices."""

import numpy as np
import numpy.typing as npt

import rankrun

type Array = npt.NDArray[np.float32]


def mlp(x: Array, w1: Array, b1: Array, w2: Array, b2: Array) -> Array:
    """Each rank has some rows of the batch, and some of the hidden units."""
    hidden = np.maximum(x @ w1 + b1, 0)
    y: Array = np.asarray(rankrun.all_reduce(hidden @ w2, axis="model")) + b2
    return y


def pipeline(x: Array, layers: Array, batches: int) -> Array:
    """Each rank has some of the layers. Only the last returns any rows."""
    stage, last = rankrun.coordinates()["stage"], rankrun.mesh()["stage"] - 1
    finished = [x[:0]]
    for batch in np.array_split(x, batches):
        rows = batch if stage == 0 else np.asarray(rankrun.recv(stage - 1, axis="stage"))
        for layer in layers:
            rows = np.tanh(rows @ layer)
        if stage == last:
            finished.append(rows)
        else:
            rankrun.send(rows, stage + 1, axis="stage")
    return np.concatenate(finished)
