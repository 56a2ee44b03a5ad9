"""The targets, and whether a run met them. Times and sizes are judged by their median, counts by their worst run."""

import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.contenders import ONE_PROCESS, OURS, SEPARATE, WITH_TRAFFIC
from benchmarks.results import Results, number
from gatewright.model.settings import Settings

MAX_CLASSES: int = Settings.model_fields["max_classes"].default


class NotMeasuredError(Exception):
    pass


@dataclass(frozen=True)
class View:
    """The results as one of our shapes sees them. `baseline` is the peer that the targets refer to."""

    results: Results
    shape: str
    baseline: str

    def samples(self, metric: str, of: str | None = None) -> list[float]:
        if found := self.results.of(metric, self.shape if of is None else of):
            return found
        raise NotMeasuredError

    def median(self, metric: str, of: str | None = None) -> float:
        return statistics.median(self.samples(metric, of))


# Gives the result in words, and whether the target is met.
Check = Callable[[View], tuple[str, bool]]


@dataclass(frozen=True)
class Target:
    work: str
    goal: str
    check: Check
    shapes: tuple[str, ...] = OURS


def faster(work: str, metric: str, factor: float) -> Target:
    def check(view: View) -> tuple[str, bool]:
        ratio = view.median(metric, view.baseline) / view.median(metric)
        return f"{ratio:.2f} times", ratio >= factor

    return Target(work, f"{factor:g} times faster than the peer" if factor > 1 else "no slower than the peer", check)


def within(work: str, goal: str, metric: str, factor: float, other: Callable[[View], float]) -> Target:
    def check(view: View) -> tuple[str, bool]:
        ratio = view.median(metric) / other(view)
        return f"{ratio:.2f} times", ratio <= factor

    return Target(work, f"within {factor:g} times {goal}", check)


def _crowded_memory(view: View) -> tuple[str, bool]:
    pss, rss = (view.median(of) / view.median(of, view.baseline) for of in ("crowd.pss", "crowd.rss"))
    return f"{pss:.0%} (by RSS, {rss:.0%})", max(pss, rss) < 1


def count(work: str, goal: str, metric: str, most: int) -> Target:
    return Target(work, goal, lambda view: (number(worst := max(view.samples(metric))), worst <= most))


def under(work: str, goal: str, metric: str, limit: float, unit: str, shapes: tuple[str, ...] = OURS) -> Target:
    def check(view: View) -> tuple[str, bool]:
        return f"{number(view.median(metric))} {unit}", view.median(metric) < limit

    return Target(work, goal, check, shapes)


def _thousand(view: View) -> tuple[str, bool]:
    if unanswered := max(view.samples("thousand.unanswered")):
        return f"{number(unanswered)} classes with no clear answer", False
    if refused := view.median("thousand.refused"):
        installed = view.samples("thousand.installed")
        return f"{number(max(installed))} installed, {number(refused)} refused", set(installed) == {MAX_CLASSES}
    ratio = (view.median("thousand.ms") / 1000) / (view.median("burst.ms") / 100)
    return f"{ratio:.2f} times the cost per class", ratio <= 1


def _repair(work: str, scenario: str) -> list[Target]:
    return [
        faster(work, f"{scenario}.ms", 20),
        count(work, "1 write to the object", f"{scenario}.object_writes", 1),
    ]


def _olm(work: str, metric: str) -> Target:
    return within(work, "the peer", metric, 1.5, lambda view: view.median(metric, view.baseline))


def _idle_fleet(view: View) -> tuple[str, bool]:
    percent = view.median("fleet.each_cpu_ms") / 10
    return f"{percent:.2f} %", percent <= 0.2


def _slow_repairs(view: View) -> tuple[str, bool]:
    times = sorted(view.samples("fleet.many_ms"))
    ratio = times[math.ceil(0.95 * len(times)) - 1] / view.median("fleet.one_ms")
    return f"{ratio:.2f} times", ratio <= 3


def _of_one_replica(what: str, measure: str) -> Target:
    """By the replica that grows more. Its standby copies count too, since they cannot be told apart from outside."""

    def check(view: View) -> tuple[str, bool]:
        share = max(view.samples(f"replicas.{measure}")) / view.median(f"fleet.{measure}")
        return f"{share:.0%}", share <= 0.6

    return Target(f"Two replicas: {what}", "each grows by at most 60% of what one does", check)


def _none_lost(work: str, scenario: str) -> Target:
    def check(view: View) -> tuple[str, bool]:
        lost = sum(view.samples(f"upgrades.{scenario}_lost", WITH_TRAFFIC))
        return number(lost), not lost

    return Target(work, "no request lost", check, (SEPARATE,))


def _refusal(view: View) -> tuple[str, bool]:
    seconds = view.median("upgrades.refusal_s", WITH_TRAFFIC)
    return f"{number(seconds)} s", seconds < 20


TARGETS = (
    _none_lost("A good upgrade", "good"),
    _none_lost("A bad change", "bad"),
    Target("A bad change", "refused within 20 s", _refusal, (SEPARATE,)),
    _none_lost("A node drain", "drain"),
    *_repair("Repair of a deleted object", "deleted"),
    *_repair("Repair of an edited object", "edited"),
    faster("Fresh install, with CRDs", "install.ms", 1),
    count("Fresh install, with CRDs", "1 revision", "install.revisions", 1),
    faster("Proxy change to the mesh ConfigMap", "proxy.ms", 2),
    faster("100 classes at once", "burst.ms", 2),
    count("100 classes at once", "at most 2 revisions", "burst.revisions", 2),
    Target("1,000 classes at once", f"no more per class, or refused past {MAX_CLASSES}", _thousand),
    _olm("OLM: subscribe", "subscribe.ms"),
    _olm("OLM: approve", "approve.ms"),
    count("Idle", "0 writes", "idle.writes", 0),
    under("Idle", "under 1.5% of a core, with NATS", "idle.cpu", 1.5, "%", (ONE_PROCESS,)),
    count("Restart", "0 writes", "restart.writes", 0),
    Target("Memory in the crowded cluster", "under the peer's, with NATS", _crowded_memory, (ONE_PROCESS,)),
    under("Memory of the largest watcher", "under 120 MiB", "watcher.rss", 120, "MiB", (SEPARATE,)),
    count("5,000 changes", "none lost", "storm.lost", 0),
    under("5,000 changes", "backlog gone within 1 s", "storm.backlog_ms", 1000, "ms"),
    under("5,000 changes", "a repair meanwhile under 200 ms", "storm.repair_ms", 200, "ms"),
    within(
        "Repair among 1,000 Gateways",
        "none's time",
        "gateways.many_ms",
        1.2,
        lambda view: view.median("gateways.none_ms"),
    ),
    within(
        "Repair among 1,000 Gateways",
        "none's processor time",
        "gateways.many_cpu_ms",
        1.2,
        lambda view: view.median("gateways.none_cpu_ms"),
    ),
    under("A changed status among 1,000 Gateways", "shows within 1 s", "health.condition_ms", 1000, "ms"),
    within(
        "`why` among 10,000 routes",
        "kubectl's time",
        "health.why_ms",
        1.5,
        lambda view: view.median("health.kubectl_ms"),
    ),
    within(
        "10,000 routes to a full inventory",
        "the bare listing",
        "inventory.full_ms",
        1.5,
        lambda view: view.median("inventory.bare_ms"),
    ),
    count("1,000 steady Gateways", "0 writes", "health.writes", 0),
    under("Joining a fleet", "0.7 s for each cluster", "fleet.each_join_ms", 700, "ms"),
    Target("An idle fleet", "0.2% of a core for each cluster", _idle_fleet),
    under("Memory of a fleet", "5 MiB for each further cluster", "fleet.each_pss", 5, "MiB"),
    within("Repair in a fleet", "one cluster's", "fleet.many_ms", 1.5, lambda view: view.median("fleet.one_ms")),
    Target("Repair in a fleet", "95th percentile within 3 times one cluster's median", _slow_repairs),
    _of_one_replica("memory", "each_rss"),
    _of_one_replica("idle processor time", "each_own_cpu_ms"),
)


def verdict(target: Target, view: View) -> str:
    if view.shape not in target.shapes:
        return ""
    try:
        result, met = target.check(view)
    except NotMeasuredError:
        return "not measured"
    return f"{result}: {'met' if met else '**missed**'}"
