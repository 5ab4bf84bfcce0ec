"""Builds rankrun's container images as OCI archives in build/images. Called by ./dev image."""

import argparse
import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import oci
import relocate

ROOT = Path(__file__).resolve().parents[1]
IMAGES = relocate.BUILD / "images"
GLIBC_FOLDER = Path(os.environ["RANKRUN_DEPS"]) / "glibc/x86_64-conda-linux-gnu/sysroot/lib64"
CERTIFICATES = relocate.PREFIX / "ssl/cacert.pem"
SCRIPTS = [Path(__file__), Path(oci.__file__), Path(relocate.__file__)]
TREE = relocate.INSTALL_PREFIX
USER = 65532


def plugins(*names: str) -> list[str]:
    return [f"lib/librankrun_{name}.so" for name in names]


# Files of the build folder. A part gives two layers: other makers' libraries, which seldom change,
# and rankrun's own files. Images whose lists of parts begin alike share those layers.
PARTS = {
    "operator": ["bin/rankrun-operator"],
    "worker": [
        "bin/rankrun",
        *plugins("archive", "http", "mpich", "s3", "tvm"),
        "lib/ld",
        "lib/libtvm_runtime.so",
    ],
    "cuda": [
        *plugins("cuda", "nccl", "nvrtc"),
        "lib/cuda-include",
        "lib/libnvrtc-builtins.so.13.0",
        "lib/libtvm_runtime_cuda.so",
    ],
}


@dataclass(frozen=True)
class Variant:
    parts: list[str]
    program: str
    env: Mapping[str, str] = field(default_factory=dict)


VARIANTS = {
    "operator": Variant(["operator"], "rankrun-operator"),
    "worker": Variant(["worker"], "rankrun"),
    "worker-cuda": Variant(
        ["worker", "cuda"],
        "rankrun",
        {
            # Where device plugins and NVIDIA's container toolkit mount the driver.
            "LD_LIBRARY_PATH": "/usr/local/nvidia/lib64:/usr/lib/x86_64-linux-gnu",
            "NVIDIA_DRIVER_CAPABILITIES": "compute,utility",
        },
    ),
}
DEFAULT_VARIANTS = ["operator", "worker"]


def fill_base(root: Path) -> None:
    """What a program expects of Linux: the C library, a user, trusted authorities and /tmp."""
    for folder in ("etc/ssl/certs", "tmp", "usr/lib64", f".{TREE}/ssl"):
        (root / folder).mkdir(parents=True)
    (root / "tmp").chmod(0o1777)
    (root / "lib64").symlink_to("usr/lib64")
    for name in relocate.GLIBC:
        shutil.copy(GLIBC_FOLDER / name, root / "usr/lib64")
    (root / "etc/passwd").write_text(
        f"root:x:0:0::/:/sbin/nologin\nrankrun:x:{USER}:{USER}::/tmp:/sbin/nologin\n"
    )
    (root / "etc/group").write_text(f"root:x:0:\nrankrun:x:{USER}:\n")
    (root / "etc/nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files dns\n")
    bundle = "/etc/ssl/certs/ca-certificates.crt"
    shutil.copyfile(CERTIFICATES, root / f".{bundle}")
    for name in ("cacert.pem", "cert.pem"):  # Where libcurl and OpenSSL look.
        (root / f".{TREE}/ssl" / name).symlink_to(bundle)


def base_layer() -> oci.Layer:
    inputs = [*SCRIPTS, CERTIFICATES, *(GLIBC_FOLDER / name for name in relocate.GLIBC)]
    return oci.cached_layer(IMAGES / "layers/base.tar.gz", inputs, fill_base)


def tree_layer(name: str, tree: relocate.Tree) -> oci.Layer:
    return oci.cached_layer(
        IMAGES / f"layers/{name}.tar.gz",
        [*SCRIPTS, *tree.values()],
        lambda root: relocate.copy(tree, root / f".{TREE}"),
    )


def layers_of(variant: Variant) -> list[oci.Layer]:
    layers = [base_layer()]
    below: relocate.Tree = {}
    for count, part in enumerate(variant.parts, 1):
        tree = relocate.closure(PARTS[part])
        own: relocate.Tree = {}
        libraries: relocate.Tree = {}
        for path in sorted(tree.keys() - below.keys()):
            (own if tree[path].is_relative_to(relocate.BUILD) else libraries)[path] = tree[path]
        name = "-".join(variant.parts[:count])
        layers += [tree_layer(f"{name}-libraries", libraries), tree_layer(name, own)]
        below |= tree
    return layers


def build(name: str, tag: str) -> None:
    variant = VARIANTS[name]
    env = {"PATH": f"{TREE}/bin", **variant.env}
    settings = {
        "User": f"{USER}:{USER}",
        "Entrypoint": [f"{TREE}/bin/{variant.program}"],
        "Env": [f"{key}={value}" for key, value in env.items()],
    }
    archive = IMAGES / f"rankrun-{name}.tar"
    reference = f"localhost/rankrun-{name}:{tag}"
    digest = oci.write_image(archive, reference, layers_of(variant), settings)
    size = archive.stat().st_size / 2**20
    print(f"{os.path.relpath(archive)}  {reference}  {size:.0f} MiB  {digest}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev image", description=__doc__)
    parser.add_argument("variants", nargs="*", choices=VARIANTS, help="default: operator worker")
    parser.add_argument("--targets", action="store_true", help="only list what must be compiled")
    arguments = parser.parse_args()
    names = arguments.variants or DEFAULT_VARIANTS
    if arguments.targets:
        print(*(file for name in names for part in VARIANTS[name].parts for file in PARTS[part]))
        return
    # The chart's default tag.
    [tag] = re.findall(r'appVersion: "(.+)"', (ROOT / "charts/rankrun/Chart.yaml").read_text())
    for name in names:
        build(name, tag)


if __name__ == "__main__":
    main()
