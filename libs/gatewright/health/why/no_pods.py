"""Why istiod has not made a Gateway's Deployment or Service. It says so only in its log, or not at all."""

import re
from contextlib import suppress

from gatewright.health import pods
from gatewright.health.tags import DEFAULT_VALIDATOR, TAG_LABEL, selects_ours
from gatewright.health.why.case import Case, kubectl
from gatewright.kube.errors import Forbidden, KubeError
from gatewright.model.formats.yamltext import YamlError, load_one
from gatewright.model.messages.health import Problem
from gatewright.model.names import GATEWAY_NAME_LABEL, MANAGED_LABEL, NAME_OVERRIDE, REVISION_LABEL
from gatewright.model.objects import Json, Ref, annotations_of, dig, labels_of, name_of, namespace_of, place_of, text_at
from gatewright.model.privacy.redact import redact
from gatewright.model.registry.kinds import (
    DEFAULT_TAG_SERVICE,
    DEFAULT_TAG_WEBHOOK,
    ISTIO_VALIDATOR,
    ISTIOD_POD,
    NAMESPACE,
    OVERLAID,
)

GATEWAYS = "gateways.gateway.networking.k8s.io"

_CONTROLLER_VERSION = "gateway.istio.io/controller-version"
_NEWEST_CONTROLLER = 5  # as of Istio 1.31
_LOG = {"container": "discovery", "tailLines": "5000", "limitBytes": str(4 * 2**20)}
_ERROR = re.compile(r"(?:apply failed|error rendering templates|update gateway annotation): ([^\t]*)")


async def cause_of_absence(case: Case, gateway: Json) -> Problem | None:
    for look in (_istiod_is_down, _of_another_revision, _of_a_newer_istiod, _bad_parameters, _name_taken, _in_the_log):
        if found := await look(case, gateway):
            return found
    return None


def objects_name(gateway: Json) -> str:
    default = f"{name_of(gateway)}-{text_at(gateway, 'spec', 'gatewayClassName')}"
    return annotations_of(gateway).get(NAME_OVERRIDE) or default


async def _istiod_is_down(case: Case, gateway: Json) -> Problem | None:
    if dig(await case.get(case.names.istiod_ref), "status", "availableReplicas"):
        return None
    trouble = pods.first_trouble(await _istiod_pods(case))
    return Problem(
        reason="IstiodUnavailable",
        message=f"istiod is not running{f': its pod {trouble.message}' if trouble else ''}.",
        detail=trouble.detail if trouble else "",
        remedy="`gatewright status` says why.",
    )


async def _of_another_revision(case: Case, gateway: Json) -> Problem | None:
    ours, labels = case.names.revision, labels_of(gateway)
    if REVISION_LABEL not in labels:
        labels = labels_of(await case.get(NAMESPACE.ref(namespace_of(gateway))))
    revision = labels.get(REVISION_LABEL, "")
    if await _is_our_revision(case, revision):
        return None
    label = kubectl(
        namespace_of(gateway), "label", "--overwrite", GATEWAYS, name_of(gateway), f"{REVISION_LABEL}={ours}"
    )
    return Problem(
        reason="OtherRevision",
        message=f"It is left to Istio's revision {revision or 'default'}, and ours is {ours}.",
        remedy=f"Gatewright labels it, unless it is down, suspended or has adopted istiod. To do so, run {label}.",
    )


async def _is_our_revision(case: Case, label: str) -> bool:
    """A label may name our revision itself, or a tag that points at it. Webhooks are read only if they can matter."""
    if selects_ours(label, case.names, [], None):
        return True
    selector = f"{TAG_LABEL}={label or 'default'}"
    services = await case.find(DEFAULT_TAG_SERVICE.ref("", case.names.operand_namespace), selector)
    if selects_ours(label, case.names, services, None):
        return True
    try:
        webhooks = await case.find(DEFAULT_TAG_WEBHOOK.ref(), selector)
        return selects_ours(label, case.names, webhooks, await case.get(ISTIO_VALIDATOR.ref(DEFAULT_VALIDATOR)))
    except Forbidden as error:
        case.note("Forbidden", f"Istio's revision tags were not all checked: {error.cause}.")
        return False


async def _of_a_newer_istiod(case: Case, gateway: Json) -> Problem | None:
    version = annotations_of(gateway).get(_CONTROLLER_VERSION, "0")
    if re.fullmatch(r"-?[0-9]{1,9}", version) and int(version) <= _NEWEST_CONTROLLER:
        return None
    remove = kubectl(namespace_of(gateway), "annotate", GATEWAYS, name_of(gateway), f"{_CONTROLLER_VERSION}-")
    message = f"Its annotation {_CONTROLLER_VERSION} makes istiod leave it to a newer one."
    return Problem(reason="ControllerVersion", message=message, remedy=f"Run {remove}.")


async def _bad_parameters(case: Case, gateway: Json) -> Problem | None:
    if not (ref := dig(gateway, "spec", "infrastructure", "parametersRef")):
        return None
    namespace, name = namespace_of(gateway), text_at(ref, "name")
    if (text_at(ref, "group"), text_at(ref, "kind")) != ("", "ConfigMap"):
        message = (
            f"Its parametersRef names a {text_at(ref, 'kind')}, and istiod reads only a ConfigMap of the core group."
        )
        return Problem(reason="InvalidParameters", message=message, remedy="Name a ConfigMap, or remove parametersRef.")
    if not (config := await case.get(Ref("v1", "ConfigMap", namespace, name))):
        message = f"Its parametersRef names ConfigMap {namespace}/{name}, which does not exist."
        remedy = f"Apply that ConfigMap. For an empty one, run {kubectl(namespace, 'create', 'configmap', name)}."
        return Problem(reason="ParametersNotFound", message=message, remedy=remedy)
    for key, text in sorted(dig(config, "data", default={}).items()):
        it = f"The key {key} of ConfigMap {place_of(config)}"
        if key not in OVERLAID:
            remedy = f"Remove it, or rename it to one of {', '.join(OVERLAID)}."
            return Problem(reason="InvalidParameters", message=f"{it} is unknown to istiod.", remedy=remedy)
        with suppress(YamlError):
            if isinstance(load_one(text), dict | None):
                continue
        return Problem(reason="InvalidParameters", message=f"{it} is not a YAML map.", remedy="Correct it.")
    return None


async def _name_taken(case: Case, gateway: Json) -> Problem | None:
    namespace, name = namespace_of(gateway), objects_name(gateway)
    for api_version, kind in (("apps/v1", "Deployment"), ("v1", "Service")):
        labels = labels_of(found := await case.get(Ref(api_version, kind, namespace, name)))
        if found and (MANAGED_LABEL not in labels or labels.get(GATEWAY_NAME_LABEL) != name_of(gateway)):
            other = f"{NAME_OVERRIDE}={name[:55].rstrip('-.')}-proxy"
            rename = kubectl(namespace, "annotate", "--overwrite", GATEWAYS, name_of(gateway), other)
            message = f"Its {kind} would be called {name}, and another's has that name."
            return Problem(reason="NameTaken", message=message, remedy=f"Give it another name with {rename}.")
    return None


async def _in_the_log(case: Case, gateway: Json) -> Problem | None:
    about = re.compile(rf"(?:gateway=|error handling |\"gateway\":\"){re.escape(place_of(gateway))}(?![-.\w])")
    lines: list[str] = []
    try:
        for pod in (await _istiod_pods(case))[:3]:
            log = await case.kube.raw(await case.kube.path(Ref.of(pod), "log"), accept="*/*", params=_LOG)
            lines += filter(about.search, log.decode(errors="replace").splitlines())
    except KubeError as error:
        case.note("LogUnread", f"istiod's log could not be read: {error.cause}.")
    # Each line starts with its time.
    ends = [line for line in sorted(lines) if _ERROR.search(line) or "gateway updated" in line]
    if not (found := _ERROR.search(ends[-1]) if ends else None):
        return None
    return Problem(
        reason="IstiodCannotApply",
        message="istiod fails to make its objects.",
        detail=redact(found[1]),
        remedy="Correct what that names in the Gateway, its parametersRef or its class's overlay. istiod tries again "
        "when one of them changes.",
    )


async def _istiod_pods(case: Case) -> list[Json]:
    kind = ISTIOD_POD.bind(case.names)
    return pods.living(await case.find(kind.ref("", kind.namespace), kind.label_selector))
