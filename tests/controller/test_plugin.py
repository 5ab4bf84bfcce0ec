"""`kubectl rankrun run` against an API server that stops trusting it."""

import os
import subprocess

from support import BUILD
from support.jobs import write_manifest
from support.minio import Minio
from support.waiting import wait_until


def test_a_login_that_expires_costs_no_result(space, proxy, tmp_path):
    (tmp_path / "m.py").touch()
    (tmp_path / "minio").mkdir()
    path = write_manifest(tmp_path, module="m.py", items={"count": 2}, outputs=["{item}.npy"])
    flags = [f"--kubeconfig={proxy.kubeconfig}", f"--namespace={space.name}", "--staging=s3://team"]
    with Minio(tmp_path / "minio") as s3:
        s3.make_bucket("team")
        env = os.environ | s3.env() | {"XDG_CONFIG_HOME": str(tmp_path)}
        command = [BUILD / "bin/kubectl-rankrun", "run", path, *flags]
        with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as plugin:
            wait_until(lambda: len(proxy.watches) == 4)  # Both ends, for the job and its pods.
            [output] = space.call("GET", f"{space.jobs}/job")["spec"]["outputs"]
            s3.put(output.format(item=0), b"finished")
            proxy.intercept = lambda _request: (401, {})
            proxy.cut_watches()
            assert "kept the job, and its files in s3://team/job-" in plugin.stderr.read()
        assert plugin.returncode == 1
        assert sorted(key.rpartition("/")[2] for key in s3.keys("s3://team")) == ["0.npy", "m.py"]
