"""Programs that are written for other launchers."""

import re
import shutil
import subprocess

from support import ROOT

SCRIPTS = ROOT / "tests/launchers"
OPEN_MPI = ROOT / ".deps/openmpi"


def build_with_open_mpi(folder, name="mpi_sum"):
    """tests/modules/NAME.cc as `folder`/NAME, which finds its libraries beside itself."""
    folder.mkdir()
    program, libraries = folder / name, OPEN_MPI / "lib"
    compile_ = ["x86_64-conda-linux-gnu-g++", ROOT / f"tests/modules/{name}.cc", "-o", program]
    flags = [f"-I{OPEN_MPI}/include", libraries / "libmpi.so", f"-Wl,-rpath-link,{libraries}"]
    subprocess.run([*compile_, *flags, "-Wl,--disable-new-dtags,-rpath,$ORIGIN"], check=True)
    for path in re.findall(r"=> (\S+)", subprocess.check_output(["ldd", flags[1]], text=True)):
        if "/.deps/" in path:
            shutil.copy(path, folder)
    shutil.copy(libraries / "libmpi.so.40", folder)
    return program
