import pytest

from tests.olm.admin import VERSIONS, wait_ready
from tests.olm.real import RealOlm
from tests.rig import wait_for
from tests.rig.olm import csv_name


@pytest.fixture
def real(cluster, tmp_path):
    with RealOlm(cluster, tmp_path) as started:
        yield started


@pytest.fixture
def installed(real, mesh):
    """3.4.1 runs, and the plan for 3.4.2 waits."""
    real.publish(VERSIONS)
    mesh.serve(mode="olm")
    real.cluster.make_class()
    real.wait_running("3.4.1")
    wait_ready(real)
    wait_for(lambda: (csv_name("3.4.2"), False) in real.plans(), explain=real.describe)
    return real
