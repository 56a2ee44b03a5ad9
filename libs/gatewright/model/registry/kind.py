"""How a watched kind is declared, and how its objects are cut down to what consumers need."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, get_args

from gatewright.model.formats.depth import cut_to_depth, is_too_deep
from gatewright.model.objects import Json, Ref, annotations_of, dig, digest

if TYPE_CHECKING:  # `--help` lists the groups, and must not wait for pydantic
    from gatewright.model.names import Names

Group = Literal["gateways", "platform", "olm", "operands", "routes"]
GROUPS: tuple[Group, ...] = get_args(Group)

_IDENTITY = ("name", "namespace", "uid", "creationTimestamp", "deletionTimestamp", "labels")
_Fields = dict[str, "_Fields"]


@dataclass(frozen=True, kw_only=True, eq=False)
class Kind:
    """One watch. Its selectors, namespace and annotation prefixes may name settings, as in `{release}`."""

    key: str  # on the bus and in snapshots: lower-case letters, digits and dashes
    watcher: Group
    group: str
    versions: tuple[str, ...]  # the first one served is used
    kind: str
    plural: str
    namespaced: bool = True
    custom: bool = False  # comes and goes with a CRD
    optional: bool = False  # an account that may not watch it loses only what rests on it
    namespace: str = ""  # empty means all
    label_selector: str = ""
    field_selector: str = ""
    name: str = ""  # watch this one object only
    keep: tuple[str, ...] = ()  # dotted paths beyond identity and labels; a path goes through lists
    annotations: tuple[str, ...] = ()  # prefixes of the annotations to keep
    annotation_keys: tuple[str, ...] = ()  # prefixes of those whose values may hold a secret, and are left empty
    annotations_at: tuple[str, ...] = ()  # the path of a kept map that is cut down by those prefixes too
    digest_of: str = ""  # a top-level field that travels only as `digest`
    extract: Callable[[Json], Json] | None = None  # gives further fields, from what cannot travel whole
    management_only: bool = False  # watched on Gatewright's own cluster alone

    @property
    def crd_name(self) -> str:
        return f"{self.plural}.{self.group}"

    @property
    def metadata_only(self) -> bool:
        return not (self.digest_of or self.extract) and all(path.startswith("metadata.") for path in self.keep)

    @property
    def api_versions(self) -> tuple[str, ...]:
        return tuple(f"{self.group}/{version}" if self.group else version for version in self.versions)

    def ref(self, name: str = "", namespace: str = "") -> Ref:
        return Ref(self.api_versions[0], self.kind, namespace, name)

    def bind(self, names: "Names", secrets_namespace: str = "") -> "Kind":
        """This kind on a cluster with those names."""
        settings = names.placeholders | {"secrets_namespace": secrets_namespace}
        return replace(
            self,
            namespace=self.namespace.format_map(settings),
            label_selector=self.label_selector.format_map(settings),
            name=self.name.format_map(settings),
            annotations=tuple(prefix.format_map(settings) for prefix in self.annotations),
        )

    def normalize(self, obj: Json, api_version: str) -> Json:
        """The part of an object that goes on the bus."""
        kept: Json = {"apiVersion": api_version, "kind": self.kind, **_project(obj, self._fields)}
        if annotations := self._kept(annotations_of(obj)):
            kept["metadata"]["annotations"] = annotations
        if self.annotations_at and isinstance(more := dig(kept, *self.annotations_at), dict):
            *parents, last = self.annotations_at
            dig(kept, *parents)[last] = self._kept(more)
        if self.digest_of:
            kept["digest"] = digest(cut_to_depth(dig(obj, self.digest_of)))
        if self.extract:
            kept |= cut_to_depth(self.extract(obj))
        # Only a CRD can leave a field's shape open.
        return cut_to_depth(kept) if self.custom and is_too_deep(kept) else kept

    def _kept(self, annotations: Json) -> Json:
        kept = (key for key in annotations if key.startswith(self.annotations + self.annotation_keys))
        return {key: annotations[key] if key.startswith(self.annotations) else "" for key in kept}

    @cached_property
    def _fields(self) -> _Fields:
        return _tree([*(f"metadata.{field}" for field in _IDENTITY), *self.keep])


def declare(watcher: Group, api_versions: str | tuple[str, ...], kind: str, plural: str = "", **rest: Any) -> Kind:
    """Its key and its plural follow from its name, unless they are given."""
    served = [each.rpartition("/") for each in ([api_versions] if isinstance(api_versions, str) else api_versions)]
    names: dict[str, Any] = {"key": kind.lower(), "plural": plural or f"{kind.lower()}s"}
    return Kind(watcher=watcher, group=served[0][0], versions=tuple(v for *_, v in served), kind=kind, **names | rest)


def _tree(paths: Iterable[str]) -> _Fields:
    root: _Fields = {}
    for path in sorted(paths, key=len, reverse=True):
        node = root
        for step in path.split("."):
            node = node.setdefault(step, {})
        node.clear()  # a shorter path keeps everything below it
    return root


def _project(value: Any, fields: _Fields) -> Any:
    if fields and isinstance(value, dict):
        return {key: _project(value[key], below) for key, below in fields.items() if key in value}
    if fields and isinstance(value, list):
        return [_project(item, fields) for item in value]
    return value
