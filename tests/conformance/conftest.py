from runtimes.conftest import device, gpus, python  # noqa: F401
