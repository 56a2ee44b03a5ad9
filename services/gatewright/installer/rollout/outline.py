"""The stages that a change would go through, for `plan`. Pure."""

from collections.abc import Iterator

from gatewright.installer.desired import Desired
from gatewright.installer.observed import Observed
from gatewright.installer.results import Change
from gatewright.installer.rollout.members import members
from gatewright.installer.rollout.rehearsing import why_unrehearsed
from gatewright.installer.rollout.shadows import AT_ONCE
from gatewright.installer.rollout.states import needs_second_istiod
from gatewright.model.registry.kinds import ISTIOD_POD
from gatewright.model.wording import listed


def outline(desired: Desired, observed: Observed, change: Change | None, *, moves: bool) -> Iterator[tuple[str, str]]:
    """Each is a phase and a sentence. `moves` is whether the change may restart proxies."""
    if not (change and change.gated and observed.objects(ISTIOD_POD)):
        return
    spec, everyone = desired.spec.rollout, members(desired, observed)
    places = [each.place for each in everyone if each.facts.ready_pods and change.reaches(each.class_name)]
    rehearses = needs_second_istiod(desired, change)
    if not (places or rehearses):
        return
    if rehearses:
        shadows = f", and a shadow of each Gateway is compared with its proxy, {AT_ONCE} at a time" * bool(places)
        yield "Rehearsing", f"A second istiod runs the change{shadows}. {why_unrehearsed(desired, change)}".strip()
    elif change.reaches_istiod:
        yield "Rehearsing", why_unrehearsed(desired, change)
    if spec.approval == "Manual":
        yield "AwaitingApproval", "It waits for `gatewright rollout approve`."
    if places:
        yield "Pausing", f"The Deployments of {listed(places)} are paused."
    back = "It is undone" if change.can_go_back else "The rollout halts"
    yield "UpgradingIstiod", f"The change is applied. {back} if a proxy loses anything."
    if places and moves:
        size = spec.batch_size(len(places))
        rest = f", then the other {len(places) - 1}, {size} at a time" * (len(places) > 1)
        yield "MovingGateways", f"First {places[0]}{rest}. Each batch soaks for {spec.soak_seconds} s."
    elif places:
        yield "MovingGateways", "No proxy is expected to need a new pod, and the Deployments are released."
