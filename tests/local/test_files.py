"""spec.files: the ranks' working folder."""

import io
import shutil
import tarfile

import pytest

from support.http_server import HttpServer
from support.jobs import run_job

LISTING = ["sh", "-c", "grep -r . . | sort > $RANKRUN_OUTPUT"]


def listing(folder, files, ranks=1):
    """What each rank finds, as "path:content" lines."""
    run_job(
        folder, command=LISTING, files=files, ranks=ranks, ranksPerPod=ranks, outputs=["{rank}.txt"]
    ).succeeded()
    [lines] = {(folder / f"{rank}.txt").read_text() for rank in range(ranks)}
    return set(lines.splitlines())


def test_a_pod_fetches_each_file_once(tmp_path):
    (tmp_path / "local.cfg").write_text("near")
    with HttpServer() as server:
        server.objects["/job.cfg"] = b"far"
        files = [{"uri": server.url + "/{job}.cfg?key=1"}, {"uri": "local.cfg", "path": "a b/c"}]
        assert listing(tmp_path, files, ranks=3) == {"./job.cfg:far", "./a b/c:near"}
        assert len(server.requests) == 1


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar", "xztar"])
def test_archives(tmp_path, kind):
    (tmp_path / "source/paquet é").mkdir(parents=True)
    (tmp_path / "source/paquet é/温度.py").write_text("inside")
    (tmp_path / "source/setting").write_text("packed")
    (tmp_path / "setting").write_text("loose")
    archive = shutil.make_archive(tmp_path / "code", kind, tmp_path / "source")

    files = [{"uri": archive, "extract": True}, {"uri": "setting"}]
    files.append({"uri": archive, "extract": True, "path": "again/"})

    assert listing(tmp_path, files) == {
        "./paquet é/温度.py:inside",
        "./setting:loose",
        "./again/paquet é/温度.py:inside",
        "./again/setting:packed",
    }


def test_a_shipped_program_runs_and_so_does_one_beside_the_manifest(tmp_path):
    (tmp_path / "shipped").write_text("#!/bin/sh\necho from $PYTHONPATH\n")
    (tmp_path / "beside").write_text("#!/bin/sh\nexec ./shipped\n")
    (tmp_path / "beside").chmod(0o755)
    for program in ("./shipped", "./beside"):
        run = run_job(
            tmp_path, command=[program], files=[{"uri": "shipped"}], env={"PYTHONPATH": "/own"}
        )
        assert "/files:/own:" in run.succeeded().stderr


def tar_of(*entries):
    """Entries are (name, kind, target)."""
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        for name, kind, target in entries:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = kind, target
            entry.size = 4096 if kind == tarfile.REGTYPE else 0
            archive.addfile(entry, io.BytesIO(bytes(entry.size)))
    return file.getvalue()


@pytest.mark.parametrize(
    "fault", ["missing", "text", "cut", "up", "absolute", "through", "hard", "later"]
)
def test_files_that_cannot_be_used(tmp_path, fault):
    outside = tmp_path / "outside"
    outside.mkdir()
    link = ("link", tarfile.SYMTYPE, str(outside))
    content = {
        "text": b"no archive\n" * 100,
        "cut": tar_of(("file", tarfile.REGTYPE, ""))[:2000],
        "up": tar_of(("../" * 20 + f"{outside}/file", tarfile.REGTYPE, "")),
        "absolute": tar_of((f"{outside}/file", tarfile.REGTYPE, "")),
        "through": tar_of(link, ("link/file", tarfile.REGTYPE, "")),
        "hard": tar_of(("file", tarfile.LNKTYPE, str(tmp_path / "job.yaml"))),
        "later": tar_of(link),
    }
    if fault in content:
        (tmp_path / "code.tar").write_bytes(content[fault])
    files = [{"uri": "code.tar", "extract": True}, {"uri": "job.yaml", "path": "link/file"}]

    failure = run_job(tmp_path, command=["true"], files=files).failure

    assert failure["reason"] == "BadInput"
    assert failure["message"].startswith(f"spec.files[{int(fault == 'later')}]: ")
    assert not list(outside.iterdir())
