"""Which istiod is to be adopted, and the spec that keeps it as it is. Pure."""

from collections.abc import Iterator, Sequence

from gatewright.model.errors import GatewrightError
from gatewright.model.istio.adoption import controller_name_of, names_in
from gatewright.model.istio.release import Release
from gatewright.model.names import INSTANCE_LABEL, RELEASE_ANNOTATION, RELEASE_NAMESPACE_ANNOTATION
from gatewright.model.objects import Json, annotations_of, labels_of, list_at, namespace_of, place_of
from gatewright.model.wording import listed

_BY_ISTIOCTL = "operator.istio.io/managed"
_BY_FLUX = "helm.toolkit.fluxcd.io/name"


class NotAdoptable(GatewrightError):
    pass


def release_of(istiod: Json) -> tuple[str, str]:
    """The namespace and name of its release, from Helm's annotations. Both are empty without them."""
    notes = annotations_of(istiod)
    return notes.get(RELEASE_NAMESPACE_ANNOTATION, ""), notes.get(RELEASE_ANNOTATION, "")


def choose(istiods: Sequence[Json], asked: str | None) -> Json:
    """The Deployment of istiod to adopt. Raises if there is not exactly one, or it cannot be adopted."""
    if not istiods:
        raise NotAdoptable("this cluster has no istiod", "Create a GatewayClass, and Gatewright installs one.")
    known = listed(["/".join(release_of(each)) if all(release_of(each)) else place_of(each) for each in istiods])
    found = [each for each in istiods if asked in (None, release_of(each)[1], "/".join(release_of(each)))]
    if len(found) != 1:
        cause = f"no istiod is of the Helm release {asked}" if not found else "this cluster has several istiods"
        raise NotAdoptable(cause, f"Choose one with --release: {known}.")
    [istiod] = found
    it, controller = f"istiod {place_of(istiod)}", controller_name_of(istiod)
    if any(owner.get("kind") == "IstioRevision" for owner in list_at(istiod, "metadata", "ownerReferences")):
        raise NotAdoptable(
            f"{it} belongs to the Sail operator, which would undo every change",
            "docs/modes.md says how an istiod moves from that operator to Helm.",
        )
    if not all(release_of(istiod)):
        by = "istioctl" if _BY_ISTIOCTL in labels_of(istiod) else "something else"
        raise NotAdoptable(
            f"{it} is no Helm release: {by} has installed it",
            "Move it to Helm first. `istioctl manifest translate` writes the commands for an istioctl install.",
        )
    if twin := next((each for each in istiods if each is not istiod and controller_name_of(each) == controller), None):
        raise NotAdoptable(
            f"{it} and {place_of(twin)} both serve {controller}, so a rollout could not tell their Gateways apart",
            "Finish moving to one revision, and uninstall the other.",
        )
    return istiod


def spec_for(istiod: Json, last: Release | None) -> Json:
    """`last` is the newest revision of its release."""
    namespace, name = release_of(istiod)
    it, helm = f"Helm release {namespace}/{name}", f"--namespace {namespace}"
    if not last:
        raise NotAdoptable(
            f"{it} has no record in a Secret", "Restore it from a backup, or run `helm upgrade --install`."
        )
    if last.status != "deployed":
        raise NotAdoptable(
            f"revision {last.helm_revision} of {it} is {last.status}, so it is not known what runs",
            f"Run `helm rollback {name} {helm}`, or upgrade it until it is deployed.",
        )
    if last.chart_name != "istiod" or namespace != namespace_of(istiod):
        raise NotAdoptable(f"{it} is of the chart {last.chart_name}", "Only Istio's own istiod chart can be adopted.")
    if labels_of(istiod).get(INSTANCE_LABEL) != name:
        raise NotAdoptable(
            f"the objects of Istio {last.version} lack the label {INSTANCE_LABEL}, by which Gatewright watches them",
            "Upgrade it with Helm first.",
        )
    names = {"operandNamespace": namespace, "release": name} | names_in(last.values)
    return {"adopted": True, "version": last.version, "names": names} | ({"values": last.values} if last.values else {})


def remarks(istiod: Json, spec: Json) -> Iterator[str]:
    names = spec["names"]
    revision = f"the revision {names['revision']}" if names["revision"] else "no revision"
    yield (
        f"Helm release {names['operandNamespace']}/{names['release']} runs Istio {spec['version']}, with {revision}. "
        f"Gatewright will serve the classes of {names['controllerName']}."
    )
    yield "A rehearsal covers this istiod's Gateways, and not its sidecars, waypoints or ztunnels."
    if _BY_FLUX in labels_of(istiod):
        yield "Flux manages that release, and would undo each change. Suspend its HelmRelease first."
