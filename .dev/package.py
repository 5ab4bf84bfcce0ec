"""Writes the archive, the wheels and the chart's package to build/package. For ./dev package."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import oci
import relocate
from variants import PARTS, ROOT, Built, version
from wheels import write_wheel

PACKAGE = relocate.BUILD / "package"

# They are several times as large as the rest, and a host with a GPU has its own.
LEFT_TO_THE_HOST = ["libnccl.so*", "libnvrtc*"]


def built_files() -> list[str]:
    sources = [source for part in ("operator", "worker", "cuda") for source in PARTS[part].sources]
    paths = [path for source in sources if isinstance(source, Built) for path in source.paths]
    return [path for path in paths if "libnvrtc-" not in path]


def fill_demo(folder: Path) -> None:
    examples = ROOT / "manifests/examples"
    shutil.copytree(relocate.BUILD / "examples/in", folder / "in")
    shutil.copy(examples / "allreduce.cc", folder)
    relocate.copy({"allreduce.so": relocate.BUILD / "examples/allreduce.so"}, folder)
    manifest = (examples / "allreduce.yaml").read_text().replace("../../build/examples/", "")
    (folder / "allreduce.yaml").write_text(
        manifest.replace("; the build makes it and the shards", "")
    )


def fill(top: Path) -> None:
    relocate.copy(relocate.closure(built_files(), LEFT_TO_THE_HOST), top)
    (top / "bin/kubectl_complete-rankrun").symlink_to("kubectl-rankrun")
    install = ["cmake", "--install", str(relocate.BUILD), "--prefix", str(top)]
    subprocess.run(install, check=True, stdout=subprocess.DEVNULL)
    fill_demo(top / "share/rankrun/demo")
    no_examples = shutil.ignore_patterns("examples")
    shutil.copytree(ROOT / "manifests", top / "share/rankrun/manifests", ignore=no_examples)
    shutil.copytree(ROOT / "docs", top / "share/rankrun/docs")
    shutil.copy(ROOT / "CHANGELOG.md", top / "share/rankrun")


def main() -> None:
    shutil.rmtree(PACKAGE, ignore_errors=True)
    PACKAGE.mkdir()
    name = f"rankrun-{version()}-linux-x86_64"
    with tempfile.TemporaryDirectory(dir=PACKAGE) as folder:
        fill(Path(folder) / name)
        oci.pack(Path(folder), PACKAGE / f"{name}.tar.gz")
        shutil.rmtree(Path(folder) / name / "share")
        (Path(folder) / name / "bin/rankrun-operator").unlink()
        write_wheel(PACKAGE, version(), Path(folder) / name)
    write_wheel(PACKAGE, version())
    chart = ["helm", "package", str(ROOT / "charts/rankrun"), "--destination", str(PACKAGE)]
    subprocess.run(chart, check=True, stdout=subprocess.DEVNULL)
    for file in sorted(PACKAGE.iterdir()):
        digest = hashlib.sha256(file.read_bytes()).hexdigest()
        print(f"{os.path.relpath(file)}  {file.stat().st_size / 2**20:.1f} MiB  sha256:{digest}")


if __name__ == "__main__":
    main()
