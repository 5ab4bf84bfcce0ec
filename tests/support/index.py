"""A package index of small wheels, or of real ones, on a server of the test's own."""

import base64
import hashlib
import io
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread


def digest(text):
    return base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("=")


def wheel(name, version, needs=(), script=False, more=""):
    """Its module has the constant VERSION."""
    info = f"{name}-{version}.dist-info"
    metadata = [f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"]
    files = {
        f"{name}.py": f"VERSION = {version!r}\ndef main(): print(VERSION)\n{more}",
        f"{info}/METADATA": "".join([*metadata, *(f"Requires-Dist: {need}\n" for need in needs)]),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n" * script,
    }
    rows = [f"{path},sha256={digest(text)},{len(text)}\n" for path, text in files.items()]
    files[f"{info}/RECORD"] = "".join([*rows, f"{info}/RECORD,,\n"])
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return data.getvalue()


class Index:
    def __init__(self, host="127.0.0.1"):
        self.pages, self.requests = {}, []
        index = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                self.wfile.write(self.do_HEAD())

            def do_HEAD(self):
                index.requests.append(self.path)
                body = index.pages.get(self.path, b"")
                self.send_response(200 if body else 404)
                self.send_header("Content-Type", "text/html")
                self.send_header("Content-Length", str(len(body)))
                self.send_header("Cache-Control", "no-store")
                self.end_headers()
                return body

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer((host, 0), Handler)
        self.url = f"http://{host}:{self._server.server_port}/simple"

    def __enter__(self):
        Thread(target=self._server.serve_forever, args=[0.01]).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def add(self, name, version, **options):
        self.add_file(f"{name}-{version}-py3-none-any.whl", wheel(name, version, **options))

    def add_file(self, file, data):
        self.pages[f"/{file}"] = data
        page = f"/simple/{file.partition('-')[0].replace('_', '-').lower()}/"
        self.pages[page] = self.pages.get(page, b"") + f'<a href="/{file}">{file}</a>'.encode()
