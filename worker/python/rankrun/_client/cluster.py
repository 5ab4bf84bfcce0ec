"""A pool on Kubernetes: finding or creating the RankPool."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from rankrun._client.pool import Pool
from rankrun._errors import Error

_RIGHTS = "create rankjobs", "watch rankjobs", "delete rankjobs", "get pods/portforward"


def cluster(
    name: str,
    ranks: int | None = None,
    *,
    namespace: str | None = None,
    context: str | None = None,
    timeout: float | None = 600,
    device: str | None = None,
    gpu: Mapping[str, str] | None = None,
    ranks_per_pod: int | None = None,
    requirements: Sequence[str] | str | None = None,
    preload: Sequence[str] | None = None,
    idle_timeout_seconds: int | None = None,
    scheduling: Mapping[str, Any] | None = None,
    pod_template: Mapping[str, Any] | None = None,
) -> Pool:
    """Takes `ranks` ranks of the RankPool `name`, or all of them. A missing pool is created.

    It waits up to `timeout` seconds for pods and for its turn. The arguments from `device` on are
    the pool's fields: one that differs from an existing pool's raises.
    """
    from rankrun._client.cluster_line import ClusterLine
    from rankrun._client.kube import Api, ApiError

    if ranks is not None and (type(ranks) is not int or ranks < 1):
        raise ValueError(f"ranks must be a whole number from 1, not {ranks!r}")
    fields = {
        "device": device,
        "gpu": gpu,
        "ranksPerPod": ranks_per_pod,
        "requirements": requirements if isinstance(requirements, str) else _listed(requirements),
        "preload": _listed(preload),
        "idleTimeoutSeconds": idle_timeout_seconds,
        "scheduling": scheduling,
        "podTemplate": pod_template,
    }
    given = {key: value for key, value in fields.items() if value is not None}
    api = Api(namespace, context)
    api.check_rights(*_RIGHTS)

    if (pool := api.find("rankpools", name)) is None:
        if ranks is None:
            message = f"the namespace {api.namespace} has no RankPool {name}; `ranks` creates one"
            raise Error("InvalidSpec", message)
        wanted = {"apiVersion": "rankrun.dev/v1alpha1", "kind": "RankPool"}
        body = {**wanted, "metadata": {"name": name}, "spec": {"ranks": ranks, **given}}
        try:
            pool = api.call("POST", "rankpools", body, fieldValidation="Strict")
        except ApiError as error:
            if error.code != 409:
                raise
            pool = api.call("GET", f"rankpools/{name}")

    spec = pool["spec"]
    for key, value in given.items():
        if (spec.get(key) or None) != (value or None):
            raise ValueError(f"pool {name} has {key} {spec.get(key)!r}, not {value!r}")
    if (ranks := ranks or spec["ranks"]) > spec["ranks"]:
        raise ValueError(f"pool {name} has {spec['ranks']} ranks, not {ranks}")
    new_line = functools.partial(ClusterLine, api, name, ranks, spec["device"], timeout)
    return Pool(ranks, spec["device"], new_line(), new_line)


def _listed(names: Sequence[str] | None) -> list[str] | None:
    return None if names is None else [names] if isinstance(names, str) else list(names)
