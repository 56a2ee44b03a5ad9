"""Read one map out of a large JSON document as it arrives, a member at a time.

Parsed whole, an OpenAPI document takes ten times its size and holds the event loop for as long as that takes. Here
only one member is in memory at once, and other tasks get a turn after each.
"""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Callable
from contextlib import suppress

MAX_MEMBER_BYTES = 32 * 2**20

_NOT_SPACE = re.compile(r"[^ \t\r\n]")
_DECODER = json.JSONDecoder()


async def scan(chunks: AsyncIterator[bytes], path: tuple[str, ...], found: Callable[[str, bytes], None]) -> None:
    """Hand the name and JSON text of each member of the object at `path` to `found`.

    Raises ValueError unless the document is one complete JSON object.
    """
    text = _Text(chunks)
    await _walk(text, path, found)
    if await text.peek():
        raise ValueError("text after the end of the JSON document")


async def _walk(text: "_Text", path: tuple[str, ...] | None, found: Callable[[str, bytes], None]) -> None:
    """Pass over one object. With no path, nothing in it is wanted."""
    await text.take("{")
    if await text.peek() == "}":
        await text.take("}")
        return
    while True:
        if await text.peek() != '"':
            raise ValueError("not JSON: expected a name")
        name = json.loads(await text.value())
        await text.take(":")
        if path and await text.peek() == "{":
            await _walk(text, path[1:] if name == path[0] else None, found)
        elif path == ():
            found(name, await text.value())
        else:
            await text.value()
        await asyncio.sleep(0)
        if await text.take(",}") == "}":
            return


class _Text:
    """The unread part of a document. It is held as Latin-1, where a character is a byte, so chunks can end anywhere."""

    def __init__(self, chunks: AsyncIterator[bytes]) -> None:
        self._chunks = chunks
        self._text, self._at = "", 0

    async def peek(self) -> str:
        """The next character that is not white space; empty at the end."""
        while not (character := _NOT_SPACE.search(self._text, self._at)):
            self._at = len(self._text)
            if not await self._read_more():
                return ""
        self._at = character.start()
        return character[0]

    async def take(self, expected: str) -> str:
        character = await self.peek()
        if not character or character not in expected:
            raise ValueError(f"not JSON: expected {' or '.join(expected)}, found {character or 'the end'!a}")
        self._at += 1
        return character

    async def value(self) -> bytes:
        await self.peek()
        while True:
            with suppress(json.JSONDecodeError):
                start, end = self._at, _DECODER.raw_decode(self._text, self._at)[1]
                # A number may go on in the next chunk.
                if self._text[end : end + 1] not in ("", ".", "e", "E"):
                    self._at = end
                    return self._text[start:end].encode("latin-1")
            if len(self._text) - self._at > MAX_MEMBER_BYTES or not await self._read_more():
                raise ValueError(f"not JSON, cut short, or with a value over {MAX_MEMBER_BYTES} bytes")

    async def _read_more(self) -> bool:
        """At least doubles what is unread, so that a long value is not tried again and again."""
        parts, added = [self._text[self._at :]], 0
        while added <= len(parts[0]) and (chunk := await anext(self._chunks, None)) is not None:
            parts.append(chunk.decode("latin-1"))
            added += len(chunk)
        self._text, self._at = "".join(parts), 0
        return added > 0
