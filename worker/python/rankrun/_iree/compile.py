"""`rankrun compile`: iree-compile, with collectives that run on the CPU."""

import argparse
import io
import re
import subprocess
import sys
from codecs import BOM_UTF8
from pathlib import Path
from typing import Any

from iree.compiler import ir
from iree.compiler.tools.binaries import find_tool

from rankrun._iree.rewrite import rewrite
from rankrun._iree.stablehlo import UNPARTITIONED, SourceError


def parse_arguments(arguments: list[str]) -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        prog="rankrun compile",
        usage="%(prog)s SOURCE -o MODULE.vmfb [iree-compile's flags, as --name=value]",
        description="Compiles StableHLO for IREE, with collectives that run on the CPU.",
        allow_abbrev=False,
    )
    parser.add_argument("source", metavar="SOURCE", help="MLIR text or bytecode, or - for stdin")
    parser.add_argument("-o", "--output", required=True, metavar="MODULE.vmfb")
    return parser.parse_known_args(arguments)


def with_defaults(flags: list[str]) -> list[str]:
    given = {flag.lstrip("-").partition("=")[0] for flag in flags}
    # The compiler's own default would make a function of float64 take float32.
    defaults = {"iree-input-demote-f64-to-f32": "false"}
    if given.isdisjoint(("iree-hal-target-device", "iree-hal-target-backends")):
        defaults["iree-hal-target-device"] = "local"
        defaults["iree-hal-local-target-device-backends"] = "llvm-cpu"
        defaults["iree-llvmcpu-target-cpu"] = "generic"
    return [f"--{name}={value}" for name, value in defaults.items() if name not in given] + flags


def parse(name: str) -> Any:
    source = sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()
    try:
        if Path(name).is_file() and not source.startswith(BOM_UTF8):
            return ir.Module.parseFile(name)  # So that messages have its name.
        return ir.Module.parse(source.removeprefix(BOM_UTF8))
    except ir.MLIRError as error:
        if re.search(r"Dialect `sdy'|dialect 'sdy'|#sdy\b", str(error)):
            raise SourceError(f"{name} {UNPARTITIONED}") from None
        raise SourceError(str(error)) from None


def prepare(name: str) -> bytes:
    """The source as the compiler is to see it."""
    with ir.Context(), ir.Location.unknown():
        module = parse(name)
        rewrite(module)
        bytecode = io.BytesIO()
        module.operation.write_bytecode(bytecode)
        return bytecode.getvalue()


def main(arguments: list[str]) -> int:
    options, flags = parse_arguments(arguments)
    try:
        source = prepare(options.source)
    except (OSError, SourceError) as error:
        print(f"rankrun: {error}", file=sys.stderr)
        return 1
    command = [find_tool("iree-compile"), "-", "-o", options.output, *with_defaults(flags)]
    return 1 if subprocess.run(command, input=source, check=False).returncode else 0
