"""Shadows: pods from a Gateway's template that never get a request, and what they prove. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from gatewright.health import losses, pods
from gatewright.installer.outcome import NOTHING, Outcome, combine, do
from gatewright.installer.rollout.inputs import Reading
from gatewright.installer.rollout.members import HASH_LABEL, Member, hash_of
from gatewright.installer.rollout.second_istiod import short_lived
from gatewright.installer.rollout.turn import PROXY, Turn, sentence
from gatewright.installer.steps import Write, key_of
from gatewright.model.api.rollout import Finding
from gatewright.model.names import OWN_PREFIX, PROXY_CONTAINER, REHEARSAL_LABEL, ROLE_LABEL, Names
from gatewright.model.objects import (
    Json,
    Ref,
    annotations_of,
    dig,
    digest,
    is_deleting,
    labels_of,
    list_at,
    name_of,
    namespace_of,
    parse_timestamp,
    text_at,
    uid_of,
)
from gatewright.model.registry.health_kinds import REHEARSAL_POD

AT_ONCE = 10
ROLE = "shadow"
NEW_PROXY = "a new proxy of Gateway"
LIFETIME_SECONDS = 900

_EXPOSED = "It gets no shadow, since its Service sends requests to pods that are not ready."
_LOSS_SECONDS = 4  # two istiods do not tell their proxies of a new route at the same moment
_LOSS_AMID_CHANGE_SECONDS = 20
_TROUBLE_SECONDS = 10  # a registry can stumble
_STUCK_SECONDS = 60
_ENDED_BY_OTHERS = ("DeadlineExceeded", "Evicted", "NodeLost", "Shutdown", "Terminated")


@dataclass
class Trials:
    """The state of the shadows whose Gateways have no verdict yet."""

    work: Outcome = NOTHING
    obstacles: list[Finding] = field(default_factory=list)
    stages: dict[str, tuple[str, str]] = field(default_factory=dict)
    pods: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class _Open:
    message: str
    obstacle: bool = False
    create: Write | None = None


def try_shadows(turn: Turn, members: Sequence[Member], istiod: Json | None) -> Trials:
    """Adds to `turn.verdicts`. With `istiod` the shadows talk to that pod, and otherwise to the serving one."""
    trials, creations = Trials(), list[Write]()
    for member in [each for each in members if each.place not in turn.verdicts][:AT_ONCE]:
        suffix = digest([turn.rollout.attempt, uid_of(istiod or {}), uid_of(member.deployment), member.template])[:8]
        ref = REHEARSAL_POD.ref(
            f"{name_of(member.deployment)[:45].rstrip('.-')}-shadow-{suffix}", namespace_of(member.gateway)
        )
        pod = turn.inputs.get(REHEARSAL_POD, ref.name, ref.namespace)
        found = _judge(turn, member, pod) if pod else _make(turn, member, ref, istiod)
        if not isinstance(found, _Open):
            turn.verdicts[member.place] = tuple(found)
            continue
        trials.stages[member.place] = "Blocked" if found.obstacle else "Rehearsing", found.message
        trials.obstacles += turn.finding(member, PROXY, found.message) if found.obstacle else ()
        trials.pods |= set() if pod and was_ended(pod) else {ref.name}
        creations += filter(None, [found.create])
    existing = sum(
        labels_of(each).get(ROLE_LABEL) == ROLE for each in lingering(turn.inputs.objects(REHEARSAL_POD), turn.now)
    )
    trials.work = combine(map(do, creations[: max(0, AT_ONCE - existing)]))
    return trials


def lingering(found: Sequence[Json], now: float) -> list[Json]:
    """The pods that are worth waiting for, which leaves out those that a finalizer or a lost node keeps from going."""

    def is_stuck(pod: Json) -> bool:
        return is_deleting(pod) and now > parse_timestamp(pod["metadata"]["deletionTimestamp"]) + _STUCK_SECONDS

    return [pod for pod in found if not is_stuck(pod)]


def was_ended(pod: Json) -> bool:
    """Whether the pod was ended by its deadline, its node or a deletion. That says nothing about the change."""
    reason = text_at(pod, "status", "reason")
    return is_deleting(pod) or reason in _ENDED_BY_OTHERS or reason.startswith("OutOf")


def crash_of(pod: Json) -> str:
    """How the pod crashed, as the rest of a sentence that begins with "a pod". Empty if it did not."""
    for status in (*list_at(pod, "status", "initContainerStatuses"), *list_at(pod, "status", "containerStatuses")):
        ended = dig(status, "state", "terminated")
        if ended and (ended.get("exitCode") or status in list_at(pod, "status", "containerStatuses")):
            how = (
                "runs out of memory"
                if ended.get("reason") == "OOMKilled"
                else f"exits with code {ended.get('exitCode')}"
            )
            images = {each["name"]: each.get("image") for each in list_at(pod, "spec", "containers")}
            return f"{how} in its container {status['name']}" + (
                f", of image {image}" if (image := images.get(status["name"])) else ""
            )
    return ""


def fault_of(turn: Turn, pod: Json) -> tuple[str, bool]:
    """What is wrong with a pod of the rehearsal, and whether that is only a lack of room."""
    if crash := crash_of(pod):
        return crash, False
    if not (trouble := pods.trouble_of(pod)):
        return "", False
    said = f"{trouble.message} ({trouble.detail.rstrip('.')})" if trouble.detail else trouble.message
    if trouble.reason in ("Unschedulable", "SchedulingGated"):
        return said, True
    return said if turn.lasted(f"trouble of {uid_of(pod)}", _TROUBLE_SECONDS) else "", False


def _make(turn: Turn, member: Member, ref: Ref, istiod: Json | None) -> _Open | list[Finding]:
    source = Ref.of(member.deployment)
    # In mid-roll the Deployment's template is not the one that serves, and an earlier change may have broken it.
    if istiod and member.is_mid_roll:
        source = source._replace(kind="ReplicaSet", name=f"{source.name}-{hash_of(member.ready[0])}")
    turn.questions.blueprints[source] = member.template
    if not (blueprint := turn.inputs.blueprints.get((source, member.template))):
        return _Open("Its shadow is being made.")
    if blueprint.exposed:
        return [Finding(message=_EXPOSED, gateway=member.place)]
    body = shadow(blueprint.template, member.deployment, ref, turn.desired.names, text_at(istiod, "status", "podIP"))
    why = f"started a shadow of Gateway {member.place}"
    step = Write(ref=ref, body=body, live=None, whole=("/metadata/name",), why=why)
    if refusal := turn.inputs.failures.get(key_of(ref)):
        return _Open(sentence(f"Gateway {member.place} can get no shadow. {refusal.message}"), True, step)
    return _Open("Its shadow is being made.", create=step)


def harms(verdict: Sequence[Finding]) -> list[Finding]:
    """The findings that count against the change. The remark that a Gateway can have no shadow does not."""
    return [each for each in verdict if each.key]


def _judge(turn: Turn, member: Member, pod: Json) -> _Open | list[Finding]:
    its = f"{NEW_PROXY} {member.place}"
    if was_ended(pod):
        return _Open("Its shadow is being replaced.")
    fault, lacks_room = fault_of(turn, pod)
    if lacks_room:
        return _Open(sentence(f"The shadow of Gateway {member.place} {fault}"), True)
    if fault:
        return turn.finding(member, PROXY, f"{its} {fault}")
    statuses = list_at(pod, "status", "containerStatuses")
    started = bool(statuses) and all(each.get("started") for each in statuses)
    new = turn.reading(pod, 0.5) if text_at(pod, "status", "phase") == "Running" else None
    old = turn.serving(member, 0.5)
    if old and old.error:
        return _Open(sentence(f"What Gateway {member.place} serves cannot be read: {old.error}"), True)
    if old and old.rejected_listeners:  # no new proxy of it would start, with or without the change
        return []
    if old and new and (rejection := rejection_in(new, had_any=bool(old.rejections))):
        return turn.finding(member, PROXY, f"{its} {rejection}")
    if not started:
        late = turn.lasted(
            f"start of {uid_of(pod)}", min(pods.STARTING_SECONDS, turn.desired.settings.upgrade_timeout_seconds)
        )
        return turn.finding(member, PROXY, f"{its} does not become ready") if late else _Open("Its shadow is starting.")
    started_at = turn.since(f"life of {uid_of(pod)}")
    if not (old and new and new.at >= started_at):
        return _Open("Its shadow is being compared.")
    if new.error:
        return _Open(sentence(f"The shadow of Gateway {member.place} cannot be read: {new.error}"), True)
    # A serving proxy keeps the certificate of a listener that its owner has removed or changed.
    missing = {
        each for each in losses.lost(old.items, new.items) if each.kind != "certificate" or new.lacks_certificates
    }
    lost = turn.lasting(uid_of(pod), missing, min(old.at, new.at), _patience(turn, pod, old, new))
    if lost is None:
        return _Open("Its shadow is being compared.")
    told = losses.tell(member.place, lost, new.items, "would lose")
    return [each for subject, text in told for each in turn.finding(member, subject, text)]


def _patience(turn: Turn, shadow: Json, *readings: Reading) -> float:
    """How long a loss must last. While routes change, either proxy may just be behind the other."""
    routes = hash(tuple(frozenset(item for item in each.items if item.kind == "route") for each in readings))
    steady = turn.since(f"routes {routes} of {uid_of(shadow)}") == turn.since(f"comparison of {uid_of(shadow)}")
    return _LOSS_SECONDS if steady else _LOSS_AMID_CHANGE_SECONDS


def rejection_in(reading: Reading, *, had_any: bool) -> str:
    """What the proxy has rejected, as the rest of a sentence that begins with "a proxy".

    Empty if there is nothing new.
    """
    if had_any and not reading.rejected_listeners:
        return ""
    detail = next(iter(reading.rejected_listeners.values()), "").strip()[:300]
    return f"rejects its configuration{f' ({detail})' if detail else ''}" if detail or reading.rejections else ""


def shadow(template: Json, deployment: Json, ref: Ref, names: Names, istiod_address: str) -> Json:
    """Its labels make istiod treat it as that Gateway, and so put it into the Gateway's Service. Two things keep it
    from being ready there: a gate that nobody sets, and a readiness probe that begins only after its end."""
    spec = short_lived(template["spec"], LIFETIME_SECONDS) | {
        "readinessGates": [{"conditionType": OWN_PREFIX + "never-ready"}],
        "containers": [_never_ready(each) for each in template["spec"]["containers"]],
    }
    if istiod_address:
        service = f"{names.istiod_ref.name}.{names.operand_namespace}.svc"
        alias = {"ip": istiod_address, "hostnames": [service, f"{service}.cluster.local"]}
        spec["hostAliases"] = [alias, *list_at(spec, "hostAliases")]
    owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name_of(deployment), "uid": uid_of(deployment)}
    labels = labels_of(template) | {REHEARSAL_LABEL: names.release, ROLE_LABEL: ROLE}
    labels.pop(HASH_LABEL, None)  # or the ReplicaSet would adopt it
    return ref.stub(labels=labels, annotations=annotations_of(template), ownerReferences=[owner]) | {"spec": spec}


def _never_ready(container: Json) -> Json:
    """Makes the readiness probe the startup probe, so the container is started when it would have been ready."""
    probe = container.get("readinessProbe") or container.get("startupProbe")
    ports = [{key: value for key, value in each.items() if key != "hostPort"} for each in list_at(container, "ports")]
    kept = {key: value for key, value in container.items() if key not in ("lifecycle", "livenessProbe")}
    if not probe and container["name"] != PROXY_CONTAINER:
        return kept | {"ports": ports}
    probe = probe or {"httpGet": {"path": "/healthz/ready", "port": 15021}}
    once = {"initialDelaySeconds": 0, "periodSeconds": 1, "successThreshold": 1, "failureThreshold": LIFETIME_SECONDS}
    never = {"initialDelaySeconds": 2 * LIFETIME_SECONDS}
    return kept | {"ports": ports, "startupProbe": probe | once, "readinessProbe": probe | never}
