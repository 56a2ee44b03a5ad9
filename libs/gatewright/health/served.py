"""A proxy's served set: its listeners, host names, routes and backends, as Envoy itself tells them. Pure."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from gatewright.model.objects import Json, dig, list_at, parse_timestamp, text_at


class Route(NamedTuple):
    name: str
    backends: tuple[str, ...]


class Backend(NamedTuple):
    """The counts run from when the proxy learned of each endpoint."""

    endpoints: int  # those that the proxy would send requests to
    successes: int
    failures: int


class Validity(NamedTuple):
    """The names of a certificate, and when it is valid."""

    names: tuple[str, ...]
    begins: float
    ends: float


@dataclass(frozen=True)
class ServedSet:
    ports: frozenset[int]
    hosts: Mapping[tuple[int, str], tuple[Route, ...]]  # by port and host name, which may be a wildcard
    streams: Mapping[tuple[int, str], tuple[Route, ...]]  # TCP and TLS that is passed on, by port and server name
    backends: Mapping[str, Backend]
    rejections: int  # updates that the proxy has rejected since it started
    rejected_listeners: Mapping[str, str]  # those rejected in the latest update, each with the cause
    tls_chains: int = 0  # filter chains that end TLS, each with a certificate once that has arrived


def served_set(listeners: Json, routes: Json, clusters: Json, stats: Json, chains: Json) -> ServedSet:
    addresses = (dig(each, "local_address", "socket_address") for each in list_at(listeners, "listener_statuses"))
    hosts: dict[tuple[int, str], tuple[Route, ...]] = {}
    for key, found in _hosts(routes):
        hosts[key] = (*hosts.get(key, ()), *found)
    return ServedSet(
        ports=frozenset(each["port_value"] for each in addresses if dig(each, "port_value")),
        hosts=hosts,
        streams=dict(_streams(chains)),
        backends={each["name"]: _backend(each) for each in list_at(clusters, "cluster_statuses")},
        rejections=sum(each.get("value", 0) for each in list_at(stats, "stats")),
        rejected_listeners={
            text_at(each, "name"): details
            for each in list_at(chains, "configs")
            if (details := text_at(each, "error_state", "details"))
        },
        tls_chains=sum(
            "transport_socket" in chain
            for each in list_at(chains, "configs")
            for chain in list_at(each, "active_state", "listener", "filter_chains")
        ),
    )


def validities(certificates: Json) -> list[Validity]:
    """Reads the certificates that clients are shown. It skips the proxy's own, whose name is a SPIFFE URI."""
    return [
        Validity(
            tuple(name["dns"].lower() for name in list_at(each, "subject_alt_names") if "dns" in name),
            parse_timestamp(each["valid_from"]),
            parse_timestamp(each["expiration_time"]),
        )
        for entry in list_at(certificates, "certificates")
        for each in list_at(entry, "cert_chain")
        if not any(text_at(name, "uri").startswith("spiffe:") for name in list_at(each, "subject_alt_names"))
    ]


def _hosts(routes: Json) -> Iterator[tuple[tuple[int, str], list[Route]]]:
    """istiod names a route table `http.PORT`, or `https.PORT.` and more."""
    for table in (dig(each, "route_config", default={}) for each in list_at(routes, "configs")):
        port = "".join(text_at(table, "name").split(".")[1:2])
        for host in list_at(table, "virtual_hosts") if port.isdecimal() else ():
            found = [Route(text_at(each, "name"), _targets(each.get("route"))) for each in list_at(host, "routes")]
            yield from (((int(port), domain.lower()), found) for domain in list_at(host, "domains"))


def _streams(chains: Json) -> Iterator[tuple[tuple[int, str], tuple[Route, ...]]]:
    for listener in (dig(each, "active_state", "listener") for each in list_at(chains, "configs")):
        port = dig(listener, "address", "socket_address", "port_value")
        for chain in list_at(listener, "filter_chains"):
            for each in list_at(chain, "filters"):
                if text_at(each, "name") == "envoy.filters.network.tcp_proxy":
                    route = Route("", _targets(each.get("typed_config")))
                    names = list_at(chain, "filter_chain_match", "server_names") or ["*"]
                    yield from (((port, name.lower()), (route,)) for name in names)


def _targets(action: Json | None) -> tuple[str, ...]:
    weighted = (each["name"] for each in list_at(action, "weighted_clusters", "clusters"))
    return tuple(filter(None, (text_at(action, "cluster"), *weighted)))


def _backend(cluster: Json) -> Backend:
    usable = successes = failures = 0
    for host in list_at(cluster, "host_statuses"):
        health = dig(host, "health_status", default={})
        ejected = any(value is True for key, value in health.items() if key.startswith("failed_"))
        usable += not ejected and health.get("eds_health_status") in (None, "HEALTHY", "UNKNOWN", "DEGRADED")
        counts = {each.get("name"): int(each.get("value", 0)) for each in list_at(host, "stats")}
        successes += counts.get("rq_success", 0)
        failures += max(counts.get("rq_error", 0), counts.get("cx_connect_fail", 0))
    return Backend(usable, successes, failures)
