"""own_images.py FOLDER writes images such as users have, with nothing of rankrun's in them.

They have the oldest C library that the worker supports, and a Python in a home folder.
"""

import shutil
import sys
from pathlib import Path

import oci
import relocate
from packages import Conda, Wheels

GLIBC = relocate.PREFIX / "x86_64-conda-linux-gnu/sysroot/lib64"
HOME = "/home/ada"
UNNEEDED = "ld_impl_linux-64 libpython libsqlite libstdcxx ncurses pip readline tk tzdata"

folder = Path(sys.argv[1])


def fill_base(root):
    (root / "lib64").mkdir()
    for name in relocate.GLIBC:
        shutil.copy(GLIBC / name, root / "lib64")
    (root / "etc").mkdir()
    (root / "etc/passwd").write_text(f"ada:x:1234:1234::{HOME}:/bin/sh\n")
    (root / "app").mkdir()
    (root / "app/hello.py").write_text("import os\nprint('hello from', os.environ['RANK'])\n")


def layer(name, source, prefix):
    tree = source.tree()
    return oci.cached_layer(
        folder / f"{name}.layer",
        [Path(__file__), *tree.values()],
        lambda root: relocate.copy(tree, root / f".{prefix}", prefix),
    )


def python(environment):
    return layer(environment, Conda(environment, "python", UNNEEDED), f"{HOME}/env")


def write(name, layers, **settings):
    base = oci.cached_layer(folder / "base.layer", [Path(__file__)], fill_base)
    settings |= {"Env": [f"PATH={HOME}/env/bin"], "Entrypoint": ["false"], "WorkingDir": "/app"}
    oci.write_image(folder / f"{name}.tar", f"localhost/{name}:test", [base, *layers], settings)


new = [python("python-new"), layer("numpy", Wheels("python-new", "numpy"), f"{HOME}/env")]
write("of-root", new)
write("of-ada", new, User="1234")
write("old-python", [python("python-old")])
write("no-python", [])
