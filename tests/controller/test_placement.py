"""A topology and other ways to ask for GPUs, in pods that the API server has taken."""

import subprocess

from controller.namespace import Job
from support import BUILD
from support.waiting import wait_until

GROUP = "rankrun.dev/topology-group"


def domain_group(pod):
    [[term]] = pod.spec["affinity"]["podAffinity"].values()
    assert term["labelSelector"] == {"matchLabels": {GROUP: pod.meta["labels"][GROUP]}}
    return pod.meta["labels"][GROUP]


def test_a_spare_joins_its_job_and_a_later_job_of_that_name_does_not(operator, space):
    scheduling = {"topology": {"required": "example.com/rack"}}
    job = space.submit(scheduling=scheduling, spares=1)
    job.run(operator)
    wait_until(lambda: len(job.pods()) == 3)
    [group] = {domain_group(pod) for pod in job.pods()}
    space.call("DELETE", job.path)
    assert domain_group(space.submit(scheduling=scheduling).all_pods()[0]) != group


def test_a_pools_pods_have_its_claim_and_topology(operator, space):
    spec = {"device": "cuda", "gpu": {"claimTemplate": "two"}}
    spec["scheduling"] = {"topology": {"preferred": "rack"}}
    pool = {"apiVersion": "rankrun.dev/v1alpha1", "kind": "RankPool", "metadata": {"name": "dev"}}
    pools = space.jobs.replace("rankjobs", "rankpools")
    _, refusal = space.server.request("POST", pools, pool | {"spec": spec | {"device": "cpu"}})
    assert "needs device: cuda" in refusal["message"]
    space.call("POST", pools, pool | {"spec": spec})
    [holder] = wait_until(lambda: space.call("GET", space.jobs)["items"])
    [pod] = Job(space, holder).all_pods()
    assert pod.worker["resources"] == {"claims": [{"name": "rankrun-gpu"}]}
    assert pod.spec["resourceClaims"][0]["resourceClaimTemplateName"] == "two"
    assert pod.spec["affinity"].keys() == {"podAffinity", "nodeAffinity"}


def test_the_smoke_test_asks_for_gpus_as_it_is_told(server, space):
    def smoke(*flags):
        where = [f"--kubeconfig={server.kubeconfig}", f"--namespace={space.name}"]
        command = [BUILD / "bin/kubectl-rankrun", "smoke", "--timeout=1s", "--keep", *where, *flags]
        return subprocess.run(command, capture_output=True, text=True).stdout

    assert "need --device cuda" in smoke("--gpu-resource=a.b/mig")
    assert "with enough a.b/mig" in smoke("--device=cuda", "--gpu-resource=a.b/mig")
    assert "needs --pods" in smoke("--device=cuda", "--gpu-claim-template=two")
    smoke("--device=cuda", "--gpu-claim-template=two", "--pods=1")
    [job] = space.call("GET", space.jobs)["items"]
    assert job["spec"]["gpu"] == {"claimTemplate": "two"}
