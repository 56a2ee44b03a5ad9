"""A run's results as Markdown."""

from collections.abc import Iterable, Sequence

from benchmarks.contenders import OURS
from benchmarks.results import Results, summary
from benchmarks.targets import TARGETS, View, verdict

# Title and unit, in the order shown. Writes and revisions are in the JSON for every scenario.
_FIGURES = {
    "upgrades.good_lost": ("A good upgrade of three Gateways: requests lost", ""),
    "upgrades.good_sent": ("... sent", ""),
    "upgrades.good_s": ("... its length", "s"),
    "upgrades.bad_lost": ("A change that hides their namespace: requests lost", ""),
    "upgrades.bad_sent": ("... sent", ""),
    "upgrades.refusal_s": ("... to the refusal", "s"),
    "upgrades.many_refusal_s": ("... the same among 20 Gateways", "s"),
    "upgrades.drain_lost": ("A drain of their node: requests lost", ""),
    "upgrades.drain_sent": ("... sent", ""),
    "upgrades.first_request_s": ("Class created, to the first served request", "s"),
    "deleted.ms": ("istiod deleted, to recreated", "ms"),
    "deleted.writes": ("... writes", ""),
    "gateways.none_ms": ("istiod deleted again and again, with no Gateway", "ms"),
    "gateways.none_cpu_ms": ("... processor time for each", "ms"),
    "gateways.many_ms": ("The same among 1,000 Gateways", "ms"),
    "gateways.many_cpu_ms": ("... processor time for each", "ms"),
    "edited.ms": ("Its image edited, to put back", "ms"),
    "edited.writes": ("... writes", ""),
    "install.ms": ("Class created, to `ControllerInstalled=True`", "ms"),
    "install.writes": ("... writes", ""),
    "install.revisions": ("... Helm revisions", ""),
    "proxy.ms": ("Proxy changed, to the mesh ConfigMap", "ms"),
    "proxy.writes": ("... writes", ""),
    "burst.ms": ("100 classes, to conditions on all", "ms"),
    "burst.writes": ("... writes", ""),
    "burst.revisions": ("... Helm revisions", ""),
    "thousand.ms": ("1,000 classes, to an answer on all", "ms"),
    "subscribe.ms": ("OLM: class to Subscription", "ms"),
    "approve.ms": ("OLM: plan ready, to approved", "ms"),
    "idle.cpu": ("Idle: share of a core", "%"),
    "idle.repair_ms": ("... istiod deleted after that minute, to recreated", "ms"),
    "restart.writes": ("Restart: writes", ""),
    "install.pss": ("Memory after an install (PSS)", "MiB"),
    "install.rss": ("... RSS", "MiB"),
    "crowd.pss": ("Memory in the crowded cluster (PSS)", "MiB"),
    "crowd.rss": ("... RSS", "MiB"),
    "crowd.schema_ms": ("... one of its 300 CRDs changed, to the new schema file", "ms"),
    "health.api_ms": ("1,000 Gateways and 10,000 routes: a changed status, to the API", "ms"),
    "health.condition_ms": ("... to `GatewaysReady`", "ms"),
    "health.why_ms": ("... `gatewright why`", "ms"),
    "health.kubectl_ms": ("... `kubectl get` of the routes", "ms"),
    "health.rss": ("... memory (RSS)", "MiB"),
    "inventory.bare_ms": ("10,000 routes: listing them bare", "ms"),
    "inventory.full_ms": ("... the watcher's first request, to a full inventory", "ms"),
    "inventory.start_ms": ("... the start of the process, to a full inventory", "ms"),
    "inventory.route_ms": ("... one route changed, to the inventory", "ms"),
    "inventory.gateway_ms": ("... the address of a Gateway with 1,000 routes changed", "ms"),
    "inventory.read_ms": ("... reading all of it through the API", "ms"),
    "inventory.rss": ("... memory (RSS)", "MiB"),
    "storm.per_second": ("Storm: changes a second", ""),
    "storm.backlog_ms": ("... last change, to all in the inventory", "ms"),
    "storm.repair_ms": ("... a repair meanwhile", "ms"),
    "fleet.one_ms": ("Repair in the only hosted cluster", "ms"),
    "fleet.clusters": ("Hosted clusters in the fleet", ""),
    "fleet.many_ms": ("... repair in one of them", "ms"),
    "fleet.each_join_ms": ("... joining, for each", "ms"),
    "fleet.each_join_cpu_ms": ("... processor time of that", "ms"),
    "fleet.each_cpu_ms": ("... idle, processor time in a second for each further cluster", "ms"),
    "fleet.each_pss": ("... memory for each further cluster, all services", "MiB"),
    "fleet.each_rss": ("... the same without NATS (RSS)", "MiB"),
    "fleet.each_own_cpu_ms": ("... idle processor time, without NATS", "ms"),
    "replicas.each_rss": ("With two replicas: memory in each, for each further cluster (RSS)", "MiB"),
    "replicas.each_own_cpu_ms": ("... idle processor time in each", "ms"),
}


def markdown(results: Results, names: Sequence[str]) -> str:
    shapes = [name for name in names if name in OURS]
    baseline = next((name for name in names if name not in OURS), "")
    on_the_node = list(results.samples.get("upgrades.good_lost", ()))
    parts = [_figures(results, each) for each in (on_the_node, names) if each]
    if floor := results.of("floor.ms", "floor"):
        parts.append(f"The floor, one bare write seen on a watch, is {summary(floor, 'ms')}.")
    if shapes:
        rows = [[t.work, t.goal, *(verdict(t, View(results, shape, baseline)) for shape in shapes)] for t in TARGETS]
        parts += [_table(["Work", "Target", *shapes], rows), _processes(results, shapes)]
    parts += [f"Failed: {failure}" for failure in results.failures]
    return "\n\n".join(parts)


def _figures(results: Results, names: Sequence[str]) -> str:
    rows = []
    for metric, (title, unit) in _FIGURES.items():
        columns = [results.of(metric, name) for name in names]
        if counts := [len(samples) for samples in columns if samples]:
            shown = ", ".join(map(str, counts if len(set(counts)) > 1 else counts[:1]))
            rows.append([title, shown, *(summary(samples, unit) for samples in columns)])
    return _table(["Median (range)", "Samples", *names], rows)


def _processes(results: Results, shapes: Sequence[str]) -> str:
    rows = [
        [metric.split(".")[1], *(summary(results.of(metric, shape), "MiB") for shape in shapes)]
        for metric in results.samples
        if metric.startswith("process.")
    ]
    return _table(["RSS after an install", *shapes], rows) if rows else ""


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))
