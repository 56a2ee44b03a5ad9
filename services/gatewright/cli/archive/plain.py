"""The facts as plain JSON, and back."""

import dataclasses
from collections.abc import Mapping
from typing import Any

# JSON has only text as keys, so a map with other keys becomes a list of pairs under this one.
_ENTRIES = "$entries"


def to_plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {field.name: to_plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        if _ENTRIES in value or any(isinstance(key, tuple) for key in value):
            return {_ENTRIES: [[to_plain(key), to_plain(item)] for key, item in value.items()]}
        return {str(key): to_plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(to_plain, value))
    return [to_plain(item) for item in value] if isinstance(value, list | tuple) else value


def with_keys(plain: Any) -> Any:
    """Undoes the pairs. pydantic rebuilds the rest from the types."""
    if isinstance(plain, list):
        return [with_keys(item) for item in plain]
    if not isinstance(plain, dict):
        return plain
    pairs = plain[_ENTRIES] if _ENTRIES in plain else plain.items()
    return {tuple(key) if isinstance(key, list) else key: with_keys(item) for key, item in pairs}
