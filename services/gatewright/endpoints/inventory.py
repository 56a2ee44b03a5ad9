"""One cluster's host names, kept current by resolving again only the objects that a change can affect.

Changes mark objects as dirty: the changed one, and those that read it last time. `settle` resolves the dirty objects,
and then merges again just the names that they claimed or now claim.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from gatewright.endpoints.entries import Claim, Line, Source, in_conflict, merge
from gatewright.endpoints.lookup import ISTIOD, Catalog, Istiod, Lookup, Shelf
from gatewright.endpoints.reading import Reading
from gatewright.endpoints.records import Record, canonical
from gatewright.endpoints.resolvers import RESOLVERS
from gatewright.endpoints.sources.parents import Silence, silence_of
from gatewright.model.endpoints import EndpointSettings
from gatewright.model.events import Key
from gatewright.model.objects import Json, labels_of
from gatewright.model.selectors import parse_selector

# What Python raises when a field has another type than its API promises.
_MALFORMED = (AttributeError, KeyError, TypeError, ValueError)


@dataclass(slots=True)
class Name:
    claims: dict[Source, Claim] = field(default_factory=dict)
    lines: list[Line] = field(default_factory=list)


@dataclass(slots=True)
class Tally:
    """One source kind's objects, by how they resolved."""

    resolved: set[Source] = field(default_factory=set)
    failed: set[Source] = field(default_factory=set)
    reads: Counter[str] = field(default_factory=Counter)  # of other kinds, by their key
    records: int = 0
    errors: int = 0

    @property
    def all_failed(self) -> bool:
        return bool(self.failed) and not self.resolved


class Inventory:
    def __init__(self, settings: EndpointSettings, istiod: Istiod) -> None:
        self.settings = settings
        self.names: dict[str, Name] = {}
        self.conflicts: set[str] = set()
        self.problems: dict[Source, tuple[str, ...]] = {}
        self.silences: dict[Source, Silence] = {}
        self.reads: dict[Source, tuple[Shelf, ...]] = {}
        self.tallies = {kind: Tally() for kind in RESOLVERS}
        self.resolutions = 0

        self._rank = {kind: rank for rank, kind in enumerate(dict.fromkeys([*settings.priority, *sorted(RESOLVERS)]))}
        self._verbatim = {kind for kind, resolver in RESOLVERS.items() if resolver.verbatim}
        chosen = {kind: settings.filters.get(kind, settings.filter) for kind in settings.kinds}
        self._filters = {str(kind): (f.namespace, parse_selector(f.label_selector)) for kind, f in chosen.items()}
        self._catalog = Catalog(istiod)
        self._objects: dict[str, dict[Key, Json]] = {}
        self._readers: dict[Shelf, set[Source]] = {}
        self._last_good: dict[Source, dict[str, Claim]] = {}
        self._shown: dict[Source, dict[str, Claim]] = {}
        self._dirty: set[Source] = set()
        self._dirty_names: set[str] = set()
        self._sorted_names: list[str] | None = None

    def put(self, kind: str, key: Key, obj: Json | None) -> None:
        """Take an object's new state, or None for its deletion. `settle` makes it show."""
        objects = self._objects.setdefault(kind, {})
        old = objects.pop(key, None)
        if obj is not None:
            objects[key] = obj
        for shelf in self._catalog.update(kind, key, old, obj):
            self._dirty.update(self._readers.get(shelf, ()))
        if kind in RESOLVERS and old != obj:
            self._dirty.add(Source(kind, *key))

    def replace(self, kind: str, objects: Mapping[Key, Json]) -> None:
        for key in self._objects.get(kind, {}).keys() | objects.keys():
            self.put(kind, key, objects.get(key))

    def set_istiod(self, istiod: Istiod) -> None:
        if istiod != self._catalog.istiod:
            self._catalog.istiod = istiod
            self._dirty.update(self._readers.get(ISTIOD, ()))

    def settle(self) -> Iterator[None]:
        """Work off the changes, pausing after each small step. Do not read the inventory during a pause."""
        while self._dirty:
            self._resolve(self._dirty.pop())
            yield
        # When every object of a kind fails, the fault is more likely ours, so what they last declared stays.
        for tally in self.tallies.values():
            for source in tally.failed:
                self._show(source, self._last_good.get(source, {}) if tally.all_failed else {})
        while self._dirty_names:
            self._merge_name(self._dirty_names.pop())
            yield

    def merge(self, claims: list[Claim]) -> list[Line]:
        return merge(claims, self._rank, verbatim=self._verbatim)

    def sorted_names(self) -> list[str]:
        if self._sorted_names is None:
            self._sorted_names = sorted(self.names)
        return self._sorted_names

    def silence_counts(self) -> Counter[str]:
        return Counter(silence.reason for silence in self.silences.values())

    def _resolve(self, source: Source) -> None:
        self.resolutions += 1
        resolver, tally = RESOLVERS[source.kind], self.tallies[source.kind]
        obj = self._objects[source.kind].get((source.namespace, source.name))
        reading, lookup = Reading(obj or {}), Lookup(self._catalog)
        tally.resolved.discard(source)
        tally.failed.discard(source)
        self.silences.pop(source, None)
        wanted = obj is not None and self._is_wanted(source, obj)
        try:
            # A route that will get no status is worth a report even if its names are not wanted.
            if obj is not None and resolver.is_route and (silence := silence_of(obj, lookup)):
                self.silences[source] = silence
            records = resolver.resolve(reading, lookup) if wanted else []
        except _MALFORMED as error:
            reading.problems = [f"skipped the object: {error}"]
            if wanted:
                tally.failed.add(source)
        else:
            if wanted:
                tally.resolved.add(source)
        if source not in tally.failed:
            self._accept(source, _claims(source, labels_of(obj), records) if source in tally.resolved else {})
        self._note_problems(source, reading.problems if wanted else [])
        self._note_reads(source, tuple(lookup.read))

    def _is_wanted(self, source: Source, obj: Json) -> bool:
        if source.kind not in self._filters:
            return False
        namespace, selector = self._filters[source.kind]
        return namespace in ("", source.namespace) and selector.matches(labels_of(obj))

    def _accept(self, source: Source, claims: dict[str, Claim]) -> None:
        if claims != self._last_good.get(source):
            self._last_good.pop(source, None)
            if claims:
                self._last_good[source] = claims
        self._show(source, self._last_good.get(source, {}))

    def _show(self, source: Source, claims: dict[str, Claim]) -> None:
        before = self._shown.pop(source, {})
        if claims:
            self._shown[source] = claims
        if claims is before:
            return
        for name, claim in before.items():
            del self.names[name].claims[source]
            self.tallies[source.kind].records -= len(claim.records)
        for name, claim in claims.items():
            if name not in self.names:
                self.names[name] = Name()
                self._sorted_names = None
            self.names[name].claims[source] = claim
            self.tallies[source.kind].records += len(claim.records)
        self._dirty_names.update(before, claims)

    def _merge_name(self, name: str) -> None:
        claims = list(self.names[name].claims.values())
        self.conflicts.discard(name)
        if not claims:
            del self.names[name]
            self._sorted_names = None
            return
        self.names[name].lines = self.merge(claims)
        if in_conflict(claims):
            self.conflicts.add(name)

    def _note_problems(self, source: Source, problems: list[str]) -> None:
        """Each problem counts once, however often its object is resolved again."""
        known = self.problems.pop(source, ())
        if problems:
            self.problems[source] = tuple(dict.fromkeys(problems))
            self.tallies[source.kind].errors += len(set(problems).difference(known))

    def _note_reads(self, source: Source, shelves: tuple[Shelf, ...]) -> None:
        counts = self.tallies[source.kind].reads
        for shelf in self.reads.pop(source, ()):
            counts[shelf[0]] -= 1
            self._readers[shelf].remove(source)
            if not self._readers[shelf]:
                del self._readers[shelf]
        for shelf in shelves:
            counts[shelf[0]] += 1
            self._readers.setdefault(shelf, set()).add(source)
        if shelves:
            self.reads[source] = shelves


def _claims(source: Source, labels: Mapping[str, str], records: list[Record]) -> dict[str, Claim]:
    by_name: dict[str, list[Record]] = {}
    for record in records:
        by_name.setdefault(canonical(record.name), []).append(record)
    return {name: Claim(source, labels, tuple(named)) for name, named in by_name.items()}
