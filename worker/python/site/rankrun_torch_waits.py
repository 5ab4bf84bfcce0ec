"""Tells the stack reader which collective PyTorch has long had pending, and in which group.

No stack shows that of NCCL, which waits on the GPU. PyTorch calls `watch` as it is imported, and
its flight recorder is read by a thread that starts with the first process group.
"""

import atexit
import contextlib
import functools
import json
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

Dump = Callable[[bool, bool], bytes]  # With entries, and only the active ones.


def watch() -> None:
    import torch.distributed

    c10d: Any = getattr(torch.distributed, "distributed_c10d", None)
    if not hasattr(c10d, "_new_process_group_helper"):
        return
    original = c10d._new_process_group_helper

    @functools.wraps(original)
    def new_group(*arguments: Any, **options: Any) -> Any:
        if "RANKRUN_RANK_FOLDER" in os.environ:
            _start(os.getpid())
        return original(*arguments, **options)

    c10d._new_process_group_helper = new_group


@functools.cache
def _start(pid: int) -> None:
    path = Path(os.environ["RANKRUN_RANK_FOLDER"], "torch")
    stop = threading.Event()
    thread = threading.Thread(target=_report, args=(path, stop), name="rankrun", daemon=True)
    thread.start()

    @atexit.register
    def end() -> None:
        if os.getpid() == pid:
            stop.set()
            thread.join()


def _report(path: Path, stop: threading.Event) -> None:
    import torch

    recorders = [
        _Recorder(dump, is_on_gpu)
        for name, is_on_gpu in (("_dump_nccl_trace_json", True), ("_dump_fr_trace_json", False))
        if (dump := getattr(torch._C._distributed_c10d, name, None))
    ]
    has_written = False
    while not stop.wait(1):
        with contextlib.suppress(Exception):  # All of this is private to PyTorch.
            if pending := next(filter(None, [recorder.look() for recorder in recorders]), None):
                path.with_suffix(".new").write_text(pending)
                path.with_suffix(".new").replace(path)
            elif has_written:
                path.unlink()
            has_written = bool(pending)


class _Recorder:
    """Its counts are cheap to read. Its entries are read only once those have stood still."""

    def __init__(self, dump: Dump, is_on_gpu: bool) -> None:
        self._dump, self._is_on_gpu = dump, is_on_gpu
        self._behind: dict[str, str] = {}
        self._pending: str | None = None

    def look(self) -> str:
        groups = json.loads(self._dump(False, True)).get("pg_status", {})
        behind = {
            group: counts["last_completed_collective"]
            for group, counts in groups.items()
            if counts["last_completed_collective"] != counts["last_enqueued_collective"]
        }
        if behind != self._behind:
            self._behind, self._pending = behind, None
        elif behind and self._pending is None:
            self._pending = self._oldest()
        return self._pending or ""

    def _oldest(self) -> str:
        from torch.distributed import distributed_c10d as c10d

        for entry in json.loads(self._dump(True, True)).get("entries", []):
            if entry["retired"] or entry["state"] == "completed":
                continue
            group = entry["process_group"][0]
            peers = c10d.get_process_group_ranks(c10d._resolve_process_group(group))
            call = [group, entry["collective_seq_id"], entry["p2p_seq_id"], entry["profiling_name"]]
            is_whole = c10d.get_world_size() == int(os.environ["WORLD_SIZE"])
            return json.dumps(
                {
                    "gpuCall": str(call) if self._is_on_gpu else "",
                    "peers": peers if is_whole else [],
                }
            )
        return ""
