"""Turns the picture into what people read: each cluster's state, what blocks it, and the health of the services."""

import time
from collections import Counter
from collections.abc import Iterator

from gatewright.bus.permissions import SERVICES
from gatewright.console.picture import Picture, Watched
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
from gatewright.model import kinds
from gatewright.model.conditions import CRDS_READY, OVERRIDES_APPLIED, READY, UNDER_WAY, Condition
from gatewright.model.kind import Kind
from gatewright.model.names import Names
from gatewright.model.objects import Json, dig, is_deleting, name_of
from gatewright.model.reports import Report

_CLOCK_SLACK_SECONDS = 2
_NOTHING_TO_DO = "NoGatewayClass"
_OWNERS = {"ManagedByCIO": "Gatewright", "ManagedByOLM": "OLM", "ManagedByThirdParty": "third party"}
_NOT_ISTIODS = (kinds.HELM_RECORD, kinds.GATEWAY_POLICY)


def services(picture: Picture) -> list[ServiceView]:
    replicas: dict[str, list[Replica]] = {name: [] for name in SERVICES}
    for _, (member, heard_at) in sorted(picture.members.items()):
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


def summary(picture: Picture, name: str, names: Names, health: list[ServiceView]) -> ClusterSummary:
    watched, local = picture.cluster(name), name == picture.local
    report = picture.reports.get(name) or Report()
    installation = picture.cluster(picture.local).snapshot.get(kinds.INSTALLATION, name)
    fresh = report.installation and installation and report.installation.describes(installation)
    classes = _classes(watched, report, names)
    verdicts = [c for view in classes for c in view.conditions] if classes else _conditions(None, report.conditions)
    unmet = [c for c in verdicts if c.type == READY and c.status != "True" and c.reason != _NOTHING_TO_DO]
    unmet.sort(key=lambda condition: condition.reason in UNDER_WAY)
    down = {service.name for service in health if service.state == "Down"}
    doubts = list(_doubts(watched, down, reported=name in picture.reports))
    # The installer often gives the same cause as a failing watch does, and names it better.
    unexplained = [doubt for doubt in doubts if not any(c.message and c.message in doubt.message for c in unmet)]
    suspended = report.suspended or dig(installation, "spec", "suspend") is True
    return ClusterSummary(
        name=name,
        local=local,
        state="Unknown" if doubts else "Suspended" if suspended else _progress(classes, unmet),
        blockers=list(dict.fromkeys([*unexplained, *(Blocker(reason=c.reason, message=c.message) for c in unmet)])),
        warnings=[
            warning
            for warning in dict.fromkeys([*report.warnings, *_warnings(watched, local, verdicts, down, doubts)])
            if not any(warning == condition.message for condition in unmet)
        ],
        suspended=suspended,
        classes=classes,
        crds={crd: _OWNERS.get(owner, owner) for crd, owner in report.crds.items()},
        conditions=_conditions(installation, report.installation.conditions if fresh and report.installation else []),
        **report.model_dump(include={"mode", "version", "wanted_version", "revision", "sample", "istiod"}),
    )


def _progress(classes: list[ClassView], unmet: list[ConditionView]) -> ClusterState:
    if unmet:
        return "Progressing" if unmet[0].reason in UNDER_WAY else "Blocked"
    if not classes:
        return "Idle"
    ready = all(any(c.type == READY and c.status == "True" for c in view.conditions) for view in classes)
    return "Ready" if ready else "Progressing"


def detail(picture: Picture, name: str, names: Names) -> ClusterDetail:
    watched, brief = picture.cluster(name), summary(picture, name, names, services(picture))
    watches = [watch(watched, kind) for kind in watched_kinds(brief.local)]
    return ClusterDetail(**dict(brief), objects=list(_operands(watched, names)), watches=watches)


def watched_kinds(local: bool) -> list[Kind]:
    return [kind for kind in kinds.KINDS if local or not kind.management_only]


def watch(watched: Watched, kind: Kind) -> WatchView:
    state, reason = watched.sync(kind)
    # A marker's count can be a heartbeat old.
    count = len(watched.snapshot.objects(kind)) if kind.key in watched.kept else watched.snapshot.status(kind).count
    return WatchView(key=kind.key, watcher=kind.watcher, kind=kind.kind, state=state, reason=reason, objects=count)


def _classes(watched: Watched, report: Report, names: Names) -> list[ClassView]:
    gateways = Counter(dig(g, "spec", "gatewayClassName") for g in watched.snapshot.objects(kinds.GATEWAY).values())
    views = []
    for (_, name), obj in sorted(watched.snapshot.objects(kinds.GATEWAY_CLASS).items()):
        judged = name in report.classes and report.classes[name].describes(obj)
        if judged or dig(obj, "spec", "controllerName") == names.controller_name:
            conditions = _conditions(obj, report.conditions_for(name) if judged else [])
            views.append(
                ClassView(name=name, gateways=gateways[name], deleting=is_deleting(obj), conditions=conditions)
            )
    return views


def _conditions(obj: Json | None, reported: list[Condition]) -> list[ConditionView]:
    """The object's own, under the installer's latest word, which the status service may not have written yet."""
    stored = map(ConditionView.model_validate, dig(obj, "status", "conditions", default=[]))
    views = {view.type: view for view in stored}
    for new in reported:
        old = views.get(new.type)
        since = old.last_transition_time if old and old.status == new.status else ""
        views[new.type] = ConditionView(**new.model_dump(), last_transition_time=since)
    return list(views.values())


def _doubts(watched: Watched, down: set[str], *, reported: bool) -> Iterator[Blocker]:
    """Why the last word on the cluster may no longer be true."""
    sync = watched.sync(kinds.GATEWAY_CLASS)
    if not sync.known:
        reason = "WatchFailing" if sync.state == "failing" else "Syncing"
        yield Blocker(reason=reason, message=f"GatewayClasses cannot be read: {sync.reason}")
    if "installer" in down:
        yield Blocker(reason="InstallerDown", message="No installer is running, so nothing is repaired. Check its pod.")
    elif not reported and sync.known:
        yield Blocker(reason="NoReport", message="The installer has not reported on this cluster yet.")


def _warnings(
    watched: Watched, local: bool, conditions: list[ConditionView], down: set[str], doubts: list[Blocker]
) -> Iterator[str]:
    for condition in conditions:
        if condition.type in (CRDS_READY, OVERRIDES_APPLIED, "Accepted") and condition.status == "False":
            yield f"{condition.type} is False ({condition.reason}): {condition.message}"
    if "status" in down:
        yield "No status service is running, so the conditions stored in the cluster may be out of date."
    failing = [(kind, sync) for kind in watched_kinds(local) if (sync := watched.sync(kind)).state == "failing"]
    if failing and not any(doubt.reason == "WatchFailing" for doubt in doubts):
        more = f" and {len(failing) - 1} more kinds" if len(failing) > 1 else ""
        yield f"Cannot watch {failing[0][0].plural}{more}: {failing[0][1].reason}"


def _operands(watched: Watched, names: Names) -> Iterator[OperandView]:
    for kind in kinds.kinds_of("operands"):
        for key, obj in sorted(watched.snapshot.objects(kind).items()) if kind not in _NOT_ISTIODS else ():
            if kind is not kinds.NETWORK_POLICY or name_of(obj) == names.network_policy:
                yield OperandView(
                    **kind.ref(key[1], key[0])._asdict(),
                    last_writer=watched.writers.get((kind.key, key), ""),
                    created=dig(obj, "metadata", "creationTimestamp", default=""),
                    deleting=is_deleting(obj),
                )
