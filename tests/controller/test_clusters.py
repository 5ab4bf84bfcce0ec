"""What kubelets, autoscalers, network plugins and OpenShift need of the operator."""

import json

import pytest

from controller.test_queues import apply, definition
from support.waiting import wait_until


def policies(space):
    path = f"/apis/networking.k8s.io/v1/namespaces/{space.name}/networkpolicies"
    return space.call("GET", path)["items"]


def test_a_job_gets_a_policy_for_its_own_pods_before_them(space, start):
    scrapers = [{"namespaceSelector": {"matchLabels": {"team": "ours"}}}]
    start(f"--metrics-from={json.dumps(scrapers)}")
    job = space.submit()
    pods = job.all_pods()
    [policy] = policies(space)
    own = {"matchLabels": {"rankrun.dev/job": "job"}}
    metrics = {"ports": [{"port": 19741, "protocol": "TCP"}], "from": scrapers}
    assert policy["spec"] == {
        "podSelector": own,
        "policyTypes": ["Ingress"],
        "ingress": [{"from": [{"podSelector": own}]}, metrics],
    }
    assert policy["metadata"]["ownerReferences"][0]["uid"] == job.uid
    versions = [int(pod.meta["resourceVersion"]) for pod in pods]
    assert int(policy["metadata"]["resourceVersion"]) < min(versions)


def test_by_default_anyone_may_read_the_metrics(space, operator):
    space.submit().all_pods()
    assert policies(space)[0]["spec"]["ingress"][1].keys() == {"ports"}


def test_a_flag_turns_policies_off(space, start):
    start("--no-network-policy")
    space.submit().all_pods()
    assert policies(space) == []


def test_a_refused_policy_is_a_warning(space, start, proxy):
    proxy.intercept = lambda request: (403, {}) if request.is_("POST", "policies") else None
    start(kubeconfig=proxy.kubeconfig)
    job = space.submit()
    job.all_pods()
    wait_until(lambda: ("Warning", "NetworkPolicyRefused") in job.events())


def test_autoscalers_are_told_to_leave_the_pods(space, operator):
    marks = space.submit().all_pods()[0].meta["annotations"]
    assert marks["karpenter.sh/do-not-disrupt"] == "true"
    assert marks["cluster-autoscaler.kubernetes.io/safe-to-evict"] == "false"


def test_openshift_picks_the_user(server, space, start):
    kind = definition("security.openshift.io/v1", "Constraint")
    apply(server, [kind])
    try:
        wait_until(lambda: server.request("GET", "/apis/security.openshift.io")[0] == 200)
        start()
    finally:
        server.kubectl("delete", "crd", kind["metadata"]["name"])
        wait_until(lambda: server.request("GET", "/apis/security.openshift.io")[0] == 404)
    template = {"spec": {"containers": [{"name": "worker", "image": "theirs"}]}}
    pod = space.submit(podTemplate=template).all_pods()[0]
    assert pod.spec["securityContext"].keys() == {"runAsNonRoot", "seccompProfile"}
    assert {"name": "HOME", "value": "/tmp"} in pod.worker["env"]


@pytest.mark.parametrize(
    ("resources", "source"),
    [
        ({}, "requests.cpu"),
        ({"requests": {"cpu": 2}}, "requests.cpu"),
        ({"limits": {"cpu": 2}}, "limits.cpu"),
    ],
)
def test_the_cpus_are_the_limit_or_else_the_request(space, operator, resources, source):
    template = {"spec": {"containers": [{"name": "worker", "resources": resources}]}}
    variables = space.submit(podTemplate=template).all_pods()[0].worker["env"]
    [cpus] = [each for each in variables if each["name"] == "RANKRUN_POD_CPUS"]
    assert cpus["valueFrom"]["resourceFieldRef"]["resource"] == source


@pytest.mark.parametrize(
    ("reason", "message", "expected"),
    [
        ("Evicted", "The node was low on resource: memory.", ("Failed", "OutOfMemory")),
        ("Evicted", "The node was low on resource: ephemeral-storage.", ("Failed", "PodLost")),
        (
            "Terminated",
            "Pod was terminated in response to node shutdown.",
            ("Restarting", "Disruption"),
        ),
    ],
)
def test_a_job_pays_for_exhausting_its_node(space, operator, reason, message, expected):
    job = space.submit()
    condition = {"type": "DisruptionTarget", "status": "True", "reason": "TerminationByKubelet"}
    pod = job.run(operator)[1]
    pod.set_status(phase="Failed", reason=reason, message=message, conditions=[condition])
    assert job.reaches(expected[0])["failure"]["reason"] == expected[1]


def test_kueues_time_limit_ends_the_job(space, operator):
    job = space.submit()
    pod = job.run(operator)[0]
    condition = {
        "type": "TerminationTarget",
        "status": "True",
        "reason": "WorkloadEvictedDueToDeactivatedDueToMaximumExecutionTimeExceeded",
        "message": "The workload is deactivated due to exceeding the maximum execution time",
    }
    pod.set_status(conditions=[condition])
    pod.delete()
    assert job.reaches("Failed")["failure"]["reason"] == "DeadlineExceeded"


def test_pods_that_are_gated_one_by_one_are_given_back(space, operator):
    gated = {"spec": {"schedulingGates": [{"name": "kueue.x-k8s.io/admission"}]}}
    job = space.submit(podTemplate=gated, scheduling={"placementTimeoutSeconds": 2})
    first = job.all_pods()[0]
    space.call("PATCH", first.path, {"spec": {"schedulingGates": None}})
    first.bind()
    wait_until(lambda: ("Warning", "PartlyPlaced") in job.events())


def test_a_container_killed_whole_costs_its_items_and_not_the_job(space, operator):
    job = space.submit(ranks=2, ranksPerPod=2, items={"names": list("abcd")})

    def kill_while_running(*items):
        [pod] = job.run(operator)
        pod.exit(137, reason="OOMKilled", message=json.dumps({"items": items}))
        wait_until(lambda: pod.name not in [each.name for each in job.pods()])
        return job.status()

    status = kill_while_running(1, 2)
    assert "the items b, c" in status["failure"]["message"]
    assert status["oomItems"] == [{"index": 1, "tries": 0}, {"index": 2, "tries": 0}]
    status = kill_while_running(2, 3)
    assert (status["failure"]["reason"], status["failure"]["item"]) == ("OutOfMemory", "c")
    assert "failures" not in status

    [pod] = job.schedule()
    assert pod.locate(operator, "10.0.0.1:1")["oomItems"] == [[1, 0], [2, 1], [3, 0]]
    pod.exit(137, reason="OOMKilled", message=json.dumps({"items": []}))
    assert job.reaches("Failed")["failures"] == 1


def test_a_failed_job_outlasts_its_ttl_until_its_pods_have_recorded_why(space, operator):
    job = space.submit(report="s3://bucket/report.json", ttlSecondsAfterFinished=0)
    pods = job.run(operator)
    failure = {"reason": "FunctionError", "message": "loss is NaN"}
    pods[0].advance(operator, "Failed", failure=failure)
    space.settle()
    assert pods[0].locate(operator)["failure"] == failure
    for pod in pods:
        pod.exit(1)
    wait_until(lambda: not job.exists())


def test_a_job_that_runs_across_an_upgrade_restarts_uncounted(space, start):
    earlier = start()
    job = space.submit(backoffLimit=0)
    old = job.run(earlier)
    assert earlier.stop() == 0
    for pod in old:
        space.call("PATCH", pod.path, {"metadata": {"annotations": {"rankrun.dev/protocol": "3"}}})

    operator = start()
    assert job.reaches("Restarting")["failure"]["reason"] == "Disruption"
    wait_until(lambda: {pod.name for pod in job.pods()}.isdisjoint(pod.name for pod in old))
    new = job.run(operator)
    for milestone in "Staged", "Succeeded":
        assert new[0].advance(operator, milestone, attempt=2) == "Proceed"
    assert job.reaches("Succeeded").get("failures", 0) == 0
