"""What a controller can ask the executor to do."""

from dataclasses import dataclass, field
from typing import NamedTuple

from gatewright.model.istio.release import Pin, Release
from gatewright.model.objects import Json, Ref, dig, name_of, namespace_of
from gatewright.model.registry.kind import Kind
from gatewright.model.registry.kinds import GATEWAY_CLASS, OVERLAID

HELM_KEY = "the Helm release"


def key_of(ref: Ref) -> str:
    return f"{ref.kind} {ref.namespace}/{ref.name}" if ref.namespace else str(ref)


class Scope(NamedTuple):
    """Objects that a step depends on: the one with that name, or all of the kind if there is no name."""

    kind: Kind
    namespace: str = ""
    name: str = ""

    @classmethod
    def of(cls, kind: Kind, obj: Json) -> "Scope":
        return cls(kind, namespace_of(obj), name_of(obj))


CLASSES = Scope(GATEWAY_CLASS)


class OverlayChange(NamedTuple):
    """What istiod merges into one kind of object, for each Gateway of a class."""

    class_name: str
    key: str  # such as `service`
    before: Json
    after: Json


def changed_overlays(running: Json, wanted: Json) -> tuple[OverlayChange, ...]:
    """The overlays that differ between two sets of values."""
    before, after = (dig(each, "gatewayClasses", default={}) for each in (running, wanted))
    changes = (
        OverlayChange(name, key, dig(before, name, key, default={}), dig(after, name, key, default={}))
        for name in after
        if before.get(name) != after[name]
        for key in OVERLAID
    )
    return tuple(each for each in changes if each.before != each.after)


@dataclass(frozen=True, kw_only=True)
class _Step:
    why: str = ""  # plain words, for the history and for `plan`
    reason: str = ""  # The Event's reason. A step without one is routine, and is only logged.
    needs: tuple[str, ...] = ()  # keys of the same controller's steps that must be done first
    waiting: bool = False  # The step waits for another controller, and does not run yet.
    # These are read from the API server first, and the step runs only if it is still called for.
    confirm: tuple[Scope, ...] = ()
    overlays: tuple[OverlayChange, ...] = field(default=(), repr=False)  # tried in a dry run first

    @property
    def key(self) -> str:
        return HELM_KEY


@dataclass(frozen=True, kw_only=True)
class ObjectStep(_Step):
    ref: Ref

    @property
    def key(self) -> str:
        return key_of(self.ref)


@dataclass(frozen=True, kw_only=True)
class Write(ObjectStep):
    """Create an object, or bring it back to what we want."""

    body: Json = field(repr=False)
    live: Json | None = field(repr=False)
    fields: tuple[str, ...] = ()  # JSON pointers to what differs
    whole: tuple[str, ...] = ()  # pointers to the parts that are replaced exactly. With none, server-side apply.
    in_release: bool = False


@dataclass(frozen=True, kw_only=True)
class Patch(ObjectStep):
    """A merge patch. Build it with `ensure.patch`, which adds the preconditions."""

    seen: Json = field(repr=False)
    changes: Json
    subresource: str = ""


@dataclass(frozen=True, kw_only=True)
class Remove(ObjectStep):
    uid: str


@dataclass(frozen=True, kw_only=True)
class WriteCrd(ObjectStep):
    """Create or replace a CRD with the one in the store. Steps hold no schemas, so it is read when needed."""

    version: str
    metadata: Json  # with the resourceVersion of the CRD that it replaces
    of_gateway_api: bool = False  # If false, it is one of Istio's CRDs.


@dataclass(frozen=True, kw_only=True)
class Deploy(_Step):
    version: str
    values: Json = field(repr=False)
    labels: dict[str, str]
    chart: Release | None  # the release whose record has the chart, unless that comes from the store
    previous: Release | None
    failed: tuple[Release, ...] = ()  # failed revisions, whose leftovers are removed afterwards
    pins: tuple[Pin, ...] = field(default=(), repr=False)
    deployed: Release | None = None
    own_values: Json = field(default_factory=dict, repr=False)  # the admin's, so that a refusal can name one


@dataclass(frozen=True, kw_only=True)
class Unlock(_Step):
    """Give another status to a record that a dead Helm left half done."""

    release: Release
    status: str


@dataclass(frozen=True, kw_only=True)
class Uninstall(_Step):
    release: Release


@dataclass(frozen=True, kw_only=True)
class TakeOver(_Step):
    """Delete the `Istio` object, once Helm has shown that it can render what replaces it."""

    istio: Json = field(repr=False)
    deploy: Deploy


@dataclass(frozen=True, kw_only=True)
class Rehearse(_Step):
    """Put a change through the dry run, and then start the second istiod on it if there is to be one."""

    attempt: str
    deploy: Deploy | None  # None in OLM mode, where only the overlays can be tried
    second_istiod: bool


HelmStep = Deploy | Unlock | Uninstall | TakeOver | Rehearse
Step = Write | Patch | Remove | WriteCrd | HelmStep
