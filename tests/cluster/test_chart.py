"""The chart's values, and the rights that it gives."""

import json
import re
import shutil

import pytest
import yaml

from cluster.support.cluster import eventually, run
from support import ROOT
from support.apiserver import ApiServer
from support.chart import CHART, objects, only, render
from support.jobs import manifest
from support.manual import page

DEFAULTS = yaml.safe_load((CHART / "values.yaml").read_text())
ON = {"enabled": True}
EVERYTHING = {
    "replicas": 2,
    "networkPolicy": ON | {"metricsFrom": [{"podSelector": {}}]},
    "metrics": {"annotations": True, "serviceMonitor": ON, "alerts": ON, "dashboard": ON},
}


def test_values_reach_the_operator():
    defaults = {"podTemplate": {"metadata": {"annotations": {"note": '{{ .Values }} "$(A)"\n'}}}}
    placement = {"nodeSelector": {"spot": "no"}, "imagePullSecrets": [{"name": "pull"}]}
    image = {"registry": "registry.example:5000/team", "tag": "1.10"}
    image["variants"] = {"worker-xla-cuda": "other.example/xla@sha256:0"}
    found = objects({"image": image, "jobDefaults": defaults, **placement})

    pod = only("Deployment", found)["spec"]["template"]["spec"]
    assert pod["imagePullSecrets"] == placement["imagePullSecrets"]
    assert pod["nodeSelector"] == {"spot": "no", "kubernetes.io/arch": "amd64"}
    [operator] = pod["containers"]
    assert operator["image"] == "registry.example:5000/team/rankrun-operator:1.10"
    assert "--worker-image=registry.example:5000/team/rankrun-{variant}:1.10" in operator["args"]
    assert "--variant-image=worker-xla-cuda=other.example/xla@sha256:0" in operator["args"]
    assert json.loads(only("ConfigMap", found)["data"]["job-defaults.json"]) == defaults


def test_the_workers_values_join_the_job_defaults():
    workers = {"imagePullSecrets": [{"name": "pull"}], "metricsPort": 9100}
    defaults = {"podTemplate": {"spec": {"priorityClassName": "low"}}}
    found = objects({"workers": workers, "jobDefaults": defaults, "metrics": {"annotations": True}})
    assert json.loads(only("ConfigMap", found)["data"]["job-defaults.json"])["podTemplate"] == {
        "metadata": {"annotations": {"prometheus.io/scrape": "true", "prometheus.io/port": "9100"}},
        "spec": {"priorityClassName": "low", "imagePullSecrets": [{"name": "pull"}]},
    }
    [operator] = only("Deployment", found)["spec"]["template"]["spec"]["containers"]
    assert "--worker-metrics-port=9100" in operator["args"]


def test_monitoring_ships_the_rules_and_the_dashboard_unchanged():
    found = objects(EVERYTHING)
    rules = yaml.safe_load((CHART / "monitoring/alerts.yaml").read_text())
    assert only("PrometheusRule", found)["spec"] == rules
    [holder] = (item for item in found if "grafana_dashboard" in item["metadata"].get("labels", {}))
    [text] = holder["data"].values()
    assert json.loads(text) == json.loads((CHART / "monitoring/dashboard.json").read_text())

    monitor, service = only("ServiceMonitor", found)["spec"], only("Service", found)
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert monitor["endpoints"][0]["port"] in [port["name"] for port in service["spec"]["ports"]]


def test_the_api_server_takes_every_optional_object(cluster):
    found = objects(EVERYTHING, namespace="default")
    built_in = [item for item in found if not item["apiVersion"].startswith("monitoring.")]
    assert [item["kind"] for item in built_in].count("NetworkPolicy") == 1
    only("Pod", built_in)["spec"]["serviceAccountName"] = "default"  # A dry run makes no account.
    text = yaml.safe_dump_all(built_in)
    cluster.kubectl("apply", "--dry-run=server", "--validate=strict", "--filename=-", stdin=text)


def test_values_that_an_earlier_release_lacked_fall_back_to_their_defaults(tmp_path):
    """`helm upgrade --reuse-values` renders the new templates with the old chart's values."""
    older = shutil.copytree(CHART, tmp_path / "older")
    new = ["crd", "disruptionBudget", "metrics", "networkPolicy", "rbac", "scheduling", "smoke"]
    new += ["podLabels", "topologySpreadConstraints", "workers"]
    values = {key: value for key, value in DEFAULTS.items() if key not in new}
    (older / "values.yaml").write_text(json.dumps(values))
    assert objects({"replicas": 2}, chart=older) == objects({"replicas": 2})


def test_the_manual_has_every_value():
    schema = json.loads((CHART / "values.schema.json").read_text())

    def paths(node, path):
        node = schema["definitions"].get(node.get("$ref", "").rpartition("/")[2], node)
        if "properties" not in node or path.endswith("podTemplate"):
            return {path}
        return {
            leaf
            for key, value in node["properties"].items()
            for leaf in paths(value, f"{path}.{key}")
        }

    named = {f".{name}" for name in re.findall(r"`([\w.]+)`", page("install.md"))}
    assert paths(schema, "") - named <= {".global", ".enabled"}  # Helm's own, for a subchart.


def test_the_plain_manifests_are_the_charts(tmp_path):
    run(ROOT / "dev", "manifests", tmp_path)
    for written in tmp_path.iterdir():
        kept = ROOT / "manifests/install" / written.name
        assert kept.read_text() == written.read_text(), "run ./dev manifests"

    def contents(items):
        return {
            (item["kind"], item["metadata"]["name"]): item.keys() - {"metadata"} for item in items
        }

    plain = contents(yaml.safe_load_all(run("kubectl", "kustomize", ROOT / "manifests").stdout))
    del plain["Namespace", "rankrun-system"]
    assert plain == contents(objects({"smoke": {"enabled": False}}, namespace="rankrun-system"))


def test_watching_one_namespace_needs_no_right_outside_it():
    found = objects({"watchNamespace": "team", "rbac": {"aggregate": False}})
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
        ({"scheduling": {"integrations": ["slurm"]}}, "integrations"),
        ({"metrics": {"dashboard": True}}, "dashboard"),
        ({"watchNamespace": "a,b"}, "watchNamespace"),
        ({"jobDefaults": {"podTemplate": {"containers": []}}}, "containers"),
    ],
)
def test_a_wrong_value_is_refused_by_name(values, named):
    rendered = render(values)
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

        api.kubectl("delete", "crd/rankjobs.rankrun.dev", "crd/rankpools.rankrun.dev")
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


@pytest.mark.parametrize(
    ("role", "may_create"), [("view", "no"), ("edit", "yes"), ("admin", "yes")]
)
def test_the_built_in_roles_cover_jobs_but_not_their_status(namespace, role, may_create):
    def may(*action):
        return namespace.kubectl(
            "auth", "can-i", "--as=someone", *action, check=False
        ).stdout.strip()

    assert may("list", "rankjobs") == "no"
    namespace.kubectl("create", "rolebinding", role, f"--clusterrole={role}", "--user=someone")
    eventually(lambda: may("list", "rankjobs") == "yes", "the binding")
    assert may("create", "rankjobs") == may_create
    assert may("update", "rankjobs", "--subresource=status") == "no"
