"""The chart on a node whose pods and Services have only IPv6 addresses."""

from ipaddress import ip_address
from pathlib import Path

import pytest

from gatewright.model.registry.rights import RIGHTS
from gatewright.sandbox.crds import install_crds
from tests.deployment import images
from tests.deployment.chart import NAMESPACE
from tests.deployment.node import IPV6, Node
from tests.deployment.release import PILOTS, Release
from tests.deployment.shell import run
from tests.deployment.supplies import ROOT
from tests.rig import crds


@pytest.fixture(scope="module")
def _ipv6(scratch):
    if not Path("/proc/net/if_inet6").exists():
        pytest.skip("this kernel has no IPv6")
    if (tried := run("ip6tables", "--table", "nat", "--list", check=False)).returncode:
        pytest.skip(f"this kernel cannot translate IPv6 addresses, which Services need: {tried.stderr}")


@pytest.fixture
def release(request, _ipv6, scratch, image):
    node, nats = Node(scratch / "node6", IPV6), images.server("nats-server")
    try:
        node.start()
        node.load(image, nats, *map(images.istiod_stand_in, PILOTS))
        install_crds(node.api, crds.load("gateway-api"))
        node.kubectl("create", "namespace", NAMESPACE)
        failures, release = request.session.testsfailed, Release(node, image, nats)
        yield release
        if request.session.testsfailed > failures:
            release.show()
    finally:
        node.stop()


def test_with_only_ipv6_every_probe_passes_and_a_class_gets_its_release(release):
    release.deploy()
    assert release.helm("test", "gatewright", "--logs").count("is ready") == len(RIGHTS)
    release.node.kubectl("apply", "-f", ROOT / "deploy/sample-class.yaml")
    release.wait_ready()
    assert len(release.istiod_pods()) == 1
    release.check_repairs()
    assert "Installed" in [reason for _, reason, _ in release.history()]

    pods, services = release.pods(), release.api.list("v1", "Service")
    assert {pod["status"]["containerStatuses"][0]["restartCount"] for pod in pods} == {0}
    addresses = [each["ip"] for pod in pods for each in pod["status"]["podIPs"]]
    addresses += [address for each in services for address in each["spec"]["clusterIPs"] if address != "None"]
    assert {ip_address(each).version for each in addresses} == {6}
