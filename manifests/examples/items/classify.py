"""Labels each row of a batch."""

import numpy as np
import numpy.typing as npt

import rankrun


def main(batch: npt.NDArray[np.float32], classes: npt.NDArray[np.float32]) -> dict[str, object]:
    return {"batch": rankrun.item(), "labels": (batch @ classes).argmax(axis=1)}
