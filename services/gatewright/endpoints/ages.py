"""Dates the claims on host names.

An object's creation time is not enough, because an old object could then be edited to take a newer one's name.
"""

from collections.abc import Iterable
from typing import NamedTuple

from gatewright.endpoints.entries import Source
from gatewright.model.objects import Json, dig, text_at, uid_of


class Since(NamedTuple):
    """A time on the API server's clock, which counts whole seconds, and the order in which we saw things within it."""

    time: str
    order: int


def recalled(rank: int) -> Since:
    """Dates a claim that an earlier leader saved. It is older than any claim that we date ourselves."""
    return Since("", rank - 2**32)


class Ages:
    """An edit is dated just after the newest object so far, so that our own clock plays no part."""

    def __init__(self) -> None:
        self._newest = ""
        self._pass = 0
        self._new: set[Source] = set()
        self._edited: set[Source] = set()
        self._waiting: dict[Source, dict[str, Since]] = {}  # declared names that have no target yet

    def note(self, source: Source, old: Json | None, new: Json | None) -> None:
        self._newest = max(self._newest, _created(new))
        if old is None or new is None or uid_of(old) != uid_of(new):
            self._new.add(source)
            self._edited.discard(source)
        elif _written(old) != _written(new):
            self._edited.add(source)
        else:
            return
        self._waiting.pop(source, None)

    def date(
        self, source: Source, obj: Json, served: Iterable[str], waiting: Iterable[str], *, first_list: bool
    ) -> dict[str, Since]:
        """Dates each served name, if its claim is new. A name keeps its date while it awaits an address.

        `first_list` says that the object, or one that it read, comes from its kind's first list, not from a change.
        """
        if first_list and source not in self._edited:
            now = Since(_created(obj), 0)
        elif source in self._new:
            now = Since(_created(obj), 2 * self._pass)
        else:
            now = Since(self._newest, 2 * self._pass + 1)
        before = self._waiting.pop(source, {})
        if still := {name: before.get(name, now) for name in waiting}:
            self._waiting[source] = still
        return {name: before.get(name, now) for name in served}

    def end_pass(self) -> None:
        self._pass += 1
        self._new.clear()


def _created(obj: Json | None) -> str:
    return text_at(obj, "metadata", "creationTimestamp")


def _written(obj: Json) -> tuple[object, object]:
    return obj.get("spec"), dig(obj, "metadata", "annotations")
