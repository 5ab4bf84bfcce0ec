"""Where GPU pods go, on nodes whose GPUs and driver are stand-ins."""

import json
import os
import re

import pytest

from cluster.support.cluster import NODES, run
from cluster.support.namespace import MOUNT
from cluster.support.nodes import devices
from cluster.support.release import changed_release
from support import BUILD, ROOT
from support.jobs import PROBE


@pytest.fixture(scope="module", autouse=True)
def gpu_nodes(cluster):
    """Each node has two GPUs, and the taint that keeps other pods off."""
    folder = BUILD / "images/fake-gpu"
    script = ROOT / "tests/cluster/host/fake_gpu_image.py"
    path = f"{os.environ['PATH']}:{ROOT}/.deps/packaging/bin"
    run("python", script, folder, env=os.environ | {"PYTHONPATH": str(ROOT / ".dev"), "PATH": path})
    run(ROOT / "dev", "cluster", "load", *folder.glob("*.tar"))
    runtime = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "handler": "runc"}
    runtime["metadata"] = {"name": "nvidia"}
    cluster.kubectl("apply", "--filename=-", stdin=json.dumps(runtime))

    values = "image.variants.worker-cuda=localhost/fake-gpu:test,gpu.runtimeClassName=nvidia"
    with (
        changed_release(cluster, values),
        devices(cluster, "nvidia.com/gpu", dict.fromkeys(NODES, 2)),
    ):
        cluster.kubectl("taint", "nodes", *NODES, "nvidia.com/gpu=present:NoSchedule")
        try:
            yield
        finally:
            cluster.kubectl("taint", "nodes", *NODES, "nvidia.com/gpu-")


def submit(namespace, bad_nodes, ranks=2, **spec):
    """Its pods must go to different nodes at first."""
    for node in bad_nodes:
        (namespace.folder / node).write_text("unbindable")
    template = namespace.on_volume()
    template["spec"]["tolerations"] = [{"key": "spot", "operator": "Exists"}]
    template["spec"]["topologySpreadConstraints"] = [
        {
            "topologyKey": "kubernetes.io/hostname",
            "maxSkew": 1,
            "whenUnsatisfiable": "DoNotSchedule",
            "labelSelector": {"matchLabels": {"rankrun.dev/job": "job"}},
        }
    ]
    return namespace.submit(
        module=namespace.upload(PROBE),
        function="whoami",
        device="cuda",
        ranks=ranks,
        env={"FAKE_GPU_FAULTS": MOUNT},
        podTemplate=template,
        backoffLimit=3,
        **spec,
    )


def test_a_pod_whose_gpu_does_not_bind_is_replaced_on_another_node(namespace):
    job = submit(namespace, ["node-2"])
    status = job.succeeded()
    assert (status["failures"], status["badNodes"]) == (1, ["node-2"])
    assert (status["failure"]["reason"], status["failure"]["node"]) == ("DeviceError", "node-2")
    pods = [pod for pod in job.pods() if "deletionTimestamp" not in pod["metadata"]]
    generations = sorted(pod["metadata"]["labels"]["rankrun.dev/pod-generation"] for pod in pods)
    assert generations == ["0", "1"]
    for pod in pods:
        assert (pod["spec"]["nodeName"], pod["spec"]["runtimeClassName"]) == ("node-1", "nvidia")
    assert "BadNode" in [event["reason"] for event in job.events()]


def test_a_replacement_that_finds_no_place_fails_the_job_with_that_cause(namespace):
    scheduling = {"placementTimeoutSeconds": 2}
    failure = submit(namespace, ["node-1"], ranks=3, scheduling=scheduling).failure()
    assert (failure["reason"], failure["node"]) == ("DeviceError", "node-1")
    assert "does not bind" in failure["message"]
    assert "For 2 s no other node has taken the pod" in failure["message"]


def test_with_no_working_gpu_the_job_fails_at_once(namespace):
    job = submit(namespace, NODES)
    assert (job.failure()["reason"], job.status()["attempt"]) == ("DeviceError", 1)


def test_items_go_on_without_the_bad_node(namespace):
    status = submit(namespace, ["node-1"], items={"count": 4}).succeeded()
    assert (status["attempt"], status["badNodes"]) == (1, ["node-1"])
    assert status["items"]["succeeded"] == 4


def test_an_image_with_no_nccl_gets_rankruns(namespace):
    worker = {"name": "worker", "image": "localhost/own-gpu:test"}
    job = namespace.submit(
        module=namespace.upload(PROBE),
        function="whoami",
        device="cuda",
        env={"LD_DEBUG": "libs"},
        podTemplate={"spec": {"containers": [worker]}},
    )
    job.succeeded()
    job.wait_for_pods(["Succeeded"])
    for name in ("libnccl.so.2", "libibverbs.so.1"):
        assert re.search(f"calling init: /opt/rankrun/lib/.*fallback/{name}", job.logs())


def test_the_smoke_test_has_the_pod_of_a_job(namespace, plugin):
    plugin("smoke", "--device=cuda", "--pods=1", "--mib=1", "--keep")
    [job] = namespace.get("rankjobs")["items"]
    assert list(job["spec"]["podTemplate"]["spec"]) == ["topologySpreadConstraints"]
