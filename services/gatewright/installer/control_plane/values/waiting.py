"""Defaults of ours that would restart running proxies wait for the next change that does.

What waits is read from the running values, so it works alike for our release, an adopted one and an `Istio` object.
"""

from gatewright.installer.control_plane.inputs import Inputs
from gatewright.installer.control_plane.values.cluster_proxy import proxy_variables
from gatewright.installer.control_plane.values.drain import with_drain
from gatewright.installer.control_plane.values.proxy_pods import Configuration, pod_inputs
from gatewright.installer.desired import Desired
from gatewright.installer.outcome import Outcome, warn
from gatewright.model.gates import Gate
from gatewright.model.objects import Json, dig, merge

_VARIABLES = ("meshConfig", "defaultConfig", "proxyMetadata")
_EXPOSED = (
    "The gateways still have the cluster proxy's password, which whoever can read their Deployments sees. It goes with "
    f"the next change that restarts them, such as a new password. Disable the gate {Gate.PROXY_CREDENTIALS} to restart "
    "them without it now, or enable it to keep passing it on."
)


def with_waiting_defaults(
    desired: Desired, observed: Inputs, wanted: Configuration, running: Configuration | None, chart_defaults: Json
) -> tuple[Json, Outcome]:
    if running and (exposed := _exposed(desired, observed, running)):
        kept = merge(wanted.values, {"meshConfig": {"defaultConfig": {"proxyMetadata": exposed}}})
        values, said = with_drain(desired, observed, wanted._replace(values=kept), running, chart_defaults)
        after = wanted._replace(values=values)
        # The variables are the same for all classes, so one class that need not restart keeps them.
        for name in filter(desired.usage.is_used, desired.served):
            inputs = (pod_inputs(each, each.overlay(name), chart_defaults) for each in (running, after))
            if next(inputs) == next(inputs):
                return values, said + warn("ProxyPasswordExposed", _EXPOSED)
    return with_drain(desired, observed, wanted, running, chart_defaults)


def _exposed(desired: Desired, observed: Inputs, running: Configuration) -> dict[str, str]:
    """The running variables that have the proxy's credentials, unless the admin has decided on them."""
    if Gate.PROXY_CREDENTIALS in desired.gates:
        return {}
    bare, own = proxy_variables(observed, credentials=False), dig(desired.spec.values, *_VARIABLES, default={})
    return {
        name: url
        for name, url in proxy_variables(observed, credentials=True).items()
        if url != bare.get(name) and url == dig(running.values, *_VARIABLES, name) and name not in own
    }
