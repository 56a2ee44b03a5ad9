"""A webhook that validates the Istio objects with no revision label.

istiod obeys those objects, but its chart's webhook sees only the ones that are labelled with its revision.
"""

from gatewright.installer.control_plane.inputs import Inputs
from gatewright.installer.desired import Desired
from gatewright.installer.ensure import ensure, remove
from gatewright.installer.outcome import NOTHING, Outcome
from gatewright.installer.steps import CLASSES
from gatewright.model.api.admission import validator_ref
from gatewright.model.istio.other_istiods import default_validators
from gatewright.model.names import INSTANCE_LABEL, REVISION_LABEL, ROLE_LABEL
from gatewright.model.objects import Json, dig, list_at, name_of, text_at
from gatewright.model.registry.kinds import ISTIO_VALIDATOR

_GROUPS = [f"{each}.istio.io" for each in ("extensions", "networking", "security", "telemetry")]
_TIMEOUT_SECONDS = 5
_NAMED = f"{{}}.metadata.?labels[?'{REVISION_LABEL}'].hasValue()"
# An invalid object that is stored already can still be labelled, and lose its finalizers.
_NEWLY_OBEYED = (
    f"!{_NAMED.format('object')} "
    f"&& (oldObject == null || {_NAMED.format('oldObject')} || object.?spec != oldObject.?spec)"
)


def keep_validator(desired: Desired, observed: Inputs) -> Outcome:
    names = desired.names
    live = observed.live.get(validator_ref(names))
    if desired.adopted:
        return NOTHING
    if dig(desired.spec.values, "global", "configValidation") is False:
        return remove(live, "global.configValidation is off")
    if others := default_validators(observed.objects, names):
        return remove(live, f"{name_of(others[0])} validates those objects")
    charts = observed.get(ISTIO_VALIDATOR, f"istio-validator{names.suffix}-{names.operand_namespace}")
    if not (webhooks := list_at(charts, "webhooks")):
        return NOTHING
    return ensure(
        observed,
        _validator(desired, text_at(webhooks[0], "clientConfig", "caBundle")),
        confirm=() if live else (CLASSES,),
    )


def _validator(desired: Desired, authority: str) -> Json:
    """With our revision's label, istiod would fill in this webhook's CA, but also make it fail closed.

    It therefore has no such label, and the CA is copied from the chart's webhook.
    """
    names, url = desired.names, text_at(desired.spec.values, "base", "validationURL")
    service = {"namespace": names.operand_namespace, "name": names.istiod_ref.name, "path": "/validate"}
    rule = {"apiGroups": _GROUPS, "apiVersions": ["*"], "resources": ["*"], "operations": ["CREATE", "UPDATE"]}
    webhook = {
        "name": "unlabelled.validation.gatewright.dev",
        "clientConfig": ({"url": url} if url else {"service": service})
        | ({"caBundle": authority} if authority else {}),
        "rules": [rule],
        "objectSelector": {"matchExpressions": [{"key": REVISION_LABEL, "operator": "DoesNotExist"}]},
        "matchConditions": [{"name": "newly-obeyed", "expression": _NEWLY_OBEYED}],
        # These objects may be meant for another mesh, which must not wait for our istiod.
        "failurePolicy": "Ignore",
        "timeoutSeconds": _TIMEOUT_SECONDS,
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    labels = {INSTANCE_LABEL: names.release, ROLE_LABEL: "validator"}
    return validator_ref(names).stub(labels=labels) | {"webhooks": [webhook]}
