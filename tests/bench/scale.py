"""One large job, from its creation through a failure to its report. Only pod 0 is a real one."""

import json
import math
import os
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from bench import control_plane as plane
from bench.measure import BUILT, MIB, PROGRAMS, Line, allow_many_files, column, in_turns, peak_mib
from support.apiserver import ApiServer
from support.jobs import RANKRUN
from support.waiting import wait_until

SIZES = 256, 1024, 4096
RANKS_PER_POD = 4
OTHERS, POD_0 = "10.201.0.1", "10.201.0.2"
FIGURES = {
    "the whole job": "s",
    "creating pods": "s",
    "start": "s",
    "restart": "s",
    "commit": "s",
    "pod 0 sends": "MiB",
    "pod 0 receives": "MiB",
    "pod 0's supervisor": "MiB",
    "API requests": "requests",
}


def ip(*commands):
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


def this_network():
    return open("/proc/thread-self/ns/net", "rb")


@contextmanager
def inside(network):
    with this_network() as outside:
        os.setns(network, os.CLONE_NEWNET)
        try:
            yield
        finally:
            os.setns(outside, os.CLONE_NEWNET)


@contextmanager
def two_networks():
    """Enters one, and gives another for pod 0, whose traffic the kernel then counts."""
    with this_network() as host, inside(host), ExitStack() as networks:
        os.unshare(os.CLONE_NEWNET)
        pods = networks.enter_context(this_network())
        os.unshare(os.CLONE_NEWNET)
        peer = f"peer name wire netns /proc/{os.getpid()}/fd/{pods.fileno()}"
        ip(f"link add wire type veth {peer}")
        ip("link set lo up", f"address add {OTHERS}/24 dev wire", "link set wire up")
        with inside(pods):
            ip("link set lo up", f"address add {POD_0}/24 dev wire", "link set wire up")
        yield pods


def mib_to_and_from_pod_0():
    lines = Path("/proc/thread-self/net/dev").read_text().splitlines()
    [counts] = [line.split(":")[1].split() for line in lines if "wire:" in line]
    return int(counts[8]) / MIB, int(counts[0]) / MIB


def make_running(server, pods):
    """As the scheduler and the kubelets would."""
    plane.bind_all(server, pods)
    worker = {"name": "worker", "state": {"running": {}}}
    running = {"status": {"phase": "Running", "containerStatuses": [worker]}}
    plane.post_all(server, [(f"{pod.path}/status", running) for pod in pods], "PATCH")


@contextmanager
def real_pod(folder, pod, endpoint, network):
    secret = pod.job.secret()
    (folder / "job.json").write_text(secret["job.json"])
    (folder / "work").mkdir()
    flags = {
        "job-file": folder / "job.json",
        "token": secret["token"],
        "operator": endpoint,
        "pod-index": pod.index,
        "pod-name": pod.name,
        "pod-uid": pod.meta["uid"],
        "pod-ip": POD_0,
        "node": pod.name,
        "work-dir": folder / "work",
    }
    with inside(network):
        command = [RANKRUN, "worker", *(f"--{name}={value}" for name, value in flags.items())]
        process = subprocess.Popen(command, cwd=folder)
    with process:
        try:
            yield process
        finally:
            process.kill()


def run_pods(folder, pods, endpoint, network):
    job = pods[0].job
    plan = {
        "operator": endpoint,
        "address": OTHERS,
        "namespace": job.space.name,
        "name": job.name,
        "uid": job.uid,
        "token": job.secret()["token"],
        "podUids": [pod.meta["uid"] for pod in pods],
        "ranksPerPod": RANKS_PER_POD,
        "outputs": f"{folder}/out/",
    }
    (folder / "plan.json").write_text(json.dumps(plan))
    with (
        real_pod(folder, pods[0], endpoint, network) as pod_0,
        (folder / "plan.json").open() as stdin,
        subprocess.Popen(BUILT / "simulated_pods", stdin=stdin, stdout=subprocess.PIPE) as others,
    ):
        supervisor = 0
        while others.poll() is None:
            supervisor = max(supervisor, peak_mib(pod_0.pid))
            time.sleep(0.01)
        assert others.returncode == pod_0.wait() == 0
        return json.load(others.stdout) | {"pod 0's supervisor": supervisor}


def check_report(folder, job, ranks):
    assert job.reaches("Succeeded")["attempt"] == 2
    report = json.loads((folder / "report.json").read_text())
    assert [each["rank"] for each in report["outputs"]] == list(range(ranks))
    assert (folder / "out/0").read_text() == "2"


def run_job(parent, network, count):
    folder = parent / f"{count}-{time.monotonic_ns()}"
    spec = {
        "module": None,
        "command": [sys.executable, str(PROGRAMS / "exchange_addresses.py")],
        "ranks": count * RANKS_PER_POD,
        "ranksPerPod": RANKS_PER_POD,
        "outputs": [f"{folder}/out/{{rank}}"],
        "report": f"{folder}/report.json",
        "backoffLimit": 1,
    }
    with ApiServer(folder) as server:
        space = plane.new_space(server)
        with plane.operator_for(space, "--bind-address=0.0.0.0") as operator:
            # The API server holds back the first objects of a new kind.
            plane.new_space(server).submit(suspend=True)
            with plane.watching(server, f"{space.core}/pods", count) as seen:
                start = time.perf_counter()
                job = space.submit(**spec)
                figures = {"creating pods": seen.result() - start}
            make_running(server, pods := job.all_pods())
            wait_until(lambda: "scheduledTime" in job.status())
            before = mib_to_and_from_pod_0()
            endpoint = f"{OTHERS}:{operator.address('workerPort')[1]}"
            figures |= run_pods(folder, pods, endpoint, network)
            received, sent = (b - a for a, b in zip(before, mib_to_and_from_pod_0(), strict=True))
            check_report(folder, job, spec["ranks"])
            requests = plane.requests_of(operator)
    whole = sum(figures[step] for step in ("creating pods", "start", "restart", "commit"))
    return figures | {
        "the whole job": whole,
        "pod 0 sends": sent,
        "pod 0 receives": received,
        "API requests": requests,
    }


def large_job(folder):
    """Each size against the smallest. The target is the growth of n log n."""
    allow_many_files()
    with two_networks() as network:
        smallest, *larger = in_turns(*(partial(run_job, folder, network, n) for n in SIZES))
    for name, unit in FIGURES.items():
        for size, runs in reversed(list(zip(SIZES[1:], larger, strict=True))):
            growth = round(size * math.log2(size) / (SIZES[0] * math.log2(SIZES[0])))
            label = f"{name}, {size:,} pods against {SIZES[0]}"
            yield Line(label, unit, column(runs, name), column(smallest, name), growth)
