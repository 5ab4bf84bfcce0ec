"""A real MinIO server on loopback, and a small client for any S3 endpoint."""

import hashlib
import hmac
import os
import re
import secrets
import socket
import ssl
import subprocess
import time
import urllib.error
import urllib.request
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote, urlsplit
from xml.etree import ElementTree


class S3Error(Exception):
    def __init__(self, status: int, body: bytes):
        super().__init__(f"HTTP {status}: {body.decode(errors='replace')}")
        self.status = status


@dataclass
class S3Client:
    """Path-style requests, signed in the query. Objects are named by their s3:// URI."""

    endpoint: str
    access_key: str
    secret_key: str
    region: str = "us-east-1"
    ca_file: Path | None = None

    def env(self) -> dict[str, str]:
        """The variables that point rankrun at this endpoint."""
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": self.access_key,
            "AWS_SECRET_ACCESS_KEY": self.secret_key,
            "AWS_REGION": self.region,
            "AWS_EC2_METADATA_DISABLED": "true",
        } | ({"AWS_CA_BUNDLE": str(self.ca_file)} if self.ca_file else {})

    def make_bucket(self, bucket: str) -> None:
        """That it already exists is no error."""
        try:
            self.request("PUT", f"s3://{bucket}", b"")
        except S3Error as error:
            if error.status != 409:
                raise

    def put(self, uri: str, data: bytes) -> None:
        self.request("PUT", uri, data)

    def get(self, uri: str) -> bytes:
        return self.request("GET", uri)

    def delete(self, uri: str) -> None:
        self.request("DELETE", uri)

    def keys(self, uri: str) -> list[str]:
        """The first 1,000 keys under s3://bucket or s3://bucket/prefix."""
        return self._list(uri, "Contents", {"list-type": "2"})

    def uploads(self, uri: str) -> list[str]:
        """The key of each open multipart upload. MinIO takes a bucket or a whole key."""
        bucket = uri.removeprefix("s3://").partition("/")[0]
        # For a bucket it answers from a cache of all buckets, which a cut request leaves stale.
        keys = sorted(set(self._list(uri, "Upload", {"uploads": ""})))
        return [
            each
            for key in keys
            for each in self._list(f"s3://{bucket}/{key}", "Upload", {"uploads": ""})
        ]

    def presign(
        self, method: str, uri: str, seconds: int = 600, query: dict[str, str] | None = None
    ) -> str:
        """A URL that is good for one method, by Signature Version 4."""
        stamp = datetime.now(UTC).strftime("%Y%m%dT%H%M%SZ")
        scope = f"{stamp[:8]}/{self.region}/s3/aws4_request"
        fields = (query or {}) | {
            "X-Amz-Algorithm": "AWS4-HMAC-SHA256",
            "X-Amz-Credential": f"{self.access_key}/{scope}",
            "X-Amz-Date": stamp,
            "X-Amz-Expires": str(seconds),
            "X-Amz-SignedHeaders": "host",
        }
        path = quote(uri.removeprefix("s3:/"))
        text = "&".join(f"{name}={quote(value, safe='')}" for name, value in sorted(fields.items()))
        host = urlsplit(self.endpoint).netloc
        canonical = f"{method}\n{path}\n{text}\nhost:{host}\n\nhost\nUNSIGNED-PAYLOAD"
        digest = hashlib.sha256(canonical.encode()).hexdigest()
        signature = f"AWS4{self.secret_key}".encode()
        for part in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{stamp}\n{scope}\n{digest}"]:
            signature = hmac.digest(signature, part.encode(), "sha256")
        return f"{self.endpoint}{path}?{text}&X-Amz-Signature={signature.hex()}"

    def request(
        self, method: str, uri: str, data: bytes | None = None, query: dict[str, str] | None = None
    ) -> bytes:
        """The body of the answer. Raises S3Error for a refusal."""
        url = self.presign(method, uri, query=query)
        headers = {"Content-Type": "application/octet-stream"}
        opener = urllib.request.OpenerDirector()  # With no proxy, and no raising on a status.
        if url.startswith("https"):
            context = ssl.create_default_context(cafile=self.ca_file)
            opener.add_handler(urllib.request.HTTPSHandler(context=context))
        else:
            opener.add_handler(urllib.request.HTTPHandler())
        request = urllib.request.Request(url, data, headers, method=method)
        with opener.open(request, timeout=120) as answer:
            if answer.status >= 300:
                raise S3Error(answer.status, answer.read())
            return answer.read()

    def _list(self, uri: str, element: str, query: dict[str, str]) -> list[str]:
        bucket, _, prefix = uri.removeprefix("s3://").partition("/")
        listing = self.request("GET", f"s3://{bucket}", query=query | {"prefix": prefix})
        return [
            key.text for key in ElementTree.fromstring(listing).findall(f"{{*}}{element}/{{*}}Key")
        ]


class Minio(S3Client):
    """`with Minio(folder) as s3:` runs a server that keeps its data in the folder.

    It serves HTTPS if given a certificate for its address, as a file that also holds its key.
    """

    def __init__(self, folder: Path, certificate: Path | None = None, host: str = "127.0.0.1"):
        super().__init__(
            "", f"AK{secrets.token_hex(9)}", secrets.token_hex(20), ca_file=certificate
        )
        self._folder = folder
        self._host = host

    def __enter__(self) -> "Minio":
        certs = self._folder / "certs"
        certs.mkdir(parents=True)
        if self.ca_file:
            pem = self.ca_file.read_text()
            for name, kind in ("public.crt", "CERTIFICATE"), ("private.key", "PRIVATE KEY"):
                block = re.search(f"-+BEGIN {kind}-.*-END {kind}-+\n", pem, re.DOTALL)
                (certs / name).write_text(block[0])
        # MinIO takes no port 0, so a free port is found for it.
        with socket.create_server((self._host, 0)) as probe:
            address = f"{self._host}:{probe.getsockname()[1]}"
        self.endpoint = f"{'https' if self.ca_file else 'http'}://{address}"
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self._folder),
            "MINIO_ROOT_USER": self.access_key,
            "MINIO_ROOT_PASSWORD": self.secret_key,
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
        }
        command = ["minio", "server", "--quiet", "--address", address, "--certs-dir", certs]
        with (self._folder / "log").open("w") as log:
            self._process = subprocess.Popen(
                [*command, self._folder / "data"], env=environment, stdout=log, stderr=log
            )
        try:
            self._await_ready()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()

    def _await_ready(self) -> None:
        deadline = time.monotonic() + 120
        while self._process.poll() is None and time.monotonic() < deadline:
            try:
                self.request("GET", "s3://")
                return
            except (urllib.error.URLError, ConnectionError, S3Error):
                time.sleep(0.05)
        raise RuntimeError(f"MinIO did not start:\n{(self._folder / 'log').read_text()}")
