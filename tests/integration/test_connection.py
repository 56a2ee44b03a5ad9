"""The installer's connection to the API server is open and sound when a repair needs it."""

import asyncio
from functools import partial

import pytest

from gatewright.kube.client import Kube
from gatewright.kube.kubeconfig import local_access
from gatewright.model.tasks import first_of
from tests.rig import wait_for
from tests.rig.proxy import ApiProxy

PROBE = "GET /version"


@pytest.fixture
def proxy(module_cluster):
    with ApiProxy(module_cluster) as proxy:
        yield proxy


async def test_one_connection_is_kept_through_refusals_and_replaced_when_it_goes_silent(proxy):
    async def probes(more):
        wanted = proxy.requests.count(PROBE) + more
        await asyncio.to_thread(wait_for, lambda: proxy.requests.count(PROBE) >= wanted)

    async def meanwhile():
        refusal = proxy.refuse(403, times=2)
        await probes(5)
        assert (refusal.given, proxy.accepted) == (2, 1)
        proxy.silence()
        await probes(3)
        assert proxy.accepted == 2

    async with Kube(partial(local_access, kubeconfig=str(proxy.kubeconfig("installer"))), "test") as kube:
        await first_of(kube.transport.keep_connected(0.05), meanwhile())


def test_an_installer_with_nothing_to_do_connects(proxy, module_mesh):
    module_mesh.serve("installer", env={"KUBECONFIG": proxy.kubeconfig("installer")}, wait=False)
    wait_for(lambda: PROBE in proxy.requests)
