"""Rewrites the scalars of a YAML or JSON document that is held in a string, and leaves the rest as it is written."""

import json
import re
from collections.abc import Callable, Iterator

import yaml

from gatewright.model.formats.depth import MAX_DEPTH
from gatewright.model.formats.pointers import Path

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_COMMENT = re.compile(r"(?<=#).+")
_PLAIN = re.compile(r"[\w/]([\w./:@?-]*\w)?")

COMMENT: Path = ("(comment)",)


def rewritten(text: str, change: Callable[[Path, str], str]) -> str | None:
    """None unless it is YAML. `change` gets each value with its path, and each comment."""
    try:
        scalars = list(_scalars(text))
    except (yaml.YAMLError, ValueError):
        return None

    def between(start: int, end: int) -> str:
        return _COMMENT.sub(lambda found: change(COMMENT, found[0]), text[start:end])

    parts, done = [], 0
    for path, start, end, style, value in scalars:
        new, written = value if path is None else change(path, value), text[start:end]
        if new != value:
            indent = " " * (start - text.rfind("\n", 0, start) + 1)
            written = _spelled(new, style, indent) + written[len(written.rstrip()) :]
        parts += [between(done, start), written]
        done = end
    return "".join([*parts, between(done, len(text))])


def _spelled(value: str, style: str, indent: str) -> str:
    if style == "|" and "\n" in value and not value[0].isspace():  # by line, so that a diff stays short
        return f"|{'' if value.endswith(chr(10)) else '-'}\n{indent}" + value.rstrip().replace("\n", f"\n{indent}")
    return value if style != '"' and _PLAIN.fullmatch(value) else json.dumps(value, ensure_ascii=False)


def _scalars(text: str) -> Iterator[tuple[Path | None, int, int, str, str]]:
    """Each scalar with its path, which is None for a key. It reads parser events, so nesting cannot make it slow."""
    if text.startswith("\ufeff"):
        raise ValueError("the parser's positions leave out a byte order mark")
    steps: list[str | int | None] = []  # in each open list the index, and in each open map the key once it is read

    def advance() -> None:
        if steps:
            steps[-1] = steps[-1] + 1 if isinstance(steps[-1], int) else None

    for event in yaml.parse(text, _LOADER):
        if isinstance(event, yaml.CollectionStartEvent):
            if len(steps) > 2 * MAX_DEPTH or (steps and steps[-1] is None):
                raise ValueError("too deep, or a key that is no text")
            steps.append(0 if isinstance(event, yaml.SequenceStartEvent) else None)
        elif isinstance(event, yaml.CollectionEndEvent):
            steps.pop()
            advance()
        elif isinstance(event, yaml.AliasEvent):
            raise ValueError("an alias brings a value to a place where it is not written")
        elif isinstance(event, yaml.ScalarEvent) and event.start_mark and event.end_mark:
            is_key = bool(steps) and steps[-1] is None
            path = None if is_key else tuple(step for step in steps if step is not None)
            is_null = not event.style and event.value in ("null", "~")
            yield (
                None if is_null else path,
                event.start_mark.index,
                event.end_mark.index,
                event.style or "",
                event.value,
            )
            if is_key:
                steps[-1] = event.value
            else:
                advance()
