"""A plugin for a run in which the check's CPU cases run from the archives: not here as well."""

import pytest

from gpu.parts import FILES, device_of


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    files = {file for part in FILES.values() for file in part}
    covered = {item for item in items if item.path in files and device_of(item) == "cpu"}
    config.hook.pytest_deselected(items=list(covered))
    items[:] = [item for item in items if item not in covered]
