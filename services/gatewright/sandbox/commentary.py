"""Tells what happens in the cluster, from the API server's audit log, the classes' conditions and Events."""

from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from textwrap import shorten

import orjson

from gatewright.sandbox.api import Api, ApiError, Object
from gatewright.sandbox.control_plane import ADMIN
from gatewright.sandbox.screen import Screen
from gatewright.sandbox.stack import NODE_USER, OWN_USER

_VERBS = {"create": "created", "update": "updated", "patch": "updated", "delete": "deleted"}
_QUESTIONS = ("authorization.k8s.io", "authentication.k8s.io")
_NAMES_WIDTH = 80
_MESSAGE_WIDTH = 240


@dataclass(frozen=True)
class Write:
    who: str
    verb: str
    resource: str
    name: str


class Commentary:
    def __init__(self, api: Api, audit_log: Path, screen: Screen) -> None:
        self._api, self._audit_log, self._screen = api, audit_log, screen
        self.only: tuple[str, ...] = ()  # the resources whose writes are told; empty means all
        self._offset = audit_log.stat().st_size
        self._conditions: dict[tuple[str, str], tuple[str, ...]] = {}
        self._events: set[tuple[str, int]] = set()

    def catch_up(self) -> list[Object]:
        """Tell what is new, and return the classes as they were told."""
        # Effects are read first and told last, so that none is told before its cause.
        try:
            classes = self._api.list("gateway.networking.k8s.io/v1", "GatewayClass")
        except ApiError:  # the user has removed the CRD
            classes = []
        events = self._api.list("v1", "Event")
        self._tell_writes()
        self._tell_events(events)
        self._tell_conditions(classes)
        return classes

    def lead_up(self) -> None:
        """Tell the writes that came before the sandbox's latest one, so that the lines appear in the right order."""
        self._tell_writes(until_own=True)

    def _tell_writes(self, until_own: bool = False) -> None:
        with self._audit_log.open("rb") as log:
            log.seek(self._offset)
            lines = log.read().split(b"\n")[:-1]
        shown = []
        for line in lines:
            self._offset += len(line) + 1
            entry = orjson.loads(line)
            if entry["user"].get("username") == OWN_USER:  # it speaks for itself
                if until_own:
                    break
            elif entry["user"].get("username") != NODE_USER and (write := _write(entry)):
                shown += [write] if write.resource in self.only or not self.only else []
        for (who, verb, resource), alike in groupby(shown, lambda write: (write.who, write.verb, write.resource)):
            names = list(dict.fromkeys(write.name for write in alike))
            if len(names) == 1:
                self._screen.tell(who, f"{verb} {_singular(resource)} {names[0]}")
            else:
                self._screen.tell(who, f"{verb} {len(names)} {resource}", detail=_cut(", ".join(names), _NAMES_WIDTH))

    def _tell_events(self, events: list[Object]) -> None:
        told, self._events = self._events, set()
        for event in sorted(events, key=lambda event: int(event["metadata"]["resourceVersion"])):
            key = (event["metadata"]["uid"], event.get("count") or 1)
            self._events.add(key)
            if key not in told and str(event.get("reportingComponent")).startswith("gatewright"):
                style = "yellow" if event.get("type") == "Warning" else "bold"
                self._screen.tell("status", f"Event {event.get('reason')}", style, event.get("message", ""))

    def _tell_conditions(self, classes: list[Object]) -> None:
        told, self._conditions = self._conditions, {}
        for gateway_class in classes:
            metadata = gateway_class["metadata"]
            for condition in gateway_class.get("status", {}).get("conditions", []):
                key = (metadata["uid"], condition["type"])
                status, reason, message = (str(condition.get(part, "")) for part in ("status", "reason", "message"))
                self._conditions[key] = (status, reason, message)
                if told.get(key) != self._conditions[key]:
                    of = f" on {metadata['name']}" if len(classes) > 1 else ""
                    what = f"{condition['type']}={status} ({reason}){of}"
                    self._screen.condition("status", status == "True", what, _cut(message, _MESSAGE_WIDTH))


def _write(entry: Object) -> Write | None:
    """The change that an audit entry records, unless it is noise or is told in another way."""
    target, code = entry.get("objectRef", {}), entry.get("responseStatus", {}).get("code", 0)
    resource, name = target.get("resource"), target.get("name", "")
    if entry["verb"] not in _VERBS or not 200 <= code < 300 or "dryRun=" in entry["requestURI"]:
        return None
    if resource in (None, "events") or target.get("subresource") or target.get("apiGroup") in _QUESTIONS:
        return None
    if name.startswith("sh.helm.release."):
        return None
    user, through_helm = entry["user"]["username"], entry.get("userAgent", "").lower().startswith("helm")
    who = "you" if user == ADMIN else "helm" if through_helm else user
    verb = "created" if code == 201 else _VERBS[entry["verb"]]
    return Write(who, verb, resource, name)


def _cut(text: str, width: int) -> str:
    return shorten(text, width, placeholder=" ...", break_on_hyphens=False)


def _singular(plural: str) -> str:
    if plural.endswith("ies"):
        return plural[:-3] + "y"
    return plural[:-2] if plural.endswith("sses") else plural.removesuffix("s")
