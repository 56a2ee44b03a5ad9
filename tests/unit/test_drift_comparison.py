"""Drift is a difference in a field that we set, and nothing else."""

import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatewright.installer.drift import culprit, differences, keep_live
from gatewright.installer.ensure import fold_string_data
from gatewright.model.errors import GatewrightError
from gatewright.model.formats.pointers import parse_pointer, pointer, value_at

quick = settings(max_examples=150, derandomize=True, deadline=None)
keys = st.text("ab/~", min_size=1, max_size=2)
leaves = st.integers(1, 5) | st.text("xy", min_size=1, max_size=2)
trees = st.dictionaries(
    keys,
    st.recursive(
        leaves,
        lambda below: st.lists(below, min_size=1, max_size=2) | st.dictionaries(keys, below, min_size=1, max_size=2),
        max_leaves=5,
    ),
    min_size=1,
    max_size=3,
)


def leaf_paths(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else None
    return [path] if children is None else [each for key, child in children for each in leaf_paths(child, (*path, key))]


@quick
@given(trees, st.data())
def test_a_changed_leaf_is_found_exactly_and_keeping_it_ends_the_difference(wanted, data):
    live, path = copy.deepcopy(wanted) | {"added": "by another"}, data.draw(st.sampled_from(leaf_paths(wanted)))
    assert differences(wanted, live) == []
    value_at(live, path[:-1])[path[-1]] = "changed"
    untouched = copy.deepcopy(wanted)
    assert differences(wanted, live) == [pointer(path)]
    assert differences(keep_live(wanted, live, parse_pointer(pointer(path))), live) == []
    assert wanted == untouched


@pytest.mark.parametrize(
    ("wanted", "live", "found"),
    [
        ({"resources": {"memory": "2048Mi", "cpu": 0.5}}, {"resources": {"memory": "2Gi", "cpu": "500m"}}, []),
        ({"resources": {"memory": "2G"}}, {"resources": {"memory": "2Gi"}}, ["/resources/memory"]),
        ({"data": {"size": "1k"}}, {"data": {"size": "1000"}}, ["/data/size"]),
        ({"a": None, "b": {}, "c": [], "d": False, "e": ""}, {}, []),
        ({"annotations": {"owned": ""}}, {}, ["/annotations/owned"]),
        ({"env": [{"name": "a", "value": "1"}]}, {"env": [{"name": "b"}, {"name": "a", "value": "1"}]}, []),
        (
            {"env": [{"name": "a", "value": "1"}]},
            {"env": [{"name": "b"}, {"name": "a", "value": "2"}]},
            ["/env/1/value"],
        ),
        ({"env": [{"name": "a"}]}, {"env": [{"name": "b"}]}, ["/env"]),
        ({"args": ["a"]}, {"args": ["a", "b"]}, ["/args"]),
        ({"rules": [{"verbs": ["get"]}]}, {"rules": [{"verbs": ["get"], "scope": "*"}]}, []),
        ({"rules": [{"verbs": ["get"]}]}, {"rules": [{"verbs": ["get"], "scope": "Cluster"}]}, ["/rules/0/scope"]),
        ({"selector": {"a": "1"}}, {"selector": {"a": "1", "b": "2"}}, ["/selector/b"]),
        ({"spec": {"a": 1}}, {"spec": "text"}, ["/spec"]),
    ],
)
def test_server_habits_are_no_drift_and_changes_of_meaning_are(wanted, live, found):
    assert differences(wanted, live) == found


def test_a_whole_part_also_differs_by_what_was_added():
    wanted, live = {"metadata": {}, "spec": {"a": 1}}, {"metadata": {"labels": {"x": "y"}}, "spec": {"a": 1, "b": 2}}
    assert differences(wanted, live, ("/spec", "/metadata/labels")) == ["/spec/b", "/metadata/labels"]


def test_an_ignored_path_follows_the_item_by_name_when_a_list_has_grown():
    wanted = {"containers": [{"name": "ours", "image": "a", "resources": {"cpu": 1}}]}
    live = {"containers": [{"name": "injected"}, {"name": "ours", "image": "b"}]}
    assert keep_live(wanted, live, parse_pointer("/containers/1/resources")) == {
        "containers": [{"name": "ours", "image": "a"}]
    }
    assert keep_live(wanted, live, parse_pointer("/containers/7/resources")) == wanted


def test_the_culprit_is_who_holds_the_field_not_who_wrote_last():
    def entry(manager, second, fields):
        return {"manager": manager, "time": f"2026-01-01T00:00:0{second}Z", "fieldsV1": fields}

    managed = [
        entry("kubectl-edit", 1, {"f:containers": {'k:{"name":"ours"}': {"f:image": {}}}}),
        entry("injector", 2, {"f:containers": {'k:{"name":"other"}': {"f:image": {}}}}),
        entry("scaler", 3, {"f:replicas": {}}),
    ]
    live = {"metadata": {"managedFields": managed}, "containers": [{"name": "ours", "image": "b"}, {"name": "other"}]}
    assert culprit(live, ("/containers/0/image",), ("helm",)) == "kubectl-edit"


def test_string_data_folds_into_data_unless_they_disagree():
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "data": {"a": "MQ=="}}
    assert fold_string_data(secret | {"stringData": {"a": "1", "b": "2"}})["data"] == {"a": "MQ==", "b": "Mg=="}
    with pytest.raises(GatewrightError, match="Secret s gives a one value"):
        fold_string_data(secret | {"stringData": {"a": "2"}})
