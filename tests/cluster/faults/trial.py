"""One job of the fault suite. Its S3 requests pass a relay, which can hold it at a stage."""

import io
import json
import random
import re
import shutil
import threading
from contextlib import ExitStack

import numpy as np

from cluster.support.cluster import HOST, eventually
from cluster.support.namespace import MOUNT
from cluster.support.processes import processes_of
from support.http_server import HttpServer, Reply
from support.jobs import PROBE, write_shard
from support.minio import S3Error
from support.waiting import PATIENCE_SECONDS

RANKS = 3  # The last one's output is a file, and the others' are on S3.
COMPLETE = r"POST .*\?uploadId="

# The requests at which a job can be held, by stage.
REQUESTS = {
    "fetch": ["GET .*/probe.so", "GET .*/in/0", "GET .*/in/2"],
    "upload": [r"POST .*/out/0\?uploads", "PUT .*/out/0", "PUT .*/out/1"],
    "publish": ["DELETE .*/report$", "PUT .*/report", "POST .*/out/1.*Id=", "POST .*/report.*Id="],
}
STAGES = ["meet", "fetch", "function", "upload", "publish"]


class Trial(ExitStack):
    """A context manager that starts the job. `rank` is the fault's victim, in the pod `index`."""

    def __init__(self, namespace, seed):
        super().__init__()
        self.namespace = namespace
        self.s3 = namespace.cluster.s3
        self.name = f"seed-{seed}"
        self.random = random.Random(seed)
        self.stage = self.random.choice(STAGES)
        self.per_pod = self.random.choice([1, 2])
        self.pod_count = -(-RANKS // self.per_pod)
        # In the stage `meet` the last pod is kept from starting, and so has no rank to harm.
        self.rank = self.random.randrange(RANKS - (self.stage == "meet"))
        self.index = self.rank // self.per_pod
        self.races = self.random.random() < 0.3  # It is let go before the fault, not after.
        self.folder = namespace.folder / self.name
        self.small_disk = namespace.cluster.root / "run/cluster/small" / self.name
        self.s3_is_down = False
        self.broken_promises = []
        self._reached, self._released = threading.Event(), threading.Event()

    def __str__(self):
        return f"{self.name}: stage {self.stage}, rank {self.rank}, races {self.races}"

    def start(self, on_small_disk):
        self.out_folder = self.small_disk if on_small_disk else self.folder
        for folder in {self.folder, self.out_folder}:
            folder.mkdir()
            folder.chmod(0o777)
        if on_small_disk:
            self.callback(shutil.rmtree, self.small_disk)
        self._write_old_outputs()
        relay = self.enter_context(HttpServer(upstream=self.s3.endpoint, host=HOST))
        self.callback(self._released.set)
        self._held_request = self.random.choice(REQUESTS.get(self.stage, ["none"]))
        relay.inject("", self._relay, times=float("inf"))
        if self.stage != "function":
            (self.folder / "release").touch()

        mounted = f"{MOUNT}/{self.name}"
        file = f"/small/{self.name}/2" if on_small_disk else f"{mounted}/2"
        shards = np.float32([[0] * 2048, [1] * 2048, [2] * 2048])
        env = {"PROBE_FAULT": "hold", "PROBE_ATTEMPTS": 1, "PROBE_FOLDER": mounted}
        self.job = self.namespace.submit(
            self.name,
            module=self.namespace.upload(PROBE),
            function="recover",
            ranks=RANKS,
            ranksPerPod=self.per_pod,
            backoffLimit=10,
            env=env | {"AWS_ENDPOINT_URL": relay.url},
            inputs=self.namespace.write_shards(self.name + "/in/{rank}", shards),
            outputs=[self._uri("out/0"), self._uri("out/1"), file],
            report=self._uri("report"),
            podTemplate=self._template(mounted),
        )

    def await_stage(self):
        """Returns once the job is held, and notes its pods."""
        if self.stage == "function":
            eventually(lambda: len(list(self.folder.glob("held-*"))) == RANKS, f"{self}")
        elif self.stage == "meet":
            eventually(self._waits_for_the_last_pod, f"{self}")
        else:
            assert self._reached.wait(PATIENCE_SECONDS), f"{self}\n{self.job.describe()}"
        self.pods = self.job.pods()

    @property
    def pod(self):
        return self.pods[self.index]

    def release(self):
        self._released.set()
        for name in "release", "start":
            (self.folder / name).touch()

    def check_outcome(self):
        """Once the faults are healed and the job has succeeded."""
        eventually(self._has_only_current_pods, f"the old pods of {self} to go")
        status = self.job.status()
        assert self.broken_promises == []
        assert self._attempts() == [status["attempt"]] * (RANKS + 1)
        for rank in range(RANKS):
            assert np.load(io.BytesIO(self._output(rank))).tolist() == [6] * 2048
        assert not [key for key in self.s3.uploads(self.namespace.uri("")) if self.name in key]
        assert not list(self.out_folder.glob(".rankrun-*"))

    def _has_only_current_pods(self):
        """One is missing for good if the fault came after the job's end."""
        indices = [pod["metadata"]["labels"]["rankrun.dev/pod-index"] for pod in self.job.pods()]
        return len(set(indices)) == len(indices) >= self.pod_count - self.races

    def _uri(self, name):
        return self.namespace.uri(f"{self.name}/{name}")

    def _template(self, mounted):
        template = self.namespace.on_volume()
        [worker] = template["spec"]["containers"]
        if self.stage == "meet":
            label = {"fieldPath": "metadata.labels['rankrun.dev/pod-index']"}
            script = f"until [ $INDEX != {self.pod_count - 1} ] || [ -e {mounted}/start ]"
            late = {
                "name": "late",
                "image": "localhost/busybox:test",
                "command": ["sh", "-c", script + "; do sleep 0.1; done"],
                "env": [{"name": "INDEX", "valueFrom": {"fieldRef": label}}],
                "volumeMounts": list(worker["volumeMounts"]),
            }
            template["spec"]["initContainers"] = [late]
        worker["volumeMounts"].append({"name": "small", "mountPath": "/small"})
        template["spec"]["volumes"].append({"name": "small", "hostPath": {"path": "/mnt/small"}})
        return template

    def _waits_for_the_last_pod(self):
        pods = self.job.pods()
        # A pause container, a supervisor, a zygote and the ranks.
        counts = [len(processes_of(pod)) for pod in pods[:-1]]
        return len(pods) == self.pod_count and all(count >= 3 + self.per_pod for count in counts)

    def _relay(self, request, serve):
        line = f"{request.method} {request.target}"
        if re.match(self._held_request, line):
            self._reached.set()
            self._released.wait(PATIENCE_SECONDS)
        if self.s3_is_down:
            return Reply(503, delivery="drop")
        reply = serve()
        if re.match(COMPLETE, line):
            self._check_report()
        return reply

    def _write_old_outputs(self):
        """As an attempt 0 would have left them."""
        write_shard(self.out_folder / "2", np.zeros(1), np.zeros(6, np.int64))
        for rank in 0, 1:
            self.s3.put(self._uri(f"out/{rank}"), (self.out_folder / "2").read_bytes())
        self.s3.put(self._uri("report"), b'{"attempt": 0}')

    def _output(self, rank):
        if rank == RANKS - 1:
            return (self.out_folder / "2").read_bytes()
        return self.s3.get(self._uri(f"out/{rank}"))

    def _reported_attempt(self):
        try:
            return json.loads(self.s3.get(self._uri("report")))["attempt"]
        except S3Error:
            return None

    def _attempts(self):
        """Those of the outputs, and then the report's."""
        files = [io.BytesIO(self._output(rank)) for rank in range(RANKS)]
        facts = [(np.load(file), np.load(file))[1] for file in files]
        return [int(each[4]) for each in facts] + [self._reported_attempt()]

    def _check_report(self):
        before, attempts = self._reported_attempt(), self._attempts()
        if before is not None and before == attempts[-1] and set(attempts) != {before}:
            self.broken_promises.append(attempts)
