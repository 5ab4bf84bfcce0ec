"""Copies files of the build folder, with the libraries they need, into a tree that runs anywhere.

    python .dev/relocate.py OUT bin/rankrun lib/librankrun_mpich.so --exclude 'libnccl.so*'

Each file keeps its path, and libraries go to OUT/lib. glibc and the GPU driver are left to the
host. It runs under ./dev, with the build and packaging environments.

A process has one library of each name, and the host's own NCCL and fabric libraries must be those.
So MPICH's get names of their own, and lib/fallback holds what NCCL needs where the host has none.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from stat import S_IWUSR

BUILD = Path(os.environ["RANKRUN_BUILD"]).resolve()
DEPS = Path(os.environ["RANKRUN_DEPS"]).resolve()
PREFIX = Path(os.environ["RANKRUN_PREFIX"]).resolve()
CARRIED = DEPS / "carried"

# Where the tree's libraries look for their data files, such as RDMA drivers.
INSTALL_PREFIX = "/opt/rankrun"

# The host's trusted authorities, which take the place of the environment's in libcurl and OpenSSL.
BUNDLE = "/etc/ssl/certs/ca-certificates.crt"

GLIBC = (
    "ld-linux-x86-64.so.2",
    "libanl.so.1",
    "libc.so.6",
    "libdl.so.2",
    "libm.so.6",
    "libmvec.so.1",
    "libpthread.so.0",
    "libresolv.so.2",
    "librt.so.1",
    "libutil.so.1",
)
GPU_DRIVER = ("libcuda.so.1", "libnvidia-ml.so.1")

RENAMED = {
    name: name.replace(".so", "-rankrun.so")
    for name in (
        *("libefa.so.1", "libfabric.so.1", "libibverbs.so.1", "libmlx5.so.1", "librdmacm.so.1"),
        *("libhwloc.so.15", "libucm.so.0", "libucp.so.0", "libucs.so.0", "libuct.so.0"),
    )
}
MPI = "libmpi.so.12"
MPI_DEFAULTS = "librankrun_mpi.so"  # MPI is made to load it.
NCCL = "libnccl.so.2"
FALLBACKS = (NCCL, "libibverbs.so.1")

# The files of the build environment that a library opens while it runs.
OPENED_BY = {
    RENAMED["libuct.so.0"]: (
        "lib/ucx/libuct_cma.so.0",
        "lib/ucx/libuct_ib.so.0",
        "lib/ucx/libuct_ib_efa.so.0",
        "lib/ucx/libuct_ib_mlx5.so.0",
        "lib/ucx/libuct_rdmacm.so.0",
    ),
    RENAMED["libibverbs.so.1"]: ("lib/libibverbs/*.so", "etc/libibverbs.d/*.driver"),
}

# The source of each file, by its path in the tree. A symbolic link is copied as a link.
Tree = dict[str, Path]


class MissingFileError(Exception):
    """A file that the tree needs does not exist."""


def closure(files: Iterable[str], exclude: Sequence[str] = ()) -> Tree:
    """The files and folders, named relative to the build folder, and all that they load.

    `exclude` holds patterns for the names of further libraries to leave to the host.
    """
    left_out = (*GLIBC, *GPU_DRIVER, *exclude)
    tree: Tree = {}
    pending = [(name, BUILD / name) for name in files]
    while pending:
        name, source = pending.pop()
        if name in tree:
            continue
        if source.is_dir():
            children = (path for path in source.iterdir() if path.name != "__pycache__")
            pending += [(f"{name}/{path.name}", path) for path in children]
            continue
        if not source.is_file():
            raise MissingFileError(f"{source} does not exist: build it first")
        tree[name] = source = source.resolve()
        for library in _needed(source):
            if not any(fnmatch(library, pattern) for pattern in left_out):
                pending += [(place, _locate(library, source)) for place in _places(library)]
        if Path(name).name == MPI:
            pending.append((f"lib/{MPI_DEFAULTS}", BUILD / "lib" / MPI_DEFAULTS))
        for pattern in OPENED_BY.get(Path(name).name, ()):
            pending += [(str(path.relative_to(PREFIX)), path) for path in PREFIX.glob(pattern)]
    return dict(sorted(tree.items()))


def copy(tree: Tree, destination: Path, install_prefix: str = INSTALL_PREFIX) -> None:
    """Writes the tree, stripped and with no path of this checkout left in it."""
    renamed = {source: name for name, source in tree.items() if Path(name).name in RENAMED.values()}
    for name, source in tree.items():
        target = destination / name
        target.parent.mkdir(parents=True, exist_ok=True)
        if renamed.get(source, name) != name:  # Two copies would each be loaded.
            target.symlink_to(os.path.relpath(destination / renamed[source], target.parent))
            continue
        shutil.copy(source, target, follow_symlinks=False)
        if source.is_symlink():
            continue
        target.chmod(target.stat().st_mode | S_IWUSR)
        # Libraries of wheels and of the compiler stay as their makers shipped them.
        if _is_elf(source) and not {"site-packages", "sysroot"} & set(source.parts):
            target.chmod(0o755)
            _run("x86_64-conda-linux-gnu-strip", "--strip-unneeded", target)
            if source.is_relative_to(BUILD) or source.is_relative_to(CARRIED):
                folder = f"$ORIGIN/{os.path.relpath(destination / 'lib', target.parent)}"
                run_path = f"{folder}:{folder}/fallback" if NCCL in _needed(source) else folder
                _run("patchelf", "--force-rpath", "--set-rpath", run_path, target)
            if any(map(source.is_relative_to, (BUILD, PREFIX, CARRIED))):
                for library in sorted(RENAMED.keys() & _needed(source)):
                    _run("patchelf", "--replace-needed", library, RENAMED[library], target)
            if target.name == MPI:
                _run("patchelf", "--add-needed", MPI_DEFAULTS, target)
            if source in renamed:
                _run("patchelf", "--set-soname", target.name, target)
        _replace_prefix(target, os.fsencode(install_prefix))


def _replace_prefix(file: Path, new: bytes) -> None:
    """Rewrites the strings that hold an environment's folder, as conda does when it installs."""
    content, deps = file.read_bytes(), os.fsencode(f"{DEPS}/")
    if deps not in content:
        return
    old = re.compile(re.escape(deps) + rb"[\w-]+")

    def padded(string: re.Match[bytes]) -> bytes:
        text = string[0].rstrip(b"\0")  # The zeros are conda's room for a longer folder.
        is_bundle = text.endswith((b"/ssl/cacert.pem", b"/ssl/cert.pem"))
        replaced = os.fsencode(BUNDLE) if is_bundle else old.sub(new, text)
        if len(replaced) >= len(string[0]):
            raise ValueError(f"{file} has no room for {replaced!r}")
        return replaced.ljust(len(string[0]), b"\0")

    is_text = b"\0" not in content
    file.write_bytes(
        old.sub(new, content) if is_text else re.sub(old.pattern + rb"[^\0]*\0+", padded, content)
    )


def _places(library: str) -> list[str]:
    """A library's paths in the tree."""
    own = [] if library == NCCL else [f"lib/{RENAMED.get(library, library)}"]
    return [*own, f"lib/fallback/{library}"] if library in FALLBACKS else own


@cache
def _locate(library: str, user: Path) -> Path:
    """The source of a library that `user` needs."""
    run_path = _run("patchelf", "--print-rpath", user).strip().replace("$ORIGIN", str(user.parent))
    folders = [BUILD / "lib", *map(Path, filter(None, run_path.split(":"))), PREFIX / "lib"]
    if user.is_relative_to(CARRIED):  # The build's are as new, and a tree has room for only one.
        folders.insert(0, PREFIX / "lib")
    # TVM's wheel expects Python to have loaded TVM-FFI.
    for folder in (*folders, *PREFIX.glob("lib/python3.*/site-packages/tvm_ffi/lib")):
        source = folder.resolve() / library
        if source.is_file():
            return source
    raise MissingFileError(f"{user} needs {library}, which is not on its run path")


@cache
def _needed(file: Path) -> list[str]:
    return _run("patchelf", "--print-needed", file).split() if _is_elf(file) else []


def _is_elf(file: Path) -> bool:
    """A program or a shared library."""
    with file.open("rb") as stream:
        start = stream.read(17)
    return start.startswith(b"\x7fELF") and start[16:] in (b"\2", b"\3")


def _run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("destination", type=Path)
    parser.add_argument("files", nargs="+", help="paths relative to the build folder")
    parser.add_argument(
        "--exclude", action="append", default=[], help="libraries to leave to the host (a pattern)"
    )
    arguments = parser.parse_args()
    try:
        copy(closure(arguments.files, arguments.exclude), arguments.destination)
    except MissingFileError as error:
        sys.exit(f"relocate: {error}")


if __name__ == "__main__":
    main()
