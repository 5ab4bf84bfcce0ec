"""Timing a function on a pool's ranks."""

import statistics
from dataclasses import dataclass
from typing import Any

from rankrun._client.call import Call
from rankrun._wire import Pack

Timing = tuple[int, int, int, bool]  # As Benchmark in common/api/spec.h.

_LIMITS = ("number", 1, 2**31 - 1), ("repeat", 1, 10_000), ("min_repeat_ms", 0, 2**31 - 1)


@dataclass(frozen=True)
class Benchmark:
    """Seconds for one call, over the samples of the rank with the highest mean."""

    __module__ = "rankrun"

    rank: int
    number: int  # Calls in each sample.
    mean: float
    median: float
    min: float
    max: float
    std: float
    samples: list[list[float]]  # By rank.


def timed(call: Call, timing: Timing, *, returns: bool = False) -> Call:
    """Makes the call's result a Benchmark, and with `returns` rank 0's arguments after it."""
    for value, (name, least, most) in zip(timing, _LIMITS, strict=False):
        if not isinstance(value, int) or not least <= value <= most:
            raise ValueError(f"{name} must be a whole number from {least} to {most}, not {value}")
    timing = *timing[:3], bool(timing[3])
    call.request = call.request._replace(action="try" if returns else "time", timing=timing)
    call.finish = _summarise
    return call


def _summarise(packs: list[Pack]) -> tuple[Benchmark, Any]:
    measured, arguments = zip(*(pack.load() for pack in packs), strict=True)
    numbers, samples = zip(*measured, strict=True)
    rank = max(range(len(samples)), key=lambda rank: sum(samples[rank]))
    own = samples[rank]
    figures = statistics.fmean(own), statistics.median(own), min(own), max(own)
    deviation = statistics.pstdev(own)
    return Benchmark(rank, numbers[rank], *figures, deviation, list(samples)), arguments[0]
