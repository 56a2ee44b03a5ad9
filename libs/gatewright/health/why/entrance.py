"""The links up to the route: the class, the Gateway and its proxies, the listener and its certificate."""

from collections.abc import AsyncIterator

from gatewright.health import judge, pods, statuses
from gatewright.health.board import deployment_of
from gatewright.health.envoy import read_served_set
from gatewright.health.judge import Facts
from gatewright.health.losses import OWN_PORTS
from gatewright.health.statuses import maps_at, titled
from gatewright.health.why.case import GRANT, Case, broken, broken_by, grant_for, kubectl, ok, unknown
from gatewright.health.why.matching import Listener, is_granted
from gatewright.health.why.no_pods import GATEWAYS, cause_of_absence, objects_name
from gatewright.health.why.proxy import rejection
from gatewright.kube.errors import Forbidden, KubeError
from gatewright.model.messages.health import Link
from gatewright.model.names import GATEWAY_NAME_LABEL, LABEL_VALUE_LIMIT, MANAGED_LABEL, REHEARSAL_LABEL
from gatewright.model.objects import Json, Ref, condition_of, dig, list_at, name_of, namespace_of, text_at
from gatewright.model.registry.health_kinds import GATEWAY_POD
from gatewright.model.registry.kinds import GATEWAY_CLASS, GATEWAY_DEPLOYMENT


async def is_ours(case: Case, gateway: Json) -> bool:
    """istiod serves the default class's Gateways even while no class has that name."""
    name = text_at(gateway, "spec", "gatewayClassName")
    found = await case.get(GATEWAY_CLASS.ref(name))
    return text_at(found, "spec", "controllerName") == case.names.controller_name or (
        not found and name == case.names.default_class_name and bool(await case.get(case.names.istiod_ref))
    )


async def follow_class(case: Case, gateway: Json) -> AsyncIterator[Link]:
    name, ours = text_at(gateway, "spec", "gatewayClassName"), case.names.controller_name
    found = await case.get(GATEWAY_CLASS.ref(name))
    controller = text_at(found, "spec", "controllerName")
    if await is_ours(case, gateway):
        if dig(found, "spec", "parametersRef"):
            case.note(*judge.ignored_parameters(name))
        yield ok("class", f"GatewayClass {name} is Gatewright's.")
    elif not found:
        manifest = GATEWAY_CLASS.ref(name).stub() | {"spec": {"controllerName": ours}}
        message = f"{titled(gateway)} names GatewayClass {name}, which does not exist."
        yield broken("class", "ClassNotFound", message, "Name a class that exists, or apply this one.", manifest)
    elif condition_of(found, "Accepted").get("status") == "True":
        message = f"GatewayClass {name} is served by {controller}, so its proxies are not checked."
        yield unknown("class", "OtherController", message)
    else:
        message = f"GatewayClass {name} is nobody's: its controller, {controller}, has not accepted it."
        remedy = f"Start that controller, or give the Gateway a class whose controllerName is {ours}."
        yield broken("class", "ClassIsNobodys", message, remedy)


async def proxies_of(case: Case, gateway: Json) -> list[Json]:
    return pods.living(await _made_for(case, gateway, GATEWAY_POD.ref()))


async def follow_gateway(case: Case, listener: Listener) -> AsyncIterator[Link]:
    gateway, it = listener.gateway, titled(listener.gateway)
    facts = Facts(
        gateway=gateway,
        deployment=deployment_of(gateway, await _made_for(case, gateway, GATEWAY_DEPLOYMENT.ref())),
        pods=await proxies_of(case, gateway),
        hidden=await case.is_hidden(namespace_of(gateway)),
    )
    problems = list(judge.proxy_problems(facts, case.now))
    services = await _made_for(case, gateway, Ref("v1", "Service", "", ""))
    ports = [port.get("port") for each in services for port in list_at(each, "spec", "ports")]
    # A ListenerSet that is ignored or refused has no port either, and its own link says so.
    portless = listener.port not in ports and listener.owner is gateway
    if found := judge.refusal(facts):
        yield broken_by("gateway", found, it)
    elif not facts.deployment or portless:
        yield await _absence(case, gateway, f"Service with port {listener.port}" if facts.deployment else "Deployment")
    elif not facts.ready_pods:
        yield await _unready(case, facts)
    elif not facts.addresses:
        yield broken_by("gateway", judge.no_address(gateway), it)
    else:
        for each in problems:
            case.note(each.reason, f"{it} serves, but needs a look. {each.message}", each.remedy, each.detail)
        ready = f"{facts.ready_pods} of {facts.wanted_pods} proxies are ready"
        yield ok("gateway", f"{it} has the address {', '.join(facts.addresses)}, and {ready}.")


async def follow_listener(case: Case, listener: Listener, *, ours: bool) -> AsyncIterator[Link]:
    owner, it = listener.owner, f"Listener {listener.name} of {titled(listener.owner)}"
    problem = statuses.listener_problem(owner, listener.name)
    of_certificate = problem and problem.reason in ("InvalidCertificateRef", "RefNotPermitted")
    if owner is not listener.gateway and ours and await _sets_are_ignored(case, owner):
        yield broken_by("listener", judge.ignored_set(owner))
    elif owner is not listener.gateway and not problem and (refused := judge.refused_set(owner)):
        yield broken_by("listener", refused)
    elif problem and not of_certificate:
        yield broken_by("listener", problem)
    else:
        yield ok("listener", f"{it} takes {listener.hostname or 'every host'} on port {listener.port}.")
    if not listener.terminates_tls:
        return
    refs = maps_at(listener.spec, "tls", "certificateRefs")
    places = [(text_at(each, "namespace") or namespace_of(owner), text_at(each, "name")) for each in refs]
    for namespace, name in places:
        if namespace != namespace_of(owner) and not is_granted(
            await case.find(GRANT._replace(namespace=namespace)), owner, "Secret", name
        ):
            message = f"No ReferenceGrant lets {titled(owner)} use Secret {namespace}/{name}."
            remedy = f"Have the owner of namespace {namespace} apply this one."
            yield broken("certificate", "RefNotPermitted", message, remedy, grant_for(owner, "Secret", namespace, name))
    secrets = ", ".join("/".join(each) for each in places) or "its certificate"
    if problem and places and "not found" in problem.message:
        namespace, name = next((each for each in places if "/".join(each) in problem.message), places[0])
        create = kubectl(namespace, "create", "secret", "tls", name, "--cert=FILE.crt", "--key=FILE.key")
        message = f"{it} needs Secret {namespace}/{name}, which does not exist."
        yield broken("certificate", problem.reason, message, f"Have your issuer make it, or run {create}.")
    elif problem:
        remedy = f"Put a valid certificate and its key into tls.crt and tls.key of Secret {secrets}."
        yield broken("certificate", problem.reason, problem.message, remedy)
    elif statuses.is_answered(owner):
        yield ok("certificate", f"The controller accepts Secret {secrets}.")
    else:
        yield unknown("certificate", "NoStatus", f"No controller has said whether Secret {secrets} can be used.")


async def _made_for(case: Case, gateway: Json, of: Ref) -> list[Json]:
    if len(name_of(gateway)) > LABEL_VALUE_LIMIT:
        return []
    labels = f"{MANAGED_LABEL},{GATEWAY_NAME_LABEL}={name_of(gateway)},!{REHEARSAL_LABEL}"
    return await case.find(of._replace(namespace=namespace_of(gateway)), labels)


async def _absence(case: Case, gateway: Json, what: str) -> Link:
    it, name = f"{titled(gateway)} has no {what}", objects_name(gateway)
    try:
        if cause := await cause_of_absence(case, gateway):
            return broken("gateway", cause.reason, f"{it}. {cause.message}", cause.remedy, detail=cause.detail)
    except Forbidden as error:
        case.note("Forbidden", f"Not every cause could be checked: {error.cause}.")
    if len(name) > LABEL_VALUE_LIMIT or "." in name:
        remedy = "Gatewright gives it another unless it is down or suspended. See `gatewright status`."
        return broken("gateway", "InvalidServiceName", f"{it}, since no Service can be called {name}.", remedy)
    log = kubectl(case.names.operand_namespace, "logs", f"deployment/{case.names.istiod_ref.name}")
    touch = kubectl(
        namespace_of(gateway), "annotate", "--overwrite", GATEWAYS, name_of(gateway), f"retry={case.now:.0f}"
    )
    remedy = f"If it is new, wait. Otherwise make istiod try again with {touch}, and ask again or read {log}."
    return broken("gateway", judge.NO_DEPLOYMENT, f"{it}, and the cause cannot be seen.", remedy)


async def _unready(case: Case, facts: Facts) -> Link:
    it, problem = titled(facts.gateway), next(judge.proxy_problems(facts, case.now), None)
    if problem and problem.reason != pods.NOT_READY:
        return broken_by("gateway", problem, it)
    running = [pod for pod in facts.pods if dig(pod, "status", "phase") == "Running"]
    try:
        served = await read_served_set(case.kube, running[0]) if running else None
    except KubeError as error:
        served = None
        case.note("ProxyUnread", f"The proxy could not be asked: {error.cause}.", error.remedy)
    if served and (served.rejections or served.rejected_listeners):
        return rejection(running[0], served, "is not ready")
    if served and not served.ports - set(OWN_PORTS):
        message = f"{it}: No proxy is ready, and pod {name_of(running[0])} has had no configuration from istiod."
        remedy = "If it is new, wait. Otherwise see that istiod runs, and that no NetworkPolicy keeps the pod from DNS "
        return broken("gateway", "NoConfiguration", message, remedy + "or from istiod's port 15012.")
    see = kubectl(
        namespace_of(facts.gateway), "describe", "pods", "-l", f"{GATEWAY_NAME_LABEL}={name_of(facts.gateway)}"
    )
    return broken("gateway", "NoReadyPod", f"{it}: No proxy is ready.", f"If they are new, wait. Otherwise see {see}.")


async def _sets_are_ignored(case: Case, listener_set: Json) -> bool:
    istiod = await case.get(case.names.istiod_ref)
    return ignores_listener_sets(istiod) or not statuses.is_answered(listener_set)


def ignores_listener_sets(istiod: Json | None) -> bool:
    containers = list_at(istiod, "spec", "template", "spec", "containers")
    variables = {each["name"]: each.get("value", "") for container in containers for each in list_at(container, "env")}
    return "listenersets." in variables.get("PILOT_IGNORE_RESOURCES", "")
