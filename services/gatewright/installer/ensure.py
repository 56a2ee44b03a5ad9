"""The one way that any kind of object is kept in place, patched or removed."""

from base64 import b64encode
from contextlib import suppress
from typing import Any

from gatewright.installer.drift import culprit, differences, fingerprint
from gatewright.installer.observed import Observed
from gatewright.installer.outcome import NOTHING, Outcome, do, warn
from gatewright.installer.steps import Patch, Remove, Write
from gatewright.model.errors import GatewrightError
from gatewright.model.formats.pointers import parse_pointer
from gatewright.model.names import RELEASE_ANNOTATION, RELEASE_NAMESPACE_ANNOTATION, Names
from gatewright.model.objects import (
    Json,
    Ref,
    annotations_of,
    dig,
    finalizers_of,
    is_deleting,
    merge,
    resource_version_of,
    uid_of,
)

HELM_MANAGER = "helm"
OUR_MANAGERS = (HELM_MANAGER, "gatewright-installer")
POLICY_PARTS = ("/spec", "/metadata/labels", "/metadata/ownerReferences")


def ensure(
    observed: Observed, body: Json, *, whole: tuple[str, ...] = (), in_release: bool = False, **step: Any
) -> Outcome:
    """One write, if the live object differs from the body.

    `whole` points at parts that must match exactly, such as `/spec`. `step` takes `needs`, `confirm`, `why`, `reason`.
    """
    ref = Ref.of(body)
    live = observed.live.get(ref)
    kept = Outcome(related=(ref,)) if live else NOTHING
    if is_deleting(live):
        return kept + warn("StuckDeleting", f"{ref} is being deleted, and is made again once its finalizers let it go.")
    fields = tuple(differences(body, live, whole) if live else ())
    if live and not fields:
        return kept
    if live and observed.settled.get(ref) == fingerprint(body, live, list(fields)):
        return kept + warn(
            "FieldsNotKept", f"The API server does not keep {', '.join(fields[:5])} of {ref} as written."
        )
    story = _story(ref, body, live, fields, in_release=in_release) | step
    return kept + do(Write(ref=ref, body=body, live=live, fields=fields, whole=whole, in_release=in_release, **story))


def remove(obj: Json | None, why: str, **step: Any) -> Outcome:
    """Deletes that very object, if it is there and not going already."""
    if not obj or is_deleting(obj):
        return NOTHING
    ref = Ref.of(obj)
    step = {"reason": f"{ref.kind}Deleted", "why": f"deleted {ref}: {why}"} | step
    return do(Remove(ref=ref, uid=uid_of(obj), **step))


def patch(seen: Json, changes: Json, *, unchanged: bool = False, **step: Any) -> Patch:
    """A merge patch that fails if the object was replaced or, with `unchanged`, changed since it was seen."""
    preconditions = {"uid": uid_of(seen)} | ({"resourceVersion": resource_version_of(seen)} if unchanged else {})
    return Patch(ref=Ref.of(seen), seen=seen, changes=merge(changes, {"metadata": preconditions}), **step)


def release_marks(names: Names) -> Json:
    """The metadata by which Helm knows an object as the release's."""
    annotations = {RELEASE_ANNOTATION: names.release, RELEASE_NAMESPACE_ANNOTATION: names.operand_namespace}
    return {"labels": {"app.kubernetes.io/managed-by": "Helm"}, "annotations": annotations}


def is_in_release(obj: Json | None, names: Names) -> bool:
    return bool(release_marks(names)["annotations"].items() <= annotations_of(obj).items())


def with_finalizer(seen: Json, finalizer: str, present: bool, annotations: Json | None = None, **step: Any) -> Patch:
    finalizers = [each for each in finalizers_of(seen) if each != finalizer] + [finalizer] * present
    why = f"added the finalizer to {Ref.of(seen)}" if present else f"removed the finalizer from {Ref.of(seen)}"
    metadata = {"finalizers": finalizers} | ({"annotations": annotations} if annotations else {})
    return patch(seen, {"metadata": metadata}, unchanged=True, why=why, **step)


def fold_string_data(secret: Json) -> Json:
    """A Secret as the API server would store it."""
    data = dict(dig(secret, "data", default={}))
    for key, text in dig(secret, "stringData", default={}).items():
        encoded = b64encode(str(text).encode()).decode()
        if data.setdefault(key, encoded) != encoded:
            raise GatewrightError(f"{Ref.of(secret)} gives {key} one value in data and another in stringData")
    return {key: value for key, value in secret.items() if key != "stringData"} | {"data": data}


def field_names(fields: tuple[str, ...], body: Json | None = None) -> str:
    """Names the fields for a message, as in "the image" or "the image, labels, ports and 2 more fields"."""
    names = list(dict.fromkeys(_field_name([str(step) for step in parse_pointer(at)], body) for at in fields))
    more = f" and {len(names) - 3} more fields" if len(names) > 3 else ""
    return f"the {', '.join(names[:3])}{more}"


def _field_name(path: list[str], body: Any) -> str:
    words = [step for step in path if not step.isdecimal()]
    if "env" in path[:-1]:
        with suppress(LookupError, TypeError):
            for step in path[: path.index("env") + 2]:
                body = body[int(step) if step.isdecimal() else step]
            return f"variable {body['name']}"
    return words[1] if words[0] == "metadata" and len(words) > 1 else words[-1]


def _story(ref: Ref, body: Json, live: Json | None, fields: tuple[str, ...], *, in_release: bool) -> Json:
    if live is None:
        return (
            {"reason": "Repaired", "why": f"{ref} was deleted; put back"}
            if in_release
            else {"reason": f"{ref.kind}Created", "why": f"created {ref}"}
        )
    who = culprit(live, fields, OUR_MANAGERS)
    if in_release:
        return {
            "reason": "Repaired",
            "why": f"{who or 'something'} changed {field_names(fields, body)} of {ref}; put back",
        }
    origin = f", which {who} had set" if who else ""
    return {"reason": f"{ref.kind}Updated", "why": f"updated {field_names(fields, body)} of {ref}{origin}"}
