"""The names that an istiod release has by its own values."""

from gatewright.model.objects import Json, dig, list_at

_CONTROLLER = "PILOT_GATEWAY_API_CONTROLLER_NAME"
_ISTIOS_CONTROLLER_NAME = "istio.io/gateway-controller"


def _variable_in(values: Json, name: str) -> str:
    """One of istiod's environment. The chart copies `pilot` over its top level."""
    return str(dig(values, "pilot", "env", name, default=dig(values, "env", name, default="")))


def names_in(values: Json) -> dict[str, str]:
    """As in an Installation's `names`. Where the values say nothing, they are Istio's defaults."""
    return {
        "revision": str(values.get("revision") or ""),
        "controllerName": _variable_in(values, _CONTROLLER) or _ISTIOS_CONTROLLER_NAME,
        "defaultClassName": _variable_in(values, "PILOT_GATEWAY_API_DEFAULT_GATEWAYCLASS_NAME") or "istio",
        "trustBundle": str(dig(values, "global", "trustBundleName") or "istio-ca-root-cert"),
    }


def controller_name_of(istiod: Json) -> str:
    """Of its Deployment."""
    containers = list_at(istiod, "spec", "template", "spec", "containers")
    variables = {each["name"]: each.get("value") for container in containers for each in list_at(container, "env")}
    return variables.get(_CONTROLLER) or _ISTIOS_CONTROLLER_NAME
