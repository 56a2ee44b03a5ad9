"""What the registry keeps for the sake of a Gateway's health."""

from contextlib import suppress

from gatewright.model.formats.yamltext import YamlError, load_one
from gatewright.model.messages.endpoints import ANNOTATION_PREFIXES
from gatewright.model.names import GATEWAY_NAME_LABEL, MANAGED_LABEL, REHEARSAL_LABEL
from gatewright.model.objects import Json, dig, digest, list_at, text_at
from gatewright.model.registry.kind import declare


def conditions_at(path: str) -> tuple[str, ...]:
    return tuple(f"{path}.{field}" for field in ("type", "status", "reason", "message", "observedGeneration"))


LISTENER_FIELDS = (
    "metadata.generation",
    "status.listeners.name",
    *conditions_at("status.conditions"),
    *conditions_at("status.listeners.conditions"),
)
DEPLOYMENT_FIELDS = (
    *("spec.replicas", "spec.paused", "spec.template.spec.containers.name", "spec.template.spec.containers.image"),
    *("metadata.resourceVersion", "metadata.generation", "status.observedGeneration"),
    *("status.replicas", "status.readyReplicas", "status.updatedReplicas", *conditions_at("status.conditions")),
)
# A termination message is left out: it can be the end of a log, which may hold anything.
_CONTAINER = (
    *("name", "ready", "restartCount", "state.waiting"),
    *(f"{state}.terminated.{field}" for state in ("state", "lastState") for field in ("reason", "exitCode")),
)
POD_FIELDS = (
    *(f"spec.{part}.{field}" for part in ("containers", "initContainers") for field in ("name", "image")),
    *(f"status.{part}.{field}" for part in ("containerStatuses", "initContainerStatuses") for field in _CONTAINER),
    *("status.phase", "status.conditions.lastTransitionTime", *conditions_at("status.conditions")),
)


def template_digest(deployment: Json) -> Json:
    """Under the key that outputs hide, since the template can hold a password."""
    return {"digest": digest(dig(deployment, "spec", "template"))}


def discovery_selectors(config_map: Json | None) -> Json:
    """All that we need of istiod's mesh settings, the rest of which can hold secrets."""
    with suppress(YamlError):
        return {"discoverySelectors": list_at(load_one(text_at(config_map, "data", "mesh")), "discoverySelectors")}
    return {"discoverySelectors": []}


GATEWAY_POD = declare(
    "gateways",
    "v1",
    "Pod",
    key="gateway-pod",
    optional=True,
    label_selector=f"{MANAGED_LABEL},{GATEWAY_NAME_LABEL},!{REHEARSAL_LABEL}",
    keep=POD_FIELDS,
)
REHEARSAL_POD = declare(
    "gateways",
    "v1",
    "Pod",
    key="rehearsal-pod",
    optional=True,
    label_selector=REHEARSAL_LABEL + "={release}",
    keep=(*POD_FIELDS, "status.podIP", "status.reason", "status.containerStatuses.started"),
)
LISTENER_SET = declare(
    "routes",
    "gateway.networking.k8s.io/v1",
    "ListenerSet",
    custom=True,
    optional=True,
    keep=("spec.parentRef", "spec.listeners", *LISTENER_FIELDS),
    annotations=ANNOTATION_PREFIXES,
)
MESH_CONFIG = declare(
    "routes",
    "v1",
    "ConfigMap",
    key="mesh-config",
    optional=True,
    namespace="{operand_namespace}",
    name="istio{suffix}",
    extract=discovery_selectors,
)
