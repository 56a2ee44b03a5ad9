"""Helm's post-renderer: sets pinned fields in the manifest on standard input.

It runs as a script in a bare interpreter (`python -I -S postrender.py PINS YAML_FOLDER`), so it imports nothing of
Gatewright's. It edits YAML nodes, not values: Helm and PyYAML disagree on what `y` or `0o7` mean, and a node keeps
its spelling. Documents without a pin pass through byte for byte.
"""

import json
import re
import sys

if __name__ == "__main__":
    sys.path.append(sys.argv[2])

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)

# kind, namespace, name, JSON pointer, and the value as JSON text or None
WirePin = tuple[str, str, str, str, str | None]


def apply_pins(manifest: str, pins: list[WirePin]) -> str:
    pieces = re.split(r"(?m)(^---[ \t]*\r?\n)", manifest)
    return "".join(_pinned(piece, pins) for piece in pieces)


def _pinned(document: str, pins: list[WirePin]) -> str:
    pins = [pin for pin in pins if pin[0] in document and pin[2] in document]
    if not pins or not isinstance(root := _compose(document), MappingNode):
        return document
    metadata = _child(root, "metadata")
    kind, name, namespace = _text(root, "kind"), _text(metadata, "name"), _text(metadata, "namespace")
    pins = [pin for pin in pins if (pin[0], pin[2]) == (kind, name) and (not namespace or pin[1] in (namespace, ""))]
    if not pins:
        return document
    # Removals come last and from the back, so that none shifts the list index of another pin.
    removals = [_tokens(pin[3]) for pin in pins if pin[4] is None]
    for *_, pointer, value in pins:
        if value is not None:
            _set(root, _tokens(pointer), _compose(value))
    for path in sorted(removals, key=lambda path: [(len(token), token) for token in path], reverse=True):
        _remove(root, path)
    comments = re.match(r"(?:#.*\n)*", document)
    body: str = yaml.serialize(root, Dumper=_DUMPER, allow_unicode=True, width=2**30)
    return (comments[0] if comments else "") + body.removesuffix("...\n" if body.endswith("\n...\n") else "")


def _set(node: Node, path: list[str], value: Node) -> None:
    """Missing maps on the way are made. A list item that the chart does not render is not Helm's to change."""
    token, rest = path[0], path[1:]
    child = _child(node, token)
    if rest and isinstance(child, MappingNode | SequenceNode):
        _set(child, rest, value)
        return
    if any(step.isdecimal() for step in rest):
        return
    for step in reversed(rest):
        if step == "-":
            value = SequenceNode("tag:yaml.org,2002:seq", [value])
        else:
            value = MappingNode("tag:yaml.org,2002:map", [(_key(step), value)])
    if isinstance(node, MappingNode):
        if child is None:
            node.value.append((_key(token), value))
        else:
            node.value = [(key, value if key.value == token else old) for key, old in node.value]
    elif token == "-":
        node.value.append(value)
    elif child is not None:
        node.value[int(token)] = value


def _remove(root: Node, path: list[str]) -> None:
    node: Node | None = root
    for token in path[:-1]:
        node = _child(node, token)
    if isinstance(node, MappingNode):
        node.value = [(key, value) for key, value in node.value if key.value != path[-1]]
    elif isinstance(node, SequenceNode) and _child(node, path[-1]) is not None:
        del node.value[int(path[-1])]


def _child(node: Node | None, token: str) -> Node | None:
    found: Node | None = None
    if isinstance(node, MappingNode):
        found = next((value for key, value in reversed(node.value) if key.value == token), None)
    elif isinstance(node, SequenceNode) and token.isdecimal() and int(token) < len(node.value):
        found = node.value[int(token)]
    return found


def _text(node: Node | None, key: str) -> str:
    child = _child(node, key)
    return str(child.value) if isinstance(child, ScalarNode) else ""


def _key(name: str) -> ScalarNode:
    plain = re.fullmatch(r"[A-Za-z]{6,}", name)  # too long to be read as a keyword such as `false` or `null`
    return ScalarNode("tag:yaml.org,2002:str", name, style=None if plain else '"')


def _tokens(pointer: str) -> list[str]:
    return [token.replace("~1", "/").replace("~0", "~") for token in pointer.split("/")[1:]]


def _compose(text: str) -> Node:
    return yaml.compose(text, Loader=yaml.CSafeLoader) or ScalarNode("tag:yaml.org,2002:null", "null")


if __name__ == "__main__":
    with open(sys.argv[1], encoding="utf-8") as file:
        sys.stdout.buffer.write(apply_pins(sys.stdin.buffer.read().decode(), json.load(file)).encode())
