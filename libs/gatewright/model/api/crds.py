"""Turns the pydantic models of the Installation and the Fleet into their CRDs."""

from pydantic import BaseModel

from gatewright.model.api.fleet import BUDGET_RULE, REST_RULE, FleetSpec, FleetStatus
from gatewright.model.api.installation import (
    ADOPTED_FORMS,
    BATCH_RULE,
    REPLICAS_FORMS,
    REVISION_FORMS,
    VERSION_FORMS,
    InstallationSpec,
    InstallationStatus,
    duration_rule,
)
from gatewright.model.objects import Json
from gatewright.model.registry.kind import Kind
from gatewright.model.registry.kinds import FLEET, INSTALLATION

_REPLICAS_RULE = {
    "rule": "type(self) == string ? self == 'Auto' : (self >= 1 && self <= 100)",
    "message": REPLICAS_FORMS,
}
# In a list, a pattern would cost more than the API server allows. The fleet service checks the rest.
_CONCURRENCY_RULE = BATCH_RULE | {"rule": "type(self) == string ? self.endsWith('%') : self >= 1"}
_HOSTING_RULE = {
    "rule": "(has(self.spec) && has(self.spec.kubeconfigSecretRef))"
    " == (has(oldSelf.spec) && has(oldSelf.spec.kubeconfigSecretRef))",
    "message": "spec.kubeconfigSecretRef cannot be added or removed; create another Installation",
}
_INHERITED = "?spec.?inherited.?spec"
_NAMES_RULE = {
    "rule": "!oldSelf.?status.?version.hasValue() || ("
    "self.?spec.?adopted.orValue(false) == oldSelf.?spec.?adopted.orValue(false)"
    " && self.?spec.?names.hasValue() == oldSelf.?spec.?names.hasValue()"
    " && (!self.?spec.?names.hasValue() || self.spec.names == oldSelf.spec.names)"
    f" && self.{_INHERITED}.?adopted.orValue(false) == oldSelf.{_INHERITED}.?adopted.orValue(false)"
    f" && self.{_INHERITED}.?names.hasValue() == oldSelf.{_INHERITED}.?names.hasValue()"
    f" && (!self.{_INHERITED}.?names.hasValue()"
    " || self.spec.inherited.spec.names == oldSelf.spec.inherited.spec.names))",
    "message": "spec.names and spec.adopted cannot change while istiod is installed, since its Gateways would be left "
    "without it; delete its classes first, or delete this Installation to hand an adopted istiod back",
}
_ADOPTION_RULES = [
    {
        "rule": "!self.?adopted.orValue(false) || "
        "(self.?mode.orValue('') != 'OLM' && self.?deletionPolicy.orValue('') != 'Uninstall')",
        "message": ADOPTED_FORMS,
    },
    {"rule": "self.?adopted.orValue(false) || self.?names.?revision.orValue('-') != ''", "message": REVISION_FORMS},
]
_READY = '.status.conditions[?(@.type=="Ready")]'
_READINESS = (
    ("Ready", "string", f"{_READY}.status", 0),
    ("Reason", "string", f"{_READY}.reason", 0),
    ("Age", "date", ".metadata.creationTimestamp", 0),
    ("Message", "string", f"{_READY}.message", 1),
)
_RULES = "x-kubernetes-validations"

_Column = tuple[str, str, str, int]


def own_crds() -> list[Json]:
    return [installation_crd(), fleet_crd()]


def installation_crd() -> Json:
    spec = _with_shared_rules(_schema(InstallationSpec))
    fields = spec["properties"]
    # A rule can only read the fields that the schema names.
    fields["inherited"]["properties"]["spec"]["properties"] = {name: fields[name] for name in ("names", "adopted")}
    columns = (("Mode", "string", ".status.mode", 0), ("Version", "string", ".status.version", 0))
    return _crd(
        INSTALLATION,
        "Gatewright's settings and status for one cluster. Its name is the cluster's name.",
        {"properties": {"spec": spec, "status": _schema(InstallationStatus)}, _RULES: [_HOSTING_RULE, _NAMES_RULE]},
        (*columns, *_READINESS, ("Fleet", "string", ".spec.inherited.fleet", 1)),
    )


def fleet_crd() -> Json:
    spec = _schema(FleetSpec)
    fields = spec["properties"]
    _with_shared_rules(fields["template"])
    fields["maxFailures"][_RULES] = [BUDGET_RULE]
    fields["waves"] |= {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]}
    rules = {"name": REST_RULE, "maxConcurrency": _CONCURRENCY_RULE, "soak": duration_rule(0)}
    for name, rule in (rules | {"progressDeadline": duration_rule(1)}).items():
        fields["waves"]["items"]["properties"][name][_RULES] = [rule]
    counts = [(name.title(), "integer", f".status.{name}", 0) for name in ("total", "updated", "failed")]
    return _crd(
        FLEET,
        "Shared settings for many Installations, and the waves in which a change of them is rolled out.",
        {"properties": {"spec": spec, "status": _schema(FleetStatus)}, "required": ["spec"]},
        (("Version", "string", ".status.rollout.version", 0), *counts, *_READINESS),
    )


def _with_shared_rules(spec: Json) -> Json:
    fields = spec["properties"]
    fields["replicas"][_RULES] = [_REPLICAS_RULE]
    fields["drainTimeout"][_RULES] = [duration_rule(1)]
    fields["rollout"]["properties"]["soak"][_RULES] = [duration_rule(0)]
    fields["rollout"]["properties"]["batch"][_RULES] = [BATCH_RULE]
    # A rule has a message, where a pattern would be shown raw.
    pattern = fields["version"].pop("pattern")
    fields["version"][_RULES] = [{"rule": f"self.matches(r'{pattern}')", "message": VERSION_FORMS}]
    spec[_RULES] = _ADOPTION_RULES
    return spec


def _crd(kind: Kind, description: str, root: Json, columns: tuple[_Column, ...]) -> Json:
    spec, status = root["properties"]["spec"], root["properties"]["status"]
    spec["description"] = "What is asked for."
    status["properties"]["conditions"] |= {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]}
    # Without the default, kstatus would take an object that nobody has looked at for a ready one.
    status |= {"description": "How it is.", "default": {"observedGeneration": -1}}
    schema = {"description": description, "type": "object", **root}
    version = {
        "name": kind.versions[0],
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": [
            {"name": name, "type": type_, "jsonPath": path} | ({"priority": priority} if priority else {})
            for name, type_, path, priority in columns
        ],
        "schema": {"openAPIV3Schema": schema},
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        # Argo CD would delete it with the chart, and so every object of its kind.
        "metadata": {
            "name": kind.crd_name,
            "annotations": {"argocd.argoproj.io/sync-options": "Prune=false,Delete=false"},
        },
        "spec": {
            "group": kind.group,
            "scope": "Cluster",
            "names": {"kind": kind.kind, "plural": kind.plural, "singular": kind.kind.lower()},
            "versions": [version],
        },
    }


def _schema(model: type[BaseModel]) -> Json:
    schema = model.model_json_schema(by_alias=True)
    return _structural(schema, schema.pop("$defs", {}))


def _structural(node: Json, definitions: Json) -> Json:
    """Kubernetes allows no references, unions or nulls."""
    node = {key: value for key, value in node.items() if key != "title"}
    if not (isinstance(node.get("default"), str) and node["default"]):
        node.pop("default", None)
    if "$ref" in node:
        target = definitions[node.pop("$ref").rpartition("/")[2]]
        return _structural(target | node, definitions)
    if "anyOf" in node:
        choices = [choice for choice in node.pop("anyOf") if choice.get("type") != "null"]
        if len(choices) > 1:
            return node | {"x-kubernetes-int-or-string": True}
        return _structural(choices[0] | node, definitions)
    if "properties" in node:
        node["properties"] = {name: _structural(child, definitions) for name, child in node["properties"].items()}
    if "items" in node:
        node["items"] = _structural(node["items"], definitions)
    if node.get("additionalProperties") is True:
        del node["additionalProperties"]
        node["x-kubernetes-preserve-unknown-fields"] = True
    return node
