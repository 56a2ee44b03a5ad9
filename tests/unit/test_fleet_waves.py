"""Which clusters a Fleet's template reaches, and when."""

import random

import pytest

from gatewright.model.api.inheritance import effective
from gatewright.model.api.installation import spec_of
from gatewright.model.registry.kinds import INSTALLATION
from tests.unit.fleet_model import BAD, World, wave
from tests.unit.world import assert_golden

NAMES = ("dev-1", "dev-2", "dev-3", "prod-1", "prod-2", "other-1")


def settled(dev=None, prod=None, **spec):
    """Every cluster runs v1.30.1, and then the waves are as given."""
    world = World(*NAMES)
    world.run()
    world.fleet["spec"] |= {"waves": [wave("dev", **dev or {}), wave("prod", **prod or {})], **spec}
    assert world.run() == [] and world.reason == "UpToDate"
    return world


def test_what_an_admin_is_told_along_the_way():
    world, told = settled({"maxConcurrency": 2, "soak": "10m"}, {"approval": "Manual"}), {}
    world.ask(BAD)
    world.step()
    told["begun"] = world.picture()
    for name in ("dev-1", "dev-2"):
        world.finish(name)
    world.run()
    told["refused"] = world.picture()
    world.abort()
    world.step()
    told["going back"] = world.picture()
    world.finish("dev-1"), world.finish("dev-2"), world.run()
    told["back"] = world.picture()
    world.ask("v1.30.3")
    assert world.run() == [["dev-1", "dev-2"], ["dev-3"]]
    told["soaking"] = world.picture()
    world.now += 599
    assert (world.run(), world.reason) == ([], "Soaking")
    world.now += 1
    assert world.run() == []
    told["soaked"] = world.picture()
    world.approve("prod")
    world.fleet["spec"]["paused"] = True
    assert world.run() == []
    told["paused"] = world.picture()
    world.fleet["spec"]["paused"] = False
    assert world.run() == [["prod-1"], ["prod-2"], ["other-1"]]
    told["done"] = world.picture()
    assert_golden("fleets", told)


def test_a_ready_status_from_before_the_template_is_no_success_and_a_time_out_is_a_failure():
    world = settled({"progressDeadline": "5m"})
    world.ask("v1.30.3")
    assert world.step() == ["dev-1"]
    assert (world.step(), world.reason) == ([], "RollingOut")
    world.report("dev-1", "Applying")
    assert (world.step(), world.reason) == ([], "RollingOut")
    world.report("dev-1", "Rehearsing")
    world.now += 300
    assert (world.step(), world.reason) == ([], "Halted")
    world.finish("dev-1")
    assert world.step() == ["dev-2"]


@pytest.mark.parametrize(("budget", "reached"), [(0, 0), (1, 5), ("16%", 0), ("17%", 5)])
def test_an_unreachable_cluster_is_not_given_the_template_and_uses_the_budget(budget, reached):
    world = settled(maxFailures=budget)
    world.report("dev-2", "ClusterUnreachable")
    world.ask("v1.30.3")
    assert len(world.run()) == reached and world.version("dev-2") == "v1.30.1"
    assert (world.reason, world.fleet["status"]["failed"]) == ("ClustersFailed" if reached else "Halted", 1)
    world.report("dev-2", "Ready")
    assert ["dev-2"] in world.run() and world.reason == "UpToDate"


def test_gateways_that_go_down_in_the_soak_stop_the_rollout_unless_they_were_down_before():
    world = settled({"soak": "1m", "maxConcurrency": "100%"})
    world.report("dev-1", "Ready", gateways="GatewaysDown")
    world.ask("v1.30.3")
    world.run()
    world.report("dev-1", "Ready", gateways="GatewaysDown")
    assert (world.step(), world.reason) == ([], "Soaking")
    world.report("dev-2", "Ready", gateways="GatewaysDown")
    world.now += 120
    assert (world.step(), world.reason) == ([], "Halted")
    world.report("dev-2", "Ready")
    assert (world.step(), world.reason) == ([], "Soaking")


def test_an_alias_is_resolved_once_for_a_rollout_and_followed_by_the_next():
    world = settled(prod={"approval": "Manual"})
    world.store.append("v1.30.3")
    world.ask("v1.30-latest")
    world.run()
    world.store.append("v1.30.4")
    world.approve("prod")
    while (given := world.step()) and not world.fleet["status"]["rollout"].get("ended"):
        world.finish(*given)
    assert set(map(world.version, NAMES)) == {"v1.30.3"}
    world.run()
    assert (world.version("dev-1"), world.version("prod-1"), world.reason) == ("v1.30.4", "v1.30.3", "AwaitingApproval")
    world.ask("v1.35-latest")
    assert (world.run(), world.reason) == ([], "VersionUnavailable")


def test_a_replica_with_an_older_store_moves_no_cluster_back():
    world = settled()
    world.store.append("v1.30.3")
    world.ask("v1.30-latest")
    world.run()
    world.store.pop()
    assert (world.run(), world.reason) == ([], "UpToDate")


def test_a_second_change_starts_at_the_first_wave_and_needs_its_own_approval():
    world = settled(prod={"approval": "Manual"})
    world.ask("v1.30.3")
    world.run()
    world.approve("prod")
    assert world.step() == ["prod-1"]
    for version in ("v1.30.4", "v1.30.3"):
        world.ask(version)
        assert world.run() == [["dev-1"], ["dev-2"], ["dev-3"]] and world.reason == "AwaitingApproval"
    assert world.version("prod-2") == "v1.30.1"


def test_going_back_touches_only_those_that_had_left_and_the_failed_one_first():
    world = settled({"soak": "1h"}, {"approval": "Manual", "soak": "1h"})
    world.ask("v1.30.3")
    world.finish(*world.step())
    world.report(*world.step(), "UpgradeHeld")
    world.ask("v1.30.1")
    assert world.run() == [["dev-2"], ["dev-1"]]
    world.now += 3600
    assert (world.run(), world.reason) == ([], "UpToDate")


def test_an_abort_goes_back_past_a_pause_and_a_lost_cluster_and_a_retry_goes_forward_again():
    world = settled(prod={"soak": "1h"})
    world.ask("v1.30.3")
    world.run()
    world.report("dev-1", "ClusterUnreachable")
    world.fleet["spec"]["paused"] = True
    world.abort()
    assert world.run() == [["dev-2"], ["dev-3"], ["prod-1"], ["prod-2"]] and world.reason == "Aborted"
    world.report("dev-1", "Ready")
    assert world.run() == [["dev-1"]] and set(map(world.version, NAMES)) == {"v1.30.1"}
    world.fleet["spec"]["paused"] = False
    world.retry()
    assert world.step() == ["dev-1"] and world.version("dev-1") == "v1.30.3"


def test_a_retry_is_one_more_attempt():
    world = settled()
    world.ask(BAD)
    world.run()
    world.retry()
    assert (world.run(), world.reason) == ([["dev-1"]], "Halted")


def test_a_new_cluster_gets_the_last_good_template_at_once_and_never_a_failing_one():
    world = settled()
    world.ask(BAD)
    world.run()
    world.join("prod-3", version=None)
    world.report("prod-3", "ClusterUnreachable")
    assert world.run() == [["prod-3"]] and world.version("prod-3") == "v1.30.1"


def test_running_clusters_that_join_later_go_through_the_waves_and_their_approval():
    world = settled(prod={"approval": "Manual"})
    world.approve("prod")
    world.join("prod-3"), world.join("dev-4")
    assert (world.run(), world.reason) == ([["dev-4"]], "AwaitingApproval")
    world.approve("prod")
    assert (world.run(), world.reason) == ([["prod-3"]], "UpToDate")


def test_a_cluster_that_leaves_keeps_its_template_and_one_that_changes_its_wave_follows_that():
    world = settled(prod={"approval": "Manual"}, selector={"matchExpressions": [{"key": "env", "operator": "Exists"}]})
    world.ask("v1.30.3")
    world.report(*world.step(), "UpgradeHeld")
    world.clusters["dev-1"]["metadata"]["labels"] = {}
    world.clusters["prod-2"]["metadata"]["labels"] = {"env": "dev"}
    world.clusters["dev-3"]["metadata"]["labels"] = {"env": "prod"}
    assert world.run() == [["dev-2"], ["prod-2"]]
    assert (world.version("dev-1"), world.fleet["status"]["total"]) == ("v1.30.3", 5)


def test_the_older_fleet_wins_both_say_so_and_deleting_it_changes_nothing():
    world = settled(selector={"matchLabels": {"env": "dev"}})
    younger = world.add_fleet("all", template={"version": "v1.30.3"})
    assert world.run() == [["other-1"], ["prod-1"], ["prod-2"]]
    assert "Fleet all also selects dev-1, dev-2, dev-3" in world.said["shops"]["Overlapping"].message
    assert "older Fleet shops also selects dev-1, dev-2, dev-3" in world.said["all"]["Overlapping"].message

    world.fleet["spec"]["selector"] = {"matchLabels": {"no key": "x"}}
    assert (world.run(), world.reason) == ([], "InvalidSpec")
    del world.fleets["shops"]
    assert world.run() == [] and "is deleted" in world.said["all"]["Overlapping"].message
    younger["spec"]["template"] = {"version": "v1.30.4"}
    assert len(world.run()) == 6 and "Overlapping" not in world.said["all"]


@pytest.mark.parametrize("seed", range(25))
def test_whatever_happens_a_bad_template_stays_in_the_first_wave_and_a_good_one_arrives(seed):
    chance, at_once = random.Random(seed), 1 + seed % 3
    world = settled({"maxConcurrency": at_once, "soak": "1m"}, {"approval": "Manual"})
    approved = set()
    for _ in range(120):
        name, status = chance.choice(NAMES), world.fleet["status"]
        match chance.randrange(12):
            case 0:
                world.ask(chance.choice(["v1.30.1", BAD, "v1.30.3"]))
            case 1:
                world.approve("prod")
                approved.add(status["rollout"]["id"])
            case 2:
                world.now += chance.choice([30, 4000])
            case 3:
                world.report(name, chance.choice(["ClusterUnreachable", "Rehearsing"]))
            case 4:
                chance.choice([world.abort, world.retry])()
            case _:
                world.finish(name)
        given = world.step()
        rollout = world.fleet["status"]["rollout"]
        assert len({each.partition("-")[0] for each in given}) <= 1 and len(given) <= at_once
        assert all(world.version(each) != BAD for each in NAMES[3:])
        if any(each.startswith("prod") for each in given):
            assert rollout["id"] in approved or rollout.get("aborted")

    world.ask("v1.30.4")
    for _ in range(3):
        for name in NAMES:
            world.finish(name)
        world.run()
        world.now += 60
        world.approve("prod")
    assert set(map(world.version, NAMES)) == {"v1.30.4"} and world.reason == "UpToDate"


def test_an_installations_own_field_beats_the_template_and_its_values_stay_off_the_bus():
    template = {"version": "v1.30.3", "suspend": True, "values": {"pilot": {"a": "s3cret", "b": [1], "c": 1}}}
    own = {"version": "v1.30.3", "values": {"pilot": {"b": [2], "c": None}}}
    stored = INSTALLATION.ref("edge").stub() | {"spec": own | {"inherited": {"fleet": "shops", "spec": template}}}
    assert spec_of(stored).values == {"pilot": {"a": "s3cret", "b": [2], "c": None}}
    assert effective(effective(stored)) == effective(stored)
    assert {each["field"]: each["source"] for each in effective(stored)["spec"]["inherited"]["sources"]} == {
        "suspend": "Fleet shops",
        "values.pilot.a": "Fleet shops",
        "values.pilot.b": "Installation",
        "values.pilot.c": "Installation",
        "version": "Installation",
    }
    assert INSTALLATION.normalize(stored, "v1")["spec"] == {"suspend": True, "inherited": {"fleet": "shops"}}
