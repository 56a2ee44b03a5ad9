"""Turns the fleet's state into what people read: how each cluster is, and the health of the services."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator

from gatewright.bus.permissions import SERVICES
from gatewright.console.shapes import (
    Blocker,
    ClassView,
    ClusterDetail,
    ClusterState,
    ClusterSummary,
    ConditionView,
    OperandView,
    Replica,
    ServiceView,
    WatchView,
)
from gatewright.console.state import OPERANDS, SHOWN, FleetState
from gatewright.model.api.inheritance import fleet_of
from gatewright.model.conditions import (
    CRDS_READY,
    DEFAULTS_APPLIED,
    OTHER_CONTROLLER,
    OVERRIDES_APPLIED,
    READY,
    UNDER_WAY,
    Condition,
)
from gatewright.model.messages.reports import Report
from gatewright.model.messages.snapshot import Snapshot
from gatewright.model.names import Names
from gatewright.model.objects import Json, dig, is_deleting, name_of
from gatewright.model.registry import kinds
from gatewright.model.registry.kind import Kind

_CLOCK_SLACK_SECONDS = 2
_NOTHING_TO_DO = "NoGatewayClass"
_OWNERS = {
    "ManagedByCIO": "Gatewright",
    "ManagedByOLM": "OLM",
    "ManagedByThirdParty": "third party",
    "Abandoned": "nobody",
}
_WARN_WHEN_FALSE = (CRDS_READY, OVERRIDES_APPLIED, DEFAULTS_APPLIED, "Accepted", "CredentialsValid")


def services(state: FleetState) -> list[ServiceView]:
    replicas: dict[str, list[Replica]] = {name: [] for name in SERVICES}
    for _, (member, heard_at) in sorted(state.members.items()):
        if member.service in replicas and time.monotonic() - heard_at <= member.term + _CLOCK_SLACK_SECONDS:
            replicas[member.service].append(Replica.model_validate(member, from_attributes=True))
    return [
        ServiceView(
            name=name,
            state="Down" if not found else "Waiting" if any(replica.problem for replica in found) else "Ready",
            replicas=found,
        )
        for name, found in replicas.items()
    ]


def summary(state: FleetState, name: str, names: Names, health: list[ServiceView]) -> ClusterSummary:
    report = state.reports.on_cluster(name) or Report()
    installation = state.snapshot(state.local).get(kinds.INSTALLATION, name)
    classes = _classes(state, name, names)
    # Beside another controller, the classes' conditions are that one's.
    rivalled = report.readiness and report.readiness.reason == OTHER_CONTROLLER
    said = (
        [c for view in classes for c in view.conditions]
        if classes and not rivalled
        else _conditions(None, filter(None, [report.readiness]))
    )
    unmet = [c for c in said if c.type == READY and c.status != "True" and c.reason != _NOTHING_TO_DO]
    unmet.sort(key=lambda condition: condition.reason in UNDER_WAY)
    down = {service.name for service in health if service.state == "Down"}
    stale = list(_staleness(state, name, down))
    # The installer often gives the same cause as a failing watch does, and names it better.
    unexplained = [each for each in stale if not any(c.message and c.message in each.message for c in unmet)]
    suspended = report.suspended or dig(installation, "spec", "suspend") is True
    reported = state.reports.on_object(name, installation)
    conditions = _conditions(installation, reported.data.conditions if reported else [])
    said = [*said, *(each for each in conditions if each.type == "CredentialsValid")]
    return ClusterSummary(
        name=name,
        local=name == state.local,
        state="Unknown" if stale else "Suspended" if suspended else _progress(classes, unmet),
        blockers=list(dict.fromkeys([*unexplained, *(Blocker(reason=c.reason, message=c.message) for c in unmet)])),
        warnings=[
            warning
            for warning in dict.fromkeys([*report.warnings, *_warnings(state, name, said, down, stale)])
            if not any(warning == condition.message for condition in unmet)
        ],
        suspended=suspended,
        gateways=None if "endpoints" in down else state.reports.on_gateways(name),
        classes=classes,
        crds={crd: _OWNERS.get(owner, owner) for crd, owner in report.crds.items()},
        conditions=conditions,
        fleet=fleet_of(installation),
        sources=dig(installation, "status", "sources", default=[]),
        **report.model_dump(include={"mode", "version", "wanted_version", "helm_revision", "sample", "istiod"}),
    )


def _progress(classes: list[ClassView], unmet: list[ConditionView]) -> ClusterState:
    if unmet:
        return "Progressing" if unmet[0].reason in UNDER_WAY else "Blocked"
    if not classes:
        return "Idle"
    ready = all(any(c.type == READY and c.status == "True" for c in view.conditions) for view in classes)
    return "Ready" if ready else "Progressing"


def detail(state: FleetState, name: str, names: Names) -> ClusterDetail:
    snapshot, brief = state.snapshot(name), summary(state, name, names, services(state))
    watches = [watch(snapshot, kind, folded=kind in SHOWN) for kind in watched_kinds(brief.local)]
    rollout = (state.reports.on_cluster(name) or Report()).rollout
    return ClusterDetail(**dict(brief), rollout=rollout, objects=list(_operands(snapshot, names)), watches=watches)


def watched_kinds(local: bool) -> list[Kind]:
    return [kind for kind in kinds.KINDS if local or not kind.management_only]


def watch(snapshot: Snapshot, kind: Kind, *, folded: bool) -> WatchView:
    state, reason = snapshot.sync(kind, time.monotonic(), folded=folded)
    # A marker's count can be a heartbeat old.
    count = len(snapshot.objects(kind)) if folded else snapshot.status(kind).count
    return WatchView(key=kind.key, watcher=kind.watcher, kind=kind.kind, state=state, reason=reason, objects=count)


def _classes(state: FleetState, cluster: str, names: Names) -> list[ClassView]:
    snapshot, views = state.snapshot(cluster), []
    gateways = Counter(dig(each, "spec", "gatewayClassName") for each in snapshot.objects(kinds.GATEWAY).values())
    for (_, name), obj in sorted(snapshot.objects(kinds.GATEWAY_CLASS).items()):
        reported = state.reports.on_object(cluster, obj)
        if reported or dig(obj, "spec", "controllerName") == names.controller_name:
            conditions = _conditions(obj, reported.data.conditions if reported else [])
            views.append(
                ClassView(name=name, gateways=gateways[name], deleting=is_deleting(obj), conditions=conditions)
            )
    return views


def _conditions(obj: Json | None, reported: Iterable[Condition]) -> list[ConditionView]:
    """The object's conditions, updated with the installer's report, which the status service may not have written."""
    stored = map(ConditionView.model_validate, dig(obj, "status", "conditions", default=[]))
    views = {view.type: view for view in stored}
    for new in reported:
        old = views.get(new.type)
        since = old.last_transition_time if old and old.status == new.status else ""
        views[new.type] = ConditionView(**new.model_dump(), last_transition_time=since)
    return list(views.values())


def _staleness(state: FleetState, name: str, down: set[str]) -> Iterator[Blocker]:
    """The reasons why the last report on the cluster may no longer be true."""
    sync = state.sync(name, kinds.GATEWAY_CLASS)
    if not sync.known:
        reason = "WatchFailing" if sync.state == "failing" else "Syncing"
        yield Blocker(reason=reason, message=f"GatewayClasses cannot be read: {sync.reason}")
    if "installer" in down:
        yield Blocker(reason="InstallerDown", message="No installer is running, so nothing is repaired. Check its pod.")
    elif not state.reports.on_cluster(name) and sync.known:
        yield Blocker(reason="NoReport", message="The installer has not reported on this cluster yet.")


def _warnings(
    state: FleetState, name: str, conditions: list[ConditionView], down: set[str], stale: list[Blocker]
) -> Iterator[str]:
    for condition in conditions:
        if condition.type in _WARN_WHEN_FALSE and condition.status == "False":
            yield f"{condition.type} is False ({condition.reason}): {condition.message}"
    if "status" in down:
        yield "No status service is running, so the conditions stored in the cluster may be out of date."
    if "endpoints" in down and state.snapshot(name).objects(kinds.GATEWAY):
        yield "No endpoints service is running, so the Gateways' health is not known here. Run `gatewright gateways`."
    failing = [
        (kind, sync)
        for kind in watched_kinds(name == state.local)
        if (sync := state.sync(name, kind)).state == "failing"
    ]
    if failing and not any(each.reason == "WatchFailing" for each in stale):
        more = f" and {len(failing) - 1} more kinds" if len(failing) > 1 else ""
        yield f"Cannot watch {failing[0][0].plural}{more}: {failing[0][1].reason}"


def _operands(snapshot: Snapshot, names: Names) -> Iterator[OperandView]:
    for kind in OPERANDS:
        for key, obj in sorted(snapshot.objects(kind).items()):
            if kind is not kinds.NETWORK_POLICY or name_of(obj) == names.network_policy:
                yield OperandView(
                    **kind.ref(key[1], key[0])._asdict(),
                    last_writer=snapshot.last_writer(kind, key),
                    created=dig(obj, "metadata", "creationTimestamp", default=""),
                    deleting=is_deleting(obj),
                )
