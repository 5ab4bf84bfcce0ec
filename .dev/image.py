"""Builds rankrun's container images as OCI archives in build/images. Called by ./dev image."""

import argparse
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import oci
import relocate
from relocate import BUNDLE
from variants import DEFAULT_VARIANTS, PARTS, VARIANTS, WORKER, Built, Variant, version

IMAGES = relocate.BUILD / "images"
GLIBC_FOLDER = relocate.DEPS / "glibc/x86_64-conda-linux-gnu/sysroot/lib64"
CERTIFICATES = relocate.PREFIX / "ssl/cacert.pem"
TIME_ZONES = relocate.PREFIX / "share/zoneinfo"
RECIPE = "".join(Path(file).read_text() for file in (__file__, oci.__file__, relocate.__file__))
USER = 65532
EMPTY_LOADER_CACHE = b"glibc-ld.so.cache1.1".ljust(48, b"\0")  # Its header, with no entry.

# Symbolic links, by the file that calls for them. libcurl and OpenSSL look for authorities in ssl/.
LINKS = {
    "lib/libcrypto.so.3": {"ssl/cacert.pem": BUNDLE, "ssl/cert.pem": BUNDLE},
    "bin/bash": {"bin/sh": "bash", "../bin": "usr/bin"},
    "bin/x86_64-conda-linux-gnu-g++": {
        f"bin/{name}": f"x86_64-conda-linux-gnu-{name}" for name in ("gcc", "g++", "cc", "c++")
    },
    # For a command. The loader looks there last.
    **{
        f"lib/fallback/{name}": {f"../../usr/lib64/{name}": f"{WORKER}/lib/fallback/{name}"}
        for name in relocate.FALLBACKS
    },
}


def fill_base(root: Path) -> None:
    """What a program expects of Linux: the C library, a user, authorities, time zones and /tmp."""
    for folder in ("etc/ld.so.conf.d", "etc/ssl/certs", "sbin", "tmp", "usr/lib64"):
        (root / folder).mkdir(parents=True)
    (root / "tmp").chmod(0o1777)
    (root / "lib64").symlink_to("usr/lib64")
    for name in relocate.GLIBC:
        shutil.copy(GLIBC_FOLDER / name, root / "usr/lib64")
    shutil.copytree(GLIBC_FOLDER / "locale/C.utf8", root / "usr/lib/locale/C.utf8")
    shutil.copytree(TIME_ZONES, root / "usr/share/zoneinfo")
    (root / "etc/passwd").write_text(
        f"root:x:0:0::/:/sbin/nologin\nrankrun:x:{USER}:{USER}::/tmp:/sbin/nologin\n"
    )
    (root / "etc/group").write_text(f"root:x:0:\nrankrun:x:{USER}:\n")
    (root / "etc/nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files dns\n")
    # NVIDIA's container toolkit adds the driver to these, but only if they are there.
    (root / "etc/ld.so.conf").write_text("include /etc/ld.so.conf.d/*.conf\n")
    (root / "etc/ld.so.cache").write_bytes(EMPTY_LOADER_CACHE)
    shutil.copy(GLIBC_FOLDER / "../sbin/ldconfig", root / "sbin")  # Triton asks it for the driver.
    shutil.copyfile(CERTIFICATES, root / f".{BUNDLE}")


def base_layer() -> oci.Layer:
    inputs = [CERTIFICATES, TIME_ZONES / "UTC", *(GLIBC_FOLDER / name for name in relocate.GLIBC)]
    return oci.cached_layer(IMAGES / "layers/base.tar.gz", inputs, fill_base, RECIPE)


def compile_python(root: Path) -> None:
    """A pod's root is read-only, so without this each rank would compile all that it imports."""
    options = ["-q", "--invalidation-mode=checked-hash", "-s", root, "-p", "/"]
    command = [sys.executable, "-W", "ignore", "-m", "compileall", *options, root]
    subprocess.run(list(map(str, command)), check=True, env={"PYTHONHASHSEED": "0"})


def tree_layer(name: str, folder: str, tree: relocate.Tree) -> oci.Layer:
    def fill(root: Path) -> None:
        destination = root / f".{folder}"
        relocate.copy(tree, destination, folder)
        for file in LINKS.keys() & tree.keys():
            for link, target in LINKS[file].items():
                (destination / link).parent.mkdir(parents=True, exist_ok=True)
                (destination / link).unlink(missing_ok=True)
                (destination / link).symlink_to(target)
        compile_python(root)

    return oci.cached_layer(IMAGES / f"layers/{name}.tar.gz", tree.values(), fill, RECIPE)


@cache
def tree_of(part: str) -> relocate.Tree:
    return {path: file for source in PARTS[part].sources for path, file in source.tree().items()}


def trees_of(variant: Variant) -> Iterator[tuple[str, str, relocate.Tree]]:
    """Each layer's name, folder and files.

    rankrun's own files, which change often, have layers of their own.
    """
    for index, part in enumerate(variant.parts):
        folder = PARTS[part].folder
        tree = tree_of(part)
        # Only the parts that take files from it are in its name, so that it is packed once.
        name = part
        for below in variant.parts[:index]:
            if PARTS[below].folder == folder and tree.keys() & tree_of(below).keys():
                tree = {path: file for path, file in tree.items() if path not in tree_of(below)}
                name += f"+{below}"
        own = {path: file for path, file in tree.items() if file.is_relative_to(relocate.BUILD)}
        yield name, folder, {path: file for path, file in tree.items() if path not in own}
        if own:
            yield f"{name}.own", folder, own


def build(names: list[str], tag: str) -> None:
    layouts = {name: list(trees_of(VARIANTS[name])) for name in names}
    distinct = {layer[0]: layer for layout in layouts.values() for layer in layout}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        packed = {name: pool.submit(tree_layer, *layer) for name, layer in distinct.items()}
    base = base_layer()
    for name, layout in layouts.items():
        variant = VARIANTS[name]
        settings = {
            "User": f"{USER}:{USER}",
            "Entrypoint": [f"{WORKER}/bin/{variant.program}"],
            "Env": [f"{key}={value}" for key, value in variant.env().items()],
            "WorkingDir": "/tmp",
        }
        archive = IMAGES / f"rankrun-{name}.tar"
        reference = f"localhost/rankrun-{name}:{tag}"
        layers = [base, *(packed[layer[0]].result() for layer in layout)]
        digest = oci.write_image(archive, reference, layers, settings)
        size = archive.stat().st_size / 2**20
        print(f"{os.path.relpath(archive)}  {reference}  {size:.0f} MiB  {digest}")


def push(name: str, reference: str) -> None:
    """From the OCI layout, since crane would convert an archive and so change its digest."""
    with tempfile.TemporaryDirectory(dir=IMAGES) as layout:
        with tarfile.open(IMAGES / f"rankrun-{name}.tar") as archive:
            archive.extractall(layout, filter="data")
        pushed = subprocess.run(
            ["crane", "push", layout, reference], capture_output=True, text=True
        )
    if pushed.returncode != 0:
        sys.exit(f"dev: cannot push {reference}: {pushed.stderr.strip().splitlines()[-1]}")
    print(f"pushed {reference}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev image", description=__doc__)
    parser.add_argument("variants", nargs="*", choices=VARIANTS, help="default: all but CUDA's")
    parser.add_argument("--push", metavar="REGISTRY", help="also push REGISTRY/rankrun-VARIANT")
    parser.add_argument("--tag", default=version(), help="default: the chart's, %(default)s")
    parser.add_argument(
        "--list",
        choices=["environments", "targets", "variants"],
        help="only list what must be installed, must be compiled, or would be built",
    )
    arguments = parser.parse_args()
    names = arguments.variants or DEFAULT_VARIANTS
    sources = [source for name in names for source in VARIANTS[name].sources()]
    lists = {
        "environments": [source.environment for source in sources if not isinstance(source, Built)],
        "targets": [source.targets for source in sources if isinstance(source, Built)],
        "variants": names,
    }
    if arguments.list:
        print(*dict.fromkeys(lists[arguments.list]))
        return
    build(names, arguments.tag)
    for name in names if arguments.push else []:
        push(name, f"{arguments.push.rstrip('/')}/rankrun-{name}:{arguments.tag}")


if __name__ == "__main__":
    main()
