"""busybox.py DEBIAN ARCHIVE writes the image that holds each pod's namespaces.

It also serves any pod that needs a shell.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import oci

debian, archive = map(Path, sys.argv[1:])
busybox = next(path for folder in ("bin", "usr/bin") for path in debian.glob(f"{folder}/busybox"))


def fill(root):
    (root / "bin").mkdir()
    shutil.copy(busybox, root / "bin")
    for applet in set(subprocess.check_output([busybox, "--list"], text=True).split()):
        if applet != "busybox":
            (root / "bin" / applet).symlink_to("busybox")


layer = oci.cached_layer(archive.with_suffix(".layer"), [busybox], fill)
settings = {"User": "65532:65532", "Env": ["PATH=/bin"], "Cmd": ["sleep", "infinity"]}
oci.write_image(archive, "localhost/busybox:test", [layer], settings)
