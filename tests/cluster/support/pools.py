"""A namespace's RankPool `dev`, and clients of it in this process."""

from cluster.support.cluster import eventually
from cluster.support.job import Job
from support.client import import_client

rankrun = import_client()


class RankPool:
    def __init__(self, namespace):
        self.namespace = namespace
        self.holder = Job(namespace, "dev-pool")

    def apply(self, **spec):
        kind = {"apiVersion": "rankrun.dev/v1alpha1", "kind": "RankPool"}
        self.namespace.apply({**kind, "metadata": {"name": "dev"}, "spec": spec})
        return self

    def client(self, ranks=None, **options):
        return rankrun.cluster("dev", ranks, namespace=self.namespace.name, **options)

    def status(self):
        return self.namespace.get("rankpool/dev")["status"]

    def row(self):
        """What `kubectl get` shows, by column."""
        heading, row = self.namespace.kubectl("get", "rankpools").stdout.splitlines()
        return dict(zip(heading.split(), row.split(), strict=False))

    def shows(self, **columns):
        def is_shown():
            row = self.row()
            assert row.get("STATE") != "Failed" or "Failed" in columns.values(), self.status()
            return columns.items() <= row.items()

        eventually(is_shown, f"the pool to show {columns}")
        return self
