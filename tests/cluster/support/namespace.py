"""One test's part of the cluster: a namespace, a bucket and a volume, all of one name."""

import io
import json
import shutil
from functools import cached_property

import numpy as np

from cluster.support.cluster import NODES_SHARED, SHARED, eventually
from cluster.support.job import Job
from support.jobs import PROBE, manifest

MOUNT = "/data"  # Where on_volume() mounts the volume.


class Namespace:
    """A context manager. Files are named relative to the bucket, as in "in/{rank}.npy"."""

    def __init__(self, cluster, name, security_level):
        self.cluster = cluster
        self.name = name
        self._security_level = security_level

    def __enter__(self):
        self.cluster.s3.make_bucket(self.name)
        labels = {"pod-security.kubernetes.io/enforce": self._security_level}
        # No pod is admitted before its account exists, and the controller that makes it may lag.
        self.apply(_object("Namespace", self.name, labels), _object("ServiceAccount", "default"))
        return self

    def __exit__(self, *_):
        self.cluster.kubectl("delete", "--wait=false", f"namespace/{self.name}")
        if "folder" in vars(self):
            self.cluster.kubectl("delete", "--wait=false", f"persistentvolume/{self.name}")
            shutil.rmtree(self.folder)

    def kubectl(self, *arguments, **options):
        return self.cluster.kubectl(f"--namespace={self.name}", *arguments, **options)

    def get(self, *arguments):
        return self.cluster.get(f"--namespace={self.name}", *arguments)

    def apply(self, *objects):
        listed = {"apiVersion": "v1", "kind": "List", "items": objects}
        self.kubectl("apply", "--server-side", "--filename=-", stdin=json.dumps(listed))

    def submit(self, name="job", **spec):
        self.kubectl("apply", "--filename=-", stdin=json.dumps(manifest(name, **spec)))
        return Job(self, name)

    def submit_held(self, name="job", pod_spec=(), **spec):
        """Returns once both of its ranks are in their function, where they stay until release()."""
        fixed = {"function": "hold", "ranks": 2, "env": {"PROBE_FOLDER": MOUNT}}
        template = self.on_volume()
        template["spec"].update(pod_spec)
        job = self.submit(name, module=self.upload(PROBE), podTemplate=template, **fixed, **spec)
        assert job.wait("Ready")["phase"] == "Running"
        eventually(lambda: len(list(self.folder.glob("held-*"))) == 2, "the ranks' function")
        return job

    def release(self):
        (self.folder / "release").touch()

    def evict(self, name):
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        path = f"--raw=/api/v1/namespaces/{self.name}/pods/{name}/eviction"
        self.cluster.kubectl("create", path, "--filename=-", stdin=json.dumps(eviction))

    def uri(self, name):
        return f"s3://{self.name}/{name}"

    def upload(self, path):
        """Returns the file's URI."""
        self.cluster.s3.put(self.uri(path.name), path.read_bytes())
        return self.uri(path.name)

    def write_shards(self, name, arrays):
        """Writes an array for each rank, and returns the value for spec.inputs."""
        for rank, array in enumerate(arrays):
            file = io.BytesIO()
            np.save(file, array)
            self.cluster.s3.put(self.uri(name.format(rank=rank)), file.getvalue())
        return [self.uri(name)]

    def read(self, name):
        return self.cluster.s3.get(self.uri(name))

    def read_shards(self, name, ranks):
        return [np.load(io.BytesIO(self.read(name.format(rank=rank)))) for rank in range(ranks)]

    def files(self, prefix):
        return self.cluster.s3.keys(self.uri(prefix))

    @cached_property
    def folder(self):
        """The volume, as this process sees it. Pods reach it through the claim `data`."""
        folder = SHARED / self.name
        folder.mkdir()
        folder.chmod(0o777)
        size, modes = {"storage": "1Gi"}, ["ReadWriteMany"]
        volume = {
            "accessModes": modes,
            "capacity": size,
            "hostPath": {"path": f"{NODES_SHARED}/{self.name}"},
            "claimRef": {"namespace": self.name, "name": "data"},
        }
        claim = {"accessModes": modes, "resources": {"requests": size}, "volumeName": self.name}
        self.apply(
            _object("PersistentVolume", self.name) | {"spec": volume},
            _object("PersistentVolumeClaim", "data") | {"spec": claim},
        )
        return folder

    def on_volume(self):
        """The value for spec.podTemplate that mounts `folder` at MOUNT."""
        assert self.folder.is_dir()
        worker = {"name": "worker", "volumeMounts": [{"name": "data", "mountPath": MOUNT}]}
        volume = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
        return {"spec": {"containers": [worker], "volumes": [volume]}}


def _object(kind, name, labels=None):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "labels": labels or {}}}
