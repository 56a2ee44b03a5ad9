"""Turns a step of the plan into objects as they are before it and after it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, assert_never

from gatewright.cli.preview.render import Rendered
from gatewright.cli.preview.shapes import RELEASE_KIND, Verb
from gatewright.installer.api import (
    Deploy,
    Patch,
    Rehearse,
    Remove,
    Step,
    TakeOver,
    Uninstall,
    Unlock,
    Write,
    WriteCrd,
    differences,
)
from gatewright.model.formats.pointers import Path, pointer
from gatewright.model.istio.release import Release
from gatewright.model.names import Names
from gatewright.model.objects import Json, Ref, dig

_SERVERS_OWN = ("managedFields", "resourceVersion", "uid", "generation", "creationTimestamp")
# A step says what it did, for the history. A plan says what it would do.
_PRESENT = {
    **{f"{verb}ed": verb for verb in ("add", "adopt", "finish", "install", "record", "restart", "uninstall", "unlock")},
    **{f"{verb}d": verb for verb in ("approve", "change", "create", "delete", "move", "remove", "restore", "update")},
    "copied": "copy",
    "labelled": "label",
    "made": "make",
    "named": "name",
    "told": "tell",
    "took": "take",
    "went": "go",
}


@dataclass(frozen=True)
class Edit:
    action: Verb
    ref: Ref
    why: str = ""
    before: Json | None = None
    after: Json | None = None
    by_helm: bool = False


def edits(step: Step, names: Names, deployed: Release | None, rendered: Rendered | None) -> Iterator[Edit]:
    why = re.sub(r"^\w+", lambda word: _PRESENT.get(word[0], word[0]), step.why)
    release = Ref("", RELEASE_KIND, names.operand_namespace, names.release)
    match step:
        case Write(live=None):
            yield Edit("create", step.ref, why, None, _shown(step.body))
        case Write():
            after = _written(step.live, step.body, (), step)
            yield Edit("change", step.ref, why, _shown(step.live), _shown(after))
        case Patch():
            yield Edit("change", step.ref, why, _shown(step.seen), _shown(_patched(step.seen, step.changes)))
        case Remove():
            yield Edit("delete", step.ref, why)
        case TakeOver():
            yield Edit("delete", Ref.of(step.istio), why)
        case WriteCrd():
            yield Edit("change" if "resourceVersion" in step.metadata else "create", step.ref, why)
        case Unlock():
            yield Edit("change", release, why, {"status": step.release.status}, {"status": step.status})
        case Deploy():
            before = {"version": deployed.version, "values": deployed.values} if deployed else None
            after = {"version": step.version, "values": step.values}
            yield Edit("change" if deployed else "create", release, why, before, after)
            if rendered and not rendered.error:
                yield from _by_helm(deployed.objects if deployed else (), rendered.objects)
        case Uninstall():
            yield Edit("delete", release, why)
            yield from _by_helm(step.release.objects, ())
        case Rehearse():
            return
        case _:
            assert_never(step)


def _by_helm(old: tuple[Json, ...], new: tuple[Json, ...]) -> Iterator[Edit]:
    before, after = ({Ref.of(obj)[1:]: obj for obj in side} for side in (old, new))
    for key in sorted(before.keys() | after.keys()):
        was, becomes, ref = before.get(key), after.get(key), Ref.of(after.get(key) or before[key])
        if was is None or becomes is None:
            yield Edit("delete" if was else "create", ref, after=_shown(becomes), by_helm=True)
        elif _without_policy(was) != _without_policy(becomes):
            yield Edit("change", ref, "", _shown(_without_policy(was)), _shown(_without_policy(becomes)), True)


def _without_policy(obj: Json) -> Json:
    """istiod owns the validator's failurePolicy. The chart sets it only on install, and an upgrade keeps it."""
    if obj["kind"] != "ValidatingWebhookConfiguration":
        return obj
    hooks = [{key: value for key, value in hook.items() if key != "failurePolicy"} for hook in obj.get("webhooks", [])]
    return obj | {"webhooks": hooks}


def _shown(obj: Json | None) -> Json | None:
    if obj is None:
        return None
    metadata = {key: value for key, value in obj["metadata"].items() if key not in _SERVERS_OWN}
    return {key: value for key, value in obj.items() if key != "status"} | {"metadata": metadata}


def _patched(obj: Any, patch: Any) -> Any:
    """A JSON merge patch."""
    if not isinstance(patch, dict):
        return patch
    merged = (obj if isinstance(obj, dict) else {}) | {key: _patched(dig(obj, key), new) for key, new in patch.items()}
    return {key: value for key, value in merged.items() if value is not None}


def _written(live: Any, wanted: Any, path: Path, step: Write) -> Any:
    """The live value with just the differing fields changed, so that the server's defaults do not show as removed."""
    here = pointer(path)
    if here in step.fields:
        return _with_missing_items(live, wanted, path, step)
    if not any(at.startswith(here + "/") for at in step.fields):
        return live
    if isinstance(live, list):
        return [_written(item, _partner(item, at, wanted), (*path, at), step) for at, item in enumerate(live)]
    keys = (live or {}) | (wanted or {})
    fields = {key: _written(dig(live, key), dig(wanted, key), (*path, key), step) for key in keys}
    return {key: value for key, value in fields.items() if value is not None}


def _with_missing_items(live: Any, wanted: Any, path: Path, step: Write) -> Any:
    """In a list that the API merges by name, others' items stay."""
    exact = any(f"{pointer(path)}/".startswith(f"{at}/") for at in step.whole)
    if exact or not (isinstance(live, list) and isinstance(wanted, list)):
        return wanted
    kept = [_written(item, _partner(item, at, wanted), (*path, at), step) for at, item in enumerate(live)]
    joined = kept + [item for item in wanted if _identity(item) not in map(_identity, live)]
    return wanted if differences({str(path[-1]): wanted}, {str(path[-1]): joined}) else joined


def _identity(item: Any) -> Any:
    return dig(item, "mountPath") or dig(item, "name")


def _partner(item: Any, index: int, wanted: Any) -> Any:
    candidates = wanted if isinstance(wanted, list) else []
    named = (each for each in reversed(candidates) if _identity(item) and _identity(each) == _identity(item))
    return next(named, candidates[index] if index < len(candidates) else None)
