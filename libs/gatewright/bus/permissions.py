"""What each service's NATS user may publish and subscribe to. The user's name is the service's."""

from typing import NamedTuple

from gatewright.bus import subjects
from gatewright.model.registry.kind import GROUPS, Group
from gatewright.model.registry.rights import RIGHTS

SERVICES = tuple(RIGHTS)

_TOPICS = {"endpoints": ("endpoints", "gateways"), "schema": ("schema",), "installer": ("why",)}  # that each answers
# Every service reads `platform`, which lists the fleet.
READS: dict[str, tuple[Group, ...]] = {
    "installer": ("gateways", "platform", "olm", "operands"),
    "status": ("gateways", "platform", "olm"),
    "endpoints": ("gateways", "platform", "routes"),
    "console": GROUPS,
}


class Permissions(NamedTuple):
    publish: list[str]
    subscribe: list[str]
    allow_responses: bool  # may answer the requests that it receives


def permissions(service: str) -> Permissions:
    publish = [subjects.leases(service), _consume(subjects.LEASES, subjects.leases(service)), "$JS.FC.>"]
    publish += [f"$JS.API.STREAM.INFO.{stream}" for stream in subjects.STREAMS]
    subscribe = [f"{subjects.inbox_prefix(service)}.>"]
    for group in READS.get(service, ("platform",)):
        publish += [_consume(subjects.STATE, subjects.state(group)), subjects.resync(group)]

    for group in GROUPS:
        if service == f"watcher-{group}":
            publish += [subjects.state(group), subjects.purge(group)]
            subscribe += [subjects.resync(group), subjects.state("platform", kind="crd")]
    if service == "installer":
        # A stream's settings can copy messages to any subject, so only the most trusted service may set them.
        publish += [f"$JS.API.STREAM.{verb}.{stream}" for verb in ("CREATE", "UPDATE") for stream in subjects.STREAMS]
        publish += [subjects.ALL_REPORTS, subjects.history(), _consume(subjects.HISTORY, subjects.history())]
        publish += [f"$JS.API.STREAM.{verb}.{subjects.HISTORY}" for verb in ("PURGE", "MSG.DELETE")]
        publish += [f"$JS.API.STREAM.PURGE.{subjects.STATE}", subjects.purge(subjects.ANY)]
        subscribe.append(subjects.purge(subjects.ANY))
    if service in ("status", "console"):
        publish += [_consume(subjects.REPORTS, subjects.ALL_REPORTS), _consume(subjects.HISTORY, subjects.history())]
    subscribe += map(subjects.question, _TOPICS.get(service, ()))
    if service == "endpoints":
        publish += [subjects.gateways_report(), subjects.holders(), _consume(subjects.STATE, subjects.holders())]
        publish.append(subjects.purge(service))
    if service == "schema":
        publish.append(subjects.schema_changed())
    if service == "console":
        publish += [_consume(subjects.LEASES, subjects.leases())]
        publish += (subjects.question(topic) for topics in _TOPICS.values() for topic in topics)
        subscribe.append(subjects.schema_changed())
    return Permissions(publish, subscribe, service in _TOPICS)


def _consume(stream: str, subject: str) -> str:
    return f"$JS.API.CONSUMER.CREATE.{stream}.*.{subject}"
