"""Writes manifests and shards, and runs jobs with `rankrun run`."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from support import BUILD

RANKRUN = BUILD / "bin" / "rankrun"
PROBE = BUILD / "tests" / "modules" / "probe.so"
ALLREDUCE = BUILD / "examples" / "allreduce.so"


def rankrun(*arguments, errors="replace", timeout=600, **options):
    return subprocess.run(
        [RANKRUN, *arguments], capture_output=True, errors=errors, timeout=timeout, **options
    )


@dataclass
class Run:
    code: int
    status: dict | None  # None if the job was refused.
    stderr: str

    @property
    def failure(self):
        assert self.code == 1, self.stderr
        assert self.status["phase"] == "Failed"
        return self.status["failure"]

    def succeeded(self):
        assert self.code == 0, self.stderr
        assert self.status["phase"] == "Succeeded"
        return self


def manifest(name="job", **spec):
    """A RankJob. `env` may be a dict, and paths may be Path objects.

    It does not restart unless `backoffLimit` is given; None gives that field's default.
    """
    spec.setdefault("backoffLimit", 0)
    if isinstance(spec.get("env"), dict):
        spec["env"] = [{"name": key, "value": str(value)} for key, value in spec["env"].items()]
    job = {"apiVersion": "rankrun.dev/v1alpha1", "kind": "RankJob", "metadata": {"name": name}}
    return json.loads(json.dumps({**job, "spec": spec}, default=str))


def write_manifest(folder, name="job", **spec):
    path = Path(folder) / f"{name}.yaml"
    path.write_text(json.dumps(manifest(name, **spec), ensure_ascii=False))
    return path


def run_job(folder, name="job", *, environ=None, timeout=180, **spec):
    """Runs a job whose manifest is in `folder`. `environ` adds to the launcher's variables."""
    done = subprocess.run(
        [RANKRUN, "run", "--json", write_manifest(folder, name, **spec)],
        env={**os.environ, "AWS_EC2_METADATA_DISABLED": "true", **(environ or {})},
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
    )
    return Run(done.returncode, json.loads(done.stdout) if done.stdout else None, done.stderr)


def files_in(folder):
    """The names in a folder, but for the record of a failure."""
    return {path.name for path in Path(folder).glob("*") if path.suffix != ".failure"}


def write_shard(path, *arrays):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with open(path, "wb") as file:
        for array in arrays:
            np.save(file, array)


def read_shard(path):
    arrays = []
    with open(path, "rb") as file:
        while file.peek(1):
            arrays.append(np.load(file))
    return arrays
