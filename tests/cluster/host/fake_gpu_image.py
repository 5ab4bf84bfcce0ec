"""fake_gpu_image.py FOLDER writes the worker's image for CUDA and a user's, on modules/fake_gpu.

The stand-in for NCCL has the place of rankrun's own. The driver is in an unusual folder, and
made known as NVIDIA's container toolkit does it: by ld.so.conf.d and the host's ldconfig.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import image
import oci
import relocate
from variants import VARIANTS, WORKER

FAKES = relocate.BUILD / "tests/modules/fake_gpu"
DRIVER = [FAKES / "libcuda.so.1", FAKES / "libnvidia-ml.so.1"]

folder = Path(sys.argv[1])


def fill_driver(root):
    with tempfile.TemporaryDirectory() as name:
        container = Path(name)
        image.fill_base(container)
        relocate.copy({f"driver/{file.name}": file.resolve() for file in DRIVER}, container)
        (container / "etc/ld.so.conf.d/nvidia.conf").write_text("/driver\n")
        subprocess.run(["/sbin/ldconfig", "-r", container], check=True)
        shutil.copytree(container / "driver", root / "driver")
        (root / "etc").mkdir()
        shutil.copy(container / "etc/ld.so.cache", root / "etc")


cuda = relocate.closure(["lib/librankrun_cuda.so", "lib/librankrun_nccl.so"])
cuda = {path: file for path, file in cuda.items() if path not in image.tree_of("worker")}
cuda["lib/fallback/libnccl.so.2"] = (FAKES / "libnccl.so.2").resolve()
base = image.base_layer()
worker = [image.tree_layer(*layer) for layer in image.trees_of(VARIANTS["worker"])]
worker.append(image.tree_layer("fake-cuda", WORKER, cuda))
driver = oci.cached_layer(folder / "driver.layer", DRIVER, fill_driver, image.RECIPE)
for name, layers in {"fake-gpu": [base, *worker, driver], "own-gpu": [base, driver]}.items():
    oci.write_image(folder / f"{name}.tar", f"localhost/{name}:test", layers, {})
