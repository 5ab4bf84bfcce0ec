"""A real Kubernetes API server with etcd, on loopback, without root and without nodes.

No controller runs beside it: nothing collects garbage, schedules pods or makes service accounts.
"""

import base64
import http.client
import json
import re
import secrets
import socket
import ssl
import subprocess
import time
from pathlib import Path

from support import ROOT

CRD = ROOT / "charts/rankrun/templates/crd.yaml"
POOL_CRD = CRD.with_name("pool-crd.yaml")
JOBS = "/apis/rankrun.dev/v1alpha1/namespaces/{namespace}/rankjobs"
START_SECONDS = 300


def table_rows(text):
    """The cells that are not blank in each row of `kubectl get`, by column."""
    header, *lines = text.splitlines()
    columns = [(found[0], found.start()) for found in re.finditer(r"\S+", header)]
    ends = [start for _, start in columns[1:]] + [None]
    spans = list(zip(columns, ends, strict=True))
    return [
        {name: cell for (name, start), end in spans if (cell := line[start:end].strip())}
        for line in lines
    ]


class ApiServer:
    """A context manager. It keeps its state, keys and logs in `folder`, and has the CRD installed.

    url, ca         where it listens, and the file of the authority that signed its certificate
    token           a cluster administrator's bearer token
    kubeconfig      a file that logs in with that token
    """

    def __init__(self, folder: Path):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.ca = folder / "ca.crt"
        self.token = secrets.token_hex(16)
        self.port = None
        self.url = None
        self.kubeconfig = None
        self._etcd = None
        self._server = None

    def __enter__(self):
        try:
            self._make_credentials()
            self._start_etcd()
            self.port = _free_port()
            self.url = f"https://127.0.0.1:{self.port}"
            self.kubeconfig = self.write_kubeconfig("admin", {"token": self.token})
            self.start()
            self.kubectl("apply", "--validate=false", f"--filename={CRD},{POOL_CRD}")
            self._wait_for(JOBS.format(namespace="default"))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        _end(self._etcd)

    def start(self):
        """Starts the API server, on the same port and with the same objects after a stop()."""
        self._server = self._spawn(
            "kube-apiserver",
            "--etcd-servers=unix://etcd:0",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}",
            "--permit-address-sharing",
            "--tls-cert-file=server.crt",
            "--tls-private-key-file=server.key",
            "--client-ca-file=ca.crt",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            "--service-cluster-ip-range=10.96.0.0/24",
            "--endpoint-reconciler-type=none",
            "--disable-admission-plugins=ServiceAccount",
        )
        self._wait_for("/readyz")
        self._wait_for("/api/v1/namespaces/default")

    def stop(self):
        """Kills the API server, as a crash would. etcd keeps running."""
        _end(self._server)

    def restart(self):
        self.stop()
        self.start()

    def kubectl(self, *arguments, stdin=None, check=True) -> subprocess.CompletedProcess:
        """Runs kubectl as the administrator, with `stdin` and the output as text."""
        own = [f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.folder / 'cache'}"]
        done = subprocess.run(
            ["kubectl", *own, *arguments], input=stdin, capture_output=True, text=True, check=False
        )
        assert not check or done.returncode == 0, f"kubectl {arguments}: {done.stderr}"
        return done

    def request(self, method, path, body=None, *, content_type=None, token=None):
        """Returns the status code and the answer, parsed if it is JSON. PATCH is a merge patch."""
        default = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {
            "Authorization": f"Bearer {token or self.token}",
            "Content-Type": content_type or default,
        }
        context = ssl.create_default_context(cafile=self.ca)
        link = http.client.HTTPSConnection("127.0.0.1", self.port, context=context, timeout=60)
        try:
            link.request(method, path, None if body is None else json.dumps(body), headers)
            response = link.getresponse()
            text = response.read().decode()
        finally:
            link.close()
        is_json = response.headers.get_content_type() == "application/json"
        return response.status, json.loads(text) if is_json else text

    def client_certificate(self, user, group="system:masters") -> tuple[Path, Path]:
        """The files of a certificate and its key that log in as `user`."""
        return self._certificate(
            f"user-{user}", f"/O={group}/CN={user}", "keyUsage=digitalSignature"
        )

    def write_kubeconfig(self, name, user: dict) -> Path:
        """Writes a kubeconfig for this server. `user` is its entry, such as {"token": ...}."""
        authority = base64.b64encode(self.ca.read_bytes()).decode()
        cluster = {"server": self.url, "certificate-authority-data": authority}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": name, "context": {"cluster": "test", "user": name}}],
        }
        path = self.folder / f"{name}.kubeconfig"
        path.write_text(json.dumps(config))
        return path

    def _make_credentials(self):
        self._new_key_and_certificate("ca", "/CN=test-ca", "-addext", "keyUsage=keyCertSign")
        self._certificate("server", "/CN=apiserver", "subjectAltName=IP:127.0.0.1,DNS:localhost")
        self._openssl("ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", "accounts.key")
        (self.folder / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")

    def _certificate(self, name, subject, extension):
        signed = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
        self._new_key_and_certificate(name, subject, *signed, "-addext", extension)
        return self.folder / f"{name}.crt", self.folder / f"{name}.key"

    def _new_key_and_certificate(self, name, subject, *more):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"]
        files = ["-keyout", f"{name}.key", "-out", f"{name}.crt"]
        self._openssl("req", "-x509", "-days", "2", "-subj", subject, *key, *files, *more)

    def _openssl(self, *arguments):
        subprocess.run(["openssl", *arguments], cwd=self.folder, capture_output=True, check=True)

    def _start_etcd(self):
        # etcd wants its sockets named like host:port. They are files in the folder.
        self._etcd = self._spawn(
            "etcd",
            "--data-dir=data",
            "--listen-client-urls=unix://etcd:0",
            "--advertise-client-urls=unix://etcd:0",
            "--listen-peer-urls=unix://peer:0",
            "--initial-advertise-peer-urls=unix://peer:0",
            "--initial-cluster=default=unix://peer:0",
            "--enable-grpc-gateway=false",
            "--unsafe-no-fsync",
        )

    def _spawn(self, program, *arguments):
        with (self.folder / f"{program}.log").open("ab") as log:
            return subprocess.Popen([program, *arguments], cwd=self.folder, stdout=log, stderr=log)

    def _wait_for(self, path):
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline and self._etcd.poll() is self._server.poll() is None:
            try:
                if self.request("GET", path)[0] == 200:
                    return
            except OSError:
                pass  # It is not listening yet.
            time.sleep(0.2)
        logs = [log.read_text(errors="replace")[-3000:] for log in self.folder.glob("*.log")]
        raise RuntimeError("\n".join([f"the API server does not serve {path}", *logs]))


def _free_port():
    """The API server cannot bind port 0 itself."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _end(process):
    if process is not None:
        process.kill()
        process.wait()
