"""A real Prometheus that scrapes the test cluster as docs/operations/metrics.md says."""

import json
import os
import subprocess
from contextlib import contextmanager

import yaml

from cluster.support.cluster import eventually, run
from support import ROOT
from support.chart import CHART
from support.manual import examples

PROMETHEUS = ROOT / ".deps/platform/bin/prometheus"
PROMTOOL = ROOT / ".deps/debian/usr/bin/promtool"
ADDRESS = "127.0.0.1:9090"  # In the cluster's own network.
ALERTS = CHART / "monitoring/alerts.yaml"


def promtool(*arguments, **options):
    return run(PROMTOOL, *arguments, **options)


def query(expression):
    """The labels and the value of each series."""
    answer = promtool("query", "instant", "--format=json", f"http://{ADDRESS}", expression).stdout
    return [(series["metric"], float(series["value"][1])) for series in json.loads(answer)]


@contextmanager
def prometheus(cluster, folder):
    config = yaml.safe_load(examples("metrics.md", "Scraping")["yaml"])
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["rule_files"] = [str(ALERTS)]
    for job in config["scrape_configs"]:
        job["kubernetes_sd_configs"][0]["kubeconfig_file"] = cluster.env["KUBECONFIG"]
    (folder / "prometheus.json").write_text(json.dumps(config))
    flags = ["--config.file=prometheus.json", "--storage.tsdb.path=data", "--log.level=warn"]
    command = [PROMETHEUS, *flags, f"--web.listen-address={ADDRESS}"]
    with subprocess.Popen(command, cwd=folder, env={"PATH": os.defpath}) as server:
        try:
            probe = ["query", "instant", f"http://{ADDRESS}", "rankrun_leader"]
            eventually(lambda: "=> 1" in promtool(*probe, check=False).stdout, "the first scrape")
            yield
        finally:
            server.kill()
