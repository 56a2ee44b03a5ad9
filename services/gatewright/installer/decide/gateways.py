"""Gateways of our classes: the label without which istiod ignores them, and their NetworkPolicies."""

from gatewright.installer.decide.actions import Plan
from gatewright.installer.decide.choices import Choices
from gatewright.installer.decide.ensure import amend, ensure, remove
from gatewright.installer.decide.extras import POLICY_PARTS
from gatewright.installer.decide.facts import Facts
from gatewright.model.gates import Gate
from gatewright.model.kinds import GATEWAY, GATEWAY_CLASS, GATEWAY_POLICY
from gatewright.model.names import LABEL_VALUE_LIMIT, REVISION_LABEL, ROLE_LABEL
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


def our_gateways(facts: Facts, choices: Choices) -> list[Json]:
    classes = {name_of(each) for each in choices.live}
    gateways = facts.objects(GATEWAY)
    return [each for each in gateways if dig(each, "spec", "gatewayClassName") in classes and not is_deleting(each)]


def policy_refs(facts: Facts, choices: Choices) -> dict[Ref, Json]:
    """The policy that each Gateway should have."""
    if not choices.gate(Gate.GATEWAY_NETWORK_POLICY):
        return {}
    everywhere = choices.gate(Gate.GATEWAY_NETWORK_POLICY_EVERYWHERE)
    return {
        GATEWAY_POLICY.ref(f"{name_of(gateway)}-allow", namespace_of(gateway)): gateway
        for gateway in our_gateways(facts, choices)
        if everywhere or namespace_of(gateway) == choices.settings.operand_namespace
    }


def keep_gateways(plan: Plan, facts: Facts, choices: Choices) -> None:
    revision = choices.settings.revision
    for gateway in our_gateways(facts, choices):
        if labels_of(gateway).get(REVISION_LABEL) != revision:
            why = f"labelled Gateway {namespace_of(gateway)}/{name_of(gateway)} {REVISION_LABEL}={revision}"
            patch = {"metadata": {"labels": {REVISION_LABEL: revision}}}
            plan.add(amend(gateway, patch, versioned=False, reason="AddedLabel", why=why))
    wanted = policy_refs(facts, choices)
    for ref, gateway in wanted.items():
        _keep_policy(plan, facts, choices, ref, gateway)
    for policy in facts.objects(GATEWAY_POLICY):
        if Ref.of(policy) not in wanted and ROLE_LABEL in annotations_of(policy) and _is_let_go(policy, facts, choices):
            remove(plan, policy, "its Gateway no longer gets one")


def _keep_policy(plan: Plan, facts: Facts, choices: Choices, ref: Ref, gateway: Json) -> None:
    name, label, live = name_of(gateway), choices.settings.owning_gateway_label, facts.live.get(ref)
    owner = {"apiVersion": gateway["apiVersion"], "kind": "Gateway", "name": name, "uid": uid_of(gateway)}
    owned = any(each.get("uid") == owner["uid"] for each in dig(live, "metadata", "ownerReferences", default=[]))
    if len(name) > LABEL_VALUE_LIMIT:
        problem = "its name does not fit in a label"
    elif ref in facts.unreadable:
        problem = facts.unreadable[ref]
    elif ref == choices.settings.network_policy_ref or (
        live and not (owned or label in labels_of(live) or ROLE_LABEL in annotations_of(live))
    ):
        problem = f"{ref} is another's"
    else:
        spec = {
            "podSelector": {"matchLabels": {"gateway.networking.k8s.io/gateway-name": name}},
            "ingress": [{}],
            "egress": [{}],
            "policyTypes": ["Ingress", "Egress"],
        }
        body = ref.stub(labels={label: name}, annotations={ROLE_LABEL: "gateway-policy"}, ownerReferences=[owner])
        # The garbage collector can remove a policy before we hear that its Gateway is gone.
        ensure(plan, facts, body | {"spec": spec}, whole=POLICY_PARTS, confirm=() if live else (GATEWAY,))
        return
    plan.warn("NoGatewayPolicy", f"Gateway {ref.namespace}/{name} gets no NetworkPolicy: {problem}.")


def _is_let_go(policy: Json, facts: Facts, choices: Choices) -> bool:
    """A Gateway whose class is gone still carries traffic, so it keeps its policy until it goes itself."""
    name = labels_of(policy).get(choices.settings.owning_gateway_label, "")
    class_name = dig(facts.get(GATEWAY, name, namespace_of(policy)), "spec", "gatewayClassName", default="")
    gateway_class = facts.get(GATEWAY_CLASS, class_name)
    return gateway_class is not None and not is_deleting(gateway_class) and not choices.leaving
