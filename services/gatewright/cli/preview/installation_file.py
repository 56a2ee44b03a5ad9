"""Reads the file that `plan -f` names."""

import difflib
import sys
from collections.abc import Iterator
from typing import Any

import orjson

from gatewright.model.crds import installation_crd
from gatewright.model.errors import GatewrightError
from gatewright.model.installation import InvalidSpec, spec_of
from gatewright.model.kinds import INSTALLATION
from gatewright.model.objects import Json, annotations_of, name_of
from gatewright.model.yamltext import YamlError, load_all

MAX_FILE_BYTES = 1 << 20

_MAX_NODES, _MAX_DEPTH = 200_000, 100
_EXAMPLE = f"It needs `apiVersion: {INSTALLATION.api_versions[0]}`, `kind: Installation`, a name and a spec."


def read_manifest(filename: str, cluster: str | None) -> Json:
    """The Installation in a file, checked as the API server would. Objects of other kinds are passed over."""
    origin = "standard input" if filename == "-" else filename
    found = [each for each in _objects(_documents(filename, origin)) if each.get("kind") == INSTALLATION.kind]
    if not found:
        raise GatewrightError(f"{origin} holds no Installation", _EXAMPLE)
    chosen = [each for each in found if cluster in (None, name_of(each))]
    if len(chosen) != 1:
        names = ", ".join(map(name_of, found[:10]))
        cause = f"{origin} has {len(chosen)} Installations" + (f" named {cluster}" if cluster else "")
        raise GatewrightError(cause, f"It holds {names}. Choose one with --cluster.")
    manifest: Json = chosen[0]
    if manifest.get("apiVersion") not in INSTALLATION.api_versions or not name_of(manifest):
        raise GatewrightError(f"the Installation in {origin} has another apiVersion, or no name", _EXAMPLE)
    schema = installation_crd()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    known = schema["properties"] | {"apiVersion": {}, "kind": {}, "metadata": {}, "status": {}}
    manifest = {"spec": {}} | _pruned(manifest, {"properties": known}, "", origin)
    if not isinstance(annotations_of(manifest), dict):
        raise GatewrightError(f"{origin}: metadata.annotations must be a map", "Correct the file.")
    try:
        spec = spec_of(manifest)
    except InvalidSpec as error:
        raise GatewrightError(f"{origin}: {error.cause}", "Correct the file.") from None
    # As it was understood: `suspend: no` is false, and not a text that counts as true.
    return {**manifest, "spec": spec.model_dump(mode="json", by_alias=True, exclude_unset=True)}


def _documents(filename: str, origin: str) -> list[Any]:
    try:
        with sys.stdin.buffer if filename == "-" else open(filename, "rb") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise GatewrightError(f"cannot read {origin}: {error.strerror}", "Check the path after -f.") from None
    if len(text) > MAX_FILE_BYTES:
        raise GatewrightError(f"{origin} is over the limit of 1 MiB", "Give a file with just the Installation.")
    try:
        documents = load_all(text)
        _measure(documents)
        loaded: list[Any] = orjson.loads(orjson.dumps(documents, option=orjson.OPT_NON_STR_KEYS))
    except (YamlError, TypeError, RecursionError) as error:
        raise GatewrightError(f"{origin}: {error}", "Correct the file.") from None
    return loaded


def _measure(documents: list[Any]) -> None:
    """Aliases can make a small file enormous, or endless."""
    pending: list[tuple[Any, int]] = [(documents, 0)]
    for _ in range(_MAX_NODES):
        if not pending:
            return
        value, depth = pending.pop()
        if depth > _MAX_DEPTH:
            break
        children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        pending += [(child, depth + 1) for child in children]
    raise YamlError(f"it has more than {_MAX_NODES} values, or more than {_MAX_DEPTH} levels")


def _objects(documents: list[Any]) -> Iterator[Json]:
    for each in documents:
        if isinstance(each, dict):
            yield from _objects(each["items"]) if isinstance(each.get("items"), list) else [each]


def _pruned(value: Any, schema: Json, path: str, origin: str) -> Any:
    """Without nulls, which the API server drops. An unknown field is refused, as kubectl does."""
    if isinstance(value, list) and "items" in schema:
        return [_pruned(item, schema["items"], f"{path}[{index}]", origin) for index, item in enumerate(value)]
    if not isinstance(value, dict) or "properties" not in schema:
        return value
    known, prefix = schema["properties"], path and f"{path}."
    for key in value.keys() - known.keys():
        close = difflib.get_close_matches(key, known, n=1)
        remedy = f"Did you mean {close[0]}?" if close else "Remove it, or check its indentation."
        raise GatewrightError(f"{origin}: {prefix}{key[:80]} is not a field of an Installation", remedy)
    return {key: _pruned(item, known[key], prefix + key, origin) for key, item in value.items() if item is not None}
