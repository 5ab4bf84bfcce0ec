"""One rankrun-operator process on loopback."""

import http.client
import json
import os
import subprocess
from contextlib import closing
from functools import cached_property

from support import BUILD
from support.waiting import PATIENCE_SECONDS, wait_until

PROGRAM = BUILD / "bin/rankrun-operator"
IMAGE = "localhost/worker:test"


class Replica:
    def __init__(self, flags, log, env):
        if not any(flag.startswith(("--service", "--advertise-address")) for flag in flags):
            flags = [*flags, "--advertise-address=127.0.0.1"]
        if not any(flag.startswith("--worker-image=") for flag in flags):
            flags = [*flags, f"--worker-image={IMAGE}"]
        if not any(flag.startswith("--bind-address=") for flag in flags):
            flags = [*flags, "--bind-address=127.0.0.1"]
        ports = ["--worker-port=0", "--metrics-port=0"]
        own = {k: v for k, v in os.environ.items() if not k.startswith("KUBE")}
        self._log = log
        with log.open("wb") as output:
            self.process = subprocess.Popen(
                [PROGRAM, *ports, "--log-level=debug", *flags],
                stderr=output,
                env=own | env,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        """Every test also checks the shutdown, and that each line of the log is JSON."""
        try:
            if self.process.returncode is None:
                assert self.stop() == 0
                assert self.logged("stopped")
        finally:
            self.kill()
            print(self.text())

    def text(self):
        return self._log.read_text()

    def logged(self, message):
        lines = [json.loads(line) for line in self.text().split("\n")[:-1]]
        return [line for line in lines if line["message"] == message]

    def wait_for_log(self, message):
        wait_until(lambda: self.process.poll() is not None or self.logged(message))
        assert self.logged(message), self.text()
        return self.logged(message)[0]

    def ready(self):
        self.wait_for_log("ready")
        return self

    def error(self):
        """Waits for the operator to give up, and returns why it did."""
        assert self.process.wait(PATIENCE_SECONDS) == 1
        return self.logged("cannot run")[0]["error"]

    def stop(self):
        self.process.terminate()
        return self.process.wait(PATIENCE_SECONDS)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def get(self, path):
        link = http.client.HTTPConnection(*self.address("metricsPort"), timeout=PATIENCE_SECONDS)
        with closing(link):
            link.request("GET", path)
            response = link.getresponse()
            return response.status, response.read().decode()

    def post(self, path, body, job_uid, token, *flags):
        """As a worker does. Python's own TLS has shared keys only from 3.13 on."""
        command = ["openssl", "s_client", "-quiet", "-ignore_unexpected_eof", *flags]
        command += ["-connect", "{}:{}".format(*self.address("workerPort"))]
        command += ["-psk_identity", job_uid, "-psk", token.encode().hex()]
        request = f"POST {path} HTTP/1.1\r\nContent-Length: {len(body.encode())}\r\n\r\n{body}"
        done = subprocess.run(
            command, input=request.encode(), capture_output=True, timeout=PATIENCE_SECONDS
        )
        if not done.stdout:
            raise ConnectionError(done.stderr.decode())
        head, _, text = done.stdout.decode().partition("\r\n\r\n")
        return int(head.split()[1]), text

    def address(self, port_name):
        return "127.0.0.1", int(self._listening[port_name])

    def metric(self, series):
        """The value of a series written as /metrics writes it, or 0."""
        lines = self.get("/metrics")[1].splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(series + " "))

    @cached_property
    def _listening(self):
        return self.wait_for_log("listening")
