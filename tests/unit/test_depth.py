"""Objects that are nested past the limit."""

import orjson
import pytest

from gatewright.model.formats.depth import MAX_DEPTH, cut_json, is_too_deep
from gatewright.model.messages.events import Change
from gatewright.model.objects import digest
from gatewright.model.registry.kinds import KINDS


def nested(depth):
    value = 1
    for _ in range(depth):
        value = {"a": value}
    return value


def test_the_limit_is_exact():
    assert (is_too_deep(nested(MAX_DEPTH)), is_too_deep(nested(MAX_DEPTH + 1))) == (False, True)


def test_a_list_keeps_its_other_objects_and_brackets_in_strings_do_not_count():
    plain = {"text": '\\"' + "{[" * 500}
    text = b'{"items":[' + b'{"a":[' * 5000 + b"]}" * 5000 + b"," + orjson.dumps(plain) + b"]}"
    deep, other = orjson.loads(cut_json(text))["items"]
    assert is_too_deep(deep) and other == plain


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind.custom], ids=lambda kind: kind.key)
def test_any_kept_field_can_be_deep_and_its_object_still_travels(kind):
    obj = {"metadata": {"name": "deep"}}
    for *parents, last in (path.split(".") for path in (*kind.keep, kind.digest_of or "spec.other")):
        parent = obj
        for step in parents:
            parent = parent.setdefault(step, {})
        parent[last] = nested(600)
    kept = kind.normalize(obj, kind.api_versions[0])
    change = Change(kind=kind.key, name="deep", object=kept)
    assert digest(Change.model_validate_json(change.model_dump_json()).object) == digest(kept)
