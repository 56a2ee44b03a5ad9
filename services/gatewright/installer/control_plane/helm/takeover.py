"""Refuses to take over a release if that would replace its istiod, or drop values that its admin gave it."""

from collections.abc import Iterator

from gatewright.installer.control_plane.helm.labels import is_anothers, is_ours
from gatewright.installer.control_plane.helm.record import identity, read_record
from gatewright.installer.control_plane.helm.target import TargetChooser
from gatewright.installer.control_plane.inputs import Inputs
from gatewright.installer.control_plane.values.tree import Path, leaves, spellings
from gatewright.installer.desired import Desired
from gatewright.installer.drift import differences
from gatewright.installer.outcome import Outcome, blocked
from gatewright.model.istio.release import Release
from gatewright.model.objects import Json, dig, labels_of, merge, name_of
from gatewright.model.wording import listed

_NAMED = 15
# These follow the cluster or our settings, under OpenShift's controller as under us.
_DERIVED: tuple[Path, ...] = (
    *(("meshConfig", "defaultConfig", "proxyMetadata", name) for name in ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")),
    *(("meshConfig", "defaultConfig", "proxyMetadata", name) for name in ("http_proxy", "https_proxy", "no_proxy")),
    ("global", "defaultPodDisruptionBudget", "enabled"),
    ("pilot", "env", "ENABLE_GATEWAY_API_INFERENCE_EXTENSION"),
    *((parent, key) for parent in ("global", "pilot") for key in ("hub", "tag", "variant", "image")),
    *(("global", part, "image") for part in ("proxy", "proxy_init")),
)


def refuse_takeover(desired: Desired, observed: Inputs) -> Outcome | None:
    names, release = desired.names, observed.releases.deployed
    if desired.adopted:
        return _refuse_adoption(desired, observed)
    if not release:
        return None
    istiods = [
        name_of(each)
        for each in release.objects
        if each["kind"] == "Deployment" and labels_of(each).get("app") == "istiod"
    ]
    replaced, lost = istiods and names.istiod_ref.name not in istiods, _lost(desired, observed, release)
    if not (replaced or lost):
        return None
    causes, remedies = [], "Set another release and operand_namespace to install beside it."
    if lost:
        causes.append(f"drop or change its values {listed(lost, _NAMED)}")
        remedies = (
            "Copy those values into the Installation's spec.values (`helm get values` shows them), or give each the "
            "value that it should have."
        )
    if replaced:
        causes.append(f"replace Deployment {istiods[0]} with {names.istiod_ref.name}")
        remedies = "Run `gatewright adopt`, or install beside it under another release and operand_namespace."
    it = f"Helm release {names.release} in {names.operand_namespace}"
    return blocked(
        "TakeoverRefused", f"{it} is left as it is: taking it over would {', and '.join(causes)}. {remedies}"
    )


def _refuse_adoption(desired: Desired, observed: Inputs) -> Outcome | None:
    """Adopts a release that we have not seen before only if the Installation describes it exactly."""
    names, releases = desired.names, observed.releases
    it, release = f"Helm release {names.release} in {names.operand_namespace}", releases.deployed
    if not (releases.last or releases.good or releases.error):
        return blocked("TakeoverRefused", f"There is no {it} to adopt. Check spec.names, or run `gatewright adopt`.")
    record = read_record(observed.live.get(names.record_ref))
    if not release or is_ours(release) or identity(release) == record.good:
        return None
    target = TargetChooser(desired, observed, record).choose().target
    if not target or (target.version, target.values) == (release.version, release.values):
        return None
    paths = [".".join(at.split("/")[1:]) for at in differences(target.values, release.values, whole=("",))]
    what = listed(["the version"] * (target.version != release.version) + paths, _NAMED)
    return blocked(
        "TakeoverRefused",
        f"{it} is left as it is: it differs from the Installation in {what}. Run `gatewright adopt` again, and apply "
        "its output with `kubectl apply --server-side`.",
    )


def _lost(desired: Desired, observed: Inputs, release: Release) -> list[str]:
    if not is_anothers(release):
        return []
    target = TargetChooser(desired, observed, read_record(observed.live.get(desired.names.record_ref))).choose().target
    return sorted(_differing(desired, release, target.values)) if target else []


def _differing(desired: Desired, release: Release, values: Json) -> Iterator[str]:
    after, asked = merge(release.defaults, values), [path for path, _ in leaves(desired.spec.values)]
    for path, value in leaves(release.values):
        own = spellings(path)
        if (
            path in _DERIVED
            or path == ("revision",)
            or any(each[: len(mine)] == mine for each in own for mine in asked)
        ):
            continue
        now = next((found for each in own if (found := dig(after, *each)) is not None), None)
        if path[0] == "gatewayClasses":  # our own defaults may differ from the other controller's
            if now is None and len(path) > 1 and (path[1] in desired.served or desired.usage.is_used(path[1])):
                yield ".".join(path)
        elif str(now or "").lower() != str(value or "").lower():
            yield ".".join(path)
