"""What each image holds. operator/controller/images.cc picks a variant by its name."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import relocate
from packages import Conda, Headers, Wheels

ROOT = Path(__file__).resolve().parents[1]
WORKER = relocate.INSTALL_PREFIX
# Apart from the worker, which an init container replaces in an image that is built on these.
PYTHON = "/opt/python"
COMPILER = "/opt/compiler"


def version() -> str:
    """The chart's appVersion, which is its default tag for the images."""
    [found] = re.findall(r'appVersion: "(.+)"', (ROOT / "charts/rankrun/Chart.yaml").read_text())
    return str(found)


@dataclass(frozen=True)
class Built:
    """Files and folders of the build folder, with the libraries that they load."""

    targets: str
    paths: Sequence[str]

    def tree(self) -> relocate.Tree:
        return relocate.closure(self.paths)


@dataclass(frozen=True)
class Part:
    folder: str
    sources: Sequence[Built | Conda | Headers | Wheels]


def plugins(names: str) -> Built:
    paths = [f"lib/librankrun_{name}.so" for name in names.split()]
    return Built(" ".join(paths), paths)


# Images share the layers of their common parts. A file comes from the first part that has it.
PARTS = {
    "operator": Part(
        WORKER,
        # The plugin is for `helm test`.
        [
            Built(
                "rankrun-operator kubectl-rankrun", ["bin/rankrun-operator", "bin/kubectl-rankrun"]
            )
        ],
    ),
    "worker": Part(
        WORKER,
        [
            Built(
                "rankrun python_package smoke_module",
                ["bin/rankrun", "lib/python", "lib/modules", "lib/librankrun_pmix.so", "lib/uv"],
            ),
            Built("rankrun-stacks", ["lib/rankrun-stacks", "lib/py-spy"]),
            plugins("archive http mpi mpich s3 tvm"),
            Built(
                "tvm_runtime", ["lib/ld", "lib/libtvm_runtime.so", "lib/libtvm_runtime_extra.so"]
            ),
        ],
    ),
    "cuda": Part(
        WORKER,
        [
            plugins("cuda iree_mpi iree_nccl nccl nvrtc"),
            Built(
                "tvm_runtime",
                ["lib/cuda-include", "lib/libnvrtc-builtins.so.13.0", "lib/libtvm_runtime_cuda.so"],
            ),
        ],
    ),
    "python": Part(
        PYTHON,
        [
            Conda(
                "frameworks", "python", without="_openmp_mutex ld_impl_linux-64 libpython pip tk"
            ),
            Wheels("frameworks", "ml-dtypes numpy typing-extensions"),
        ],
    ),
    "iree": Part(PYTHON, [Wheels("frameworks", "iree-base-runtime")]),
    "jax": Part(PYTHON, [Wheels("frameworks", "absl-py flatbuffers jax jaxlib opt-einsum")]),
    "jax-cuda": Part(
        PYTHON,
        [
            Wheels("frameworks", "absl-py flatbuffers opt-einsum"),
            Wheels(
                "frameworks-cuda",
                """jax jax-cuda13-pjrt jax-cuda13-plugin jaxlib nvidia-cuda-crt nvidia-cuda-nvcc
                nvidia-nvvm scipy""",
            ),
        ],
    ),
    "nvidia": Part(
        PYTHON,
        [
            Wheels(
                "frameworks-cuda",
                """nvidia-cublas nvidia-cuda-cupti nvidia-cuda-nvrtc nvidia-cuda-runtime
                nvidia-cudnn-cu13 nvidia-cufft nvidia-cusolver nvidia-cusparse nvidia-nccl-cu13
                nvidia-nvjitlink nvidia-nvshmem-cu13""",
            )
        ],
    ),
    "shell": Part("/usr", [Conda("shell", "bash coreutils grep sed", without="libgcc")]),
    # For Python modules and commands, with PyTorch's dependencies.
    "libraries": Part(
        PYTHON,
        [
            Conda("frameworks", "pip", without="python setuptools wheel"),
            Wheels(
                "frameworks",
                """filelock fsspec iniconfig jinja2 markupsafe mpi4py mpmath networkx packaging
                pluggy pygments pytest safetensors setuptools sympy""",
            ),
        ],
    ),
    # For torch.compile, which also needs the headers of Python and PyTorch.
    "compiler": Part(COMPILER, [Conda("build", "gxx_impl_linux-64", "tzdata", is_compiler=True)]),
    "headers": Part(PYTHON, [Headers("frameworks", "python")]),
    "torch": Part(
        PYTHON,
        [
            Conda(
                "frameworks",
                "pytorch",
                without="filelock fsspec jinja2 networkx numpy pybind11 python setuptools sympy "
                "typing-extensions typing_extensions",
            ),
            Headers("frameworks", "libtorch pybind11 pybind11-global pytorch"),
        ],
    ),
    "torch-cuda": Part(
        PYTHON,
        [
            Wheels(
                "frameworks-cuda",
                """cuda-bindings cuda-pathfinder cuda-toolkit nvidia-cufile nvidia-cusparselt-cu13
                nvidia-nvtx torch triton""",
            )
        ],
    ),
}


@dataclass(frozen=True)
class Variant:
    parts: Sequence[str]
    program: str = "rankrun"

    def env(self) -> Mapping[str, str]:
        programs, libraries, more = [f"{WORKER}/bin"], [], {}
        if "python" in self.parts:
            programs += [f"{PYTHON}/bin", "/usr/bin"]
            libraries += [f"{WORKER}/lib"]  # Wheels expect libstdc++, and MPI programs libmpi.
        if "compiler" in self.parts:
            programs.append(f"{COMPILER}/bin")
        if "cuda" in self.parts:
            # Where device plugins and NVIDIA's container toolkit mount the driver.
            libraries += ["/usr/local/nvidia/lib64", "/usr/lib/x86_64-linux-gnu"]
            more["NVIDIA_DRIVER_CAPABILITIES"] = "compute,utility"
        if libraries:
            more["LD_LIBRARY_PATH"] = ":".join(libraries)
        return {"PATH": ":".join(programs), **more}

    def sources(self) -> list[Built | Conda | Headers | Wheels]:
        return [source for part in self.parts for source in PARTS[part].sources]


FOR_PROGRAMS = ["shell", "libraries", "compiler", "headers"]

VARIANTS = {
    "operator": Variant(["operator"], "rankrun-operator"),
    "worker": Variant(["worker"]),
    "worker-iree": Variant(["worker", "python", "iree"]),
    "worker-xla": Variant(["worker", "python", "jax"]),
    "worker-python": Variant(["worker", "python", "jax", "iree", *FOR_PROGRAMS, "torch"]),
    "worker-cuda": Variant(["worker", "cuda"]),
    "worker-iree-cuda": Variant(["worker", "cuda", "python", "iree"]),
    "worker-xla-cuda": Variant(["worker", "cuda", "python", "nvidia", "jax-cuda"]),
    "worker-python-cuda": Variant(
        ["worker", "cuda", "python", "nvidia", "jax-cuda", "iree", *FOR_PROGRAMS, "torch-cuda"]
    ),
}
DEFAULT_VARIANTS = [name for name in VARIANTS if not name.endswith("-cuda")]
