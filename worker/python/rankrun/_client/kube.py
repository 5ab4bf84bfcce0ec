"""The API server, reached as kubectl would reach it."""

import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import kubernetes
import urllib3
import websocket
from kubernetes.stream import ws_client

from rankrun._errors import Error

Object = dict[str, Any]

_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_SECONDS = 30
_TRIES = 5


class ApiError(Error):
    """The API server has refused a request. The code is 0 if it has not answered."""

    def __init__(self, code: int, message: str) -> None:
        reason = "AccessDenied" if code in (401, 403) else "InvalidSpec"
        self.code, self.is_transient = code, code in (0, 429) or code >= 500
        super().__init__("SystemError" if self.is_transient else reason, message)


class Api:
    """One namespace's objects. Paths begin with a plural, such as "pods/NAME/log"."""

    def __init__(self, namespace: str | None, context: str | None) -> None:
        self._settings = kubernetes.client.Configuration()
        files = os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")
        has_file = any(map(os.path.exists, files.split(os.pathsep)))
        try:
            if not has_file and not context and "KUBERNETES_SERVICE_HOST" in os.environ:
                kubernetes.config.load_incluster_config(self._settings)
                usual = (_ACCOUNT / "namespace").read_text().strip()
            else:
                kubernetes.config.load_kube_config(files, context, self._settings)
                contexts, current = kubernetes.config.list_kube_config_contexts(files)
                chosen = next(c for c in contexts if c["name"] == (context or current["name"]))
                usual = chosen["context"].get("namespace", "default")
        except kubernetes.config.ConfigException as error:
            raise Error("InvalidSpec", f"cannot use the kubeconfig {files}: {error}") from None
        self.namespace: str = namespace or usual
        self._http = kubernetes.client.rest.RESTClientObject(self._settings).pool_manager

    def find(self, plural: str, name: str) -> Object | None:
        try:
            return self.call("GET", f"{plural}/{quote(name, safe='')}")
        except ApiError as error:
            if error.code != 404:
                raise
            return None

    def call(self, method: str, path: str, body: object = None, **query: str) -> Object:
        """It is repeated while the server is away, so a write may arrive twice."""
        for tried in range(_TRIES):
            try:
                answer: Object = json.loads(self._request(method, path, body, query).data)
            except ApiError as error:
                if not error.is_transient or tried == _TRIES - 1:
                    raise
                time.sleep(0.1 * 2**tried)
            else:
                break
        return answer

    def text(self, path: str, **query: str) -> str:
        return str(self._request("GET", path, None, query).data.decode(errors="replace"))

    def follow(self, plural: str, name: str) -> Iterator[Object | None]:
        """The object now, at each change and every few seconds. None while there is none."""
        while True:
            try:
                yield (last := self.find(plural, name))
                query = {"watch": "1", "fieldSelector": f"metadata.name={name}"}
                if last:
                    query["resourceVersion"] = last["metadata"]["resourceVersion"]
                response = self._request("GET", plural, None, {**query, "timeoutSeconds": "1"})
                with response:
                    for event in map(json.loads, response):
                        if event["type"] != "ERROR":
                            yield None if event["type"] == "DELETED" else event["object"]
            except urllib3.exceptions.HTTPError:
                time.sleep(1)

    def check_rights(self, *rights: str) -> None:
        """Each is a verb and a resource, such as "get pods/portforward"."""
        for verb, resource in map(str.split, rights):
            plural, _, below = resource.partition("/")
            wanted = {"namespace": self.namespace, "verb": verb, "resource": plural}
            wanted |= {"subresource": below, "group": "" if plural == "pods" else "rankrun.dev"}
            path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
            review = self.call("POST", path, {"spec": {"resourceAttributes": wanted}})
            if not review["status"]["allowed"]:
                message = f"you may not {verb} {resource} in the namespace {self.namespace}"
                raise ApiError(403, f"{message}, which a pool's client must")

    def forward(self, pod: str, port: int) -> Any:
        """The socket of a websocket to that port on the pod's loopback."""
        url = "ws" + self._url(f"pods/{pod}/portforward", {"ports": str(port)}).removeprefix("http")
        headers = {**self._credentials(), "sec-websocket-protocol": "v4.channel.k8s.io"}
        try:
            connection = ws_client.create_websocket(self._settings, url, headers)
        except websocket.WebSocketBadStatusException as error:
            raise ApiError(error.status_code, _message_in(error.resp_body or b"")) from None
        except (websocket.WebSocketException, OSError) as error:
            raise ApiError(0, f"cannot reach pod {pod}: {error}") from None
        return connection.sock

    def _url(self, path: str, query: dict[str, str]) -> str:
        group = "api/v1" if path.startswith("pods") else "apis/rankrun.dev/v1alpha1"
        if not path.startswith("/"):
            path = f"/{group}/namespaces/{quote(self.namespace, safe='')}/{path}"
        return f"{self._settings.host.rstrip('/')}{path}?{urlencode(query)}"

    def _credentials(self) -> dict[str, str]:
        found = self._settings.auth_settings().values()  # It renews a plugin's token.
        return {each["key"]: each["value"] for each in found if each["value"]}

    def _request(self, method: str, path: str, body: object, query: dict[str, str]) -> Any:
        try:
            response = self._http.request(
                method,
                self._url(path, query),
                body=None if body is None else json.dumps(body),
                headers={**self._credentials(), "Content-Type": "application/json"},
                preload_content="watch" not in query,
                timeout=_SECONDS,
                retries=False,
            )
        except urllib3.exceptions.HTTPError as error:
            raise ApiError(0, f"cannot reach {self._settings.host}: {error}") from None
        if response.status >= 300:
            raise ApiError(response.status, _message_in(response.data))
        return response


def _message_in(body: bytes) -> str:
    try:
        return str(json.loads(body)["message"])
    except (ValueError, KeyError, TypeError):
        text = body.decode(errors="replace").strip()
        is_unknown = text == "404 page not found"
        return (
            "this cluster lacks that kind: install or upgrade rankrun's chart"
            if is_unknown
            else text
        )
