"""Scales each rank's shard by the mean and the standard deviation of all shards."""

import numpy as np
import numpy.typing as npt

import rankrun


def main(x: npt.NDArray[np.float32]) -> npt.NDArray[np.float32]:
    sums = rankrun.all_reduce(np.array([x.size, x.sum(), np.square(x).sum()]))
    count, total, squares = np.asarray(sums).tolist()
    mean = total / count
    deviation = (squares / count - mean**2) ** 0.5
    print(f"{x.size} of {count:.0f} values; mean {mean:.3f}, deviation {deviation:.3f}")
    result: npt.NDArray[np.float32] = (x - mean) / deviation
    return result
