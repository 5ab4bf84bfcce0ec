"""Jobs and pods as a user, the scheduler, the kubelet and a worker handle them."""

import base64
import json

from support.apiserver import JOBS
from support.waiting import wait_until


class Namespace:
    def __init__(self, server, name):
        self.server = server
        self.name = name
        self.core = f"/api/v1/namespaces/{name}"
        self.jobs = JOBS.format(namespace=name)
        self.leases = f"/apis/coordination.k8s.io/v1/namespaces/{name}/leases"
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.call("POST", "/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})

    def call(self, method, path, body=None):
        code, answer = self.server.request(method, path, body)
        assert code < 300, answer
        return answer

    def submit(self, name="job", labels=None, **spec):
        manifest = {
            "apiVersion": "rankrun.dev/v1alpha1",
            "kind": "RankJob",
            "metadata": {"name": name, "labels": labels or {}},
            "spec": {"module": "/modules/sum.so", "ranks": 2, "backoffLimit": 0, **spec},
        }
        return Job(self, self.call("POST", self.jobs, manifest))

    def settle(self):
        """Returns once the operator has dealt with a job that is newer than all else here."""
        marker = self.submit("marker", ranks=1)
        marker.waits_for("Scheduling")
        self.call("DELETE", marker.path)


class Job:
    def __init__(self, space, created):
        self.space = space
        self.name = created["metadata"]["name"]
        self.uid = created["metadata"]["uid"]
        self.path = f"{space.jobs}/{self.name}"
        self.pod_count = -(-created["spec"]["ranks"] // created["spec"].get("ranksPerPod", 1))

    def exists(self):
        return self.space.server.request("GET", self.path)[0] == 200

    def status(self):
        return self.space.call("GET", self.path).get("status", {})

    def change(self, **spec):
        self.space.call("PATCH", self.path, {"spec": spec})

    def condition(self, kind):
        return next((c for c in self.status().get("conditions", []) if c["type"] == kind), {})

    def reaches(self, phase):
        wait_until(lambda: self.status().get("phase") in (phase, "Succeeded", "Failed"))
        status = self.status()
        assert status["phase"] == phase, status
        return status

    def waits_for(self, reason):
        """Returns the message of the Ready condition, once it has this reason."""
        wait_until(lambda: self.condition("Ready").get("reason") in (reason, "Finished"))
        ready = self.condition("Ready")
        assert ready["reason"] == reason, self.status()
        return ready["message"]

    def events(self):
        path = f"{self.space.core}/events?fieldSelector=involvedObject.uid={self.uid}"
        return [(e["type"], e["reason"]) for e in self.space.call("GET", path)["items"]]

    def secret(self):
        [secret] = self._owned("secrets")
        return {key: base64.b64decode(value).decode() for key, value in secret["data"].items()}

    def pods(self):
        """Those that nobody has deleted, by index."""
        pods = [Pod(self, p) for p in self._owned("pods")]
        return sorted((p for p in pods if "deletionTimestamp" not in p.meta), key=lambda p: p.index)

    def all_pods(self):
        return wait_until(lambda: len(pods := self.pods()) == self.pod_count and pods)

    def schedule(self):
        pods = self.all_pods()
        for pod in pods:
            pod.bind()
        wait_until(lambda: "scheduledTime" in self.status())
        return pods

    def run(self, operator):
        """Takes the job as far as Running."""
        pods = self.schedule()
        for pod in pods:
            pod.set_state({"running": {}})
        assert pods[0].advance(operator, "Met", attempt=self.status()["attempt"]) == "Proceed"
        return pods

    def _owned(self, plural):
        path = f"{self.space.core}/{plural}?labelSelector=rankrun.dev/job={self.name}"
        items = self.space.call("GET", path)["items"]
        return [i for i in items if i["metadata"]["ownerReferences"][0]["uid"] == self.uid]


class Pod:
    def __init__(self, job, found):
        self.job = job
        self.meta = found["metadata"]
        self.spec = found["spec"]
        self.name = self.meta["name"]
        self.index = int(self.meta["labels"]["rankrun.dev/pod-index"])
        self.worker = next(c for c in self.spec["containers"] if c["name"] == "worker")
        self.path = f"{job.space.core}/pods/{self.name}"

    def bind(self):
        binding = {"metadata": {"name": self.name}, "target": {"name": f"node-{self.index}"}}
        self.job.space.call("POST", f"{self.path}/binding", binding)

    def set_status(self, **status):
        self.job.space.call("PATCH", f"{self.path}/status", {"status": status})

    def set_state(self, state, **status):
        self.set_status(containerStatuses=[{"name": "worker", "state": state}], **status)

    def exit(self, code, **details):
        phase = "Failed" if code else "Succeeded"
        self.set_state({"terminated": {"exitCode": code, **details}}, phase=phase)

    def delete(self, grace=30):
        self.job.space.call("DELETE", f"{self.path}?gracePeriodSeconds={grace}")

    def locate(self, operator, listening=""):
        return self._answer(operator, "/v1/locate", {"listening": listening})

    def advance(self, operator, milestone, attempt=1, **more):
        body = {"attempt": attempt, "milestone": milestone, **more}
        return self._answer(operator, "/v1/progress", body)

    def ask(self, operator, path, body, token=None):
        caller = {
            "namespace": self.job.space.name,
            "jobName": self.job.name,
            "jobUid": self.job.uid,
            "podIndex": self.index,
            "podUid": self.meta["uid"],
        }
        text = json.dumps({"caller": caller, **body})
        return operator.post(path, text, self.job.uid, token or self.job.secret()["token"])

    def _answer(self, operator, path, body):
        code, text = self.ask(operator, path, body)
        assert code == 200, text
        return json.loads(text)
