"""Good and bad changes, on three Gateways under load."""

import os
import re
import time

import pytest

from tests.deployment.chart import NAMESPACE as OWN_NAMESPACE
from tests.deployment.shell import until
from tests.rig import rollouts
from tests.rig.objects import DEFAULT_CLASS
from tests.traffic import supplies
from tests.traffic.changes import BAD, EXITING, log_level
from tests.traffic.istio import image_name
from tests.traffic.shops import HIDDEN, ROLLOUT, Shops, failed
from tests.traffic.stage import lives

OLD, NEW = supplies.VERSIONS
RUNS = int(os.environ.get("GATEWRIGHT_TEST_RUNS", "10"))


@pytest.fixture(scope="module")
def module_shops(stage, build):
    stage.deploy(build())
    stage.make_class(**ROLLOUT)
    stage.release.wait_ready()
    return Shops(stage)


@pytest.fixture
def shops(stage, module_shops):
    yield module_shops
    print(rollouts.state(stage.api))
    stage.backend.needed_header = ""
    module_shops.roll_out()
    until("nothing to be left", lambda: not rollouts.left_behind(stage.api))


@pytest.mark.parametrize("name", BAD)
def test_a_bad_change_costs_no_request_and_restarts_no_pod(stage, shops, name):
    values, cause = BAD[name]
    if "filter" in name and not supplies.programs():
        pytest.skip("Istio's own Envoy has that filter")
    before = shops.lives(), lives(stage.istiod_pods())
    with shops.load(name) as loads:
        began = time.monotonic()
        ready = shops.outcome(shops.ask(values))
        stage.note(f"{name}: held after {time.monotonic() - began:.0f} s. {ready['message']}")
    assert ready["reason"] == "UpgradeHeld" and cause in str(rollouts.state(stage.api)["findings"]), ready
    first = rollouts.state(stage.api)["findings"][0]["message"]
    assert first in ready["message"] and any(first in message for *_, message in stage.release.history())
    assert failed(loads) == 0, loads
    assert (shops.lives(), lives(stage.istiod_pods())) == before
    assert rollouts.left_behind(stage.api) == []
    (fresh := stage.site("fresh")).wait_serving()
    stage.api.delete(*fresh.route)
    stage.api.delete(*fresh.gateway)


def test_a_proxy_that_fails_only_with_traffic_touches_one_gateway_and_is_put_back(stage, shops):
    stage.backend.needed_header, before = "x-request-id", shops.lives()
    no_ids = {"meshConfig": {"defaultConfig": {"proxyHeaders": {"requestId": {"disabled": True}}}}}
    with shops.load("a proxy that fails only with traffic") as loads:
        ready = shops.outcome(shops.ask(no_ids, soak="30s"))
    assert (
        ready["reason"] == "UpgradeHeld" and "of the requests of Gateway apps/a to backend.apps:80" in ready["message"]
    )
    assert loads["a"].failed > 0 and loads["b"].failed == loads["c"].failed == 0, loads
    assert [shops.lives()[name] == before[name] for name in "bc"] == [True, True]
    shops.wait_settled()
    with shops.load("after it was put back") as loads:
        pass
    assert failed(loads) == 0, loads


def test_without_a_rehearsal_a_hidden_namespace_is_undone_unaided(stage, shops):
    before = shops.lives()
    with shops.load("a hidden namespace, not rehearsed") as loads:
        ready = shops.outcome(shops.ask(HIDDEN, rehearse=False))
    # Whichever proxies answer first are named.
    assert ready["reason"] == "UpgradeHeld" and re.search("Gateway apps/[abc] lost its listener", ready["message"])
    moments = [at for load in loads.values() for at, stream, _ in load.log if stream != "slow"]
    stage.note(f"a hidden namespace, not rehearsed: requests failed for {max(moments) - min(moments):.1f} s")
    with shops.load("after it was undone") as loads:
        pass
    assert failed(loads) == 0 and shops.lives() == before


def test_the_second_istiod_writes_nothing_and_a_shadow_gets_no_request(stage, shops):
    mark, counts = len(stage.node.audit()), {}

    def count_requests():
        for pod in stage.api.list("v1", "Pod", labels="gatewright.dev/role=shadow"):
            name = pod["metadata"]["name"]
            assert not any(c["status"] == "True" for c in pod["status"].get("conditions", []) if c["type"] == "Ready")
            log = stage.node.kubectl("logs", "-n", "apps", name, check=False).stdout
            counts[name] = counts.get(name, 0) + log.count('"GET /r')
        return rollouts.state(stage.api)["phase"] == "AwaitingApproval"

    with shops.load("a rehearsal that waits for its approval") as loads:
        generation = shops.ask({"meshConfig": {"connectTimeout": "7s"}}, approval="Manual")
        until("the approval to be awaited", count_requests)
        assert '"GET /r' in stage.node.kubectl("logs", "-n", "apps", "deployment/a-" + DEFAULT_CLASS)
        assert "AwaitingApproval" in stage.gatewright("rollout", "status")
        stage.gatewright("rollout", "approve")
        assert shops.outcome(generation)["status"] == "True"
    assert len(counts) == 3 and set(counts.values()) == {0} and failed(loads) == 0
    own = [call for call in stage.node.audit()[mark:] if "-rehearsal-" in call["user"].get("username", "")]
    written = {
        call["requestURI"]
        for call in own
        if call["verb"] not in ("get", "list", "watch") and call["responseStatus"]["code"] < 300
    }
    assert own and all(uri.endswith("reviews") for uri in written), written


def test_the_installer_is_killed_in_each_state_of_a_good_change(stage, shops):
    with shops.load("the installer killed in each state") as loads:
        generation = shops.ask(log_level("error") | {"pilot": {"podAnnotations": {"a": "b"}}}, approval="Manual")
        for phase in ("Rehearsing", "AwaitingApproval", "Pausing", "UpgradingIstiod", "MovingGateways"):
            shops.reach(phase)
            shops.kill_the_installer()
            if phase == "AwaitingApproval":
                stage.gatewright("rollout", "approve")
        stage.api.delete("v1", "Pod", OWN_NAMESPACE, "gatewright-nats-0")  # it has no volume
        assert shops.outcome(generation)["status"] == "True"
    assert failed(loads) == 0, loads
    assert all("error" in pod["spec"]["containers"][0]["args"] for pod in shops.wait_settled())


def test_the_installer_is_killed_on_the_way_back(stage, shops):
    shops.wait_settled()
    before = shops.lives()
    with shops.load("the installer killed on the way back") as loads:
        generation = shops.ask(EXITING)
        shops.reach("RollingBack")
        shops.kill_the_installer()
        assert shops.outcome(generation)["reason"] == "UpgradeHeld"
    assert failed(loads) == 0 and shops.lives() == before, loads


def test_abort_goes_back_while_gatewright_is_down(stage, shops):
    def scale(replicas):
        stage.node.kubectl("scale", "-n", OWN_NAMESPACE, "deployment/gatewright-installer", f"--replicas={replicas}")

    shops.wait_settled()
    before = shops.lives()
    with shops.load("an abort while Gatewright is down") as loads:
        generation = shops.ask(EXITING)
        shops.reach("MovingGateways")
        scale(0)
        until("the installer to go", lambda: not stage.release.pods("=installer"))
        assert len(rollouts.paused(stage.api)) == 3
        stage.gatewright("rollout", "abort")
        until("nothing to be left", lambda: not rollouts.left_behind(stage.api))
        scale(1)
        assert "aborted" in shops.outcome(generation)["message"]
    assert failed(loads) == 0 and shops.lives() == before, loads


@pytest.mark.parametrize("run", range(RUNS))
def test_a_good_upgrade_raises_no_alarm_while_routes_change(stage, shops, run):
    shops.roll_out(version=OLD, rehearse=False, soak="0s")
    with shops.load(f"upgrade {run + 1}") as loads, shops.changing_routes():
        began = time.monotonic()
        shops.roll_out(version=NEW)
        stage.note(f"upgrade {run + 1} took {time.monotonic() - began:.0f} s")
    serving = [pod for site in shops.sites for pod in site.pods() if "deletionTimestamp" not in pod["metadata"]]
    assert {pod["spec"]["containers"][0]["image"] for pod in serving} == {image_name("proxyv2", NEW)}
    assert failed(loads) == 0, loads


def test_no_service_was_ever_refused(stage, module_shops):
    assert stage.release.refused_calls() == set()
