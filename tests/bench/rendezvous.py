"""Clients that connect, put a key each, pass a barrier and read every key."""

import json
import os
from functools import partial

from bench.measure import BUILT, PROGRAMS, Line, allow_many_files, column, in_turns, run_cold

VALUE_BYTES = "64"


def with_coordinator(clients):
    return json.loads(run_cold(BUILT / "meeting", str(clients), VALUE_BYTES)[1])


def with_tcp_store(clients):
    command = [os.environ["RANKRUN_PYTHON"], PROGRAMS / "tcp_store.py", str(clients), VALUE_BYTES]
    return float(run_cold(*command)[1])


def meeting(_folder):
    allow_many_files()
    sides = (
        partial(with_coordinator, 1024),
        partial(with_tcp_store, 1024),
        partial(with_coordinator, 128),
    )
    ours, theirs, few = in_turns(*sides)
    yield Line("1,024 clients", "s", column(ours, "seconds"), theirs, 1.0)
    each = [[run["requests"] / run["clients"] for run in runs] for runs in (ours, few)]
    yield Line("requests for each client, against 128 clients", "requests", *each, 1.1)
