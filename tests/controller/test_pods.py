"""The pods and the Secret that a job gets."""

import json

import pytest

from controller.replica import IMAGE
from support.jobs import manifest
from support.waiting import wait_until


def worker_template(**fields):
    return {"spec": {"containers": [{"name": "worker", **fields}]}}


def test_pods_pass_the_restricted_level_and_hold_no_credentials(operator, space):
    plain = {"metadata": {"name": "plain"}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
    assert space.server.request("POST", f"{space.core}/pods", plain)[0] == 403

    job = space.submit(ranks=5, ranksPerPod=2)
    pods = job.all_pods()
    assert [pod.index for pod in pods] == [0, 1, 2]
    for pod in pods:
        assert pod.meta["ownerReferences"][0]["controller"]
        assert pod.spec["automountServiceAccountToken"] is False
        assert pod.spec["restartPolicy"] == "Never"
        assert pod.worker["image"] == IMAGE
        [shm] = [m["name"] for m in pod.worker["volumeMounts"] if m["mountPath"] == "/dev/shm"]
        assert {"name": shm, "emptyDir": {"medium": "Memory"}} in pod.spec["volumes"]
        assert job.secret()["token"] not in json.dumps(pod.spec)


def test_pods_opt_out_of_mesh_sidecars_unless_the_template_opts_in(operator, space):
    [plain] = space.submit("plain", ranks=1).all_pods()
    assert plain.meta["labels"]["sidecar.istio.io/inject"] == "false"
    assert plain.meta["annotations"]["linkerd.io/inject"] == "disabled"
    template = {"metadata": {"labels": {"sidecar.istio.io/inject": "true"}}}
    [meshed] = space.submit("meshed", ranks=1, podTemplate=template).all_pods()
    assert meshed.meta["labels"]["sidecar.istio.io/inject"] == "true"


def test_cuda_pods_ask_for_a_gpu_for_each_rank(start, space):
    start("--variant-image=worker-cuda=localhost/cuda:test", "--worker-image-pull-policy=Never")
    workers = [pod.worker for pod in space.submit(ranks=3, ranksPerPod=2, device="cuda").all_pods()]
    assert [w["resources"]["requests"]["nvidia.com/gpu"] for w in workers] == ["2", "1"]
    assert {(w["image"], w["imagePullPolicy"]) for w in workers} == {
        ("localhost/cuda:test", "Never")
    }


def test_cuda_pods_tolerate_gpu_nodes_and_get_the_runtime_class(start, space):
    runtime = {"metadata": {"name": space.name}, "handler": "nvidia"}
    space.call("POST", "/apis/node.k8s.io/v1/runtimeclasses", runtime)
    start(f"--gpu-runtime-class={space.name}")
    narrow = {"key": "nvidia.com/gpu", "operator": "Equal", "value": "a100"}
    for name, device, given, wanted in [
        ("cpu", "cpu", [], []),
        ("plain", "cuda", [], [{"key": "nvidia.com/gpu", "operator": "Exists"}]),
        ("narrow", "cuda", [narrow], [narrow]),
    ]:
        template = {"spec": {"tolerations": given, "nodeSelector": {"pool": "a"}}}
        [pod] = space.submit(name, ranks=1, device=device, podTemplate=template).all_pods()
        tolerations = pod.spec.get("tolerations", [])
        assert [each for each in tolerations if each["key"] == "nvidia.com/gpu"] == wanted
        assert pod.spec.get("runtimeClassName") == (space.name if device == "cuda" else None)
        assert pod.spec["nodeSelector"] == {"pool": "a", "kubernetes.io/arch": "amd64"}


def test_pods_with_bad_gpus_are_replaced_together_and_keep_off_their_nodes(operator, space):
    zones = [{"matchExpressions": [{"key": zone, "operator": "Exists"}]} for zone in "ab"]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": zones}}
    template = {"spec": {"affinity": {"nodeAffinity": required}}}
    job = space.submit(ranks=3, device="cuda", backoffLimit=1, podTemplate=template)
    old = job.schedule()
    bad = {"failure": {"reason": "DeviceError"}, "badPods": [[0, "node-0"], [2, "node-2"]]}
    assert old[0].advance(operator, "Failed", **bad) == "Proceed"
    wait_until(lambda: [pod.name for pod in job.all_pods()][2] != old[2].name)

    new = job.all_pods()
    assert [one.name == other.name for one, other in zip(old, new, strict=True)] == [0, 1, 0]
    away = [{"key": "metadata.name", "operator": "NotIn", "values": [f"node-{n}"]} for n in (0, 2)]
    [terms] = new[0].spec["affinity"]["nodeAffinity"].values()
    assert terms["nodeSelectorTerms"] == [zone | {"matchFields": away} for zone in zones]
    assert (job.status()["failures"], job.status()["badNodes"]) == (1, ["node-0", "node-2"])


def test_the_image_follows_the_runtime_and_the_device(start, space):
    start("--worker-image=localhost/{variant}:1", "--variant-image=worker-xla=other@sha256:0")
    for index, (spec, image) in enumerate(
        [
            ({"module": "/m.tar"}, "localhost/worker:1"),
            ({"module": "/m.vmfb"}, "localhost/worker-iree:1"),
            ({"module": "/m.mlir"}, "other@sha256:0"),
            ({"module": "/m.mlir", "device": "cuda"}, "localhost/worker-xla-cuda:1"),
            ({"module": "/m.so", "runtime": "python"}, "localhost/worker-python:1"),
            ({"module": None, "command": ["a"]}, "localhost/worker-python:1"),
        ]
    ):
        pod = space.submit(f"job-{index}", **spec).all_pods()[0]
        assert pod.worker["image"] == image
        assert "initContainers" not in pod.spec


def test_another_image_gets_the_plain_worker_copied_in(start, space):
    start("--worker-image=localhost/{variant}:1", "--worker-image-pull-policy=Never")
    limits = {"cpu": "2", "memory": "1Gi"}
    template = worker_template(image="localhost/own:latest", resources={"limits": limits})
    template["spec"]["initContainers"] = [
        {
            "name": "theirs",
            "image": "a",
            "securityContext": {
                "allowPrivilegeEscalation": False,
                "capabilities": {"drop": ["ALL"]},
            },
        }
    ]
    pod = space.submit(module="/m.py", device="cuda", podTemplate=template).all_pods()[0]
    ours, theirs = pod.spec["initContainers"]
    assert (ours["image"], ours["imagePullPolicy"]) == ("localhost/worker-cuda:1", "Never")
    assert ours["resources"] == {"limits": limits, "requests": limits}
    assert (theirs["name"], pod.worker["imagePullPolicy"]) == ("theirs", "Always")


def test_users_text_stays_out_of_the_kubelets_reach(operator, space):
    env = [{"name": "TEXT", "value": "$(RANKRUN_TOKEN) $$(HOME) \"é\" '\\n'\n"}]
    job = space.submit(module="/m/$(HOME).so", env=env)
    assert "$(" not in json.dumps(job.all_pods()[0].spec)
    spec = json.loads(job.secret()["job.json"])["spec"]
    assert (spec["module"], spec["env"]) == ("/m/$(HOME).so", env)


def test_the_jobs_template_lies_over_the_defaults(start, space, tmp_path):
    env = [{"name": "A", "value": "default"}, {"name": "B", "value": "default"}]
    defaults = tmp_path / "defaults.json"
    defaults.write_text(json.dumps({"podTemplate": worker_template(env=env, workingDir="/d")}))
    start(f"--job-defaults={defaults}")
    template = worker_template(image="localhost/own", env=[{"name": "B", "value": "job"}])
    worker = space.submit(podTemplate=template).all_pods()[1].worker
    values = {variable["name"]: variable.get("value") for variable in worker["env"]}
    assert (values["A"], values["B"], values["RANKRUN_POD_INDEX"]) == ("default", "job", "1")
    assert (worker["image"], worker["workingDir"]) == ("localhost/own", "/d")


@pytest.mark.parametrize(
    ("spec", "named"),
    [
        ({"podTemplate": worker_template(resorces={})}, "resorces"),
        ({"podTemplate": worker_template(resources={"limits": {"cpu": "lots"}})}, "quantities"),
        ({"podTemplate": worker_template(securityContext={"runAsUser": 0})}, "PodSecurity"),
        ({"podTemplate": {"spec": {"containers": [{"name": "wroker"}]}}}, "image"),
        ({"podTemplate": {"spec": {"volumes": "data"}}}, "podTemplate.spec.volumes must be a list"),
        ({"inputs": ["/d/{rank}.npy"], "outputs": ["/d/0.npy", "/d/x.npy"]}, "/d/0.npy"),
    ],
)
def test_a_job_that_cannot_run_fails_and_says_why(operator, space, spec, named):
    job = space.submit(**spec)
    failure = job.reaches("Failed")["failure"]
    assert failure["reason"] == "InvalidSpec"
    assert named in failure["message"]
    assert job.pods() == []


def test_a_template_nested_without_end_fails_only_its_job(operator, space):
    deep = '{"a":' * 9000 + "1" + "}" * 9000
    text = json.dumps(manifest(module="/m.so", podTemplate={"spec": "DEEP"}))
    space.server.kubectl("create", "--raw", space.jobs, "-f-", stdin=text.replace('"DEEP"', deep))
    assert "nested so deeply" in wait_until(
        lambda: " ".join(e["detail"] for e in operator.logged("job changed")[1:])
    )
    space.submit("next").all_pods()


def test_long_names_with_one_beginning_do_not_clash(operator, space):
    jobs = [space.submit("a." + "b" * 60 + end) for end in "xy"]
    names = {pod.name for job in jobs for pod in job.all_pods()}
    assert len(names) == 4
    assert all(len(name) <= 63 and "." not in name for name in names)


def test_a_job_of_several_batches_gets_each_pod_once(operator, space):
    job = space.submit(ranks=300)
    job.waits_for("Scheduling")
    assert [pod.index for pod in job.pods()] == list(range(300))
    assert operator.metric('rankrun_api_requests_total{code="409",method="POST"}') == 0
    assert operator.metric('rankrun_api_requests_total{code="200",method="PUT"}') < 100


def test_a_job_over_quota_says_so_and_goes_on_when_there_is_room(operator, space):
    def allow(pods):
        status = {"hard": {"pods": pods}, "used": {"pods": "0"}}
        space.call("PATCH", f"{space.core}/resourcequotas/few/status", {"status": status})

    quota = {"metadata": {"name": "few"}, "spec": {"hard": {"pods": "0"}}}
    space.call("POST", f"{space.core}/resourcequotas", quota)
    allow("0")
    job = space.submit()
    assert "exceeded quota: few" in job.waits_for("QuotaExceeded")
    wait_until(lambda: ("Warning", "QuotaExceeded") in job.events())
    allow("9")
    job.waits_for("Scheduling")
    assert len(job.pods()) == 2


def test_the_ready_condition_follows_what_the_pods_wait_for(operator, space):
    job = space.submit()
    job.waits_for("Scheduling")
    unfit = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    job.pods()[1].set_status(conditions=[{**unfit, "message": "Insufficient cpu"}])
    assert job.waits_for("Unschedulable") == "Insufficient cpu"
    first, second = job.schedule()
    job.waits_for("StartingPods")
    second.set_state({"waiting": {"reason": "ErrImagePull", "message": "no such image"}})
    assert job.waits_for("ImagePull") == "ErrImagePull: no such image"
    for pod in (first, second):
        pod.set_state({"running": {}})
    job.waits_for("WaitingForRanks")
