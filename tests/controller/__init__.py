"""rankrun-operator against a real API server. The tests play the scheduler, kubelet and workers."""

import time

PATIENCE_SECONDS = 90


def eventually(probe):
    """Returns the first true value of probe()."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := probe()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value
