"""Rewriting an environment's folder inside a library must move no other byte."""

import importlib
from pathlib import Path

import pytest

from support import ROOT

BUNDLE = b"/etc/ssl/certs/ca-certificates.crt"


@pytest.fixture
def relocate(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / ".dev")
    module = importlib.import_module("relocate")
    monkeypatch.setattr(module, "DEPS", Path("/r/.deps"))
    return module


def rewritten(relocate, folder, content):
    (folder / "data").write_bytes(content)
    relocate.copy({"copy": folder / "data"}, folder)
    return (folder / "copy").read_bytes()


def test_a_longer_path_takes_the_room_that_conda_left(relocate, tmp_path):
    string = b"/r/.deps/build/ssl/cert.pem".ljust(64, b"\0")
    assert rewritten(relocate, tmp_path, string + b"next") == BUNDLE.ljust(64, b"\0") + b"next"


def test_a_path_that_does_not_fit_is_an_error(relocate, tmp_path):
    with pytest.raises(ValueError, match="has no room for"):
        rewritten(relocate, tmp_path, b"/r/.deps/build/ssl/cert.pem\0next")
