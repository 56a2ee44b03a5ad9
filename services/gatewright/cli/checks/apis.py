"""The versions of Kubernetes and of the Gateway API, against what the wanted Istio supports."""

import asyncio
from collections.abc import Iterator

from gatewright.cli.checks.results import Result, Scene, failed, passed, skipped, warned
from gatewright.cli.selection import APPLY_CRDS
from gatewright.health.statuses import ENABLE_LISTENER_SETS, is_answered
from gatewright.health.why.entrance import ignores_listener_sets
from gatewright.installer.api import list_kind
from gatewright.model.api import crds as own
from gatewright.model.formats.gateway_api import BUNDLE_VERSION
from gatewright.model.gates import Gate, is_on
from gatewright.model.istio.versions import OLDEST_KUBERNETES, leading_minor
from gatewright.model.objects import Json, annotations_of, dig, name_of, place_of
from gatewright.model.registry.health_kinds import LISTENER_SET
from gatewright.model.registry.kinds import CRD, GATEWAY_CLASS, INSTALLATION
from gatewright.model.wording import listed

_Minor = tuple[int, int]

# From Istio's release announcements: the first and last Kubernetes 1.x of each Istio 1.x.
_SUPPORTED = {28: (29, 34), 29: (31, 35), 30: (32, 36), 31: (32, 36), 32: (33, 37)}
_BUILT_FOR = {28: (1, 4), 29: (1, 4), 30: (1, 5)}

_REQUIRED = {"gatewayclasses": "v1", "gateways": "v1", "httproutes": "v1", "referencegrants": "v1beta1"}
# From 1.30 on, istiod skips an older one of these, and says so only in its log.
_MINIMUM = {"grpcroutes": (1, 1), "backendtlspolicies": (1, 4), "tlsroutes": (1, 5)}
_INSTALL = "Apply `standard-install.yaml` of Gateway API {}, from github.com/kubernetes-sigs/gateway-api/releases."


async def kubernetes(scene: Scene) -> list[Result]:
    return [judge_kubernetes(scene.kubernetes, scene.istio_minor)]


def judge_kubernetes(version: str, istio: _Minor | None) -> Result:
    found, it = leading_minor(version), f"Kubernetes {version}"
    if found is None:
        return warned(f"The API server gives its version as {version!r}", "Check that it is 1.30 or later.")
    if found < OLDEST_KUBERNETES:
        return warned(f"{it} is older than 1.30, so Gatewright's chart refuses it", "Upgrade the cluster.")
    if istio is None or istio[0] != 1 or istio[1] not in _SUPPORTED:
        return skipped(f"{it}; the versions that the chosen Istio supports are not known to this command")
    first, last = _SUPPORTED[istio[1]]
    span = f"Istio {_text(istio)} supports 1.{first} to 1.{last}"
    if (1, first) <= found <= (1, last):
        return passed(f"{it}; {span}")
    fitting = [f"1.{each}" for each, (low, high) in _SUPPORTED.items() if (1, low) <= found <= (1, high)]
    other = f"Choose Istio {' or '.join(fitting)}" if fitting else "Choose a newer Istio"
    return warned(f"{it} is untested: {span}", f"{other}, or change the cluster's version. The install is not refused.")


async def gateway_api(scene: Scene) -> list[Result]:
    plurals = [*_REQUIRED, *_MINIMUM, "tcproutes", "listenersets"]
    found = await asyncio.gather(*(scene.site.kube.get(CRD.ref(f"{p}.{GATEWAY_CLASS.group}")) for p in plurals))
    crds, kube = {p: crd for p, crd in zip(plurals, found, strict=True) if crd}, scene.site.kube
    if not crds and scene.desired and scene.desired.manages_gateway_api:
        return [passed("The Gateway API CRDs are not there yet; Gatewright installs them from its chart store")]
    istiod = await kube.get(scene.site.names.istiod_ref)
    gates = scene.desired.gates if scene.desired else scene.site.settings.feature_gates
    serves_sets = not ignores_listener_sets(istiod) if istiod else is_on(Gate.LISTENER_SETS, gates)
    results = judge_gateway_api(crds, scene.istio_minor, serves_sets=serves_sets)
    if not serves_sets and "listenersets" in crds:
        sets = await list_kind(kube, LISTENER_SET) or {}
        if ignored := sorted(place_of(each) for each in sets.values() if not is_answered(each)):
            results.append(warned(f"istiod ignores the ListenerSets {listed(ignored)}", ENABLE_LISTENER_SETS))
    return results


def judge_gateway_api(crds: dict[str, Json], istio: _Minor | None, *, serves_sets: bool = False) -> list[Result]:
    """`crds` are by plural."""
    istio = istio or (1, 30)
    built_for = _BUILT_FOR.get(istio[1])
    install = _INSTALL.format(f"{_text(built_for or (1, 5))} or later")
    if not crds:
        return [failed("The Gateway API CRDs are not installed", install)]
    lacking = [f"{plural} at {version}" for plural, version in _REQUIRED.items() if not _serves(crds, plural, version)]
    if lacking:
        return [failed(f"istiod needs {listed(lacking)}, which the cluster does not serve", install)]

    bundles = {plural: annotations_of(crd).get(BUNDLE_VERSION, "") for plural, crd in crds.items()}
    kinds = {plural: crd["spec"]["names"]["kind"] for plural, crd in crds.items()}
    release, it = leading_minor(bundles["gateways"]), f"Gateway API {bundles['gateways'] or 'of an unknown version'}"
    unserved = ["tcproutes", *([] if serves_sets else ["listenersets"]), *(["tlsroutes"] if istio < (1, 30) else [])]
    idle = [kinds[plural] for plural in unserved if plural in crds and istio <= (1, 30)]
    remark = f"; istiod does not serve {listed(idle)}" if idle else ""
    results = [passed(it + remark)]
    if release and built_for and release < built_for:
        results = [warned(f"{it} is older than the {_text(built_for)} of Istio {_text(istio)}{remark}", install)]
    for plural, least in _MINIMUM.items() if istio >= (1, 30) else ():
        if plural in crds and (leading_minor(bundles[plural]) or (0, 0)) < least:
            state = f"is of {bundles[plural]}" if bundles[plural] else "has no bundle-version annotation"
            message = f"istiod silently ignores every {kinds[plural]}: its CRD {state}, and {_text(least)} is needed"
            results.append(warned(message, install))
    return results


async def installation_crd(scene: Scene) -> list[Result]:
    return [await _own_crd(scene, own.installation_crd(), "there is no `suspend` and there are no hosted clusters")]


async def fleet_crd(scene: Scene) -> list[Result]:
    return [await _own_crd(scene, own.fleet_crd(), "no Fleet can be made")]


async def _own_crd(scene: Scene, ours: Json, without_it: str) -> Result:
    site, names = scene.site, ours["spec"]["names"]
    it, remedy = f"The {names['kind']} CRD", f"{APPLY_CRDS} Helm does not upgrade CRDs."
    if not await site.management.serves(INSTALLATION.api_versions[0], names["plural"]):
        if not site.deployed:
            return skipped(f"{it} is not there yet; Gatewright's chart brings it")
        return warned(f"{it} is missing, so {without_it}", remedy)
    live = await site.management.get(CRD.ref(name_of(ours)))
    if lacking := list(_lacking(_schema_of(ours), _schema_of(live or ours))):
        return warned(f"{it} is outdated, so the API server drops {listed(lacking)}", remedy)
    return passed(f"{it} is served")


def _schema_of(crd: Json) -> Json:
    schema: Json = dig(crd["spec"]["versions"][0], "schema", "openAPIV3Schema", default={})
    return schema


def _lacking(ours: Json, live: Json, prefix: str = "") -> Iterator[str]:
    """The fields of our schema that the cluster's would prune."""
    ours, live = ours.get("items", ours), live.get("items", live)
    for name, schema in ours.get("properties", {}).items():
        if name in live.get("properties", {}):
            yield from _lacking(schema, live["properties"][name], f"{prefix}{name}.")
        elif not live.get("x-kubernetes-preserve-unknown-fields"):
            yield prefix + name


def _serves(crds: dict[str, Json], plural: str, version: str) -> bool:
    versions = crds[plural]["spec"]["versions"] if plural in crds else []
    return any(each["name"] == version and each.get("served") for each in versions)


def _text(version: _Minor) -> str:
    return f"{version[0]}.{version[1]}"
