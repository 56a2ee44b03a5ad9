"""The limit on nesting. Kubernetes stores objects that are deeper than a JSON library will read or write."""

import re
from typing import Any

MAX_DEPTH = 100

_TOKENS = re.compile(rb'"(?:[^"\\]|\\.)*"|[\[\]{}]')


def is_too_deep(value: Any, room: int = MAX_DEPTH) -> bool:
    if not isinstance(value, dict | list):
        return False
    return room == 0 or any(
        is_too_deep(item, room - 1) for item in (value.values() if isinstance(value, dict) else value)
    )


def cut_to_depth(value: Any, room: int = MAX_DEPTH + 1) -> Any:
    """A copy with null for what lies further down. What was too deep still is, by one level."""
    if isinstance(value, dict):
        return {key: cut_to_depth(item, room - 1) for key, item in value.items()} if room else None
    if isinstance(value, list):
        return [cut_to_depth(item, room - 1) for item in value] if room else None
    return value


def cut_json(text: bytes) -> bytes:
    """The same for JSON text. It keeps twice as many levels, so that an object inside a list stays too deep."""
    kept, depth, start = [], 0, 0
    for token in _TOKENS.finditer(text):
        if token[0] in (b"{", b"["):
            if depth == 2 * MAX_DEPTH:
                kept += [text[start : token.start()], b"null"]
            depth += 1
        elif token[0] in (b"}", b"]"):
            depth -= 1
            if depth == 2 * MAX_DEPTH:
                start = token.end()
    return b"".join([*kept, text[start:]])
