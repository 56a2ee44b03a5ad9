"""What a class's overlay would take from a Gateway's Service, which can neither be shadowed nor paused. Pure."""

from collections.abc import Iterator

from gatewright.health.losses import OWN_PORTS
from gatewright.installer.rollout.inputs import ServiceChange
from gatewright.installer.rollout.members import Member
from gatewright.installer.rollout.turn import Turn
from gatewright.model.api.rollout import Finding
from gatewright.model.objects import Json, dig, labels_of, list_at

_REACH = {"NodePort": 1, "LoadBalancer": 2}


def service_losses(turn: Turn) -> list[Finding] | None:
    """None until the Services have been read."""
    turn.questions.overlays = tuple(each for each in turn.change.overlays if each.key == "service")
    if not turn.questions.overlays:
        return []
    if (changes := turn.inputs.service_changes) is None:
        return None
    return [
        finding
        for member in turn.members
        for change in changes.get(member.place, ())
        for what in (_lost(member, change) if member.serves else ())
        for finding in turn.finding(member, what, f"the Service of Gateway {member.place} would lose {what}")
    ]


def _lost(member: Member, change: ServiceChange) -> Iterator[str]:
    before, after = change.before["spec"], change.after["spec"]
    # Paused pods keep their labels, so one that the same change gives to new pods comes too late.
    if _selects_any(before, member) and not _selects_any(after, member):
        yield "all its endpoints, since its selector matches no running pod"
    if _REACH.get(after.get("type"), 0) < _REACH.get(before.get("type"), 0):
        yield "its load balancer" if before["type"] == "LoadBalancer" else "its node ports"
    addresses = [each["ip"] for each in list_at(change.before, "status", "loadBalancer", "ingress") if "ip" in each]
    if (asked := after.get("loadBalancerIP")) != before.get("loadBalancerIP") and asked not in addresses:
        yield from (f"its address {each}" for each in addresses)
    yield from (
        f"its address {each}" for each in list_at(before, "externalIPs") if each not in list_at(after, "externalIPs")
    )
    kept = _ports(after)
    for key, port in _ports(before).items():
        if key not in kept:
            yield f"its port {port['port']}"
        elif port.get("nodePort") and kept[key].get("nodePort") not in (None, 0, port["nodePort"]):
            yield f"its node port {port['nodePort']}"


def _selects_any(spec: Json, member: Member) -> bool:
    selector = dig(spec, "selector", default={}).items()
    return bool(selector) and any(selector <= labels_of(pod).items() for pod in member.ready)


def _ports(spec: Json) -> dict[tuple[int, str], Json]:
    ports = (each for each in list_at(spec, "ports") if each["port"] not in OWN_PORTS)
    return {(each["port"], each.get("protocol", "TCP")): each for each in ports}
