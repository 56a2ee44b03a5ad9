"""From OpenAPI documents to the bytes of the schema file, and those bytes to disk."""

import asyncio
import base64
import json
import os

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatewright.model.errors import GatewrightError
from gatewright.model.messages.schema_file import CHUNK_BYTES, SchemaChunk, SchemaKeepsChanging, read_whole
from gatewright.schema.definitions import belonging_to, merge, read_definitions, render
from gatewright.schema.discovery import GroupVersion, Traits, parse_discovery, parse_index
from gatewright.schema.scan import scan
from gatewright.schema.store import SchemaFile
from gatewright.schema.transform import rewrite

SERVER_BAR, BAR = {"$ref": "#/components/schemas/Bar"}, {"$ref": "#/definitions/Bar"}
KINDS = "x-kubernetes-group-version-kind"


@pytest.mark.parametrize(
    ("schema", "expected"),
    [
        ({"default": {}, "allOf": [SERVER_BAR]}, BAR),
        ({"description": "d", "allOf": [SERVER_BAR]}, {"description": "d", **BAR}),
        ({"allOf": [SERVER_BAR, {"type": "object"}]}, {"allOf": [BAR, {"type": "object"}]}),
        ({"allOf": [{"description": "d", **SERVER_BAR}]}, {"allOf": [{"description": "d", **BAR}]}),
        ({"items": {"default": {}, "allOf": [SERVER_BAR]}}, {"items": BAR}),
        ({"additionalProperties": SERVER_BAR, "oneOf": [SERVER_BAR]}, {"additionalProperties": BAR, "oneOf": [BAR]}),
        ({"properties": {"default": {}, "$ref": SERVER_BAR}}, {"properties": {"default": {}, "$ref": BAR}}),
        ({"properties": {"enum": SERVER_BAR, "x-a": SERVER_BAR}}, {"properties": {"enum": BAR, "x-a": BAR}}),
        ({"$ref": "other.json#/Bar", "type": "object"}, {"type": "object"}),
    ],
)
def test_keywords_are_rewritten_at_any_depth(schema, expected):
    schema = orjson.loads(orjson.dumps(schema))
    assert rewrite(schema) == ({"Bar"} if "definitions/Bar" in str(expected) else set())
    assert schema == expected


@pytest.mark.parametrize(
    "schema",
    [
        {"default": []},
        {"default": ""},
        {"default": {"default": {}}},
        {"example": SERVER_BAR},
        {"x-kubernetes-validations": [{"default": {}}]},
    ],
)
def test_values_are_left_alone(schema):
    copy = orjson.loads(orjson.dumps(schema))
    assert (rewrite(copy), copy) == (set(), schema)


def of_kind(*kinds, **rest):
    return {KINDS: [{"group": "example.group", "version": "v1", "kind": kind} for kind in kinds], **rest}


def served(stale=False, **kinds):
    return {"example.group/v1": GroupVersion(stale, kinds)}


async def chunked(body, size=64):
    for start in range(0, len(body), size):
        yield body[start : start + size]


async def document(**schemas):
    body = orjson.dumps({"paths": {"/a": {}}, "components": {"schemas": schemas}})
    return await read_definitions(chunked(body), "components", "schemas")


async def built(documents, discovery):
    return orjson.loads(b"".join(render(await merge(documents, discovery))))["definitions"]


async def test_the_file_is_compact_sorted_and_unescaped():
    merged = await merge([await document(b={"z": "<é&>", "a": {"y": 1, "x": 2}}), await document(a={}, b={})], {})
    assert b"".join(render(merged)) == '{"definitions":{"a":{},"b":{"a":{"x":2,"y":1},"z":"<é&>"}}}\n'.encode()


async def test_scope_and_categories_follow_discovery_on_every_rebuild():
    held = await document(a=of_kind("A"), list=of_kind("AList"), b=of_kind("B"), many=of_kind("B", "C"), u=of_kind("U"))

    async def traits(discovery):
        found = await built([held], discovery)
        return {key: [value for word, value in schema.items() if word != KINDS] for key, schema in found.items()}

    first = {"a": [["all"], "Namespaced"], "list": ["Namespaced"], "b": ["Cluster"], "many": [], "u": []}
    assert await traits(served(A=Traits("Namespaced", ("all",)), B=Traits("Cluster"))) == first
    assert await traits(served(stale=True)) == first
    assert (await traits(served(A=Traits("Namespaced"))))["a"] == ["Namespaced"]


async def test_every_reference_resolves_even_if_the_server_left_one_dangling():
    odd = {"$ref": "#/components/schemas/example.com~1pkg.T"}
    found = await built([await document(a={"oneOf": [SERVER_BAR, odd]}, **{"example.com/pkg.T": {}})], {})
    assert found.keys() == {"a", "Bar", "example.com/pkg.T"}
    assert found["example.com/pkg.T"] == {}


async def test_a_groups_definitions_can_be_taken_back_from_the_file():
    held = await document(a=of_kind("A", items=SERVER_BAR), Bar={"items": SERVER_BAR}, unrelated={})
    text = b"".join(render(await merge([held], served(A=Traits("Cluster")))))
    recovered = belonging_to("example.group/v1", await read_definitions(chunked(text), "definitions"))
    expected = {key: value for key, value in orjson.loads(text)["definitions"].items() if key != "unrelated"}
    assert await built([recovered], served(stale=True)) == expected


JSON = st.recursive(
    st.none() | st.booleans() | st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    st.dictionaries(st.text(max_size=5), JSON, max_size=4),
    JSON,
    st.sampled_from([None, 1]),
    st.booleans(),
    st.integers(1, 9),
)
def test_scanning_finds_what_parsing_would_wherever_chunks_end(wanted, noise, indent, escaped, size):
    whole = {"paths": {"schemas": {"x": noise}}, "components": {"other": noise, "schemas": wanted}, "z": noise}
    body = json.dumps(whole, indent=indent, ensure_ascii=escaped).encode()
    found = {}
    asyncio.run(scan(chunked(body, size), ("components", "schemas"), found.__setitem__))
    assert {name: json.loads(text) for name, text in found.items()} == wanted


@pytest.mark.parametrize(
    "body",
    [b"", b"<html>", b"[]", b'{"a":1} x', b'{"a":1,}', b'{"components":{"schemas":{"a":{}', b'{"a":' + b"[" * 99999]
    + [b'{"components":{"schemas":{"a":%s}}}' % bad for bad in (b"3", b'{"%s":[{}]}' % KINDS.encode())],
    ids=lambda body: body[-20:].decode(),
)
async def test_a_malformed_document_is_refused(body):
    with pytest.raises(ValueError):
        await read_definitions(chunked(body), "components", "schemas")


def test_the_index_is_cut_down_to_what_discovery_serves():
    paths = ["api", "v1", "api/v1", "apis/apps", "apis/apps/v1", "apis/gone/v1", ".well-known/openid-configuration"]
    index = {"paths": {path: {"serverRelativeURL": f"/openapi/v3/{path}?hash=H"} for path in paths}}
    links = parse_index(orjson.dumps(index), {"v1": GroupVersion(), "apps/v1": GroupVersion()})
    assert links == {"v1": ("/openapi/v3/api/v1", "H"), "apps/v1": ("/openapi/v3/apis/apps/v1", "H")}


def test_an_empty_index_or_old_style_discovery_is_an_error():
    with pytest.raises(ValueError, match="no paths"):
        parse_index(b'{"paths":{}}', {})
    with pytest.raises(ValueError, match="aggregated discovery"):
        parse_discovery(b'{"kind":"APIGroupList"}')


def write(file, content, check=lambda: None):
    return file.write_if_changed(lambda: [content], check)[1]


def test_the_file_is_written_only_when_it_is_missing_or_differs(tmp_path):
    file = SchemaFile(tmp_path / "new" / "folder", "root:org:team")
    assert write(file, b"one")
    os.utime(file.path, ns=(1, 1))
    assert not write(file, b"one")
    assert (file.path.stat().st_mtime_ns, file.path.stat().st_mode & 0o777) == (1, 0o644)
    for damage in (file.path.unlink, lambda: file.path.write_bytes(b"two")):
        damage()
        assert write(file, b"one")
    assert {path.name: path.read_bytes() for path in file.path.parent.iterdir()} == {"root:org:team": b"one"}


def test_a_reader_never_sees_part_of_a_write_and_a_failed_one_leaves_nothing(tmp_path):
    file = SchemaFile(tmp_path, "kubernetes")
    write(file, b"old")
    with pytest.raises(ZeroDivisionError):
        write(file, b"new", check=lambda: 1 / 0)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]
    with file.path.open("rb") as reader:
        write(file, b"new")
        assert reader.read() == b"old"


@pytest.mark.parametrize("name", ["", ".", "..", "bad/root:x", "../up", "nul\0", "é" * 200])
def test_a_name_that_is_no_file_name_is_refused(tmp_path, name):
    with pytest.raises(GatewrightError, match="cannot be a file name"):
        SchemaFile(tmp_path / "schemas", name)
    assert list(tmp_path.iterdir()) == []


async def test_chunks_of_two_versions_are_never_joined(tmp_path):
    file, asked = SchemaFile(tmp_path, "kubernetes"), []

    async def ask(request):
        asked.append(request)
        write(file, bytes([min(len(asked), changes)]) * (2 * CHUNK_BYTES + 1))
        stored, data = file.read(request.offset, request.length)
        return SchemaChunk(cluster="kubernetes", etag=stored.etag, size=stored.size, data=base64.b64encode(data))

    changes = 2
    first, content = await read_whole(ask)
    assert (first.etag, content) == (file.stored().etag, file.path.read_bytes())
    changes = 99
    with pytest.raises(SchemaKeepsChanging):
        await read_whole(ask)
