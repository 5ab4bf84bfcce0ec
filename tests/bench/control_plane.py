"""An API server with no nodes, and the controllers and clients that the rows set against it."""

import http.client
import json
import secrets
import ssl
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from types import SimpleNamespace

from controller.namespace import Namespace, Pod
from controller.replica import Replica
from support.waiting import wait_until

CONNECTIONS = 16
METADATA_ONLY = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"


def new_space(server):
    return Namespace(server, f"bench-{secrets.token_hex(4)}")


@contextmanager
def operator_for(space, *more, everywhere=False):
    flags = [
        f"--kubeconfig={space.server.kubeconfig}",
        f"--namespace={space.name}",
        *more,
    ]
    flags += [] if everywhere else [f"--watch-namespace={space.name}"]
    replica = Replica(flags, space.server.folder / "operator.log", {})
    try:
        replica.ready().wait_for_log("leading")
        yield replica
    finally:
        replica.stop()


def requests_of(operator):
    lines = operator.get("/metrics")[1].splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith("rankrun_api_requests"))


@contextmanager
def job_controller(server, *flags):
    alone = ["--controllers=job-controller", "--leader-elect=false", "--secure-port=0"]
    command = ["kube-controller-manager", f"--kubeconfig={server.kubeconfig}", *alone, *flags]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            yield SimpleNamespace(process=process)
        finally:
            process.kill()


def connect(server):
    context = ssl.create_default_context(cafile=server.ca)
    return closing(
        http.client.HTTPSConnection("127.0.0.1", server.port, context=context, timeout=600)
    )


def post_all(server, requests, method="POST"):
    """Returns the time at which it began, with the bodies already encoded."""
    kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
    headers = {"Authorization": f"Bearer {server.token}", "Content-Type": kind}
    encoded = iter([(path, json.dumps(body).encode()) for path, body in requests])

    def create(_):
        with connect(server) as link:
            for path, body in encoded:
                link.request(method, path, body, headers)
                response = link.getresponse()
                answer = response.read()
                assert response.status in (200, 201), answer

    start = time.perf_counter()
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        list(pool.map(create, range(CONNECTIONS)))
    return start


def create_all(server, path, objects):
    return post_all(server, ((path, each) for each in objects))


def bind_all(server, pods):
    """As the scheduler would, each to a node of its own."""
    bindings = {
        f"{pod.path}/binding": {"metadata": {"name": pod.name}, "target": {"name": pod.name}}
        for pod in pods
    }
    post_all(server, bindings.items())


def create_jobs(space, count, pods, pod_spec):
    """Indexed Jobs."""
    template = {"spec": pod_spec | {"restartPolicy": "Never"}}
    spec = {
        "completionMode": "Indexed",
        "completions": pods,
        "parallelism": pods,
        "template": template,
    }
    jobs = [{"metadata": {"name": f"job-{index}"}, "spec": spec} for index in range(count)]
    return create_all(space.server, f"/apis/batch/v1/namespaces/{space.name}/jobs", jobs)


def first_pod(job):
    selector = f"labelSelector=rankrun.dev/job={job.name},rankrun.dev/pod-index=0"
    [found] = wait_until(
        lambda: job.space.call("GET", f"{job.space.core}/pods?{selector}")["items"]
    )
    return Pod(job, found)


def create_copies(space, pod, count):
    """Pods like that one of the operator's, under labels that it does not watch."""
    labels = {
        key.replace("rankrun.dev", "example.com"): value
        for key, value in pod.meta["labels"].items()
    }
    kept = {
        "labels": labels,
        "annotations": pod.meta["annotations"],
        "ownerReferences": pod.meta["ownerReferences"],
    }
    copies = [
        {"metadata": kept | {"name": f"copy-{index}"}, "spec": pod.spec} for index in range(count)
    ]
    return create_all(space.server, f"{space.core}/pods", copies)


@contextmanager
def watching(server, path, count):
    """Gives a future of the time at which the collection has had that many objects."""

    def start_watch():
        headers = {"Authorization": f"Bearer {server.token}", "Accept": METADATA_ONLY}
        link.request(
            "GET", f"{path}?watch=true&resourceVersion=0&timeoutSeconds=600", None, headers
        )
        return link.getresponse()

    def await_added(events):
        """A busy API server ends a watch that falls behind. The next begins with all there is."""
        for _ in range(10):
            left = count
            for event in events:
                if (left := left - event.startswith(b'{"type":"ADDED"')) == 0:
                    return time.perf_counter()
            events = start_watch()
        raise AssertionError(f"the watch ended {left} objects short")

    with connect(server) as link, ThreadPoolExecutor(1) as pool:
        yield pool.submit(await_added, start_watch())
