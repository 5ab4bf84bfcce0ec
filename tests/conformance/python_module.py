"""Takes the steps in the file that PLAN names, each with one argument."""

import json
import os
from pathlib import Path

import rankrun


def take(x, name, op, number, groups, **_):
    group = next(members for members in groups if rankrun.rank() in members)
    place, size = group.index(rankrun.rank()), len(group)
    where = {} if group == list(range(rankrun.world_size())) else {"group": group}
    match name:
        case "all_reduce" | "reduce_scatter":
            return getattr(rankrun, name)(x, op, **where)
        case "all_gather" | "all_to_all":
            return getattr(rankrun, name)(x, **where)
        case "broadcast":
            return rankrun.broadcast(x, number, **where)
        case "ring":
            return rankrun.send_recv(x, (place + 1) % size, (place - 1) % size, tag=number, **where)
        case "shift":
            if place + 1 < size:
                rankrun.send(x, place + 1, tag=number, **where)
            return rankrun.recv(place - 1, tag=number, **where) if place else x
        case "barrier":
            rankrun.barrier(**where)
            return x


def main(*arguments):
    plan = json.loads(Path(os.environ["PLAN"]).read_text())
    return [take(x, **step) for x, step in zip(arguments, plan, strict=True)]
