"""A backend with the sidecar of a separate mesh. Our proxies speak mutual TLS to it, and neither trusts the other."""

from gatewright.health.statuses import titled
from gatewright.health.why.case import Case, broken
from gatewright.model.formats.selectors import selects
from gatewright.model.messages.health import Link
from gatewright.model.names import GATEWAY_NAME_LABEL, REVISION_LABEL, Names
from gatewright.model.objects import (
    Json,
    Ref,
    annotations_of,
    dig,
    labels_of,
    list_at,
    name_of,
    namespace_of,
    oldest_first,
    text_at,
)
from gatewright.model.registry.kinds import ANY_ISTIOD

SIDECAR_LABEL = "security.istio.io/tlsMode"
REMEDY = (
    "Have the gateway speak plain text to that port with a DestinationRule, and let it in with a PeerAuthentication, "
    "which also holds under STRICT. Any pod can then reach that port without TLS. To keep mutual TLS instead, give "
    "both istiods the same root CA in their Secret cacerts."
)

_RULES = Ref("networking.istio.io/v1", "DestinationRule", "", "")
_POLICIES = Ref("security.istio.io/v1", "PeerAuthentication", "", "")


def has_foreign_sidecar(pod: Json, names: Names) -> bool:
    return labels_of(pod).get(SIDECAR_LABEL) == "istio" and annotations_of(pod).get(REVISION_LABEL) != names.revision


async def share_a_root(case: Case, namespace: str) -> bool:
    """Each istiod publishes its root certificate in every namespace."""
    refs = (Ref("v1", "ConfigMap", namespace, name) for name in (case.names.trust_bundle, "istio-ca-root-cert"))
    ours, theirs = [text_at(await case.get(ref), "data", "root-cert.pem").strip() for ref in refs]
    return bool(ours and theirs) and (ours in theirs or theirs in ours)


async def foreign_sidecar(case: Case, gateway: Json, service: Json, pod: Json, port: int) -> Link | None:
    if not has_foreign_sidecar(pod, case.names) or await share_a_root(case, namespace_of(pod)):
        return None
    plain, strict = await _speaks_plain(case, gateway, service), await _is_strict(case, pod, port)
    if plain and not strict:
        return None
    host = f"{name_of(service)}.{namespace_of(service)}.svc.cluster.local"
    rule = _RULES._replace(namespace=namespace_of(gateway), name=f"{name_of(service)}-{namespace_of(service)}-plain")
    policy = _POLICIES._replace(namespace=namespace_of(service), name=f"{name_of(service)}-from-gateway")
    selector = {"matchLabels": dig(service, "spec", "selector") or labels_of(pod)}
    only_this_gateway = {"matchLabels": {GATEWAY_NAME_LABEL: name_of(gateway)}}
    manifests = [
        rule.stub()
        | {
            "spec": {"host": host, "workloadSelector": only_this_gateway, "trafficPolicy": {"tls": {"mode": "DISABLE"}}}
        },
        policy.stub() | {"spec": {"selector": selector, "portLevelMtls": {str(port): {"mode": "PERMISSIVE"}}}},
    ]
    effect = "which requires mutual TLS" if plain else "whose certificates our proxies do not trust"
    message = f"The pods of {titled(service)} have the sidecar of a separate mesh, {effect}."
    return broken("mesh", "SeparateMesh", message, REMEDY, *manifests[plain:])


async def _speaks_plain(case: Case, gateway: Json, service: Json) -> bool:
    name, namespace = name_of(service), namespace_of(service)
    for home in dict.fromkeys((namespace_of(gateway), namespace, case.names.operand_namespace)):
        for rule in await case.find(_RULES._replace(namespace=home)):
            host, policy = text_at(rule, "spec", "host"), dig(rule, "spec", "trafficPolicy", default={})
            fits = host.startswith(f"{name}.{namespace}.svc.") or (host, home) == (name, namespace)
            modes = [dig(each, "tls", "mode") for each in (policy, *list_at(policy, "portLevelSettings"))]
            if fits and "DISABLE" in modes:
                return True
    return False


async def _is_strict(case: Case, pod: Json, port: int) -> bool:
    """A policy for the port beats one for the workload, then the namespace, and then the whole mesh."""
    own = oldest_first(await case.find(_POLICIES._replace(namespace=namespace_of(pod))))
    workload = [each for each in own if selects(each, labels_of(pod))][:1]
    istiods = await case.find(ANY_ISTIOD.ref(), ANY_ISTIOD.label_selector)
    roots = sorted(set(map(namespace_of, istiods)) - {case.names.operand_namespace})
    wider = [*own, *[each for root in roots for each in await case.find(_POLICIES._replace(namespace=root))]]
    modes = [
        *(dig(each, "spec", "portLevelMtls", str(port), "mode") for each in workload),
        *(dig(each, "spec", "mtls", "mode") for each in workload),
        *(dig(each, "spec", "mtls", "mode") for each in wider if not dig(each, "spec", "selector")),
    ]
    return next((mode for mode in modes if mode not in (None, "UNSET")), "") == "STRICT"
