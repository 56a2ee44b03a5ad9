"""Paths into Helm values."""

from collections.abc import Iterator
from typing import Any

from gatewright.model.objects import Json

Path = tuple[str, ...]


def leaves(tree: Json, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Each value with its path. A list counts as one value, since Helm replaces it whole."""
    for key, value in tree.items():
        yield from leaves(value, (*path, key)) if isinstance(value, dict) else [((*path, key), value)]


def spellings(path: Path) -> tuple[Path, Path]:
    """The two paths at which a value can be given, since the chart copies `pilot` over its top level.

    The one that wins comes first.
    """
    plain = path[1:] if path[:1] == ("pilot",) else path
    return ("pilot", *plain), plain
