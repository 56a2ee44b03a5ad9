"""The chart's values.schema.json. Its `settings` part is the schema of the settings themselves."""

from typing import Any

from gatewright.model.api.installation import SharedSpec
from gatewright.model.objects import Json, merge
from gatewright.model.registry.rights import RIGHTS
from gatewright.model.settings import Settings

# The chart or the image decides these.
_NOT_FOR_VALUES = ("nats_", "http", "namespace", "secrets_namespace", "charts", "chart_", "schema_dir")

_FLAG = {"type": "boolean"}
_TEXT = {"type": "string"}
_NAME = {"type": "string", "pattern": "^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$", "maxLength": 253}
_OPTIONAL_NAME = _NAME | {"pattern": "^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$"}
_NAMESPACE = {"type": "string", "pattern": "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$", "maxLength": 63}
_LABELS = {"type": "object", "additionalProperties": _TEXT}
_QUANTITY = {"type": ["string", "number"], "pattern": r"^[0-9]+(\.[0-9]+)?(m|k|[KMGT]i|[MGT])?$", "minimum": 0}


def _object(**properties: Json) -> Json:
    return {"type": "object", "additionalProperties": False, "properties": properties}


def _complete(**properties: Json) -> Json:
    """An object of which the templates need every key, so that none may be set to null."""
    return _object(**properties) | {"required": list(properties)}


def _list(item: Json) -> Json:
    return {"type": "array", "items": item}


def _ref(name: str) -> Json:
    return {"$ref": f"#/definitions/{name}"}


def _plain(schema: Any, definitions: Json) -> Any:
    """Pydantic's schema with references inlined, and without the null choice, which would blur Helm's messages."""
    if isinstance(schema, list):
        return [_plain(item, definitions) for item in schema]
    if not isinstance(schema, dict):
        return schema
    schema = {key: value for key, value in schema.items() if key not in ("title", "default", "$defs")}
    if "$ref" in schema:
        return _plain(definitions[schema.pop("$ref").rpartition("/")[2]] | schema, definitions)
    if len(choices := [choice for choice in schema.get("anyOf", ()) if choice != {"type": "null"}]) == 1:
        del schema["anyOf"]
        return _plain(choices[0] | schema, definitions)
    fields = {name: _plain(field, definitions) for name, field in schema.pop("properties", {}).items()}
    return {key: _plain(value, definitions) for key, value in schema.items()} | (
        {"properties": fields} if fields else {}
    )


def _settings() -> Json:
    # The endpoint settings can be spelled in snake_case or in camelCase.
    spellings = [Settings.model_json_schema(by_alias=by_alias) for by_alias in (True, False)]
    fields = merge(*(_plain(whole, whole["$defs"])["properties"] for whole in spellings))
    # The chart's checks refuse a wrong one with the allowed forms, where the schema could only show a pattern.
    fields["istio_version"] = {"description": fields["istio_version"]["description"], "type": ["string", "number"]}
    return _object(**{name: field for name, field in fields.items() if not name.startswith(_NOT_FOR_VALUES)})


def _installation_spec() -> Json:
    """Its fields alone: the API server judges the rest. The chart's roles and class go by `settings`."""
    fields = [field.alias or name for name, field in SharedSpec.model_fields.items()]
    return _object(**{name: {} for name in fields if name not in ("names", "adopted")})


def values_schema() -> Json:
    amounts = {"type": "object", "additionalProperties": _QUANTITY | {"type": ["string", "number", "null"]}}
    anything = {"type": "object"}
    placement = {
        "resources": _object(requests=amounts, limits=amounts),
        "nodeSelector": _LABELS,
        "tolerations": _list(anything),
        "affinity": anything,
        "priorityClassName": _OPTIONAL_NAME,
    }
    service = {
        "replicas": {"type": "integer", "minimum": 0},
        **placement,
        "podAnnotations": _LABELS,
        "podLabels": _LABELS,
        "env": _list(_object(name=_TEXT, value=_TEXT, valueFrom=anything) | {"required": ["name"]}),
    }
    image = _complete(
        repository={"type": "string", "pattern": r"^[^\s@]+$"},
        tag={"type": "string", "pattern": r"^(\w[-\w.]*)?$"},
        digest={"type": "string", "pattern": "^(sha256:[0-9a-f]{64})?$"},
        pullPolicy={"enum": ["Always", "IfNotPresent", "Never"]},
    )
    values = _complete(
        image=_ref("image"),
        imagePullSecrets=_list(_complete(name=_NAME)),
        settings=_settings(),
        gatewayClass=_complete(create=_FLAG),
        installation=_complete(create=_FLAG, spec=_installation_spec()),
        compact=_FLAG,
        defaults=_ref("service"),
        services=_object(**{name: _ref("service") for name in (*RIGHTS, "all")}),
        namespaces=_complete(
            createOperand=_FLAG,
            secrets=_NAMESPACE,
            createSecrets=_FLAG,
        ),
        rbac=_complete(
            **{right.option: _FLAG for rights in RIGHTS.values() for right in rights if right.option},
            enrolNamespaces=_list(_NAMESPACE) | {"uniqueItems": True},
        ),
        fleet=_complete(enabled={"enum": ["auto", True, False]}),
        nats=_complete(
            externalUrl={"type": "string", "pattern": r"^((nats|tls)://[^\s,@]+(,(nats|tls)://[^\s,@]+)*)?$"},
            replicas={"type": "integer", "minimum": 1, "maximum": 5},
            existingSecret=_OPTIONAL_NAME,
            tls=_complete(enabled=_FLAG, existingSecret=_OPTIONAL_NAME, clientSecret=_OPTIONAL_NAME),
            image=_ref("image"),
            persistence=_complete(
                enabled={"enum": ["auto", True, False]}, size=_QUANTITY, storageClassName=_OPTIONAL_NAME
            ),
            **placement,
        ),
        networkPolicy=_complete(enabled=_FLAG, httpFrom=_list(anything), egress=_list(anything)),
        monitoring=_complete(
            serviceMonitor=_complete(
                enabled=_FLAG, interval={"type": "string", "pattern": "^[1-9][0-9]*[smh]$"}, labels=_LABELS
            ),
            alerts=_complete(enabled=_FLAG, labels=_LABELS),
            dashboard=_complete(enabled=_FLAG, labels=_LABELS),
        ),
    )
    # Helm adds the first when this chart is another's dependency, and the second is that chart's usual condition.
    values["properties"] |= {"global": anything, "enabled": _FLAG}
    definitions = {"image": image, "service": _object(**service)}
    return {"$schema": "http://json-schema.org/draft-07/schema#", **values, "definitions": definitions}
