"""JSON pointers, and the paths that they stand for."""

from typing import Any

from gatewright.model.objects import dig

Path = tuple[str | int, ...]


def pointer(path: Path) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in path)


def parse_pointer(text: str) -> Path:
    return tuple(step.replace("~1", "/").replace("~0", "~") for step in text.split("/")[1:])


def value_at(value: Any, path: Path) -> Any:
    for step in path:
        if isinstance(value, list):
            value = value[int(step)] if str(step).isdecimal() and int(step) < len(value) else None
        else:
            value = dig(value, str(step))
    return value
