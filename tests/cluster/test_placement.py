"""A job's topology, as the real scheduler keeps it."""

from cluster.support.cluster import NODES, eventually
from cluster.support.nodes import devices
from support.jobs import PROBE

DEVICE = "example.com/device"
LABEL = "kubernetes.io/hostname"  # Each node is a domain.


def test_a_job_stays_in_one_domain_or_waits(cluster, namespace):
    def submit(name, ranks):
        worker = {"name": "worker", "resources": {"limits": {DEVICE: 1}}}
        # The job defaults would spread the pods over both nodes.
        template = {"spec": {"containers": [worker], "topologySpreadConstraints": []}}
        spec = {"module": namespace.upload(PROBE), "function": "identity", "ranks": ranks}
        scheduling = {"topology": {"required": LABEL}}
        return namespace.submit(name, podTemplate=template, scheduling=scheduling, **spec)

    def nodes(job):
        return [pod["spec"]["nodeName"] for pod in job.pods() if "nodeName" in pod["spec"]]

    with devices(cluster, DEVICE, dict.fromkeys(NODES, 2)):
        fits = submit("fits", 2)
        fits.succeeded()
        assert nodes(fits) in [[node] * 2 for node in NODES]

        large = submit("large", 3)  # The two nodes together have room for it.
        eventually(
            lambda: len(nodes(large)) == 2 and "pod affinity rules" in str(large.status()),
            "the third pod to find no node",
        )
        assert len(set(nodes(large))) == 1
        assert f"one value of the label {LABEL}" in str(large.status())
        namespace.kubectl("delete", large.resource, "--cascade=foreground")
