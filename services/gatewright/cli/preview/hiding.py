"""Replaces secrets with stand-ins that keep equal things equal and different things different.

A stand-in is a keyed hash. The key lives only in memory, so nobody can test a guessed password against one.
"""

import hashlib
import hmac
import json
import re
import secrets
from base64 import b64encode
from collections.abc import Iterator
from typing import Any

from gatewright.installer.decide.facts import Facts
from gatewright.model.names import OWN_PREFIX
from gatewright.model.objects import Json
from gatewright.model.redact import MASK, redact
from gatewright.model.settings import Settings

STAND_IN = re.compile(r"hidden-[0-9a-f]{24}")

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_HARMLESS_ANNOTATIONS = (OWN_PREFIX, "meta.helm.sh/")
_PASSWORD = re.compile(r"(?s)(?:[A-Za-z][A-Za-z0-9+.-]*://)?[^:/]*:(?!//)(.+)@")
_SECRET_KEY = re.compile(r"(?i)(passw(or)?d|token|secret|(api|access|private)[-_]?key|credentials?|authorization)$")
_NO_SECRETS = ("true", "false", "none", "null")
_SHORT = 8  # a shorter secret is replaced only as a whole word


class Hider:
    def __init__(self, *sources: Any, public: str = "") -> None:
        """Learns the secrets in `sources`, to find them wherever a chart has copied them.

        A value that occurs in `public`, such as an object's name, is no secret whatever its key says.
        """
        self._key = secrets.token_bytes(32)
        patterns: set[str] = set()
        for key, text, in_values in (entry for source in sources for entry in _entries(source, "", False)):
            if (key.lower().endswith("proxy") or "://" in text.partition("@")[0][:20]) and "\n" not in text:
                found = _PASSWORD.match(text)
                patterns |= {f"(?<=:){form}(?=@)" for form in _spellings(found[1])} if found else set()
            elif in_values and _SECRET_KEY.search(key) and text.lower() not in _NO_SECRETS and text not in public:
                for line in filter(None, map(str.strip, text.splitlines())):
                    edge = r"(?<![\w.]){}(?![\w.])" if len(line) < _SHORT else "{}"
                    patterns |= {edge.format(form) for form in _spellings(line) if len(line) > 3}
        self._known = re.compile("|".join(sorted(patterns, key=len, reverse=True)) or r"(?!)")

    def digest(self, text: str) -> str:
        return hmac.new(self._key, text.encode(errors="surrogatepass"), hashlib.sha256).hexdigest()[:24]

    def stand_in(self, text: str) -> str:
        return text and f"hidden-{self.digest(text)}"

    def data(self, encoded: str) -> str:
        """For a value of a Secret. It is still base64, and an empty one stays empty."""
        return b64encode(self.stand_in(encoded).encode()).decode()

    def text(self, text: str) -> str:
        if "@" not in text and not self._known.search(text):
            return text
        return "\n".join(map(self._line, text.split("\n")))

    def tree(self, value: Any, *, readable: bool = False) -> Any:
        """A copy of a JSON value. `readable` leaves the stand-ins for a Secret's data unencoded, to be shown."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list | tuple):
            return [self.tree(item, readable=readable) for item in value]
        if not isinstance(value, dict):
            return value
        copy = {key: self.tree(item, readable=readable) for key, item in value.items()}
        if isinstance(value.get("metadata"), dict):
            self._hide_in_object(value, copy, readable)
        return copy

    def _hide_in_object(self, obj: Json, copy: Json, readable: bool) -> None:
        """Helm values can hold anything that looks like an object, so no field's type is certain."""
        is_secret, annotations = obj.get("kind") == "Secret", obj["metadata"].get("annotations")
        for key, text in annotations.items() if isinstance(annotations, dict) else ():
            # kubectl keeps a copy of the whole object in one, and OpenShift a token.
            if key == _LAST_APPLIED or (is_secret and not key.startswith(_HARMLESS_ANNOTATIONS)):
                copy["metadata"]["annotations"][key] = self.stand_in(str(text))
        hide = self.stand_in if readable else self.data
        for part in ("data", "stringData") if is_secret else ():
            if isinstance(data := obj.get(part), dict):
                copy[part] = {key: hide(str(text)) for key, text in data.items()}
            elif data:
                copy[part] = hide(str(data))
        # A plain digest of a Proxy's status would let a guessed password be tested.
        if isinstance(obj.get("digest"), str):
            copy["digest"] = self.stand_in(obj["digest"])

    def _line(self, line: str) -> str:
        masked = redact(self._known.sub(MASK, line))
        return line if masked == line else masked.replace(MASK, self.stand_in(line))


def masked(text: str) -> str:
    """For people, to whom a stand-in says nothing."""
    return STAND_IN.sub(MASK, text)


def _entries(value: Any, key: str, in_values: bool) -> Iterator[tuple[str, str, bool]]:
    """Each string with its key, and whether it lies in Helm values. A variable's key is its name."""
    if isinstance(value, str):
        yield key, value, in_values
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _entries(item, key, in_values)
    elif isinstance(value, dict):
        for name, item in value.items():
            known_as = str(value.get("name", name) if name == "value" else name)
            yield from _entries(item, known_as, in_values or name == "values")


def _spellings(secret: str) -> set[str]:
    """Patterns for a secret as it is, and as JSON, Go's JSON and YAML quote it."""
    plain = json.dumps(secret, ensure_ascii=False)[1:-1]
    from_go = re.sub("[<>&]", lambda found: f"\\u{ord(found[0]):04x}", plain)
    forms = {secret, plain, from_go, json.dumps(secret)[1:-1], secret.replace("'", "''")}
    return {re.escape(form) for form in forms | {json.dumps(form)[1:-1] for form in forms}}


def hider_for(facts: Facts, settings: Settings) -> Hider:
    releases = facts.releases
    kept = [each for each in (releases.last, releases.deployed, releases.good, *releases.failed) if each]
    plain_settings = settings.model_dump(mode="json")
    names = [name for objects in facts.watched.values() for _, name in objects] + [ref.name for ref in facts.live]
    return Hider(
        facts.installation,
        [{"values": each.values} for each in kept],
        list(facts.live.values()),
        plain_settings,
        public=" ".join([*names, *map(str, plain_settings.values())]),
    )
