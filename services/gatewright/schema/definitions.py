"""Definitions as they are kept between rebuilds, compressed and ready to write, and their merge into one file."""

import asyncio
import hashlib
import sys
import zlib
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

import orjson

from gatewright.schema.discovery import Discovery, Traits, group_version
from gatewright.schema.scan import scan
from gatewright.schema.transform import rewrite

_KINDS = "x-kubernetes-group-version-kind"
_SCOPE = "x-kubernetes-scope"
_CATEGORIES = "x-kubernetes-categories"


@dataclass(frozen=True, slots=True, weakref_slot=True)
class Definition:
    origin: bytes  # a digest of the text that it was made from
    packed: bytes
    references: tuple[str, ...]
    kinds: tuple[tuple[str, str], ...]  # group version and kind
    traits: Traits

    def json(self) -> bytes:
        return zlib.decompress(self.packed)


Definitions = dict[str, Definition]

# Types such as ObjectMeta are in every document and every cluster, so each is converted and stored only once.
_converted: WeakValueDictionary[bytes, Definition] = WeakValueDictionary()


def _pack(origin: bytes, schema: dict[str, Any]) -> Definition:
    references = tuple(sorted(map(sys.intern, rewrite(schema))))
    kinds = tuple(
        (sys.intern(group_version(entry.get("group", ""), entry["version"])), sys.intern(entry["kind"]))
        for entry in schema.get(_KINDS) or ()
    )
    traits = Traits(schema.get(_SCOPE, ""), tuple(schema.get(_CATEGORIES) or ()))
    packed = zlib.compress(orjson.dumps(schema, option=orjson.OPT_SORT_KEYS), 1)
    definition = _converted[origin] = Definition(origin, packed, references, kinds, traits)
    return definition


_UNDEFINED = _pack(b"", {"description": "The API server refers to this type but does not define it."})


async def read_definitions(chunks: AsyncIterator[bytes], *path: str) -> Definitions:
    """Convert the schemas at a path of a JSON document. Raises ValueError if anything in it is malformed."""
    definitions: Definitions = {}

    def convert(key: str, text: bytes) -> None:
        digest = hashlib.sha256(text).digest()
        definitions[sys.intern(key)] = _converted.get(digest) or _pack(digest, orjson.loads(text))

    try:
        await scan(chunks, path, convert)
    except (AttributeError, KeyError, TypeError, RecursionError) as error:
        raise ValueError(f"malformed schema: {error!r}") from error
    return definitions


def traits_of(definition: Definition, discovery: Discovery) -> Traits:
    """The scope and categories that discovery gives a definition now."""
    if len(definition.kinds) != 1:
        known = (discovery[name].kinds.get(kind) for name, kind in definition.kinds if name in discovery)
        return Traits("", tuple(dict.fromkeys(name for traits in known if traits for name in traits.categories)))
    [(name, kind)] = definition.kinds
    if name not in discovery:
        return Traits()
    served = discovery[name]
    if served.stale:
        return definition.traits
    if kind in served.kinds:
        return served.kinds[kind]
    return Traits(served.kinds.get(kind.removesuffix("List"), Traits()).scope)


def with_traits(definition: Definition, traits: Traits) -> Definition:
    schema = orjson.loads(definition.json())
    for keyword, value in ((_SCOPE, traits.scope), (_CATEGORIES, traits.categories)):
        schema.pop(keyword, None)
        if value:
            schema[keyword] = value
    return _pack(definition.origin, schema)


async def merge(documents: Iterable[Definitions], discovery: Discovery) -> Definitions:
    """One map in which every reference resolves. Of two documents with one key, the earlier wins.

    A definition whose traits change is replaced in its document too, so the work is done once.
    """
    merged: Definitions = {}
    for document in documents:
        for key, definition in document.items():
            if key in merged:
                continue
            if (traits := traits_of(definition, discovery)) != definition.traits:
                document[key] = with_traits(definition, traits)
                await asyncio.sleep(0)
            merged[key] = document[key]
    undefined = {key for definition in merged.values() for key in definition.references if key not in merged}
    return merged | dict.fromkeys(undefined, _UNDEFINED)


def belonging_to(name: str, definitions: Mapping[str, Definition]) -> Definitions:
    """The kinds of one group version, and all that they refer to."""
    pending = [key for key, definition in definitions.items() if [gv for gv, _ in definition.kinds] == [name]]
    found: Definitions = {}
    while pending:
        key = pending.pop()
        if key in definitions and key not in found:
            found[key] = definitions[key]
            pending += found[key].references
    return found


def render(definitions: Mapping[str, Definition]) -> Iterator[bytes]:
    """The file's bytes, in pieces."""
    yield b'{"definitions":{'
    for position, key in enumerate(sorted(definitions)):
        yield (b"," if position else b"") + orjson.dumps(key) + b":"
        yield definitions[key].json()
    yield b"}}\n"
