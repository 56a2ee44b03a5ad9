"""What we keep beside the release: its namespace, istiod's NetworkPolicy and the revision tag."""

from gatewright.installer.decide.actions import Plan, key_of
from gatewright.installer.decide.choices import Choices
from gatewright.installer.decide.drift import differences
from gatewright.installer.decide.ensure import ensure, remove
from gatewright.installer.decide.facts import Facts
from gatewright.installer.decide.pull_secrets import remove_copies
from gatewright.model.gates import Gate
from gatewright.model.kinds import GATEWAY_CLASS, NAMESPACE
from gatewright.model.names import INSTANCE_LABEL, REVISION_LABEL, ROLE_LABEL, Names
from gatewright.model.objects import Json, Ref, is_deleting, labels_of

POLICY_PARTS = ("/spec", "/metadata/labels", "/metadata/ownerReferences")

_ISTIOD_PORTS = ((8080, 15010, 15011, 15012, 15014), (15017,))


def namespace_ref(names: Names) -> Ref:
    return NAMESPACE.ref(names.operand_namespace)


def namespace_key(choices: Choices) -> str:
    """Steps that write into the operand namespace need this."""
    return key_of(namespace_ref(choices.settings))


def keep_namespace(plan: Plan, facts: Facts, choices: Choices) -> bool:
    """False while nothing can be put there. The namespace is never deleted: it may hold Gateways."""
    ref = namespace_ref(choices.settings)
    if is_deleting(facts.live.get(ref)):
        plan.block("NamespaceTerminating", f"{ref} is being deleted. istiod is installed again once it is gone.")
        return False
    ensure(plan, facts, ref.stub())
    return True


def keep_istiod_policy(plan: Plan, facts: Facts, choices: Choices) -> None:
    if choices.gate(Gate.ISTIOD_NETWORK_POLICY):
        ensure(plan, facts, _istiod_policy(choices.settings), whole=POLICY_PARTS, needs=(namespace_key(choices),))
    else:
        _remove_istiod_policy(plan, facts, choices, f"the gate {Gate.ISTIOD_NETWORK_POLICY} is off")


def keep_tag_service(plan: Plan, facts: Facts, choices: Choices) -> None:
    """Community istiod gives a route status only if it holds the `default` tag, which this Service grants."""
    names = choices.settings
    labels = {
        REVISION_LABEL: names.revision,
        "istio.io/tag": "default",
        INSTANCE_LABEL: names.release,
        ROLE_LABEL: "tag",
    }
    body = names.tag_service_ref.stub(labels=labels) | {"spec": {"type": "ClusterIP", "clusterIP": "None"}}
    ensure(plan, facts, body, needs=(namespace_key(choices),))


def remove_unwanted(plan: Plan, facts: Facts, choices: Choices, why: str, needs: tuple[str, ...] = ()) -> None:
    """Removes what we made and the plan no longer keeps."""
    for ref in (choices.settings.tag_service_ref, choices.settings.record_ref):
        live = facts.live.get(ref)
        if ref not in plan.related and ROLE_LABEL in labels_of(live):
            remove(plan, live, why, needs=needs, confirm=(GATEWAY_CLASS,))


def remove_all(plan: Plan, facts: Facts, choices: Choices, needs: tuple[str, ...] = ()) -> None:
    why = "istiod is uninstalled"
    _remove_istiod_policy(plan, facts, choices, why, needs)
    remove_unwanted(plan, facts, choices, why, needs)
    remove_copies(plan, facts, choices, keep=(), needs=needs)


def _istiod_policy(names: Names) -> Json:
    ingress = [{"ports": [{"protocol": "TCP", "port": port} for port in ports]} for ports in _ISTIOD_PORTS]
    spec = {
        "podSelector": {"matchLabels": {"app": "istiod"}},
        "ingress": ingress,
        "egress": [{}],
        "policyTypes": ["Ingress", "Egress"],
    }
    return names.network_policy_ref.stub() | {"spec": spec}


def _remove_istiod_policy(plan: Plan, facts: Facts, choices: Choices, why: str, needs: tuple[str, ...] = ()) -> None:
    # It carries no mark of ours, so only a policy that says exactly what ours says counts as ours.
    live = facts.live.get(choices.settings.network_policy_ref)
    if live and not differences(_istiod_policy(choices.settings), live, POLICY_PARTS):
        remove(plan, live, why, needs=needs, confirm=(GATEWAY_CLASS,))
