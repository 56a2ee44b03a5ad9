"""Answers a rollout's questions from the API server."""

import asyncio
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress

import orjson

from gatewright.health import pods
from gatewright.health.envoy import SECONDS, get_body
from gatewright.installer.dry_run.overlays import patches_for
from gatewright.installer.rollout import second_istiod
from gatewright.installer.rollout.inputs import Blueprint, Routing, SecondIstiod, ServiceChange
from gatewright.installer.steps import OverlayChange
from gatewright.installer.usage import class_of
from gatewright.kube.client import Kube
from gatewright.kube.errors import KubeError
from gatewright.kube.port_forward import Pod
from gatewright.model.formats.strategic import patched
from gatewright.model.formats.yamltext import YamlError, load_one
from gatewright.model.messages.events import Key
from gatewright.model.names import GATEWAY_NAME_LABEL, MANAGED_LABEL, REHEARSAL_LABEL, Names
from gatewright.model.objects import (
    Json,
    Ref,
    annotations_of,
    dig,
    labels_of,
    list_at,
    name_of,
    namespace_of,
    place_of,
    text_at,
)
from gatewright.model.registry import route_kinds

_ROUTES = (route_kinds.HTTP_ROUTE, route_kinds.GRPC_ROUTE, route_kinds.TLS_ROUTE, route_kinds.TCP_ROUTE)
_RBAC = "rbac.authorization.k8s.io/v1"
_DEBUG_PORT = 15014
_LOG = {"container": second_istiod.CONTAINER, "limitBytes": str(2**20)}
_INVALID = re.compile(r"(?:invalid|failed reading) mesh config[^:\n]*: (?=.)")
# Google's load balancers send to the pods of such a Service by their own health check, ready or not.
_NEG_STATUS = "cloud.google.com/neg-status"
_ADDRESS = ("defaultConfig", "discoveryAddress")


async def read_blueprint(kube: Kube, ref: Ref) -> Blueprint | None:
    if not (template := dig(await kube.get(ref), "spec", "template")):
        return None
    labels = labels_of(template).items()
    exposed = any(
        (dig(each, "spec", "publishNotReadyAddresses") or _NEG_STATUS in annotations_of(each))
        and (selector := each["spec"].get("selector"))
        and selector.items() <= labels
        for each in await kube.list_all(Ref("v1", "Service", ref.namespace, ""))
    )
    return Blueprint(template, exposed)


async def read_service_changes(
    kube: Kube, gateways: Mapping[Key, Json], overlays: Iterable[OverlayChange]
) -> dict[str, list[ServiceChange]]:
    by_class, found = {each.class_name: each for each in overlays}, dict[str, list[ServiceChange]]()
    for service in await kube.list_all(Ref("v1", "Service", "", ""), labels=MANAGED_LABEL):
        gateway = gateways.get((namespace_of(service), labels_of(service).get(GATEWAY_NAME_LABEL, "")))
        change = by_class.get(class_of(gateway))
        if gateway and change and (patches := await patches_for(kube, gateway, change)):
            found.setdefault(place_of(gateway), []).append(ServiceChange(service, patched(service, patches[1])))
    return found


async def read_routing(kube: Kube, services: Iterable[tuple[str, str]]) -> Routing:
    at, routes, endpoints = time.time(), list[Json](), dict[tuple[str, str, int], bool]()
    for kind in _ROUTES:
        served = [each for each in kind.api_versions if await kube.serves(each, kind.plural)]
        routes += await kube.list_all(Ref(served[0], kind.kind, "", "")) if served else ()
    for namespace, name in services:
        slices = await kube.list_all(
            route_kinds.ENDPOINT_SLICE.ref("", namespace), labels=f"kubernetes.io/service-name={name}"
        )
        ready = any(dig(each, "conditions", "ready", default=True) for s in slices for each in list_at(s, "endpoints"))
        for service in await kube.list_all(Ref("v1", "Service", namespace, name)):
            endpoints |= {(namespace, name, port["port"]): ready for port in list_at(service, "spec", "ports")}
    return Routing(at, routes, endpoints)


async def read_leftovers(kube: Kube, names: Names) -> list[Json]:
    """The objects that a rehearsal has made, other than its pods."""
    here = names.operand_namespace
    kinds = (
        *(Ref(_RBAC, kind, "", "") for kind in ("ClusterRoleBinding", "ClusterRole")),
        *(Ref("v1", kind, here, "") for kind in ("ServiceAccount", "ConfigMap")),
        Ref("networking.k8s.io/v1", "NetworkPolicy", here, ""),
    )
    labels = f"{REHEARSAL_LABEL}={names.release}"
    return [obj for of in kinds for obj in await kube.list_all(of, labels=labels, metadata_only=True)]


async def ask_second_istiod(kube: Kube, pod: Json, mesh: Ref) -> SecondIstiod:
    """An istiod that cannot read its mesh settings may exit, or get ready on Istio's defaults."""
    log = ""
    with suppress(KubeError):
        log = (await kube.raw(await kube.path(Ref.of(pod), "log"), accept="*/*", params=_LOG)).decode(errors="replace")
    if found := _INVALID.search(log):
        return SecondIstiod(fault=_cause_in(log[found.end() :]))
    if not pods.is_ready(pod):
        errors = [line for line in log.splitlines() if re.search(r"\b(error|fatal|panic)\b", line, re.IGNORECASE)]
        return SecondIstiod(last_error=errors[-1].rpartition("\t")[2][:300] if errors else "")
    try:
        async with asyncio.timeout(SECONDS):
            loaded = orjson.loads(
                await get_body(kube, Pod(namespace_of(pod), name_of(pod), _DEBUG_PORT), "/debug/mesh")
            )
        given = load_one(text_at(await kube.get(mesh), "data", "mesh"))
    except (KubeError, TimeoutError, ValueError, YamlError) as error:
        return SecondIstiod(unread=str(error) or f"it did not answer within {SECONDS} s")
    if dig(given, *_ADDRESS) not in (None, dig(loaded, *_ADDRESS)):
        return SecondIstiod(fault="it runs on Istio's defaults instead")
    return SecondIstiod()


def _cause_in(text: str) -> str:
    """Several errors follow on lines of their own, up to the next line that begins with a time."""
    first, *rest = re.split(r"\n(?=\d{4}-|\{|Error)", text[:2000])[0].splitlines()
    return " ".join(" ".join([first, *rest]).split())[:500]
