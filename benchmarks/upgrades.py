"""What users feel, on the traffic suite's node: with Gatewright, and then with plain Helm on the same release.

`tests/traffic/run benchmark` runs it under pytest, whose fixtures make the node. The samples go to GATEWRIGHT_SAMPLES.
"""

import os
import time
from collections.abc import Callable
from pathlib import Path

import orjson

from benchmarks.contenders import WITH_TRAFFIC
from benchmarks.results import Results
from gatewright.model.objects import merge
from tests.deployment.chart import NAMESPACE
from tests.deployment.release import Release, is_ready
from tests.deployment.shell import until
from tests.rig import OPERAND_NAMESPACE, RELEASE
from tests.rig.objects import DEFAULT_CLASS
from tests.traffic import site, supplies
from tests.traffic.shops import HIDDEN, Shops, failed
from tests.traffic.stage import Stage

OLD, NEW = supplies.VERSIONS
MANY = 20  # 100 real proxies are more than a machine with two cores and 23 GB can run
REFUSALS = 3
WATCHED_SECONDS = 30  # of a bad plain upgrade, which nothing undoes
OURS, PLAIN = WITH_TRAFFIC, "plain Helm"

_DEFAULTS = {"soak": "30s", "batch": "25%"}


def test_upgrades(stage: Stage, build: Callable[[], Release]) -> None:
    results = Results(Path(os.environ["GATEWRIGHT_SAMPLES"]))
    stage.deploy(build())
    _first_request(stage, results)
    stage.release.wait_ready()
    shops = Shops(stage)
    try:
        _ours(shops, results)
        _plain(shops, results)
        results.end_turn()
        _among_many(shops, results)
    finally:
        results.end_turn()


def _first_request(stage: Stage, results: Results) -> None:
    began = time.monotonic()
    stage.make_class()
    first = stage.site("first")
    first.wait_serving()
    results.add("upgrades.first_request_s", OURS, time.monotonic() - began)
    first.delete()


def _drain(shops: Shops, results: Results, contender: str) -> None:
    """There is one node, so every proxy and istiod is on it. Their replacements may return to it."""
    proxies, istiod = shops.wait_settled(), shops.stage.wait_istiod(1)
    with shops.load(f"a drain with {contender}") as loads:
        shops.stage.evict([*proxies, *istiod])
        shops.stage.wait_istiod(1, without=istiod)
        for each in shops.sites:
            each.wait_settled(without=proxies)
    _count(results, "drain", contender, loads)


def _ours(shops: Shops, results: Results) -> None:
    with shops.load("a good upgrade") as loads:
        began = time.monotonic()
        shops.roll_out(version=NEW, **_DEFAULTS)
        results.add("upgrades.good_s", OURS, time.monotonic() - began)
        shops.wait_settled()
    _count(results, "good", OURS, loads)
    with shops.load("bad changes") as loads:
        for _ in range(REFUSALS):
            results.add("upgrades.refusal_s", OURS, _refusal(shops))
    _count(results, "bad", OURS, loads)
    _drain(shops, results, OURS)


def _refusal(shops: Shops) -> float:
    began = time.monotonic()
    shops.ask(HIDDEN)
    shops.reach("RollingBack", "Held", timeout=900)
    took = time.monotonic() - began
    shops.reach("Held")
    shops.roll_out()
    return took


def _among_many(shops: Shops, results: Results) -> None:
    api = shops.api
    one = {"horizontalPodAutoscaler": "spec: {minReplicas: 1}"}
    api.apply(site.manifest("v1", "ConfigMap", "one-pod", data=one))
    infrastructure = {"parametersRef": {"group": "", "kind": "ConfigMap", "name": "one-pod"}}
    more = [shops.stage.site(f"g{number}", infrastructure=infrastructure) for number in range(MANY - len(shops.sites))]

    def ready() -> int:
        return sum(map(is_ready, api.list("v1", "Pod", site.NAMESPACE)))

    until("every proxy", lambda: ready() == len(more) + 2 * len(shops.sites), timeout=900)
    results.add("upgrades.many_refusal_s", OURS, _refusal(shops))


def _plain(shops: Shops, results: Results) -> None:
    """With Gatewright stopped, and without its drain and budgets. The Gateways keep their two pods."""
    node, installer = shops.stage.node, ("scale", "-n", NAMESPACE, "deployment/gatewright-installer")
    node.kubectl(*installer, "--replicas=0")
    until("the installer to stop", lambda: not shops.stage.release.pods("=installer"))
    node.kubectl("delete", "poddisruptionbudgets", "--all", "-n", site.NAMESPACE)
    ours = orjson.loads(node.helm("get", "values", RELEASE, "-n", OPERAND_NAMESPACE, "-o", "json"))
    scaled = ours["gatewayClasses"][DEFAULT_CLASS]["horizontalPodAutoscaler"]
    values = ours | {"gatewayClasses": {DEFAULT_CLASS: {"horizontalPodAutoscaler": scaled}}}

    def upgrade(version: str, more: dict, *, rolls: bool = True) -> None:
        before = {each: each.pods() for each in shops.sites}
        chart, flags = supplies.chart_store() / version / "istiod", ("--values=-", "--wait", "--force-conflicts")
        node.helm(
            "upgrade", RELEASE, chart, "-n", OPERAND_NAMESPACE, *flags, stdin=orjson.dumps(merge(values, more)).decode()
        )
        for each, pods in before.items() if rolls else ():
            each.wait_settled(without=pods)

    upgrade(OLD, {})
    with shops.load("a good plain upgrade") as loads:
        began = time.monotonic()
        upgrade(NEW, {})
        results.add("upgrades.good_s", PLAIN, time.monotonic() - began)
    _count(results, "good", PLAIN, loads)
    _drain(shops, results, PLAIN)
    with shops.load("a bad plain upgrade") as loads:
        upgrade(NEW, HIDDEN, rolls=False)
        time.sleep(WATCHED_SECONDS)
    _count(results, "bad", PLAIN, loads)
    upgrade(NEW, ours)
    node.kubectl(*installer, "--replicas=1")
    shops.roll_out()


def _count(results: Results, kind: str, contender: str, loads: dict) -> None:
    results.add(f"upgrades.{kind}_lost", contender, failed(loads))
    results.add(f"upgrades.{kind}_sent", contender, sum(each.total for each in loads.values()))
