"""A volume that cannot take a job's files is found out before the job computes."""

import subprocess

import numpy as np
import pytest

from support.jobs import PROBE, files_in, run_job
from support.meshes import over

# Mountpoint for S3 has no rename, and gcsfuse shows an open file only on its own mount.
FAULTS = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

int rename(const char* from, const char* to) {
  int (*real)(const char*, const char*) = dlsym(RTLD_NEXT, "rename");
  return strstr(from, "/no-rename/") ? (errno = ENOSYS, -1) : real(from, to);
}

int open_as_mounted(const char* path, int flags, int mode) __asm__("open");
int open_as_mounted(const char* path, int flags, int mode) {
  const int hidden = strstr(path, "/unshared/.rankrun-") && !(flags & O_CREAT);
  return hidden ? (errno = ENOENT, -1) : openat(AT_FDCWD, path, flags, mode);
}
"""


@pytest.fixture(scope="module")
def mounted(tmp_path_factory):
    library = tmp_path_factory.mktemp("faults") / "faults.so"
    command = ["x86_64-conda-linux-gnu-gcc", "-shared", "-fPIC", "-xc", "-", "-o", library, "-ldl"]
    subprocess.run(command, input=FAULTS, text=True, check=True)
    return {"LD_PRELOAD": str(library)}


@pytest.mark.parametrize(
    "spec",
    [
        {"outputs": ["no-rename/new/{rank}"]},
        {"outputs": ["out/{rank}"], "report": "no-rename/report"},
        {"outputs": ["no-rename/{item}"], "items": {"count": 2}, "report": "report"},
    ],
)
def test_a_volume_without_rename(tmp_path, mounted, spec):
    (tmp_path / "no-rename").mkdir()
    command = ["sh", "-c", "touch computed $RANKRUN_OUTPUT"]
    failure = run_job(tmp_path, environ=mounted, command=command, **spec).failure
    assert failure["reason"] == "StorageError"
    assert f"cannot write {tmp_path}/no-rename/" in failure["message"]
    assert "cannot rename a file: Function not implemented" in failure["message"]
    files = [path for path in tmp_path.rglob("*") if path.is_file() and path.suffix != ".failure"]
    assert files == [tmp_path / "job.yaml"]


def test_a_volume_that_hides_a_sharded_result_from_other_pods(tmp_path, mounted):
    (tmp_path / "unshared").mkdir()
    np.save(tmp_path / "x.npy", np.arange(4))
    spec = {"module": PROBE, "ranks": 2, "arguments": [{"uri": "x.npy", "shard": [over(0)]}]}

    spec["results"] = [{"uri": "unshared/y.npy", "shard": [over(0)]}]
    # The missing function would be the next thing to fail.
    failure = run_job(tmp_path, environ=mounted, function="absent", **spec).failure
    assert failure["reason"] == "StorageError"
    assert "All pods must share the volume" in failure["message"]
    assert not files_in(tmp_path / "unshared")
