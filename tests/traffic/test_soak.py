"""Good and bad changes in turn for a long time, under load, while routes change and Gatewright's own parts fail."""

import itertools
import os
import random
import time

import pytest

from tests.deployment.chart import NAMESPACE as OWN_NAMESPACE
from tests.deployment.shell import until
from tests.rig import rollouts
from tests.traffic.changes import BAD
from tests.traffic.istio import image_name
from tests.traffic.shops import ROLLOUT, Shops, failed
from tests.traffic.supplies import VERSIONS

pytestmark = pytest.mark.soak

MINUTES = 20
SEED = int(os.environ.get("GATEWRIGHT_TEST_SEED", "1"))


def upgrade(shops, fault, dice):
    [version] = set(VERSIONS) - {shops.version}
    generation = shops.ask(version=version)
    shops.reach("Rehearsing", "Pausing", "UpgradingIstiod", "MovingGateways")
    time.sleep(dice.uniform(0, 20))  # so that the fault meets any phase
    fault(shops)
    assert (ready := shops.outcome(generation))["status"] == "True", ready
    serving = [pod for site in shops.sites for pod in site.pods() if "deletionTimestamp" not in pod["metadata"]]
    assert {pod["spec"]["containers"][0]["image"] for pod in serving} == {image_name("proxyv2", version)}


def bad_change(shops, fault, dice):
    shops.wait_settled()
    name = dice.choice([each for each in BAD if "filter" not in each])  # Istio's own Envoy has that filter
    (values, cause), before = BAD[name], shops.lives()
    generation = shops.ask(values)
    time.sleep(dice.uniform(0, 8))
    fault(shops)
    ready = shops.outcome(generation)
    assert ready["reason"] == "UpgradeHeld" and cause in str(rollouts.state(shops.api)["findings"]), (name, ready)
    assert shops.lives() == before, name
    shops.roll_out()


def no_fault(shops):
    pass


def wipe_nats(shops):
    shops.api.delete("v1", "Pod", OWN_NAMESPACE, "gatewright-nats-0")  # it has no volume


def delete_the_watchers(shops):
    for pod in shops.api.list("v1", "Pod", OWN_NAMESPACE):
        if "watcher" in pod["metadata"]["name"]:
            shops.api.delete("v1", "Pod", OWN_NAMESPACE, pod["metadata"]["name"])


def test_no_request_is_lost_and_nothing_is_left_behind(stage, build):
    stage.deploy(build())
    stage.make_class(**ROLLOUT)
    stage.release.wait_ready()
    shops, dice = Shops(stage), random.Random(SEED)
    faults = itertools.cycle([Shops.kill_the_installer, wipe_nats, no_fault, delete_the_watchers, no_fault])
    end = time.monotonic() + 60 * MINUTES
    for change in itertools.takewhile(lambda _: time.monotonic() < end, itertools.cycle([upgrade, bad_change])):
        fault = next(faults)
        with shops.load(f"soak, {change.__name__} with {fault.__name__}") as loads, shops.changing_routes():
            change(shops, fault, dice)
            until("nothing to be left", lambda: not rollouts.left_behind(stage.api))
        assert failed(loads) == 0, loads
    assert stage.release.refused_calls() == set()
