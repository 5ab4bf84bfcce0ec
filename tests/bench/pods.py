"""The rows that need the test cluster's kubelets."""

import json
import os
import secrets
import signal
import subprocess
import time
from contextlib import contextmanager
from functools import partial

import numpy as np

from bench.measure import RUNS, Line, column, cpu_share, in_turns
from cluster.support.cluster import NODES, OPERATOR, eventually, running_cluster
from cluster.support.namespace import MOUNT, Namespace
from cluster.support.processes import processes_of, ranks_of
from support.jobs import ALLREDUCE, PROBE, manifest
from support.waiting import wait_until


@contextmanager
def new_namespace(cluster):
    """Afterwards its pods are gone, and the cluster has done with them."""
    with Namespace(cluster, f"bench-{secrets.token_hex(4)}", "baseline") as namespace:
        yield namespace
        namespace.kubectl("delete", "rankjobs,jobs", "--all")
        eventually(lambda: not namespace.get("pods")["items"], "the pods to go")
    cluster.kubectl("wait", "--for=delete", f"namespace/{namespace.name}", "--timeout=180s")


def indexed_job(pods, script=None, template=None):
    template = template or {"spec": {"containers": [{"name": "worker"}]}}
    template["spec"] |= {"restartPolicy": "Never", "terminationGracePeriodSeconds": 0}
    command = ["sh", "-c", script] if script else ["true"]
    template["spec"]["containers"][0] |= {"image": "localhost/busybox:test", "command": command}
    spec = {
        "completionMode": "Indexed",
        "completions": pods,
        "parallelism": pods,
        "template": template,
    }
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "job"}, "spec": spec}


def apply_and_wait(namespace, job, awaited):
    namespace.kubectl("apply", "--filename=-", stdin=json.dumps(job))
    namespace.kubectl("wait", f"{job['kind']}/job", f"--for={awaited}", "--timeout=180s")


def await_exits(namespace, pods):
    """By one watch, since a kubectl for each look would take the cores from the kubelets."""
    succeeded = ["--field-selector=status.phase=Succeeded", "--watch", "--output=name"]
    command = ["kubectl", f"--namespace={namespace.name}", "get", "pods", *succeeded]
    with subprocess.Popen(command, env=namespace.cluster.env, stdout=subprocess.PIPE) as watch:
        names = set()
        while len(names) < pods:
            names.add(next(watch.stdout))
        watch.kill()


def complete_rankjob(cluster, pods):
    with new_namespace(cluster) as namespace:
        shards = np.arange(pods * 4, dtype="float32").reshape(pods, 4)
        inputs, outputs = namespace.write_shards("in/{rank}", shards), [namespace.uri("out/{rank}")]
        job = manifest(
            module=namespace.upload(ALLREDUCE), ranks=pods, inputs=inputs, outputs=outputs
        )
        start = time.perf_counter()
        apply_and_wait(namespace, job, "condition=Complete")
        complete = time.perf_counter() - start
        await_exits(namespace, pods)
        exited = time.perf_counter() - start
        np.testing.assert_array_equal(
            namespace.read_shards("out/{rank}", pods), [shards.sum(axis=0)] * pods
        )
    return {"complete": complete, "exited": exited}


def complete_indexed_job(cluster, pods):
    with new_namespace(cluster) as namespace:
        start = time.perf_counter()
        apply_and_wait(namespace, indexed_job(pods), "condition=Complete")
        return time.perf_counter() - start


def apply(_folder):
    with running_cluster("worker") as cluster:
        for pods, target, exit_target in (4, 0.25, None), (16, 1.0, 1.0):
            ours, theirs = in_turns(
                *(partial(side, cluster, pods) for side in (complete_rankjob, complete_indexed_job))
            )
            yield Line(
                f"{pods} pods, until Complete", "s", column(ours, "complete"), theirs, target
            )
            yield Line(
                f"{pods} pods, until they have exited",
                "s",
                column(ours, "exited"),
                theirs,
                exit_target,
            )


def last_arrival(namespace):
    """When the last of four pods made its file. They are then removed."""
    files = [namespace.folder / f"held-{rank}" for rank in range(4)]
    wait_until(lambda: all(file.exists() for file in files))
    last = max(file.stat().st_mtime for file in files)
    for file in files:
        file.unlink()
    return last


def kill_a_rank(_namespace, pod):
    [victim] = ranks_of(pod)
    return partial(os.kill, victim, signal.SIGKILL)


def delete_a_pod(namespace, pod):
    return partial(namespace.kubectl, "delete", "pod", pod["metadata"]["name"], "--wait=false")


def restart_ranks(cluster, aim=kill_a_rank, spares=0):
    with new_namespace(cluster) as namespace:
        held = {
            "function": "hold",
            "env": {"PROBE_FOLDER": MOUNT},
            "podTemplate": namespace.on_volume(),
        }
        job = namespace.submit(
            module=namespace.upload(PROBE), ranks=4, backoffLimit=1, spares=spares, **held
        )
        last_arrival(namespace)
        strike = aim(namespace, job.wait_for_pods(["Running"] * (4 + spares))[2])
        start = time.time()
        strike()
        seconds = last_arrival(namespace) - start
        namespace.release()
        assert job.succeeded()["attempt"] == 2
    return seconds


def remake_job(cluster):
    with new_namespace(cluster) as namespace:
        script = f"touch {MOUNT}/held-$JOB_COMPLETION_INDEX; exec sleep 600"
        job, ready = indexed_job(4, script, namespace.on_volume()), "jsonpath={.status.ready}=4"
        apply_and_wait(namespace, job, ready)
        last_arrival(namespace)
        start = time.time()
        namespace.kubectl("delete", "job/job")
        apply_and_wait(namespace, job, ready)
        return {"ready": time.time() - start, "running": last_arrival(namespace) - start}


def recover(_folder):
    with running_cluster("worker") as cluster:
        ours, theirs = in_turns(partial(restart_ranks, cluster), partial(remake_job, cluster))
    yield Line("against the new Job's pods being ready", "s", ours, column(theirs, "ready"), 0.04)
    yield Line("against their processes running", "s", ours, column(theirs, "running"))


def spare(_folder):
    with running_cluster("worker") as cluster:
        ours, without, theirs = in_turns(
            *(partial(restart_ranks, cluster, delete_a_pod, spares) for spares in (1, 0)),
            partial(remake_job, cluster),
        )
    yield Line("against the new Job's pods being ready", "s", ours, column(theirs, "ready"), 0.15)
    yield Line("against rankrun without a spare", "s", ours, without)


def idle(_folder):
    def line(label, pods):
        pids = [pid for pod in pods for pid in processes_of(pod)]
        assert pids, label
        shares = [100 * cpu_share(pids, 5) / len(pods) for _ in range(RUNS)]
        return Line(f"{label}, against one core", "%", shares, [100], 0.005)

    with running_cluster("worker") as cluster, new_namespace(cluster) as namespace:
        yield line("the operator", cluster.get("pods", *OPERATOR)["items"])

        # A pod for each node, and one more, which they wait for.
        apart = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {}}
        affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}}
        job = namespace.submit(
            module=namespace.upload(PROBE),
            ranks=len(NODES) + 1,
            podTemplate={"spec": {"affinity": affinity}},
        )
        time.sleep(45)  # A supervisor asks ever less often, and by now at its slowest.
        yield line(
            "a pod that waits for another", [pod for pod in job.pods() if "nodeName" in pod["spec"]]
        )
        namespace.kubectl("delete", job.resource, "--cascade=foreground")

        job = namespace.submit(
            module=namespace.upload(PROBE), function="sleep", ranks=2, env={"PROBE_SECONDS": 600}
        )
        job.wait("Ready")
        yield line("a pod whose rank sleeps", job.wait_for_pods(["Running"] * 2))
