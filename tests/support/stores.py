"""A folder and a bucket with the same methods, to run one test on both."""

from support.jobs import PROBE, run_job
from support.meshes import decode, encode


class Folder:
    """Runs jobs, by default of an identity function, on files in a local folder."""

    def __init__(self, path):
        self.path, self.environ = path, {}

    def uri(self, name):
        return f"{self.path}/{name}"

    def put(self, name, data):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_bytes(data)

    def get(self, name):
        return (self.path / name).read_bytes()

    def names(self):
        return {str(path.relative_to(self.path)) for path in self.path.rglob("*") if path.is_file()}

    def save(self, name, **tensors):
        """Returns the file's URI."""
        self.put(name, encode(name, tensors))
        return self.uri(name)

    def load(self, name):
        return decode(name, self.get(name))

    def run(self, **spec):
        defaults = {} if "module" in spec else {"module": PROBE, "function": "identity"}
        return run_job(self.path, environ=self.environ, **defaults | spec)


class Bucket(Folder):
    """The same on S3. The jobs' requests pass through `relay`."""

    def __init__(self, path, client, root, relay):
        super().__init__(path)
        self.client, self.root, self.relay = client, root, relay
        self.environ = client.env() | {"AWS_ENDPOINT_URL": relay.url}

    def uri(self, name):
        return f"{self.root}/{name}"

    def put(self, name, data):
        self.client.put(self.uri(name), data)

    def get(self, name):
        return self.client.get(self.uri(name))

    def names(self):
        return set(self.client.keys(self.root))
