"""Writes the Python wheels, and is the backend by which pip builds one from the repository.

pip runs this file in any Python, so it uses only the standard library.
"""

import base64
import hashlib
import os
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SOURCES = ROOT / "worker/python"

REQUIRES = ["cloudpickle>=3,<4", "kubernetes>=37", "ml-dtypes", "numpy", "pyyaml"]
PLATFORM = "manylinux_2_28_x86_64"
SCRIPTS = """[console_scripts]
rankrun = rankrun._client.programs:main
kubectl-rankrun = rankrun._client.programs:main
kubectl_complete-rankrun = rankrun._client.programs:main
"""


def write_wheel(folder: Path, version: str, programs: Path | None = None) -> None:
    """With `programs`, a tree that has bin and lib, it is the whole. Without, the client alone."""
    name = "rankrun" if programs else "rankrun_client"
    tag = f"py3-none-{PLATFORM if programs else 'any'}"
    files = {
        str(path.relative_to(SOURCES)): path
        for path in (SOURCES / "rankrun").rglob("*")
        if re.search(r"\.(pyi?|typed)$", path.name)
    }
    for path in programs.rglob("*") if programs else ():
        if programs and path.is_file() and not path.is_symlink():  # A wheel can hold no link.
            files[f"rankrun/_programs/{path.relative_to(programs)}"] = path

    fields = [f"Name: {name}", f"Version: {version}", "Summary: Calls a function on many ranks"]
    fields += ["Requires-Python: >=3.10", *(f"Requires-Dist: {each}" for each in REQUIRES)]
    is_pure = "false" if programs else "true"
    info = f"{name}-{version}.dist-info"
    texts = {
        f"{info}/METADATA": "\n".join(["Metadata-Version: 2.1", *fields, ""]),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: {is_pure}\nTag: {tag}\n",
        **({f"{info}/entry_points.txt": SCRIPTS} if programs else {}),
    }
    with zipfile.ZipFile(folder / f"{name}-{version}-{tag}.whl", "w") as wheel:
        record = [
            _add(wheel, entry, path.read_bytes(), os.access(path, os.X_OK))
            for entry, path in sorted(files.items())
        ]
        record += [_add(wheel, entry, text.encode()) for entry, text in texts.items()]
        _add(wheel, f"{info}/RECORD", "".join([*record, f"{info}/RECORD,,\n"]).encode())


def _add(wheel: zipfile.ZipFile, name: str, content: bytes, is_program: bool = False) -> str:
    """Returns its line in the record."""
    entry = zipfile.ZipInfo(name)
    entry.external_attr = (0o100755 if is_program else 0o100644) << 16
    wheel.writestr(entry, content, zipfile.ZIP_DEFLATED, compresslevel=3)
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n"


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    # pip's isolation would hide from the build's own Pythons their packages.
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    subprocess.run([ROOT / "dev", "package"], env=environment, check=True)
    [wheel] = (ROOT / "build/package").glob(f"*-{PLATFORM}.whl")
    return Path(shutil.copy(wheel, wheel_directory)).name
