import os
from pathlib import Path

import pytest

from tests.faults.world import RECOVERIES, World


@pytest.fixture
def world(mesh):
    """Nothing is served yet."""
    with World(mesh) as made:
        yield made


@pytest.fixture(scope="module")
def module_world(module_mesh):
    with World(module_mesh) as made:
        yield made


@pytest.fixture(scope="module")
def running(module_world):
    """Each service in a process of its own, and istiod available."""
    module_world.start()
    module_world.install()
    return module_world


def pytest_collection_modifyitems(items):
    """Each wait has its own limit, so this only ends a hang."""
    for item in items:
        if item.path.parent == Path(__file__).parent:
            item.add_marker(pytest.mark.timeout(1800))


def pytest_terminal_summary(terminalreporter):
    if RECOVERIES:
        load = ", ".join(f"{average:.1f}" for average in os.getloadavg())
        terminalreporter.section(f"recovery times ({os.cpu_count()} cores, load averages {load})")
        for fault, seconds in RECOVERIES:
            terminalreporter.line(f"{seconds:6.2f} s  {fault}")
