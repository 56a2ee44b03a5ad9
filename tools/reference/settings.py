"""The page of settings and feature gates."""

from collections.abc import Iterator

from gatewright.model.gates import DEFAULTS, Gate
from gatewright.model.profiles import with_profile
from gatewright.model.settings import Settings
from tools.reference.markdown import code, page, table
from tools.setting_groups import setting_groups

_WHEN_ON = {
    Gate.WITHOUT_OLM: "If no mode is set, istiod is installed with Helm. With the gate off, it is installed with OLM.",
    Gate.AUTOMATIC_ROLLBACK: "A change that harms istiod or a Gateway is undone. With the gate off, the rollout halts.",
    Gate.DEFAULT_REVISION_TAG: "Community istiod gets the `default` revision tag, without which it writes no status on "
    "routes. If another istiod holds the tag or has no revision, ours takes it only if you enable the gate by name.",
    Gate.ISTIOD_NETWORK_POLICY: "A NetworkPolicy opens istiod's ports 15012, 15014 and 15017, and all its egress.",
    Gate.GATEWAY_NETWORK_POLICY: "Each Gateway in istiod's namespace gets an allow-all NetworkPolicy, "
    "`<gateway>-allow`.",
    Gate.GATEWAY_NETWORK_POLICY_EVERYWHERE: "Gateways in other namespaces get that policy too. Anyone who may create a "
    "Gateway can then get around their namespace's default-deny policy.",
    Gate.PROXY_CREDENTIALS: "Gateways get the cluster proxy's user and password. Anyone who may read a Gateway's "
    "Deployment or istiod's ConfigMaps can then read them.",
    Gate.LISTENER_SETS: "istiod serves ListenerSets. Turning this on restarts istiod, but no proxy.",
    Gate.YIELD_TO_OPENSHIFT: "Gatewright writes nothing while OpenShift's ingress operator runs and has the same "
    "controller name.",
}


def settings_page() -> str:
    gates = [(code(gate), "on" if DEFAULTS[gate] else "off", _WHEN_ON[gate]) for gate in Gate]
    return page(
        "Settings and feature gates",
        "[Configuring](installation.md#where-settings-come-from) explains how to give these settings.",
        *_groups(),
        "## Feature gates",
        table(("Gate", "Default", "What happens when it is on"), gates),
    )


def _groups() -> Iterator[str]:
    neutral = with_profile({"profile": "kubernetes"})
    for heading, names in setting_groups().items():
        yield f"## {heading}"
        yield table(
            ("Setting", "Default", "Meaning"),
            [(code(name), _default(name, neutral), Settings.model_fields[name].description or "") for name in names],
        )


def _default(name: str, neutral: dict[str, str]) -> str:
    match default := Settings.model_fields[name].default:
        case bool():
            shown = code(str(default).lower())
        case str() | int() | float():
            shown = code(default)
        case tuple():
            shown = code(",".join(default))
        case _:
            shown = ""
    if name in neutral and name != "profile":
        return f"{shown}, or {code(neutral[name])} in the profile `kubernetes`"
    return shown
