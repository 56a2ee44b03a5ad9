"""YAML keeps JSON's types, and passwords never show."""

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from gatewright.model.conditions import MESSAGE_LIMIT, condition, merge_conditions
from gatewright.model.formats import yamltext
from gatewright.model.privacy.redact import redact, redact_tree

quick = settings(max_examples=150, derandomize=True, deadline=None)


def test_yaml_reads_as_kubernetes_reads_it():
    text = "# a comment\n---\n{a: 2024-01-01, b: '1:30', c: =, d: OFF, e: 0644, f: 1.5, g: ~, h: true}\n---\ni: 1:30"
    first = {"a": "2024-01-01", "b": "1:30", "c": "=", "d": "OFF", "e": 420, "f": 1.5, "g": None, "h": True}
    assert yamltext.load_all(text) == [first, {"i": "1:30"}]


def test_pyyamls_defaults_misread_what_people_write():
    read = yaml.safe_load("{date: 2024-01-01, time: 1:30, mode: OFF, twice: 1, twice: 2}")
    assert (isinstance(read["date"], str), read["time"], read["mode"], read["twice"]) == (False, 90, False, 2)
    with pytest.raises(yaml.YAMLError, match="hunter2"):
        yaml.safe_load("password: [hunter2")


@quick
@given(st.text(st.characters(categories=("L", "N", "P", "S"), exclude_characters='"'), min_size=1, max_size=12))
def test_no_password_survives_in_a_proxy_url_or_variable(rest):
    password = f"hunter2{rest}"
    shown = [
        redact(f"cannot reach http://user:{password}@proxy:3128/ today"),
        redact(f'"HTTPS_PROXY": "user:{password}@proxy:3128"'),
        redact_tree({"status": [{"httpProxy": f"user:{password}@proxy:3128"}]}),
    ]
    assert "hunter2" not in str(shown)
    assert all("@proxy:3128" in str(each) for each in shown)


@pytest.mark.parametrize(
    "text", ["docker.io/istio/pilot@sha256:abc", "mail me@example.com at https://example.com:8443/a"]
)
def test_text_without_a_password_stays_as_it_is(text):
    assert redact(text) == text


def test_a_conditions_message_is_redacted_and_bounded():
    message = condition("T", True, "R", "http://u:hunter2@p " + "x" * 10_000).message
    assert message.startswith("http://***:***@p")
    assert len(message) == MESSAGE_LIMIT


def test_a_transition_time_moves_only_with_the_status_and_other_conditions_stay():
    theirs = {"type": "Accepted", "status": "True", "custom": "kept"}
    first = merge_conditions(
        [theirs, {"type": "Old"}], [condition("T", False, "A")], generation=1, now="1", dropped=["Old"]
    )
    second = merge_conditions(first, [condition("T", False, "B")], generation=2, now="2", dropped=["T"])
    third = merge_conditions(second, [condition("T", True, "C")], generation=2, now="3")
    assert [
        [each[0], each[1]["reason"], each[1]["lastTransitionTime"], len(each)] for each in (first, second, third)
    ] == [
        [theirs, "A", "1", 2],
        [theirs, "B", "1", 2],
        [theirs, "C", "3", 2],
    ]
