"""What one served set has and another lacks, and how to say so. Pure."""

from collections import Counter
from collections.abc import Iterable, Iterator, Set

from gatewright.health.served import ServedSet, Validity
from gatewright.model.api.rollout import Item

OWN_PORTS = (15021, 15090)  # the proxy's health and metrics
_GRAVEST_FIRST = ("listener", "certificate", "backend", "endpoints", "route")


def items_of(served: ServedSet, certificates: Iterable[Validity] = ()) -> frozenset[Item]:
    """A proxy knows every Service of the cluster, so only the backends that a route leads to count."""
    items = {Item("listener", port) for port in served.ports if port not in OWN_PORTS}
    items |= {Item("certificate", 0, name) for each in certificates for name in each.names}
    for (port, host), routes in (*served.hosts.items(), *served.streams.items()):
        for route in routes if port in served.ports else ():
            items.add(Item("route", port, host, route.name))
            for name in filter(served.backends.__contains__, route.backends):
                items.add(Item("backend", port, host, name))
                items.update([Item("endpoints", port, host, name)] if served.backends[name].endpoints else ())
    return frozenset(items)


def lost(before: Set[Item], after: Set[Item]) -> frozenset[Item]:
    """The items that are gone. Another version may rename routes, so a host has lost one only if it has fewer."""
    had, has = (Counter(item[1:3] for item in each if item.kind == "route") for each in (before, after))
    return frozenset(item for item in before - after if item.kind != "route" or has[item[1:3]] < had[item[1:3]])


def sample(items: Set[Item], most: int) -> list[Item]:
    """Takes the listeners and an even sample of the rest, because a bad control plane breaks many items at once."""
    listeners = sorted(item for item in items if item.kind == "listener")
    rest = sorted(item for item in items if item.kind not in ("listener", "certificate"))
    return [*listeners[:most], *rest[:: len(rest) // most + 1]]


def tell(gateway: str, losses: Set[Item], after: Set[Item], verb: str) -> Iterator[tuple[str, str]]:
    """For each host, a subject and a sentence with its gravest loss. `verb` is "would lose" or "lost"."""
    routed = {item[1:3] for item in after if item.kind == "route"}
    by_host: dict[tuple[int, str], list[Item]] = {}
    for item in sorted(losses, key=lambda item: (_GRAVEST_FIRST.index(item.kind), item)):
        by_host.setdefault((item.port, item.host), []).append(item)
    ports_with_hosts = {port for port, host in by_host if host}
    closed = any(item.kind == "listener" for item in losses)  # a lost listener explains lost certificates
    for (port, host), (item, *_) in sorted(by_host.items()):
        who = f"{'every host' if host == '*' else host} on Gateway {gateway}" if host else f"Gateway {gateway}"
        if (item.kind == "listener" and port in ports_with_hosts) or (item.kind == "certificate" and closed):
            continue
        if item.kind == "certificate":
            what = "its certificate"
        elif Item("listener", port) not in after:
            what = f"its listener on port {port}"
        elif (port, host) not in routed:
            what = f"all its routes on port {port}"
        elif item.kind == "route":
            what = f"its route {item.name} on port {port}"
        else:
            what = (
                f"{'the endpoints of ' * (item.kind == 'endpoints')}its backend {address_of(item.name)} on port {port}"
            )
        yield f"{host}:{port}", f"{who} {verb} {what}"


def address_of(cluster: str) -> str:
    """istiod names a cluster `outbound|PORT|SUBSET|HOST`."""
    parts = cluster.split("|")
    return f"{parts[3].partition('.svc.')[0]}:{parts[1]}" if len(parts) == 4 else cluster
