"""A pytest plugin that runs the cases of some parts in order, each part within a time limit."""

import signal
import time
from dataclasses import dataclass, field

import pytest

from gpu.parts import device_of


@dataclass
class Part:
    name: str
    files: list
    cases: list = field(default_factory=list)  # Their node ids, as the next two have them.
    passed: set = field(default_factory=set)
    failed: set = field(default_factory=set)  # Or skipped. Also files that cannot be imported.
    seconds: float = 0
    lines: list = field(default_factory=list)  # What its cases have recorded as "line".

    @property
    def wrong(self):
        """Those that failed or never ran."""
        return sorted(self.failed | (set(self.cases) - self.passed))

    @property
    def has_passed(self):
        return bool(self.cases) and not self.wrong


class Runner:
    def __init__(self, files, device, seconds):
        """`files` has each part's paths, by its name. `seconds` is the limit of each."""
        self.parts = [Part(*each) for each in files.items()]
        self._device, self._seconds = device, seconds

    def arguments(self):
        """For pytest."""
        files = [str(file) for part in self.parts for file in part.files]
        return [*files, "-v", "--tb=short", "--no-summary", "--continue-on-collection-errors"]

    def pytest_sessionstart(self, session):
        self._config = session.config

    def pytest_collectreport(self, report):
        if not report.passed:
            self._fail(report)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items):
        items[:] = [item for item in items if device_of(item) == self._device]
        for item in items:
            self._part(item.nodeid).cases.append(item.nodeid)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item):
        """A case may take half of its part's remaining time, so a hang leaves the rest some."""
        part, start = self._part(item.nodeid), time.monotonic()
        left = self._seconds - part.seconds
        self._deadline = start + (left if item.nodeid == part.cases[-1] else left / 2)
        try:
            return (yield)
        finally:
            part.seconds += time.monotonic() - start

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self):
        return (yield from self._until_deadline())

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self):
        return (yield from self._until_deadline())

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report):
        if not report.passed:
            self._fail(report)
        elif report.when == "call":
            part = self._part(report.nodeid)
            part.passed.add(report.nodeid)
            part.lines += [value for name, value in report.user_properties if name == "line"]

    def _until_deadline(self):
        def interrupt(*_):
            pytest.fail(f"out of time: a part has {self._seconds} s")

        signal.signal(signal.SIGALRM, interrupt)
        # It repeats, since a killed process that is stuck in the driver is waited for in vain.
        signal.setitimer(signal.ITIMER_REAL, max(self._deadline - time.monotonic(), 1e-3), 5)
        try:
            return (yield)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)

    def _fail(self, report):
        """Says why at once, in case the check is cut short."""
        self._part(report.nodeid).failed.add(report.nodeid)
        terminal = self._config.pluginmanager.get_plugin("terminalreporter")
        terminal.write_line(report.longrepr[2] if report.skipped else report.longreprtext)

    def _part(self, node_id):
        file = self._config.rootpath / node_id.partition("::")[0]
        return next(part for part in self.parts if file in part.files)
