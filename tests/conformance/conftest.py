from runtimes.conftest import gpus, python, run_python  # noqa: F401
