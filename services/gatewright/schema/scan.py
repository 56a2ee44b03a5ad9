"""Read one map out of a large JSON document, a member at a time.

Parsed whole, an OpenAPI document takes ten times its size and holds the event loop for as long as that takes. Here
only one member is in memory at once, and the caller gets control back after each.
"""

import json
import re
from collections.abc import Generator, Iterator

_SPACE = re.compile(r"[ \t\r\n]*")
_DECODER = json.JSONDecoder()

Member = tuple[str, bytes]


def members(document: bytes, *path: str) -> Iterator[Member | None]:
    """Yield the name and JSON text of each member of the object at `path`, and None for each value passed over.

    Raises ValueError unless the document is one complete JSON object.
    """
    # In Latin-1 a character is a byte, so positions in the text are positions in the document.
    text = document.decode("latin-1")
    del document
    end = yield from _object(text, _skip_space(text, 0), path)
    if _skip_space(text, end) != len(text):
        raise ValueError(f"text after the end of the JSON document, at byte {end}")


def _object(text: str, at: int, path: tuple[str, ...] | None) -> Generator[Member | None, None, int]:
    """Walk the object that starts at `at`, and return where it ends. With no path, nothing in it is wanted."""
    at = _expect(text, at, "{")
    if text.startswith("}", at):
        return at + 1
    while True:
        _expect(text, at, '"')
        name_end = _DECODER.raw_decode(text, at)[1]
        name = json.loads(text[at:name_end].encode("latin-1"))
        at = _expect(text, _skip_space(text, name_end), ":")
        if path and text.startswith("{", at):
            end = yield from _object(text, at, path[1:] if name == path[0] else None)
        else:
            end = _DECODER.raw_decode(text, at)[1]
            yield (name, text[at:end].encode("latin-1")) if path == () else None
        at = _skip_space(text, end)
        if text.startswith("}", at):
            return at + 1
        at = _expect(text, at, ",")


def _expect(text: str, at: int, character: str) -> int:
    if not text.startswith(character, at):
        raise ValueError(f"not JSON: expected {character} at byte {at}")
    return _skip_space(text, at + 1)


def _skip_space(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    return space.end() if space else at
