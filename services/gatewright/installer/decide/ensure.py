"""The one way that any kind of object is kept in place, amended or removed."""

from base64 import b64encode
from typing import Any

from gatewright.installer.decide.actions import Amend, Plan, Remove, Write
from gatewright.installer.decide.drift import culprit, differences, fingerprint
from gatewright.installer.decide.facts import Facts
from gatewright.model.errors import GatewrightError
from gatewright.model.objects import Json, Ref, dig, finalizers_of, is_deleting, merge, uid_of, version_of
from gatewright.model.pointers import parse_pointer

HELM_MANAGER = "helm"
INSTALLER_MANAGER = "gatewright-installer"
OUR_MANAGERS = (HELM_MANAGER, INSTALLER_MANAGER)


def ensure(
    plan: Plan, facts: Facts, body: Json, *, whole: tuple[str, ...] = (), in_release: bool = False, **step: Any
) -> bool:
    """Plans one write if `facts.live` differs from the body, and says whether it did.

    `whole` points at parts that must match exactly, such as `/spec`. `step` takes `needs`, `confirm`, `why`, `reason`.
    """
    ref = Ref.of(body)
    plan.related.append(ref)
    live = facts.live.get(ref)
    if is_deleting(live):
        plan.warn("StuckDeleting", f"{ref} is being deleted, and is made again once its finalizers let it go.")
        return False
    fields = differences(body, live, whole) if live else []
    if live and not fields:
        return False
    if live and facts.settled.get(ref) == fingerprint(body, live, fields):
        plan.warn("FieldsNotKept", f"The API server does not keep {', '.join(fields[:5])} of {ref} as written.")
        return False
    story = _story(ref, live, tuple(fields), in_release=in_release) | step
    plan.add(Write(ref=ref, body=body, live=live, fields=tuple(fields), whole=whole, in_release=in_release, **story))
    return True


def remove(plan: Plan, obj: Json | None, why: str, **step: Any) -> None:
    """Deletes that very object, if it is there and not going already."""
    if obj and not is_deleting(obj):
        ref = Ref.of(obj)
        step = {"reason": f"{ref.kind}Deleted", "why": f"deleted {ref}: {why}"} | step
        plan.add(Remove(ref=ref, uid=uid_of(obj), **step))


def amend(seen: Json, patch: Json, *, versioned: bool = True, **step: Any) -> Amend:
    """A merge patch that fails if the object was replaced or, when versioned, changed since it was seen."""
    guards = {"uid": uid_of(seen)} | ({"resourceVersion": version_of(seen)} if versioned else {})
    return Amend(ref=Ref.of(seen), seen=seen, patch=merge(patch, {"metadata": guards}), **step)


def with_finalizer(seen: Json, finalizer: str, present: bool, **step: Any) -> Amend:
    finalizers = [each for each in finalizers_of(seen) if each != finalizer] + [finalizer] * present
    why = f"added the finalizer to {Ref.of(seen)}" if present else f"removed the finalizer from {Ref.of(seen)}"
    return amend(seen, {"metadata": {"finalizers": finalizers}}, why=why, **step)


def fold_string_data(secret: Json) -> Json:
    """A Secret as the API server would store it."""
    data = dict(dig(secret, "data", default={}))
    for key, text in dig(secret, "stringData", default={}).items():
        encoded = b64encode(str(text).encode()).decode()
        if data.setdefault(key, encoded) != encoded:
            raise GatewrightError(f"{Ref.of(secret)} gives {key} one value in data and another in stringData")
    return {key: value for key, value in secret.items() if key != "stringData"} | {"data": data}


def field_names(fields: tuple[str, ...]) -> str:
    """As in "the image" or "labels and 2 more fields"."""
    paths = [[str(step) for step in parse_pointer(at) if not str(step).isdecimal()] for at in fields]
    names = list(dict.fromkeys(path[1] if path[0] == "metadata" and len(path) > 1 else path[-1] for path in paths))
    more = f" and {len(names) - 3} more fields" if len(names) > 3 else ""
    return f"the {', '.join(names[:3])}{more}"


def _story(ref: Ref, live: Json | None, fields: tuple[str, ...], *, in_release: bool) -> Json:
    if live is None:
        return (
            {"reason": "Repaired", "why": f"{ref} was deleted; put back"}
            if in_release
            else {"reason": f"{ref.kind}Created", "why": f"created {ref}"}
        )
    who = culprit(live, fields, OUR_MANAGERS)
    if in_release:
        return {"reason": "Repaired", "why": f"{who or 'something'} changed {field_names(fields)} of {ref}; put back"}
    origin = f", which {who} had set" if who else ""
    return {"reason": f"{ref.kind}Updated", "why": f"updated {field_names(fields)} of {ref}{origin}"}
