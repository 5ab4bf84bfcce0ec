"""Changes to the installation that last for a `with` block."""

from contextlib import contextmanager

from cluster.support.cluster import OPERATOR, eventually
from support.chart import CHART


@contextmanager
def changed_release(cluster, values):
    """`values` are as for Helm's --set."""

    def change(*command):
        cluster.run("helm", *command, "--namespace=rankrun-system", "--wait")
        eventually(lambda: len(cluster.get("pods", *OPERATOR)["items"]) == 1, "one operator")

    change("upgrade", "rankrun", CHART, "--reuse-values", f"--set={values}")
    try:
        yield
    finally:
        change("rollback", "rankrun")
