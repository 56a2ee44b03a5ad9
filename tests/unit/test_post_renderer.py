import pytest

from gatewright.helm.inputs import to_yaml
from gatewright.helm.postrender import apply_pins
from gatewright.model.formats.yamltext import load_all, load_one

OTHER = "# Source: other.yaml\nkind: Thing\nmetadata: {name: one, namespace:   elsewhere}  # kept\nspec: |\n  ---\n"
PINNED = """\
# Source: thing.yaml
kind: Thing
metadata:
  name: one
  namespace: here
  annotations:
spec:
  list: [a, b, c]
  words: [y, "y", 0o7, 1e3, "1e3"]
  text: |+
    kept

"""
MANIFEST = f"---\n{OTHER}---\n{PINNED}---\n{OTHER}"


def pinned(*pins):
    wire = [("Thing", "here", "one", pointer, None if value is None else to_yaml(value)) for pointer, value in pins]
    return apply_pins(MANIFEST, wire)


def test_all_that_is_not_pinned_keeps_its_spelling():
    output = pinned(("/spec/new", "no"))
    assert output.startswith(f"---\n{OTHER}---\n# Source: thing.yaml\n")
    assert output.endswith(f"---\n{OTHER}")
    assert 'words: [y, "y", 0o7, 1e3, "1e3"]' in output
    assert '"new": "no"' in output
    assert load_all(output)[1]["spec"] == load_one(PINNED)["spec"] | {"new": "no"}


@pytest.mark.parametrize(
    ("pins", "section", "changes"),
    [
        ([("/spec/list/1", {"deep": [False, 0, ""]})], "spec", {"list": ["a", {"deep": [False, 0, ""]}, "c"]}),
        ([("/spec/list/0", None), ("/spec/list/1", None), ("/spec/list/2", "z")], "spec", {"list": ["z"]}),
        ([("/spec/a/b", False)], "spec", {"a": {"b": False}}),
        ([("/metadata/annotations/a~1b~01", "\u2028\x85")], "metadata", {"annotations": {"a/b~1": "\u2028\x85"}}),
        ([("/metadata/annotations/note", "1")], "metadata", {"annotations": {"note": "1"}}),
        ([("/spec/list/7", "x"), ("/spec/none/0/a", "x"), ("/spec/none/a", None), ("/spec/list/-", None)], "spec", {}),
    ],
)
def test_a_pin_sets_or_removes_its_field_alone(pins, section, changes):
    expected = load_one(PINNED)
    expected[section] |= changes
    assert load_all(pinned(*pins))[1] == expected
