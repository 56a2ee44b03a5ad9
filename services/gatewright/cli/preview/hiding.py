"""Replaces what may be secret with stand-ins that keep equal things equal and different things different.

In values, a string stays only at a safe place. In an object, free text stays only if the chart wrote it. In a message,
each private string is found by its words. A stand-in is a keyed hash. The key lives only in memory, so nobody can test
a guess against one.
"""

import hashlib
import hmac
import re
import secrets
from base64 import b64encode
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any

from gatewright.cli.preview.embedded import rewritten
from gatewright.installer.api import KINDS, Inputs, values_in
from gatewright.model.formats.pointers import Path, pointer
from gatewright.model.names import ROLLOUT_ANNOTATION
from gatewright.model.objects import Json, dig, list_at
from gatewright.model.privacy.places import LABELLED_KINDS, is_safe_in_object, is_safe_in_values, leaves, place_at
from gatewright.model.privacy.private import Private, hide_credentials, private_in
from gatewright.model.privacy.private_settings import private_in_settings, public_names
from gatewright.model.privacy.redact import MASK, redact_urls
from gatewright.model.settings import Settings

STAND_IN = re.compile(r"hidden-[0-9a-f]{24}")

# Where Kubernetes lets anyone write anything.
_FREE_TEXT = re.compile(
    r"(.*/)?(annotations/.*|(env|httpHeaders)/#/value|(args|command)/#|httpGet/path)|(data|binaryData|stringData)(/.*)?"
)
_LABEL = re.compile(r"(.*/)?(labels|matchLabels|selector)/[^/]+")
_MESSAGE = re.compile(r"status/(.*/)?message")
_OF_A_TEMPLATE = (("spec", "inherited", "revision"), ("spec", "inherited", "rollout"))
_ADDRESS = re.compile(r"(?i).*(proxy|image|hub)")
# The documents in the chart's ConfigMaps, and where in the values each comes from.
_OVERLAYS = ("deployment", "service", "serviceAccount", "horizontalPodAutoscaler", "podDisruptionBudget")
_DOCUMENTS: dict[str, Path | None] = {
    **dict.fromkeys(("values", "original-values", "merged-values"), ()),
    **{kind: ("gatewayClasses", "any", kind) for kind in _OVERLAYS},
    "mesh": ("meshConfig",),
    "meshNetworks": None,
    "config": None,
}
# Outside objects and values, these hold names, fixed words or a chart's own text. Any other field is a message.
_OUR_WORDS = frozenset(
    {
        *("cluster", "kubernetes", "kind", "name", "namespace", "ref", "taken", "involvedObject", "source", "absent"),
        *("apiVersion", "version", "wanted_version", "wantedVersion", "chart_name", "chartName", "mode", "labels"),
        *("type", "status", "state", "reason", "subject", "effect", "gateways", "causes", "key", "watcher", "check"),
        *("chart_store", "chartStore", "charts", "defaults", "summary", "stored_versions", "storedVersions"),
        *("time", "lastTimestamp", "settings", "settings_origin", "settingsOrigin", "payload"),
    }
)

_Change = Callable[[Path, Any], Any]


class Hider:
    def __init__(
        self,
        settings: Settings,
        values: Iterable[Any] = (),
        *,
        manifests: Iterable[Json] = (),
        defaults: Iterable[Json] = (),
        pinned: Iterable[tuple[str, str]] = (),
    ) -> None:
        """`manifests` are rendered from the `values`, except at the `pinned` kinds and pointers, which are live."""
        self._key = secrets.token_bytes(32)
        self._private = Private(
            frozenset(private_in_settings(settings)).union(*map(private_in, values)), public_names(settings)
        )
        self._defaults = {(place_at(path), str(leaf)) for each in defaults for path, leaf in leaves(each)}
        self._read = tuple(prefix for kind in KINDS for prefix in kind.bind(settings.names).annotations)
        self._pinned, self._rendered, self._kinds = list(pinned), set[str](), set(LABELLED_KINDS)
        # Releases, renders and live objects mostly repeat each other.
        self._document = cache(self._hidden_document)
        self._learn = cache(self._learn_document)
        for obj in manifests:
            self._kinds.add(obj["kind"])
            _mapped(obj, partial(self._learn_leaf, obj["kind"]))

    def stand_in(self, text: str) -> str:
        digest = hmac.new(self._key, text.encode(errors="surrogatepass"), hashlib.sha256)
        return text and f"hidden-{digest.hexdigest()[:24]}"

    def data(self, encoded: str) -> str:
        """For a value of a Secret. It is still base64, and an empty one stays empty."""
        return b64encode(self.stand_in(encoded).encode()).decode()

    def text(self, text: str) -> str:
        """For our own words, which quote no value."""
        return redact_urls(text, self.stand_in)

    def message(self, text: str) -> str:
        return self.text(self._private.hidden_in(text, self.stand_in))

    def tree(self, value: Any, *, readable: bool = False, key: str = "") -> Any:
        """A copy of a JSON value. `readable` leaves the stand-ins for a Secret's data unencoded, to be shown."""
        if key == "values":
            return _mapped(value, self._in_values)
        if isinstance(value, list | tuple):
            return [self.tree(item, readable=readable, key=key) for item in value]
        if isinstance(value, dict) and isinstance(value.get("metadata"), dict) and key != "defaults":
            return _mapped(value, partial(self._in_object, value.get("kind"), readable))
        if key == "pullSecrets":  # by their names, which can be any of our words
            return {name: self.tree(secret) for name, secret in value.items()}
        if isinstance(value, dict):
            ours = key in _OUR_WORDS
            return {name: self.tree(item, readable=readable, key=key if ours else name) for name, item in value.items()}
        if not isinstance(value, str) or key in ("defaults", "charts"):
            return value
        return self.text(value) if key in _OUR_WORDS else self.message(self._address(key, value))

    def _in_values(self, path: Path, leaf: Any) -> Any:
        place = place_at(path)
        if (place.removeprefix("pilot/"), str(leaf)) in self._defaults:
            return leaf
        if not is_safe_in_values(place, leaf):
            return self.stand_in(str(leaf))
        return hide_credentials(leaf, self.stand_in) if isinstance(leaf, str) else leaf

    def _in_object(self, kind: Any, readable: bool, path: Path, leaf: Any) -> Any:
        place = place_at(path)
        if kind == "Secret" and path[0] in ("data", "stringData"):
            return (self.stand_in if readable else self.data)(str(leaf))
        if path[:3] == ("spec", "inherited", "spec") and len(path) > 3:
            return self._in_object(kind, readable, ("spec", *path[3:]), leaf)
        if path[:2] == ("spec", "values"):
            return self._in_values(path[2:], leaf)
        if kind == "Installation" and path[:2] in (("spec", "nodePlacement"), ("spec", "gatewayPlacement")):
            return self._in_values(path[2:], leaf)
        # A guessed password could be tested against a digest.
        if path in (("digest",), ("metadata", "annotations", ROLLOUT_ANNOTATION), *_OF_A_TEMPLATE):
            return self.stand_in(str(leaf))
        if is_safe_in_object(place, leaf) or (kind != "Secret" and self._is_read(path)):
            return self._address(place, leaf)
        if kind == "ConfigMap" and len(path) == 2 and path[1] in _DOCUMENTS and isinstance(leaf, str):
            return self._document(path[1], leaf)
        if _FREE_TEXT.fullmatch(place):
            return self._free_text(leaf)
        if _MESSAGE.fullmatch(place):
            return self.message(str(leaf))
        if kind in LABELLED_KINDS and _LABEL.fullmatch(place):
            return self.stand_in(str(leaf))
        is_own = path[0] in ("metadata", "status") or kind not in self._kinds
        return self._address(place, leaf) if is_own else self._copied(self._address(place, leaf))

    def _is_read(self, path: Path) -> bool:
        """An annotation that the watchers publish."""
        return path[:-1] == ("metadata", "annotations") and str(path[-1]).startswith(self._read)

    def _address(self, place: str, leaf: Any) -> Any:
        if not isinstance(leaf, str) or not ("@" in leaf or "?" in leaf):
            return leaf
        return hide_credentials(leaf, self.stand_in) if _ADDRESS.fullmatch(place) else self.text(leaf)

    def _copied(self, leaf: Any) -> Any:
        """Hides the private strings that a chart has copied from the values."""
        text = str(leaf)
        hidden = self.stand_in(text) if self._private.is_one(text) else self._private.hidden_in(text, self.stand_in)
        return leaf if hidden == text else hidden

    def _free_text(self, leaf: Any) -> Any:
        if str(leaf) not in self._rendered:
            return self.stand_in(str(leaf))
        hidden = self._copied(leaf)
        return self.text(hidden) if isinstance(hidden, str) else hidden

    def _hidden_document(self, key: str, text: str) -> str:
        root = _DOCUMENTS[key]

        def change(path: Path, leaf: str) -> str:
            if root is not None:
                return str(self._in_values((*root, *path), leaf))
            return leaf if is_safe_in_object("", leaf) else str(self._free_text(leaf))

        hidden = rewritten(text, change)
        return f"[{self.stand_in(text)}" if hidden is None else hidden  # still no YAML

    def _learn_leaf(self, kind: str, path: Path, leaf: Any) -> None:
        if any(kind == of and f"{pointer(path)}/".startswith(f"{at}/") for of, at in self._pinned):
            return
        if kind == "ConfigMap" and _DOCUMENTS.get(str(path[-1]), ()) is None:
            self._learn(str(leaf))
        elif _FREE_TEXT.fullmatch(place_at(path)):
            self._rendered.add(str(leaf))

    def _learn_document(self, text: str) -> None:
        def learn(_: Path, leaf: str) -> str:
            self._rendered.add(leaf)
            return leaf

        rewritten(text, learn)


def _mapped(value: Any, change: _Change, path: Path = ()) -> Any:
    if isinstance(value, dict):
        return {key: _mapped(item, change, (*path, str(key))) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_mapped(item, change, (*path, index)) for index, item in enumerate(value)]
    return change(path, value)


def masked(text: str) -> str:
    """Replaces each stand-in with the mask, since a hash means nothing to a reader."""
    return STAND_IN.sub(MASK, text)


def hider_for(inputs: Inputs, settings: Settings, rendered: Iterable[Json] = (), earlier: Iterable[Json] = ()) -> Hider:
    """`rendered` are the objects that Helm would apply, and `earlier` the values of releases that are history."""
    releases = inputs.releases
    kept = [each for each in (releases.last, releases.deployed, releases.good, *releases.failed) if each]
    rules = list_at(inputs.installation, "spec", "ignoreDrift")
    return Hider(
        settings,
        [*values_in(inputs.installation, inputs), *earlier],
        manifests=[*(obj for each in kept for obj in each.objects), *rendered],
        defaults=[*(each.defaults for each in kept), *(chart.defaults for chart in inputs.charts.values())],
        pinned=[(dig(rule, "kind"), at) for rule in rules for at in list_at(rule, "paths")],
    )
