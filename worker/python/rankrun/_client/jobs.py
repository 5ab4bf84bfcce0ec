"""An ordinary RankJob, from Python."""

import copy
import os
import re
import secrets
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from rankrun._client.kube import Api, ApiError, Object
from rankrun._client.line import failure_of
from rankrun._errors import RankError

_MARK = "rankrun.dev/submission"


class Job:
    """A RankJob on the cluster. A later one of the same name is another."""

    __module__ = "rankrun"

    def __init__(self, api: Api, manifest: Object) -> None:
        """Creates it."""
        metadata = manifest.setdefault("metadata", {})
        # The request may arrive twice, and the name and the mark keep that from making two jobs.
        if "name" not in metadata and "generateName" in metadata:
            metadata["name"] = metadata["generateName"][:55] + secrets.token_hex(4)
        mark = secrets.token_hex(8)
        metadata["annotations"] = {**(metadata.get("annotations") or {}), _MARK: mark}
        try:
            made = api.call("POST", "rankjobs", manifest, fieldValidation="Strict")
        except ApiError as error:
            made = (error.code == 409 and api.find("rankjobs", metadata["name"])) or {}
            if made.get("metadata", {}).get("annotations", {}).get(_MARK) != mark:
                raise
        self.name: str = made["metadata"]["name"]
        self.namespace = api.namespace
        self._api, self._uid = api, made["metadata"]["uid"]

    def status(self) -> Object:
        """The job's `status`, as it is now."""
        return self._status_of(self._api.find("rankjobs", self.name))

    def wait(self, timeout: float | None = None) -> Object:
        """Returns the status once the job has succeeded. Raises RankError if it fails."""
        start = time.monotonic()
        for status in self._follow():
            if status.get("phase") == "Succeeded":
                break
            if timeout is not None and time.monotonic() - start > timeout:
                raise TimeoutError(f"job {self.name} goes on after {timeout:g} s: {why(status)}")
        return status

    def logs(self) -> str:
        """What its pods have written so far, one pod after another."""
        if names := self.status().get("poolPods"):
            marks = f"serving the job {self._uid} .*?\n", f"done with the job {self._uid}$"
            own = re.compile(rf"^rankrun: {marks[0]}(.*?)(?:^rankrun: {marks[1]}|\Z)", re.M | re.S)
            return "".join(part for name in names if name for part in own.findall(self._log(name)))
        pods = self._api.call("GET", "pods", labelSelector=f"rankrun.dev/job={self.name}")["items"]
        found = sorted(
            (int(each["labels"]["rankrun.dev/pod-index"]), each["name"])
            for each in (pod["metadata"] for pod in pods)
            if any(owner["uid"] == self._uid for owner in each.get("ownerReferences", []))
        )
        return "".join(self._log(name) for _, name in found)

    def cancel(self) -> None:
        """Deletes the job, and with it its pods."""
        try:
            options = {"preconditions": {"uid": self._uid}, "propagationPolicy": "Background"}
            self._api.call("DELETE", f"rankjobs/{self.name}", options)
        except ApiError as error:
            if error.code not in (404, 409):
                raise

    def __repr__(self) -> str:
        return f"<rankrun.Job {self.namespace}/{self.name}>"

    def _follow(self) -> Iterator[Object]:
        for job in self._api.follow("rankjobs", self.name):
            status = self._status_of(job)
            if status.get("phase") == "Failed":
                raise failure_of(status["failure"])
            yield status

    def _status_of(self, job: Object | None) -> Object:
        if not job or job["metadata"]["uid"] != self._uid:
            raise RankError("Interrupted", f"the job {self.name} has been deleted")
        status: Object = job.get("status", {})
        return status

    def _log(self, pod: str) -> str:
        """A kubelet refuses it until it has noticed the start, and a short job ends sooner."""
        for _ in range(20):
            try:
                return self._api.text(f"pods/{pod}/log", container="worker")
            except ApiError as error:
                if error.code not in (400, 404):
                    raise
                if error.code == 404 or "completionTime" not in self.status():
                    break
            time.sleep(0.25)
        return ""


def why(status: Object) -> str:
    """What a job waits for."""
    for condition in status.get("conditions", []):
        if condition["type"] == "Ready":
            return str(condition["message"])
    return "No operator has taken the job yet; does one run, and watch this namespace?"


def submit(
    manifest: Mapping[str, Any] | str | os.PathLike[str],
    *,
    namespace: str | None = None,
    context: str | None = None,
) -> Job:
    """Creates the RankJob that a dict or a YAML file describes."""
    found = [manifest] if isinstance(manifest, Mapping) else _read(Path(manifest))
    jobs = [each for each in found if isinstance(each, Mapping) and each.get("kind") == "RankJob"]
    if len(jobs) != 1:
        raise ValueError(f"the manifest must have one object of the kind RankJob, not {len(jobs)}")
    job = copy.deepcopy(dict(jobs[0]))
    own = (job.get("metadata") or {}).get("namespace")
    if own and namespace and own != namespace:
        raise ValueError(f"the job is in the namespace {own}, not in {namespace}")
    return Job(Api(namespace or own, context), job)


class _Loader(yaml.SafeLoader):  # type: ignore[misc]
    """As kubectl reads YAML: a date stays text, and 1e-5 is a number."""


_Loader.add_constructor("tag:yaml.org,2002:timestamp", _Loader.construct_yaml_str)
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), "-+.0123456789"
)


def _read(file: Path) -> list[Any]:
    try:
        return list(yaml.load_all(file.read_bytes(), _Loader))
    except yaml.YAMLError as error:
        raise ValueError(f"{file} is not valid YAML: {error}") from None
