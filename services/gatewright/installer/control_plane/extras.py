"""What we keep beside istiod: its namespace, its NetworkPolicy and the revision tag."""

from gatewright.installer.control_plane.inputs import Inputs
from gatewright.installer.desired import Desired
from gatewright.installer.drift import differences
from gatewright.installer.ensure import POLICY_PARTS, ensure, remove
from gatewright.installer.outcome import NOTHING, Outcome, blocked, combine, give, warn
from gatewright.installer.results import Uninstalling
from gatewright.installer.steps import CLASSES, key_of
from gatewright.model.api.admission import admission_refs, validator_ref
from gatewright.model.gates import Gate
from gatewright.model.istio.other_istiods import default_tag_holder, tag_remedy
from gatewright.model.names import INSTANCE_LABEL, REVISION_LABEL, ROLE_LABEL, Names
from gatewright.model.objects import Json, Ref, labels_of
from gatewright.model.registry.kinds import ADMISSION_BINDING, ADMISSION_POLICY

# The first rule admits xDS and certificates over TLS, and metrics. The second admits the webhooks. The kubelet's probes
# need no rule.
_ISTIOD_PORTS = ((15012, 15014), (15017,))
# The ports of the policy that OpenShift's controller or an earlier release has left. That policy selects every istiod.
_WIDE_PORTS = ((8080, 15010, 15011, 15012, 15014), (15017,))


def in_namespace(desired: Desired) -> tuple[str, ...]:
    """The `needs` of a step that writes into the operand namespace."""
    return (key_of(desired.names.namespace_ref),)


def namespace_is_going(desired: Desired) -> Outcome:
    message = f"{desired.names.namespace_ref} is being deleted. istiod is installed again once it is gone."
    return blocked("NamespaceTerminating", message)


def keep_namespace(desired: Desired, observed: Inputs) -> Outcome:
    """Creates the operand namespace. We never delete it, because it may hold Gateways."""
    return ensure(observed, desired.names.namespace_ref.stub())


def keep_policy(desired: Desired, observed: Inputs) -> Outcome:
    if desired.gate(Gate.ISTIOD_NETWORK_POLICY):
        return ensure(observed, _policy(desired.names), whole=POLICY_PARTS, needs=in_namespace(desired))
    return _remove_policy(desired, observed, f"the gate {Gate.ISTIOD_NETWORK_POLICY} is off")


def keep_tag_service(desired: Desired, observed: Inputs, *, wanted: bool) -> Outcome:
    """Community istiod gives a route status only if it holds the `default` tag, which this Service grants."""
    names, live = desired.names, observed.live.get(desired.names.tag_service_ref)
    if not wanted:
        return _remove_ours(live, "it is no longer needed")
    holder = None if Gate.DEFAULT_REVISION_TAG in desired.gates else default_tag_holder(observed.objects, names)
    # A tenant can label a Deployment as istiod's, and must not take the tag from us by that.
    if holder and (holder.proven or not live):
        message = f"{holder.consequence}. {tag_remedy(names)}"
        return _remove_ours(live, "another istiod has the default tag") + warn("DefaultTagTaken", message)
    labels = {
        REVISION_LABEL: names.revision,
        "istio.io/tag": "default",
        INSTANCE_LABEL: names.release,
        ROLE_LABEL: "tag",
    }
    body = names.tag_service_ref.stub(labels=labels) | {"spec": {"type": "ClusterIP", "clusterIP": "None"}}
    return ensure(observed, body, needs=in_namespace(desired))


def remove_tag_and_records(desired: Desired, observed: Inputs, why: str, needs: tuple[str, ...] = ()) -> Outcome:
    tag = observed.live.get(desired.names.tag_service_ref)
    return _remove_ours(tag, why, needs) + remove_records(desired, observed, why, needs)


def remove_records(desired: Desired, observed: Inputs, why: str, needs: tuple[str, ...] = ()) -> Outcome:
    refs = (desired.names.record_ref, desired.names.ca_copy_ref)
    return combine(_remove_ours(observed.live.get(ref), why, needs) for ref in refs)


def remove_all(desired: Desired, observed: Inputs, needs: tuple[str, ...] = ()) -> Outcome:
    why, ours = "istiod is uninstalled", admission_refs(desired.names)
    admission = [each for kind in (ADMISSION_BINDING, ADMISSION_POLICY) for each in observed.objects(kind)]
    guards = [*(each for each in admission if Ref.of(each) in ours), observed.live.get(validator_ref(desired.names))]
    return (
        _remove_policy(desired, observed, why, needs)
        + combine(_remove_ours(each, why, needs) for each in guards)
        + remove_tag_and_records(desired, observed, why, needs)
        + give(Uninstalling())
    )


def _remove_ours(live: Json | None, why: str, needs: tuple[str, ...] = ()) -> Outcome:
    return remove(live, why, needs=needs, confirm=(CLASSES,)) if ROLE_LABEL in labels_of(live) else NOTHING


def _policy(names: Names, *, wide: bool = False) -> Json:
    rules = _WIDE_PORTS if wide else _ISTIOD_PORTS
    ingress = [{"ports": [{"protocol": "TCP", "port": port} for port in ports]} for ports in rules]
    spec = {
        "podSelector": {"matchLabels": {"app": "istiod"} | ({} if wide else {REVISION_LABEL: names.revision})},
        "ingress": ingress,
        "egress": [{}],
        "policyTypes": ["Ingress", "Egress"],
    }
    return names.network_policy_ref.stub() | {"spec": spec}


def _remove_policy(desired: Desired, observed: Inputs, why: str, needs: tuple[str, ...] = ()) -> Outcome:
    # It carries no mark of ours, so only a policy that says exactly what ours says counts as ours.
    live = observed.live.get(desired.names.network_policy_ref)
    known = (_policy(desired.names), _policy(desired.names, wide=True))
    ours = live and any(not differences(each, live, POLICY_PARTS) for each in known)
    return remove(live, why, needs=needs, confirm=(CLASSES,)) if ours else NOTHING
