"""Lists the files of the packages that are installed in an environment of .deps."""

import csv
import json
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from relocate import DEPS, MissingFileError, Tree

SITE_PACKAGES = r"lib/python[\d.]+/site-packages"

# What serves only to compile, test or read about a package. Bytecode is made again in the image.
UNUSED = re.compile(
    rf"""
      (compiler_compat|etc/conda|include|man|share/(?!zoneinfo)[^/]+)(/.*)?
    | lib/(cmake|pkgconfig|terminfo)(/.*)?
    | (bin/|lib/lib)protoc.*
    | .*\.(a|bak|orig|pyc)
    | .*/direct_url\.json
    | lib/python[\d.]+/(config-[^/]+|idlelib|lib2to3|test|tkinter|turtledemo)/.*
    | {SITE_PACKAGES}/(jaxlib/include|(jaxlib|torch)/(share|test))(/.*)?
    | {SITE_PACKAGES}/(mpmath|networkx|numpy|scipy|sympy)/(.*/)?tests/.*
    | {SITE_PACKAGES}/iree/_runtime_libs_tracy/.*
    """,
    re.VERBOSE,
)

# What a compiler does not need for a shared library of C or C++.
UNUSED_BY_COMPILER = re.compile(
    r"""
      (.*/)?(etc|man|sbin|share|var|install-tools|plugin|gconv|lib(64)?/locale|audit)(/.*)?
    | .*/sysroot/usr/(bin|libexec)/.*
    | .*/lib(asan|hwasan|lsan|tsan|ubsan|itm|quadmath|cc1|gprofng|stdc\+\+exp)[^/]*
    | .*/lib(c|m-[\d.]+|stdc\+\+|pthread|mvec)\.a
    | .*(lto1|lto-dump|dwp|gold|gcov[^/]*|gprof[^/]*|gp-[^/]*|mapper-server)
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class Wheels:
    """These distributions, without their dependencies."""

    environment: str
    names: str  # With spaces between them.

    def tree(self) -> Tree:
        prefix = DEPS / self.environment
        site = Path("lib", (prefix / "bin/python3").readlink(), "site-packages")
        paths = []
        for name in self.names.split():
            found = next(iter(distributions(name=name, path=[str(prefix / site)])), None)
            if found is None:
                raise MissingFileError(f"the environment {self.environment} has no wheel {name}")
            rows = csv.reader((found.read_text("RECORD") or "").splitlines())
            paths += [os.path.normpath(f"{site}/{row[0]}") for row in rows]
        return _tree(self.environment, paths)


@dataclass(frozen=True)
class Conda:
    """These packages and what they depend on, except through those in `without`."""

    environment: str
    names: str
    without: str = ""
    is_compiler: bool = False

    def tree(self) -> Tree:
        records = _records(self.environment)
        seen = set(self.without.split())
        pending = self.names.split()
        paths = []
        while pending:
            name = pending.pop()
            if name not in seen and not name.startswith("__"):  # Such as __glibc: the host's.
                seen.add(name)
                paths += records[name]["files"]
                pending += [needed.split()[0] for needed in records[name]["depends"]]
        return _tree(self.environment, paths, UNUSED_BY_COMPILER if self.is_compiler else UNUSED)


@dataclass(frozen=True)
class Headers:
    """Those of these packages."""

    environment: str
    names: str

    def tree(self) -> Tree:
        records = _records(self.environment)
        paths = (path for name in self.names.split() for path in records[name]["files"])
        return _tree(self.environment, paths, re.compile("(?!include/).*"))


def _records(environment: str) -> dict[str, Any]:
    files = (DEPS / environment / "conda-meta").glob("*.json")
    return {record["name"]: record for record in (json.loads(file.read_text()) for file in files)}


def _tree(environment: str, paths: Iterable[str], unused: re.Pattern[str] = UNUSED) -> Tree:
    tree = {path: DEPS / environment / path for path in paths if not unused.fullmatch(path)}
    return dict(sorted(tree.items()))
