"""No header costs much more memory than its own size, and no file has endless tensors."""

import io
import json
import resource
import struct
import zipfile

import numpy as np
import pytest
import safetensors.numpy

from support.jobs import rankrun
from support.meshes import encode

MOST_TENSORS = 100_000
MOST_HEADER_BYTES = 100_000_000
NEARLY = MOST_HEADER_BYTES - 100
ENTRY = b'{"dtype":"U8","shape":[1],"data_offsets":[0,1]}'


def with_header(header, data=b"x"):
    return struct.pack("<Q", len(header)) + header + data


def inspect(folder, name, data):
    """Within three times the largest header, and a CPU time that only runaway work reaches."""

    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (3 * MOST_HEADER_BYTES,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    folder.put(name, data)
    done = rankrun("inspect", folder.uri(name), preexec_fn=limit)
    (folder.path / name).unlink()
    return done


def many(extension, count):
    """A file whose tensor i is the one byte i % 256."""
    if extension == "safetensors":
        entries = {
            i: {"dtype": "U8", "shape": [], "data_offsets": [i, i + 1]} for i in range(count)
        }
        return with_header(json.dumps(entries).encode(), bytes(i % 256 for i in range(count)))
    records = [encode(".npy", {"x": np.uint8(i)}) for i in range(256)]
    if extension == "npy":
        return b"".join(records[i % 256] for i in range(count))
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for i in range(count):
            archive.writestr(f"{i}.npy", records[i % 256])
    return file.getvalue()


@pytest.mark.parametrize(
    ("start", "filling", "end", "words"),
    [
        (b'{"__metadata__":{"a":', b"[", b"", "nested more than 100 levels deep"),
        (b'{"a":{"more":', b'{"a":', b"", "nested more than 100 levels deep"),
        (b'{"a":{"shape":[', b"1,", b"1]}}", "more than 64 numbers"),
        (b'{"', b"k", b'":' + ENTRY + b"}", "the limit is 65536"),
        (b'{"__metadata__":"', b"\n", b"", "expected a quoted string"),
        (b"{", b"\n", b"!", "the header is malformed"),
        (b"{", b'"a":' + ENTRY + b",", b"}", "more than 100000 tensors"),
        (b"{", b'"__metadata__":0,', b"}", 'the key "__metadata__" twice'),
    ],
)
def test_a_huge_header_is_refused_with_its_cause(folder, start, filling, end, words):
    header = start + filling * (NEARLY // len(filling)) + end
    done = inspect(folder, "x.safetensors", with_header(header))
    assert done.returncode == 1
    assert "x.safetensors" in done.stderr
    assert words in done.stderr


@pytest.mark.parametrize(
    ("start", "filling", "end"), [(b'"', b"x", b'"'), (b"[", b"{},", b"null]")]
)
def test_huge_metadata_is_passed_over(folder, start, filling, end):
    metadata = start + filling * (NEARLY // len(filling)) + end
    header = b'{"__metadata__":{"a":%b},"w":%b}' % (metadata, ENTRY)
    done = inspect(folder, "x.safetensors", with_header(header))
    assert (done.returncode, done.stdout.split()[5:8]) == (0, ["w", "uint8", "(1,)"])


def test_escapes_in_keys_and_metadata(folder):
    keys = ['a"b\\', "tab\there", "注意😀", "it's"]
    tensors = {key: np.uint8([index]) for index, key in enumerate(keys)}
    folder.put("x.safetensors", safetensors.numpy.save(tensors, {"note": '"}\\', "\\": "]"}))
    arguments = [{"uri": "x.safetensors", "key": key} for key in keys]
    folder.run(arguments=arguments, outputs=["y.npy"]).succeeded()
    assert [tensor.item() for tensor in folder.load("y.npy").values()] == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("header", "words"),
    [
        (b'{"a":%b,"b":%b}' % (ENTRY, ENTRY), 'the tensors "a" and "b" overlap'),
        (b'{"a":%b,"\\u0061":%b}' % (ENTRY, ENTRY), 'the key "a" twice'),
        (b'{"\xff":%b}' % ENTRY, "is not valid JSON"),
        (b'{"a":%b}x' % ENTRY, "expected its end"),
        (b'{"a":{"dtype":"U8"}}', "needs a dtype, a shape and two data_offsets"),
        (b'{"a":%b}' % ENTRY.replace(b"[1]", b"[1.5]"), "the header is malformed"),
        (b'{"a":%b}' % ENTRY.replace(b"[0,", b"[-1,"), "expected an offset"),
    ],
)
def test_a_malformed_header_is_refused(folder, header, words):
    done = inspect(folder, "x.safetensors", with_header(header))
    assert (done.returncode, words in done.stderr) == (1, True), done.stderr


@pytest.mark.parametrize("extension", ["npy", "npz", "safetensors"])
def test_a_shard_may_have_just_so_many_tensors(folder, extension):
    source = "def main(*xs): return len(xs), all(x == i % 256 for i, x in enumerate(xs))"
    folder.put("m.py", source.encode())
    spec = {"module": "m.py", "inputs": [f"x.{extension}"], "outputs": ["y.json"]}
    folder.put(f"x.{extension}", many(extension, MOST_TENSORS))
    folder.run(**spec).succeeded()
    assert json.loads(folder.get("y.json")) == [MOST_TENSORS, True]

    folder.put(f"x.{extension}", many(extension, MOST_TENSORS + 1))
    failure = folder.run(**spec).failure
    assert failure["reason"] == "BadInput"
    assert f"x.{extension}: it holds more than 100000 tensors" in failure["message"]
