"""The parts of the GPU check, the most telling first, and which tests are their cases."""

from support import ROOT

# The files of each part, in tests/.
PARTS = {
    "readme": ["gpu/test_examples.py"],
    "cpp": ["gpu/test_cpp.py"],
    "python": [
        "gpu/test_sharing.py",
        "runtimes/test_python_collectives.py",
        "runtimes/test_torch.py",
    ],
    "failures": ["gpu/test_failures.py"],
    "xla": ["runtimes/test_xla.py"],
    "tvm": ["runtimes/test_tvm.py"],
    "iree": ["runtimes/test_iree.py"],
    "pools": ["runtimes/test_pools.py"],
    "sharding": ["sharding/test_runtimes.py"],
    "items": ["items/test_dispatch.py"],
    "conformance": ["conformance/test_conformance.py"],
    "collective": ["gpu/time_collective.py"],
    "transfer": ["gpu/time_transfer.py"],
}
FILES = {name: [ROOT / "tests" / file for file in files] for name, files in PARTS.items()}


def device_of(test):
    """The device on which a test is a case: its parameter `device`, or CUDA if it takes `gpus`."""
    if test.get_closest_marker("two_gpus"):
        return None
    if "gpus" in test.fixturenames:
        return "cuda"
    return test.callspec.params.get("device") if "device" in test.fixturenames else None
