"""Reads the file that `plan -f` names."""

import difflib
import sys
from collections.abc import Callable, Iterator
from typing import Any

import orjson

from gatewright.model.api.crds import fleet_crd, installation_crd
from gatewright.model.api.fleet import FleetSpec
from gatewright.model.api.installation import InstallationSpec, InvalidSpec, Part, read_spec
from gatewright.model.errors import GatewrightError
from gatewright.model.formats.yamltext import YamlError, load_all
from gatewright.model.objects import Json, annotations_of, labels_of, name_of
from gatewright.model.registry.kinds import FLEET, INSTALLATION

MAX_FILE_BYTES = 1 << 20

_MAX_NODES, _MAX_DEPTH = 200_000, 100
_FORMS: dict[str, tuple[Callable[[], Json], type[Part], str]] = {
    INSTALLATION.kind: (installation_crd, InstallationSpec, "an Installation"),
    FLEET.kind: (fleet_crd, FleetSpec, "a Fleet"),
}


def read_manifest(filename: str, cluster: str | None, *, flag: str = "--cluster") -> Json:
    """The Installation in a file, checked as the API server would. Objects of other kinds are passed over."""
    return _one(*_read(filename), INSTALLATION.kind, cluster, flag)


def read_subject(filename: str, cluster: str | None, fleet: str | None) -> Json:
    """Its Installation; or its Fleet, if one is named or there is no Installation."""
    objects, origin = _read(filename)
    kinds = [each.get("kind") for each in objects]
    if fleet is not None or (FLEET.kind in kinds and INSTALLATION.kind not in kinds):
        return _one(objects, origin, FLEET.kind, fleet, "--fleet")
    return _one(objects, origin, INSTALLATION.kind, cluster, "--cluster")


def _read(filename: str) -> tuple[list[Json], str]:
    origin = "standard input" if filename == "-" else filename
    return list(_objects(_documents(filename, origin))), origin


def _one(objects: list[Json], origin: str, kind: str, name: str | None, flag: str) -> Json:
    crd, model, one = _FORMS[kind]
    example = f"It needs `apiVersion: {INSTALLATION.api_versions[0]}`, `kind: {kind}`, a name and a spec."
    found = [each for each in objects if each.get("kind") == kind]
    if not found:
        raise GatewrightError(f"{origin} holds no {kind}", example)
    chosen = [each for each in found if name in (None, name_of(each))]
    if len(chosen) != 1:
        names = ", ".join(map(name_of, found[:10]))
        cause = f"{origin} has {len(chosen)} {kind}s" + (f" named {name}" if name else "")
        raise GatewrightError(cause, f"It holds {names}. Choose one with {flag}.")
    manifest: Json = chosen[0]
    if manifest.get("apiVersion") not in INSTALLATION.api_versions or not name_of(manifest):
        raise GatewrightError(f"the {kind} in {origin} has another apiVersion, or no name", example)
    schema = crd()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    known = schema["properties"] | {"apiVersion": {}, "kind": {}, "metadata": {}, "status": {}}
    manifest = {"spec": {}} | _pruned(manifest, {"properties": known}, "", origin, one)
    if not isinstance(annotations_of(manifest), dict):
        raise GatewrightError(f"{origin}: metadata.annotations must be a map", "Correct the file.")
    labels = labels_of(manifest)
    if not isinstance(labels, dict) or not all(isinstance(each, str) for each in labels.values()):
        raise GatewrightError(f"{origin}: metadata.labels must be a map of strings", "Put each value in quotes.")
    try:
        spec = read_spec(model, manifest)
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


def _pruned(value: Any, schema: Json, path: str, origin: str, one: str) -> Any:
    """Without nulls, which the API server drops. An unknown field is refused, as kubectl does."""
    if isinstance(value, list) and "items" in schema:
        return [_pruned(item, schema["items"], f"{path}[{index}]", origin, one) for index, item in enumerate(value)]
    if not isinstance(value, dict) or "properties" not in schema or schema.get("x-kubernetes-preserve-unknown-fields"):
        return value
    known, prefix = schema["properties"], path and f"{path}."
    for key in value.keys() - known.keys():
        close = difflib.get_close_matches(key, known, n=1)
        remedy = f"Did you mean {close[0]}?" if close else "Remove it, or check its indentation."
        raise GatewrightError(f"{origin}: {prefix}{key[:80]} is not a field of {one}", remedy)
    given = {key: item for key, item in value.items() if item is not None}
    return {key: _pruned(item, known[key], prefix + key, origin, one) for key, item in given.items()}
