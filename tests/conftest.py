"""Fixtures over the rig. Each `module_` fixture is its namesake, shared by the tests of one file."""

import contextlib

import pytest

from tests import rig
from tests.rig import charts


class _ControlPlanes:
    """This worker's control planes. One is started only when all the others are in use."""

    def __init__(self, folders):
        self._folders = folders
        self._all = []
        self._free = []

    @contextlib.contextmanager
    def lend(self, gateway_api=True):
        if self._free:
            cluster = self._free.pop()
        else:
            cluster = rig.Cluster(self._folders.mktemp("cluster"))
            self._all.append(cluster)
        cluster.reset(gateway_api)  # one that cannot be reset is never lent again
        try:
            yield cluster
        finally:
            self._free.append(cluster)

    def stop_spares(self):
        while len(self._free) > 1:
            self._free.pop(0).stop()

    def stop(self):
        for cluster in self._all:
            cluster.stop()


@pytest.fixture(scope="session")
def _session_planes(tmp_path_factory):
    planes = _ControlPlanes(tmp_path_factory)
    yield planes
    planes.stop()


@pytest.fixture(scope="module")
def _planes(_session_planes):
    yield _session_planes
    _session_planes.stop_spares()


@pytest.fixture(scope="session")
def chart_store(tmp_path_factory):
    """Holds `rig.VERSIONS`. Copy it before changing it."""
    return charts.chart_store(tmp_path_factory.mktemp("charts"))


@pytest.fixture(scope="session")
def official_charts():
    """Istio's own charts, for a test that the sample chart cannot serve."""
    return charts.official_store() or pytest.skip("needs Istio's charts: set GATEWRIGHT_TEST_CHARTS to a chart store")


@pytest.fixture
def cluster(_planes, request):
    """As new, with the Gateway API CRDs."""
    with _planes.lend(gateway_api="bare_cluster" not in request.fixturenames) as lent:
        yield lent


@pytest.fixture
def bare_cluster(cluster):
    """The test's `cluster`, without any CRD."""
    return cluster


@pytest.fixture(scope="module")
def module_cluster(_planes):
    with _planes.lend() as lent:
        yield lent


def _more_clusters(planes):
    with contextlib.ExitStack() as stack:
        yield lambda gateway_api=True: stack.enter_context(planes.lend(gateway_api))


@pytest.fixture
def new_cluster(_planes):
    """Call it for one more control plane."""
    yield from _more_clusters(_planes)


@pytest.fixture(scope="module")
def module_new_cluster(_planes):
    yield from _more_clusters(_planes)


@pytest.fixture
def bus(tmp_path_factory, request):
    """An empty NATS server."""
    with rig.Bus(tmp_path_factory.mktemp("nats"), size=3 if "bus_cluster" in request.fixturenames else 1) as started:
        yield started


@pytest.fixture
def bus_cluster(bus):
    """The test's `bus`, as a cluster of three."""
    return bus


@pytest.fixture(scope="module")
def module_bus(tmp_path_factory):
    with rig.Bus(tmp_path_factory.mktemp("nats")) as started:
        yield started


@pytest.fixture
def mesh(tmp_path_factory, cluster, bus, chart_store):
    """Runs the program against `cluster`, `bus` and `chart_store`. Nothing is served until the test says so."""
    with rig.Mesh(tmp_path_factory.mktemp("mesh"), cluster, bus, chart_store) as made:
        yield made


@pytest.fixture(scope="module")
def module_mesh(tmp_path_factory, module_cluster, module_bus, chart_store):
    with rig.Mesh(tmp_path_factory.mktemp("mesh"), module_cluster, module_bus, chart_store) as made:
        yield made


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.failed:
        for open_mesh in rig.Mesh.open:
            report.sections.extend(open_mesh.log_tails())
    return report
