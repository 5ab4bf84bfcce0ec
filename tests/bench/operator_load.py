"""The operator with many pods or many jobs, against an API server that has no nodes."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from bench import control_plane as plane
from bench.measure import RUNS, Line, column, cpu_share, in_turns, peak_mib, resident_mib
from support.apiserver import ApiServer
from support.jobs import manifest
from support.waiting import wait_until


def sample_pod(server):
    with plane.operator_for(space := plane.new_space(server)):
        return plane.first_pod(space.submit())


def seconds_for_pods(space, count, create):
    with plane.watching(space.server, f"{space.core}/pods", count) as seen:
        start = create()
        return seen.result() - start


def submit(space, *jobs):
    return plane.create_all(space.server, space.jobs, jobs)


def fanout(folder):
    count = 1024

    def operator():
        with plane.operator_for(space := plane.new_space(server)):
            return seconds_for_pods(
                space, count, partial(submit, space, manifest(module="/m.so", ranks=count))
            )

    def direct():
        space = plane.new_space(server)
        return seconds_for_pods(space, count, partial(plane.create_copies, space, pod, count))

    def job_controller():
        with plane.job_controller(server):
            for pods in 1, count:  # The first shows that it is ready.
                space = plane.new_space(server)
                seconds = seconds_for_pods(
                    space, pods, partial(plane.create_jobs, space, 1, pods, pod.spec)
                )
        return seconds

    with ApiServer(folder) as server:
        pod = sample_pod(server)
        ours, floor = in_turns(operator, direct)
        [theirs] = in_turns(job_controller)
    yield Line("1,024 pods", "s", ours, floor, 1.1)
    yield Line("against the Job controller", "s", ours, theirs)


def settled_mib(process):
    """Once it has done what it had to."""
    wait_until(lambda: cpu_share([process.pid], 2) < 0.01, seconds=600)
    assert process.poll() is None
    return {"now": resident_mib(process.pid), "peak": peak_mib(process.pid)}


def memory(folder):
    """The first process makes the jobs' pods. The later ones find them there."""
    jobs, pods = 1000, 10

    def runs(name, start, create):
        with ApiServer(folder / name) as server:
            pod, space = sample_pod(server), plane.new_space(server)
            plane.create_copies(plane.new_space(server), pod, jobs * pods)
            results = []
            for _ in range(RUNS + 1):
                with start(space) as controller:
                    if not results:
                        seconds_for_pods(space, jobs * pods, partial(create, space, pod))
                    results.append(settled_mib(controller.process))
            return results

    def rankjobs(space, _pod):
        return submit(
            space, *(manifest(f"job-{n}", module="/m.so", ranks=pods) for n in range(jobs))
        )

    unlimited = "--kube-api-qps=1000", "--kube-api-burst=1000"
    ours = runs("ours", partial(plane.operator_for, everywhere=True), rankjobs)
    theirs = runs(
        "theirs",
        lambda space: plane.job_controller(space.server, *unlimited),
        lambda space, pod: plane.create_jobs(space, jobs, pods, pod.spec),
    )
    yield Line("resident", "MiB", column(ours, "now"), column(theirs, "now"), 0.25)
    yield Line("against the target", "MiB", column(ours, "now"), [32], 1.0)
    yield Line(
        "the highest peak of all runs, against the limit",
        "MiB",
        [max(column(ours, "peak"))],
        [64],
        1.0,
    )


def finish(pod, operator):
    """Plays pod 0, once all pods have a node."""
    wait_until(lambda: "scheduledTime" in pod.job.status())
    for milestone in "Met", "Staged", "Succeeded":
        assert pod.advance(operator, milestone) == "Proceed"


def run_and_remove(job, operator):
    """Also plays the scheduler and the garbage collector."""
    pod = plane.first_pod(job)
    pod.bind()
    finish(pod, operator)
    for path in job.path, f"{pod.path}?gracePeriodSeconds=0", f"{job.space.core}/secrets":
        job.space.call("DELETE", path)


def leak(folder):
    """A reading after each 100 jobs. The baseline is the second five, and ours the last five."""
    memory, descriptors = [], []
    with (
        ApiServer(folder) as server,
        plane.operator_for(space := plane.new_space(server)) as operator,
    ):
        for number in range(1, 2001):
            run_and_remove(space.submit(f"job-{number}", ranks=1), operator)
            if number % 100 == 0:
                memory.append(resident_mib(operator.process.pid))
                descriptors.append(len(list(Path(f"/proc/{operator.process.pid}/fd").iterdir())))
    yield Line("memory near 2,000 jobs, against near 800", "MiB", memory[-5:], memory[5:10], 1.05)
    yield Line("descriptors", "open", descriptors[-5:], descriptors[5:10], 1.25)


def fairness(folder):
    def small_job(create=None, pods=0):
        """Seconds until its pods exist, and until those do that were under way before it."""
        large, small = plane.new_space(server), plane.new_space(server)
        job = partial(submit, small, manifest(module="/m.so", ranks=4))
        with plane.operator_for(small, everywhere=True), ThreadPoolExecutor(1) as pool:
            if not create:
                return {"small": seconds_for_pods(small, 4, job)}
            with plane.watching(server, f"{large.core}/pods", 300) as under_way:
                rest = pool.submit(seconds_for_pods, large, pods, partial(create, large, pods))
                under_way.result()
            start = time.perf_counter()
            seconds = seconds_for_pods(small, 4, job)
            rest.result()
            large_seconds = time.perf_counter() - start
            for space in large, small:
                server.request("DELETE", space.jobs)
        return {"small": seconds, "large": large_seconds}

    def large_job(space, pods):
        return submit(space, manifest(module="/m.so", ranks=pods))

    def copies(space, pods):
        return plane.create_copies(space, pod, pods)

    with ApiServer(folder) as server:
        pod = sample_pod(server)
        behind, busy, alone = in_turns(
            partial(small_job, large_job, 4096), partial(small_job, copies, 1024), small_job
        )
    ours = column(behind, "small")
    yield Line(
        "4 pods behind 4,096, against waiting for them", "s", ours, column(behind, "large"), 0.05
    )
    yield Line("against an API server that others keep busy", "s", ours, column(busy, "small"))
    yield Line("against an idle API server", "s", ours, column(alone, "small"))


def growth(folder):
    def run(**size):
        with plane.operator_for(space := plane.new_space(server)) as operator:
            since = space.call("GET", space.jobs)["metadata"]["resourceVersion"]
            job = space.submit(**size)
            pods = job.all_pods()
            plane.bind_all(server, pods)
            finish(pods[0], operator)
        events = server.kubectl(
            "get", f"--raw={space.jobs}?watch=true&timeoutSeconds=1&resourceVersion={since}"
        ).stdout
        return {
            "writes": events.count('"type":"MODIFIED"'),
            "bytes": len(json.dumps(pods[-1].spec)),
        }

    with ApiServer(folder) as server:
        large, small = in_turns(partial(run, ranks=16384, ranksPerPod=16), partial(run, ranks=4))
    yield Line(
        "a pod of 16,384 ranks in 1,024, against 4 in 4",
        "bytes",
        column(large, "bytes"),
        column(small, "bytes"),
        1.01,
    )
    yield Line("status writes", "writes", column(large, "writes"), column(small, "writes"), 2.0)
