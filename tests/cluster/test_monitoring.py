"""The metrics, the dashboard and the alerts, with a real Prometheus that scrapes real jobs."""

import json
import math
import re
import shutil
from pathlib import Path

import pytest
import yaml

from cluster.support.cluster import eventually
from cluster.support.namespace import MOUNT
from cluster.support.nodes import devices
from cluster.support.prometheus import ALERTS, prometheus, promtool, query
from cluster.support.release import changed_release
from support.chart import CHART
from support.fake_gpu import LIBRARIES
from support.jobs import PROBE
from support.manual import page

GPU = "GPU-00000000-0000-0000-0000-000000000000"
RULES = [rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]]
PANELS = json.loads((CHART / "monitoring/dashboard.json").read_text())["panels"]
VARIABLES = {"$__rate_interval": "1m", "$__range": "10m", "$namespace": ".*", "$rankjob": ".*"}


@pytest.fixture
def scraped(cluster, tmp_path):
    """The CPU's image stands in for CUDA's, whose pods here never get as far as their ranks."""
    version = yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"]
    image = f"localhost/rankrun-worker:{version}"
    with (
        changed_release(cluster, f"metrics.annotations=true,image.variants.worker-cuda={image}"),
        devices(cluster, "nvidia.com/gpu", {"node-1": 1}),
        prometheus(cluster, tmp_path),
    ):
        yield


def by(label, expression):
    return {labels[label]: value for labels, value in query(expression)}


def submit_jobs(namespace, rng):
    """One straggles, one waits for a GPU, one recovers and one fails."""
    module = namespace.upload(PROBE)
    inputs = namespace.write_shards("in/{rank}.npy", rng.random((2, 1000), "float32"))
    pair = {"module": module, "ranks": 2, "inputs": inputs}
    env = {"PROBE_FOLDER": MOUNT, "PROBE_RANK": 1, "PROBE_SECONDS": 0.2}
    namespace.submit(
        "slow", function="straggle", env=env, podTemplate=namespace.on_volume(), **pair
    )

    shutil.copy(LIBRARIES / "libnvidia-ml.so.1", namespace.folder)
    template = namespace.on_volume()
    template["spec"]["containers"][0]["env"] = [{"name": "LD_LIBRARY_PATH", "value": MOUNT}]
    namespace.submit("waits", device="cuda", podTemplate=template, **pair)

    env = {"PROBE_RANK": 1, "PROBE_FAULT": "segv", "PROBE_ATTEMPTS": 1}
    outputs = [namespace.uri("out/{rank}.npy")]
    recovers = namespace.submit(
        "recovers", function="recover", env=env, backoffLimit=1, outputs=outputs, **pair
    )
    namespace.submit("fails", module=module, function="absent").failure()
    return recovers.succeeded()


def test_every_panel_has_data_and_every_metric_is_in_the_manual(namespace, scraped, rng):
    recovered = submit_jobs(namespace, rng)
    for expression in (target["expr"] for panel in PANELS for target in panel.get("targets", [])):
        filled = re.sub(r"\$\w+", lambda name: VARIABLES[name[0]], expression)
        eventually(lambda e=filled: any(math.isfinite(value) for _, value in query(e)), filled)

    ended = {"Completed": 1, "BadModule": 1}
    eventually(lambda: by("reason", "rankrun_jobs_finished_total > 0") == ended, "both endings")
    assert by("reason", "rankrun_restarts_total > 0") == {"Signal": 1}
    assert (
        by("direction", "rankrun_storage_bytes_total")["written"]
        == recovered["bytes"]["written"]
        > 8000
    )
    assert by("reason", "rankrun_jobs_waiting > 0") == {"Unschedulable": 1}
    assert by("gpu", "rankrun_gpu_memory_used_bytes / rankrun_gpu_memory_bytes") == {GPU: 0.25}
    assert by("gpu", "rankrun_gpu_utilization_ratio") == {GPU: 0.5}
    # Prometheus finds and scrapes each pod in its own time.
    in_call = 'rankrun_rank_stage{rankjob="slow",stage="call"}'
    eventually(lambda: by("rank", in_call) == {"0": 1, "1": 1}, "both ranks' stages")
    waited = 'rankrun_rank_collective_seconds_total{rankjob="slow"}'
    eventually(
        lambda: by("rank", waited)["0"] > by("rank", waited)["1"], "the straggler to wait least"
    )

    series = [labels for labels, _ in query('{__name__=~"rankrun_.*"}')]
    eventually(lambda: by("rankjob", "rankrun_job_goodput_ratio") == {"slow": 1}, "its goodput")
    of_operator = [
        labels
        for labels in series
        if labels["namespace"] == "rankrun-system" and "goodput" not in labels["__name__"]
    ]
    assert not {"slow", "waits", namespace.name} & {
        v for each in of_operator for v in each.values()
    }
    names = {re.sub("_(bucket|sum|count)$", "", labels["__name__"]) for labels in series}
    assert names == set(re.findall(r"^\| `(rankrun_\w+)`", page("metrics.md"), re.M))
    assert {name for rule in RULES for name in re.findall(r"rankrun_\w+", rule["expr"])} <= names


def test_each_alert_fires_when_it_should_and_not_before(cluster):
    cases = Path(__file__).with_name("alerts.yaml")
    promtool("test", "rules", cases)
    checks = [
        c for test in yaml.safe_load(cases.read_text())["tests"] for c in test["alert_rule_test"]
    ]
    names = {rule["alert"] for rule in RULES}
    assert {(c["alertname"], "exp_alerts" in c) for c in checks} == {
        (name, fires) for name in names for fires in (True, False)
    }
    assert names == set(re.findall(r"`(Rankrun\w+)`", page("metrics.md")))
