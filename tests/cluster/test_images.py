"""The archives of ./dev image. These tests need no cluster."""

import hashlib
import json
import os
import tarfile

import pytest

from cluster.support.cluster import run
from support import BUILD, ROOT

IMAGES = BUILD / "images"


@pytest.fixture(scope="module", autouse=True)
def images():
    run(ROOT / "dev", "image")


def layers(variant):
    with tarfile.open(IMAGES / f"rankrun-{variant}.tar") as archive:
        return json.load(archive.extractfile("manifest.json"))[0]["Layers"]


def members(variant):
    """Each member of each layer, with its bytes if it is a file."""
    with tarfile.open(IMAGES / f"rankrun-{variant}.tar") as archive:
        for name in layers(variant):
            with tarfile.open(fileobj=archive.extractfile(name), mode="r|gz") as layer:
                for member in layer:
                    yield member, layer.extractfile(member).read() if member.isfile() else b""


def test_an_image_made_again_has_the_same_bytes():
    archive = IMAGES / "rankrun-operator.tar"
    before = hashlib.sha256(archive.read_bytes()).hexdigest()
    archive.unlink()
    for layer in ("base", "operator", "operator.own"):
        (IMAGES / f"layers/{layer}.tar.gz").unlink()
    run("sh", "-c", 'umask 077 && exec "$@"', "-", ROOT / "dev", "image", "operator")
    assert hashlib.sha256(archive.read_bytes()).hexdigest() == before


def test_larger_variants_add_layers_to_smaller_ones():
    for small, large in [
        ("worker", "worker-iree"),
        ("worker", "worker-xla"),
        ("worker-xla", "worker-python"),
    ]:
        assert layers(small) == layers(large)[: len(layers(small))] != layers(large)
    assert not any(member.name.startswith("opt/python") for member, _ in members("worker"))


@pytest.mark.parametrize(
    ("variant", "program"), [("operator", "rankrun-operator"), ("worker-python", "rankrun")]
)
def test_an_image_holds_no_path_of_this_machine(variant, program):
    paths = [
        os.fsencode(f"{folder.resolve()}/")
        for folder in (ROOT / "worker", ROOT / "operator", BUILD, ROOT / ".deps")
    ]
    found = {member.name: any(path in data for path in paths) for member, data in members(variant)}
    assert f"opt/rankrun/bin/{program}" in found
    assert [name for name, has_path in found.items() if has_path] == []
