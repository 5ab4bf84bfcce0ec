"""Installs a job's requirements with uv, into a virtual environment on top of this interpreter.

worker/supervisor/packages.cc runs it, with a request on descriptor 3, and reads the answer from 4.
"""

import codecs
import configparser
import fcntl
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from importlib.metadata import Distribution, distributions
from pathlib import Path
from typing import Any

LIB = Path(__file__).resolve().parents[1]
# Gigabytes each, and built for the image's GPU libraries. Only a job that names one can replace it.
FRAMEWORKS = ("torch", "jax", "jaxlib")
PASSING_FAULT = re.compile(r"error sending request|HTTP status server error|429 Too Many|timed out")
LOCAL = re.compile(
    r"^\s*(?:-f|--find-links)[\s=]*([^\s:]+)\s*$|(?:^|\s|file://)([./][^\s;\[]*|[^\s:]+/[^\s;\[]*|[^\s:]+\.whl)"
)
CHANGED = "# changed:"
# uv reads neither pip's variables nor its files.
PIP_SETTINGS = {
    "index-url": "UV_INDEX_URL",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "find-links": "UV_FIND_LINKS",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "no-index": "UV_NO_INDEX",
}


class InstallError(Exception):
    """Its arguments are the failure's reason and message."""


def normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def name_in(requirement: str) -> str:
    return normal(re.split(r"[^\w.-]", requirement.strip(), maxsplit=1)[0])


def installed(folders: list[str]) -> dict[str, Distribution]:
    found: dict[str, Distribution] = {}
    for package in distributions(path=folders):
        if "Name" in package.metadata and "Version" in package.metadata:
            found.setdefault(normal(package.metadata["Name"]), package)
    return found


def lines_of(file: Path, seen: set[Path]) -> Iterator[str]:
    """With those of the files that it includes, and the last change of each local package."""
    seen.add(file.resolve())
    data = file.read_bytes()
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if is_wide else "utf-8-sig", "replace")
    for line in os.path.expandvars(text).splitlines():
        yield line
        if included := re.match(r"\s*(?:-r|-c|--requirement|--constraint)[\s=]*(\S+)", line):
            other = file.parent / included[1]
            if other.is_file() and other.resolve() not in seen:
                yield from lines_of(other, seen)
        elif local := LOCAL.search(line.split("#")[0]):
            name = local[1] or local[2]
            yield from (
                last_change(folder / name)
                for folder in (Path.cwd(), file.parent)
                if (folder / name).exists()
            )


def last_change(path: Path) -> str:
    """Of a package on this machine, or of a folder of wheels, as a comment."""
    patterns = "**/*.py", "*.toml", "*.whl", "*.tar.gz"
    files = [path] if path.is_file() else [file for each in patterns for file in path.glob(each)]
    newest = max((file.stat().st_mtime_ns for file in files), default=0)
    return f"{CHANGED} {path} {len(files)} {newest}"


def index_settings() -> dict[str, str]:
    config = configparser.RawConfigParser(strict=False)
    home = os.path.expanduser("~")
    files = ["/etc/pip.conf", f"{home}/.pip/pip.conf"]
    files += [os.environ.get("XDG_CONFIG_HOME", f"{home}/.config") + "/pip/pip.conf"]
    config.read([*files, f"{sys.prefix}/pip.conf", os.environ.get("PIP_CONFIG_FILE", "")])
    settings = {}
    for key, variable in PIP_SETTINGS.items():
        value = config.get("install", key, fallback=config.get("global", key, fallback=""))
        words = os.environ.get("PIP_" + key.upper().replace("-", "_"), value).split()
        if key == "find-links":  # pip passes over a missing folder.
            words = [word for word in words if "://" in word or os.path.exists(word)]
        if words:
            settings[variable] = ("," if key == "find-links" else " ").join(words)
    return settings | {key: value for key, value in os.environ.items() if key.startswith("UV_")}


class Installer:
    def __init__(self, request: dict[str, Any]) -> None:
        self.request = request
        self.work = Path(request["work"])
        self.file = Path(request.get("path", self.work / "requirements.txt"))
        if "uri" in request:
            self.fetch(request["uri"])
        elif "path" not in request:
            self.file.write_text("\n".join(request["lines"]), "utf-8")
        try:
            self.lines = list(lines_of(self.file, set()))
        except OSError as error:
            raise InstallError(
                "BadInput", f"cannot read {error.filename}: {error.strerror}"
            ) from None
        self.named = set(map(name_in, self.lines))
        self.folders = [
            each for each in sys.path[1:] if not Path(each).is_relative_to(LIB / "python")
        ]
        self.present = installed(self.folders)
        self.settings = index_settings()

    def fetch(self, uri: str) -> None:
        command = [str(LIB.parent / "bin/rankrun"), "get", "--", uri, str(self.file)]
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True)
        if done.stdout:
            raise InstallError(*done.stdout.split(" ", 1))

    def provide(self) -> dict[str, Any]:
        if not self.request["isLocal"]:
            return self.install(self.work / "packages")
        versions = sorted((name, package.version) for name, package in self.present.items())
        links = [
            Path(each).absolute()
            for each in self.settings.get("UV_FIND_LINKS", "").split(",")
            if os.path.exists(each)
        ]
        key = [sys.executable, sys.version, self.folders, versions, self.lines, self.settings]
        key += map(last_change, links)
        answer = self.cached(key)
        if self.request.get("resolved", answer["packages"]) != answer["packages"]:
            return self.cached([*key, self.request["resolved"]])
        return answer

    def cached(self, key: list[Any]) -> dict[str, Any]:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute()
        digest = hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()
        folder = cache / "rankrun/packages" / digest[:32]
        folder.parent.mkdir(parents=True, exist_ok=True)
        answer, draft = folder / "rankrun.json", folder / "rankrun.draft"
        with open(f"{folder}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not answer.exists():
                draft.write_text(json.dumps(self.install(folder)))
                draft.rename(answer)
        return dict(json.loads(answer.read_text()))

    def install(self, folder: Path) -> dict[str, Any]:
        print("installing the requirements", flush=True)
        shutil.rmtree(folder, ignore_errors=True)
        self.uv("venv", "--no-project", "--python", sys.executable, folder)
        site = Path(sysconfig.get_path("purelib", "posix_prefix", {"base": str(folder)}))
        marks = {name: self.stand_in(site, name) for name in self.present}

        pins = [
            f"{name}=={self.present[name].version}"
            for name in FRAMEWORKS
            if name in self.present and name not in self.named
        ]
        constraints = folder / "constraints.txt"
        constraints.write_text("\n".join([*pins, *self.request.get("resolved", [])]))
        options: list[str | Path] = [
            "--python",
            folder / "bin/python",
            "--constraints",
            constraints,
        ]
        if self.settings.get("UV_NO_INDEX", "").lower() in ("1", "true", "yes", "on"):
            options.append("--no-index")
        # uv's cache would go by the name and the version of a local wheel that has changed.
        self.uv("pip", "install", "--refresh", *options, "--requirements", self.file)

        kept = {name for name, mark in marks.items() if mark.exists()}
        for name in kept:
            shutil.rmtree(marks[name].parent)
        added = installed([str(site)])
        if len(added) + len(kept & self.named) > self.request["mostPackages"]:
            message = f"they come to more than {self.request['mostPackages']} packages"
            raise InstallError("InvalidSpec", message)
        print(f"installed {len(added)} of their packages; the rest were there", flush=True)
        below = [each for each in self.folders if each.endswith("-packages")]
        (site / "zz-rankrun.pth").write_text(
            "".join(f"import site; site.addsitedir({each!a})\n" for each in below)
        )
        every = {name: self.present[name] for name in kept & self.named} | added
        packages = sorted(f"{name}=={package.version}" for name, package in every.items())
        # A package can change and keep its version. An editable one has no files here.
        records = (package.read_text("RECORD") or "" for package in added.values())
        files = sorted(
            line
            for record in records
            for line in record.splitlines()
            if not re.match(r"\.\./|.*dist-info/", line)
        )
        if any(re.match(r"\s*(-e|--editable)", line) for line in self.lines):
            files += [line for line in self.lines if line.startswith(CHANGED)]
        return {
            "packages": packages,
            "digest": hashlib.sha256(json.dumps([packages, files]).encode()).hexdigest(),
            "environment": str(folder),
            "sitePackages": str(site),
        }

    def stand_in(self, site: Path, name: str) -> Path:
        """uv sees only the environment's own packages, so this says that the interpreter has one.

        It owns no file, so uv can replace it. What it needs and the interpreter lacks was left out
        on purpose. The file that is returned stays unless uv replaces the package.
        """
        package = self.present[name]
        needs = [
            need
            for need in package.requires or []
            if "extra" in need.partition(";")[2] or name_in(need) in self.present
        ]
        lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {package.version}"]
        lines += [
            f"Provides-Extra: {each}" for each in package.metadata.get_all("Provides-Extra") or []
        ]
        lines += [f"Requires-Dist: {need}" for need in needs]
        folder = site / f"{name.replace('-', '_')}-{package.version}.dist-info"
        folder.mkdir()
        (folder / "METADATA").write_text("\n".join(lines) + "\n", "utf-8")
        (folder / "STAND-IN").touch()
        (folder / "RECORD").write_text(
            "".join(f"{folder.name}/{each},,\n" for each in ("METADATA", "STAND-IN", "RECORD"))
        )
        return folder / "STAND-IN"

    def uv(self, *arguments: str | Path) -> None:
        defaults = {"UV_SYSTEM_CERTS": "1", "UV_PYTHON_DOWNLOADS": "never"}
        if not self.request["isLocal"]:  # Beside the environment, so that its files are linked.
            defaults["UV_CACHE_DIR"] = str(self.work / "uv")
        env = defaults | dict(os.environ) | self.settings | {"NO_COLOR": "1", "UV_NO_WRAP": "1"}
        env.pop("PYTHONPATH", None)
        command = [LIB / "uv", "--quiet", *arguments]
        done = subprocess.run(command, env=env, capture_output=True, text=True, errors="replace")
        if done.returncode != 0:
            reason = "StorageError" if PASSING_FAULT.search(done.stderr) else "MissingRuntime"
            raise InstallError(reason, done.stderr.strip())


def main() -> None:
    with open(3, encoding="utf-8") as question, open(4, "w") as answer:
        try:
            question.seek(0)
            json.dump(Installer(json.load(question)).provide(), answer)
        except InstallError as error:
            json.dump(dict(zip(("reason", "message"), error.args, strict=True)), answer)


if __name__ == "__main__":
    main()
