"""Label selectors mean what they mean to kubectl."""

import pytest

from gatewright.model.formats.selectors import SelectorError, parse_selector, selector_from_object

LABELS = {"app": "web", "example.com/tier": "2", "empty": ""}


@pytest.mark.parametrize(
    "text",
    ["", " ", "app", "!canary", "app=web", "app == web", "app!=db", "missing!=x", "empty=", "app in (db, web),empty",
     "missing notin (a)", "example.com/tier>1,example.com/tier<3"],
)  # fmt: skip
def test_these_match(text):
    assert parse_selector(text).matches(LABELS)


@pytest.mark.parametrize("text", ["canary", "!app", "app=db", "app=web,app=db", "missing=", "app notin (web)", "app>1"])
def test_these_do_not_match(text):
    assert not parse_selector(text).matches(LABELS)


@pytest.mark.parametrize(
    "text", ["=x", "a,", "a in b", "a in (b", "a=b=c", "!a=b", "a>b", "A_/b", "a=" + "x" * 64, "a," * 3000 + "a"],
    ids=lambda text: text[:12],
)  # fmt: skip
def test_these_are_refused(text):
    with pytest.raises(SelectorError, match="bad label selector"):
        parse_selector(text)


def test_the_structured_form_needs_labels_and_expressions_alike():
    selector = {"matchLabels": {"app": "web"}, "matchExpressions": [{"key": "canary", "operator": "DoesNotExist"}]}
    assert selector_from_object(selector).matches(LABELS)
    assert not selector_from_object(selector).matches(LABELS | {"canary": "yes"})
    assert not selector_from_object(selector).matches({})
    assert selector_from_object({}).matches({})


@pytest.mark.parametrize("rest", [{"operator": "In"}, {"operator": "Exists", "values": ["x"]}, {"operator": "Near"}])
def test_a_malformed_expression_is_refused(rest):
    with pytest.raises(SelectorError):
        selector_from_object({"matchExpressions": [{"key": "a", **rest}]})
