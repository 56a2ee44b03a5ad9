"""Whether our istiod takes a Gateway or a route for its own, by the revision tags that point at it. Pure.

A tag is a MutatingWebhookConfiguration, or a Service in istiod's namespace, whose labels name the tag and a revision.
"""

from collections.abc import Collection

from gatewright.model.names import REVISION_LABEL, Names
from gatewright.model.objects import Json, labels_of, namespace_of

TAG_LABEL = "istio.io/tag"
# Istio's base chart makes this ValidatingWebhookConfiguration, and labels it with the value `defaultRevision`.
DEFAULT_VALIDATOR = "istiod-default-validator"


def selects_ours(label: str, names: Names, tags: Collection[Json], default_validator: Json | None) -> bool:
    """`label` is the object's revision label, and `tags` are the objects that define the tag of that name.

    An object without the label belongs to the tag `default`. Unless a webhook defines that tag, the object also belongs
    to the revision of the default validator.
    """
    if (label or "default") == names.revision:
        return True
    if any(_is_ours(tag, names) and namespace_of(tag) in ("", names.operand_namespace) for tag in tags):
        return True
    return not label and all(map(namespace_of, tags)) and _is_ours(default_validator, names)


def _is_ours(obj: Json | None, names: Names) -> bool:
    return labels_of(obj).get(REVISION_LABEL) == names.revision
