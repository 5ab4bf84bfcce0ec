"""The chart's values, and the rights that it gives."""

import json
import shutil

import pytest
import yaml

from cluster.support.cluster import run
from support import ROOT
from support.apiserver import ApiServer
from support.jobs import manifest

CHART = ROOT / "charts/rankrun"


def render(values, check=True):
    arguments = ["rankrun", CHART, "--namespace=home", "--values=-"]
    return run("helm", "template", *arguments, stdin=json.dumps(values), check=check)


def objects(values):
    return list(filter(None, yaml.safe_load_all(render(values).stdout)))


def only(kind, found):
    [match] = (item for item in found if item["kind"] == kind)
    return match


def test_values_reach_the_operator():
    defaults = {"podTemplate": {"metadata": {"annotations": {"note": '{{ .Values }} "$(A)"\n'}}}}
    placement = {"nodeSelector": {"spot": "no"}, "imagePullSecrets": [{"name": "pull"}]}
    image = {"registry": "registry.example:5000/team", "tag": "1.10"}
    image["variants"] = {"worker-xla-cuda": "other.example/xla@sha256:0"}
    found = objects({"image": image, "jobDefaults": defaults, **placement})

    pod = only("Deployment", found)["spec"]["template"]["spec"]
    assert {key: pod[key] for key in placement} == placement
    [operator] = pod["containers"]
    assert operator["image"] == "registry.example:5000/team/rankrun-operator:1.10"
    assert "--worker-image=registry.example:5000/team/rankrun-{variant}:1.10" in operator["args"]
    assert "--variant-image=worker-xla-cuda=other.example/xla@sha256:0" in operator["args"]
    assert json.loads(only("ConfigMap", found)["data"]["job-defaults.json"]) == defaults


def test_watching_one_namespace_needs_no_right_outside_it():
    found = objects({"watchNamespace": "team"})
    grants = [item for item in found if "Role" in item["kind"]]
    assert {(item["kind"], item["metadata"]["namespace"]) for item in grants} == {
        (kind, place) for kind in ("Role", "RoleBinding") for place in ("home", "team")
    }
    [operator] = only("Deployment", found)["spec"]["template"]["spec"]["containers"]
    assert "--watch-namespace=team" in operator["args"]


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"replica": 2}, "replica"),
        ({"logLevel": "loud"}, "logLevel"),
        ({"image": {"tag": 1.10}}, "image/tag"),
        ({"image": {"variants": {"python": "a"}}}, "python"),
        ({"watchNamespace": "a,b"}, "watchNamespace"),
        ({"jobDefaults": {"podTemplate": {"containers": []}}}, "containers"),
    ],
)
def test_a_wrong_value_is_refused_by_name(values, named):
    rendered = render(values, check=False)
    assert rendered.returncode != 0
    assert named in rendered.stderr


def test_the_crd_upgrades_with_the_chart_and_outlives_it(tmp_path):
    older = shutil.copytree(CHART, tmp_path / "older")
    crd = older / "templates/crd.yaml"
    crd.write_text(crd.read_text().replace("shortNames: [rj]", "shortNames: [older]"))
    with ApiServer(tmp_path / "api") as api:

        def helm(*arguments):
            run("helm", f"--kubeconfig={api.kubeconfig}", *arguments)
            names = "--output=jsonpath={.spec.names.shortNames[*]}"
            return api.kubectl("get", "crd/rankjobs.rankrun.dev", names).stdout

        api.kubectl("delete", "crd/rankjobs.rankrun.dev")
        assert helm("install", "rankrun", older) == "older"
        assert helm("upgrade", "rankrun", CHART) == "rj"
        hooks = "validatingwebhookconfigurations,mutatingwebhookconfigurations"
        assert api.kubectl("get", hooks, "--output=name").stdout == ""
        api.kubectl("create", "--filename=-", stdin=json.dumps(manifest(module="m.so")))
        assert helm("uninstall", "rankrun") == "rj"
        assert api.kubectl("get", "rankjobs", "--output=name").stdout == "rankjob.rankrun.dev/job\n"


def test_the_operator_reads_no_secret_but_its_own(cluster):
    def may(*action):
        account = "--as=system:serviceaccount:rankrun-system:rankrun"
        return cluster.kubectl("auth", "can-i", account, *action, check=False).stdout.strip()

    assert may("get", "secret/rankrun", "--namespace=rankrun-system") == "yes"
    for place in ("rankrun-system", "default"):
        assert may("get", "secret/other", f"--namespace={place}") == "no"
        assert may("list", "secrets", f"--namespace={place}") == "no"
