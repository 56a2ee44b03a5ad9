"""The links behind a rule: the ReferenceGrant, the Service and its ready endpoints."""

from collections.abc import AsyncIterator
from typing import NamedTuple

from gatewright.health import judge, pods, statuses
from gatewright.health.statuses import maps_at, titled
from gatewright.health.why.case import GRANT, Case, broken, broken_by, grant_for, kubectl, ok, unknown
from gatewright.health.why.matching import Listener, Rule, is_granted
from gatewright.health.why.meshes import foreign_sidecar
from gatewright.model.messages.health import Link
from gatewright.model.objects import Json, Ref, dig, list_at, name_of, namespace_of, text_at
from gatewright.model.registry.route_kinds import ENDPOINT_SLICE, SERVICE


class Destination(NamedTuple):
    namespace: str
    name: str
    port: int

    def __str__(self) -> str:
        return f"Service {self.namespace}/{self.name}"

    def is_cluster(self, name: str) -> bool:
        """Whether Envoy's cluster of that name leads to this Service, under any DNS domain."""
        return name.startswith(f"outbound|{self.port}||{self.name}.{self.namespace}.svc.")


def destinations(rule: Rule) -> list[Destination]:
    return [
        Destination(text_at(each, "namespace") or namespace_of(rule.route), text_at(each, "name"), each.get("port", 0))
        for each in _weighted(rule)
        if _is_service(each)
    ]


async def follow_backends(case: Case, listener: Listener, rule: Rule, *, ours: bool) -> AsyncIterator[Link]:
    if redirects := [each for each in maps_at(rule.spec, "filters") if each.get("type") == "RequestRedirect"]:
        to = [text_at(redirects[0], "requestRedirect", field) for field in ("scheme", "hostname")]
        yield ok("backend", f"The rule answers with a redirect{' to ' * any(to)}{' on '.join(filter(None, to))}.")
        return
    if not _weighted(rule):
        message = "The rule has no backend with a weight, so the proxy answers with an error."
        yield broken("backend", "NoBackend", message, "Add a Service to its backendRefs, or raise a weight above 0.")
    for other in (each for each in _weighted(rule) if not _is_service(each)):
        said = (statuses.route_problem(rule.route, each, ("ResolvedRefs",)) for each in listener.references(rule.route))
        if problem := next(filter(None, said), None):
            yield broken_by("backend", problem)
        yield unknown("backend", "NotAService", f"{other.get('kind')} {other.get('name')} is not checked.")
    for destination in dict.fromkeys(destinations(rule)):
        async for link in _follow(case, listener, rule.route, destination, ours=ours):
            yield link


async def _follow(case: Case, listener: Listener, route: Json, to: Destination, *, ours: bool) -> AsyncIterator[Link]:
    if to.namespace != namespace_of(route):
        if not is_granted(await case.find(GRANT._replace(namespace=to.namespace)), route, "Service", to.name):
            message, grant = f"No ReferenceGrant lets {titled(route)} use {to}.", grant_for(route, "Service", *to[:2])
            remedy = f"Have the owner of namespace {to.namespace} apply this one."
            yield broken("grant", "RefNotPermitted", message, remedy, grant)
        yield ok("grant", f"A ReferenceGrant lets the route use {to}.")
    if not (service := await case.get(SERVICE.ref(to.name, to.namespace))):
        remedy = "Create it, or correct the name in the route's backendRefs."
        yield broken("backend", "BackendNotFound", f"{to} does not exist.", remedy)
        return
    if ours and await case.is_hidden(to.namespace):
        yield broken_by("backend", judge.hidden_problem(to.namespace))
    if external := text_at(service, "spec", "externalName"):
        yield unknown("backend", "ExternalName", f"{to} stands for {external}, which is not checked.")
        return
    ports = [each for each in list_at(service, "spec", "ports") if each.get("protocol", "TCP") == "TCP"]
    if not (port := next((each for each in ports if each["port"] == to.port), None)):
        message = f"{to} has no port {to.port}. It has {', '.join(str(each['port']) for each in ports) or 'none'}."
        remedy = "Name one of its ports in the route's backendRefs, or add this one to the Service."
        yield broken("backend", "BackendPortNotFound", message, remedy)
        return
    yield ok("backend", f"{to} has port {to.port}.")

    slices = await case.find(ENDPOINT_SLICE.ref("", to.namespace), f"kubernetes.io/service-name={to.name}")
    ready = [
        (endpoint, offered.get("port", 0))
        for each in slices
        for offered in list_at(each, "ports")
        if offered.get("name", "") == port.get("name", "")
        for endpoint in list_at(each, "endpoints")
        if dig(endpoint, "conditions", "ready", default=True)
    ]
    if not ready:
        yield await _no_endpoints(case, service, port)
        return
    yield ok("endpoints", f"{to} has {len(ready)} ready endpoint{'s' * (len(ready) > 1)}.")
    endpoint, number = ready[0]
    if ours and dig(endpoint, "targetRef", "kind") == "Pod":
        pod = await case.get(Ref("v1", "Pod", to.namespace, text_at(endpoint, "targetRef", "name")))
        if pod and (link := await foreign_sidecar(case, listener.gateway, service, pod, number)):
            yield link


async def _no_endpoints(case: Case, service: Json, port: Json) -> Link:
    it, namespace, detail = f"{titled(service)} has no ready endpoint", namespace_of(service), ""
    labels = ",".join(f"{key}={value}" for key, value in dig(service, "spec", "selector", default={}).items())
    selected = pods.living(await case.find(Ref("v1", "Pod", namespace, ""), labels)) if labels else []
    if not labels:
        message, remedy = f"{it}, and no selector.", "Give it a selector, or an EndpointSlice with a ready address."
    elif not selected:
        message, remedy = f"{it}: no pod has the labels {labels}.", "Start the application, or correct the selector."
    elif any(map(pods.is_ready, selected)):
        message = f"{it}: its ready pods have no port called {port.get('targetPort')}."
        remedy = "Correct the Service's targetPort. If the pods have only just become ready, ask again."
    elif trouble := pods.first_trouble(selected):
        message, remedy, detail = f"{it}: a pod {trouble.message}.", trouble.remedy, trouble.detail
    else:
        message = f"{it}: none of its {len(selected)} pods is ready."
        remedy = f"See {kubectl(namespace, 'describe', 'pod', name_of(selected[0]))}."
    return broken("endpoints", "NoReadyEndpoints", message, remedy, detail=detail)


def _weighted(rule: Rule) -> list[Json]:
    return [each for each in maps_at(rule.spec, "backendRefs") if each.get("weight", 1)]


def _is_service(ref: Json) -> bool:
    return (ref.get("group", ""), ref.get("kind", "Service")) == ("", "Service")
