"""The NetworkPolicy of each Gateway."""

from gatewright.installer.desired import Desired
from gatewright.installer.ensure import POLICY_PARTS, ensure, remove
from gatewright.installer.observed import Observed
from gatewright.installer.outcome import NOTHING, Outcome, combine, warn
from gatewright.installer.steps import Scope
from gatewright.installer.usage import class_of
from gatewright.model.gates import Gate
from gatewright.model.names import GATEWAY_NAME_LABEL, LABEL_VALUE_LIMIT, ROLE_LABEL
from gatewright.model.objects import (
    Json,
    Ref,
    annotations_of,
    dig,
    is_deleting,
    labels_of,
    name_of,
    namespace_of,
    uid_of,
)
from gatewright.model.registry.kinds import GATEWAY, GATEWAY_CLASS, GATEWAY_POLICY


def policy_refs(desired: Desired, gateways: list[Json]) -> dict[Ref, Json]:
    """The policy that each Gateway should have."""
    everywhere = desired.gate(Gate.GATEWAY_NETWORK_POLICY_EVERYWHERE)
    return {
        GATEWAY_POLICY.ref(f"{name_of(gateway)}-allow", namespace_of(gateway)): gateway
        for gateway in (gateways if desired.gate(Gate.GATEWAY_NETWORK_POLICY) else ())
        if everywhere or namespace_of(gateway) == desired.names.operand_namespace
    }


def keep_policies(desired: Desired, observed: Observed, gateways: list[Json]) -> Outcome:
    wanted = policy_refs(desired, gateways)
    unwanted = (
        each
        for each in observed.objects(GATEWAY_POLICY)
        if Ref.of(each) not in wanted and ROLE_LABEL in annotations_of(each)
    )
    kept = combine(_keep_policy(desired, observed, ref, gateway) for ref, gateway in wanted.items())
    gone = combine(_let_go(desired, observed, each) for each in unwanted)
    return Outcome(steps=kept.steps + gone.steps, warnings=kept.warnings)  # they are too many to list as related


def _keep_policy(desired: Desired, observed: Observed, ref: Ref, gateway: Json) -> Outcome:
    name, label, live = name_of(gateway), desired.names.owning_gateway_label, observed.live.get(ref)
    owner = {"apiVersion": gateway["apiVersion"], "kind": "Gateway", "name": name, "uid": uid_of(gateway)}
    owned = any(each.get("uid") == owner["uid"] for each in dig(live, "metadata", "ownerReferences", default=[]))
    if len(name) > LABEL_VALUE_LIMIT:
        problem = "its name does not fit in a label"
    elif ref in observed.denied:
        problem = observed.denied[ref]
    elif ref == desired.names.network_policy_ref or (
        live and not (owned or label in labels_of(live) or ROLE_LABEL in annotations_of(live))
    ):
        problem = f"{ref} is another's"
    else:
        spec = {
            "podSelector": {"matchLabels": {GATEWAY_NAME_LABEL: name}},
            "ingress": [{}],
            "egress": [{}],
            "policyTypes": ["Ingress", "Egress"],
        }
        body = ref.stub(labels={label: name}, annotations={ROLE_LABEL: "gateway-policy"}, ownerReferences=[owner])
        # The garbage collector can remove a policy before we hear that its Gateway is gone.
        return ensure(
            observed, body | {"spec": spec}, whole=POLICY_PARTS, confirm=() if live else (Scope.of(GATEWAY, gateway),)
        )
    return warn("NoGatewayPolicy", f"Gateway {ref.namespace}/{name} gets no NetworkPolicy: {problem}.")


def _let_go(desired: Desired, observed: Observed, policy: Json) -> Outcome:
    """A Gateway whose class is gone still carries traffic, so it keeps its policy until it goes itself."""
    name = labels_of(policy).get(desired.names.owning_gateway_label, "")
    class_name = class_of(observed.get(GATEWAY, name, namespace_of(policy)))
    gateway_class = observed.get(GATEWAY_CLASS, class_name)
    if gateway_class is None or is_deleting(gateway_class):
        return NOTHING
    return remove(policy, "its Gateway no longer gets one", confirm=(Scope(GATEWAY, namespace_of(policy), name),))
