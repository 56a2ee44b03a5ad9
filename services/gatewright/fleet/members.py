"""How far one cluster is with a template, read from its Installation. Pure."""

from contextlib import suppress
from dataclasses import dataclass

from gatewright.model.api.fleet import ClusterState, Revision, Wave
from gatewright.model.api.installation import Inherited
from gatewright.model.conditions import GATEWAYS_READY, OTHER_CONTROLLER
from gatewright.model.objects import Json, condition_of, dig, generation_of, name_of, parse_timestamp

_NOTHING_TO_UPGRADE = ("NoGatewayClass", "GatewayApiMissing")
_AT_REST = ("InstallationUpToDate", "InstallationDeploymentRolling")  # the second is istiod being scaled


@dataclass(frozen=True)
class Member:
    installation: Json
    inherited: Inherited
    wave: Wave
    state: ClusterState
    message: str = ""
    out_of_reach: bool = False  # it lacks the template, and cannot be given it now
    deadline: float = 0  # while it is updating

    @property
    def name(self) -> str:
        return name_of(self.installation)


def inherited_by(installation: Json) -> Inherited:
    return Inherited.model_validate(dig(installation, "spec", "inherited", default={"fleet": ""}))


def is_well(installation: Json) -> bool:
    """Whether the cluster runs its present spec, or has nothing to upgrade. A status about an older spec is ignored."""
    resting = condition_of(installation, "Progressing").get("reason") in _AT_REST
    ready, applied = _readiness(installation), condition_of(installation, "Applied")
    is_applied = ready.get("status") == applied.get("status") == "True"
    return (is_applied and resting) or ready.get("reason") in _NOTHING_TO_UPGRADE


def has_gateways_down(installation: Json) -> bool:
    return condition_of(installation, GATEWAYS_READY).get("reason") == "GatewaysDown"


def is_new(installation: Json) -> bool:
    """Whether the cluster has had no template and has no istiod, so that waves would protect nothing."""
    inherited, looked_at = inherited_by(installation), dig(installation, "status", "mode") is not None
    return not inherited.revision and not dig(installation, "status", "version") and (looked_at or not inherited.fleet)


def judge(installation: Json, fleet: str, wave: Wave, target: Revision, now: float, refusal: str = "") -> Member:
    """How far the cluster is with `target`. `refusal` is why the API server would not let it have that template."""
    inherited, obstacle = inherited_by(installation), _obstacle(installation)
    if (inherited.fleet, inherited.revision) != (fleet, target.revision):
        why = refusal or obstacle
        return Member(installation, inherited, wave, "Pending", why, out_of_reach=bool(why))

    def member(state: ClusterState, message: str = "", deadline: float = 0) -> Member:
        return Member(installation, inherited, wave, state, message, deadline=deadline)

    ready = _readiness(installation)
    said = f"{ready['reason']}: {ready.get('message', '')}" if ready else "The installer has not taken it up yet."
    stalled = condition_of(installation, "Stalled").get("observedGeneration") == generation_of(installation)
    if obstacle or stalled or ready.get("reason") == "RollingBack":
        return member("Failed", obstacle or said)
    rests = (
        ready and target.template.get("suspend") and condition_of(installation, "Applied").get("reason") == "Suspended"
    )
    if is_well(installation) or rests:
        if has_gateways_down(installation) and not inherited.gateways_were_down:
            return member("Failed", f"GatewaysDown: {condition_of(installation, GATEWAYS_READY).get('message', '')}")
        return member("Updated")
    deadline = 0.0
    with suppress(ValueError):
        deadline = parse_timestamp(inherited.since) + wave.deadline_seconds
    if now >= deadline:
        return member("Failed", f"It is not ready after {wave.progress_deadline or '1h'}, its wave's deadline. {said}")
    return member("Updating", said, deadline)


def _readiness(installation: Json) -> Json:
    ready = condition_of(installation, "Ready")
    return ready if ready.get("observedGeneration") == generation_of(installation) else {}


def _obstacle(installation: Json) -> str:
    """Why the installer cannot work on the cluster, if it cannot.

    Such a cluster gets no template, because it would upgrade whenever it came back, even after the rollout had halted.
    """
    ready = condition_of(installation, "Ready")
    cut_off = condition_of(installation, "ReadyToApply").get("status") == "False"
    is_blocked = cut_off or ready.get("reason") == OTHER_CONTROLLER
    return f"{ready.get('reason')}: {ready.get('message', '')}" if is_blocked else ""
