"""One cluster's host names, kept current by resolving again only the objects that a change can affect.

Changes mark objects as dirty: the changed one, and those that read it last time. `settle` resolves the dirty objects,
and then merges again just the names that they claimed or now claim.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace

from gatewright.endpoints.ages import Ages, Since, recalled
from gatewright.endpoints.entries import Claim, Line, Source, in_conflict, merge
from gatewright.endpoints.holders import Cover, answers, cover_of, holder_of, is_barred, wildcards_over
from gatewright.endpoints.limits import Refused
from gatewright.endpoints.lookup import ISTIOD, Catalog, Istiod, Lookup, Shelf
from gatewright.endpoints.reading import Reading
from gatewright.endpoints.records import Record, canonical
from gatewright.endpoints.resolvers import RESOLVERS
from gatewright.endpoints.sources.parents import Silence, parents_of, silence_of
from gatewright.model.formats.selectors import parse_selector
from gatewright.model.messages.endpoints import EndpointSettings
from gatewright.model.messages.events import Key
from gatewright.model.objects import Json, labels_of

# What Python raises when a field has another type than its API promises.
_MALFORMED = (AttributeError, KeyError, TypeError, ValueError)


@dataclass(slots=True)
class Name:
    claims: dict[Source, Claim] = field(default_factory=dict)
    tenures: dict[str, Since] = field(default_factory=dict)  # since when each namespace has claimed it without a break
    holder: str | None = None
    lines: list[Line] = field(default_factory=list)  # from the holder's claims alone
    withheld: Collection[Source] = ()
    cover: Cover | None = None


@dataclass(slots=True)
class Tally:
    """One source kind's objects, by how they resolved."""

    resolved: set[Source] = field(default_factory=set)
    failed: set[Source] = field(default_factory=set)
    reads: Counter[str] = field(default_factory=Counter)  # how often they read each other kind, by its key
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
        self.refused: set[Source] = set()
        self.silences: dict[Source, Silence] = {}
        self.reads: dict[Source, tuple[Shelf, ...]] = {}
        self.tallies = {kind: Tally() for kind in RESOLVERS}
        self.resolutions = 0
        self.handovers = 0  # grows whenever a name's holder changes
        self.recalled: dict[str, dict[str, int]] = {}  # the holders that an earlier leader saved

        self._rank = {kind: rank for rank, kind in enumerate(dict.fromkeys([*settings.priority, *sorted(RESOLVERS)]))}
        self._verbatim = {kind for kind, resolver in RESOLVERS.items() if resolver.verbatim}
        chosen = {kind: settings.filters.get(kind, settings.filter) for kind in settings.kinds}
        self._filters = {str(kind): (f.namespace, parse_selector(f.label_selector)) for kind, f in chosen.items()}
        self._catalog = Catalog(istiod)
        self._objects: dict[str, dict[Key, Json]] = {}
        self._readers: dict[Shelf, set[Source]] = {}
        self._last_good: dict[Source, dict[str, Claim]] = {}
        self._shown: dict[Source, dict[str, Claim]] = {}
        self._ages = Ages()
        self._covers: dict[str, Cover] = {}
        self._moved_covers: set[str] = set()
        self._coverable: set[str] = set()  # names with a claim that a wildcard could bar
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
            self._dirty.add(source := Source(kind, *key))
            self._ages.note(source, old, obj)

    def replace(self, kind: str, objects: Mapping[Key, Json]) -> None:
        for key in self._objects.get(kind, {}).keys() | objects.keys():
            self.put(kind, key, objects.get(key))

    def set_istiod(self, istiod: Istiod) -> None:
        if istiod != self._catalog.istiod:
            self._catalog.istiod = istiod
            self._dirty.update(self._readers.get(ISTIOD, ()))

    def settle(self, listing: Collection[str] = ()) -> Iterator[None]:
        """Work off the changes, pausing after each small step. Do not read the inventory during a pause.

        `listing` names the kinds whose changes come from their first list.
        """
        while self._dirty:
            self._resolve(self._dirty.pop(), listing)
            yield
        self._ages.end_pass()
        # If every object of a kind fails, the fault is probably Gatewright's, so their last records are kept.
        for tally in self.tallies.values():
            for source in tally.failed:
                last_good = self._last_good.get(source, {})
                self._show(source, last_good if tally.all_failed else _emptied(last_good))
        while self._dirty_names:
            self._merge_name(self._dirty_names.pop())
            if not self._dirty_names and self._moved_covers:
                moved, self._moved_covers = self._moved_covers, set()
                self._dirty_names.update(name for name in self._coverable if moved.intersection(wildcards_over(name)))
            yield

    def holders(self) -> Iterator[tuple[str, str, int]]:
        """Yields each name with its holder and its rank by age: first those in conflict, and then the oldest."""
        held = sorted((n.tenures[n.holder], name, n.holder) for name, n in self.names.items() if n.holder is not None)
        ranks = {since: rank for rank, (since, _, _) in enumerate(held)}
        for since, name, namespace in sorted(held, key=lambda each: each[1] not in self.conflicts):
            yield name, namespace, ranks[since]

    def merge(self, claims: list[Claim]) -> list[Line]:
        return merge(claims, self._rank, verbatim=self._verbatim)

    def sorted_names(self) -> list[str]:
        if self._sorted_names is None:
            self._sorted_names = sorted(self.names)
        return self._sorted_names

    def silence_counts(self) -> Counter[str]:
        return Counter(silence.reason for silence in self.silences.values())

    def _resolve(self, source: Source, listing: Collection[str]) -> None:
        self.resolutions += 1
        resolver, tally = RESOLVERS[source.kind], self.tallies[source.kind]
        obj = self._objects[source.kind].get((source.namespace, source.name))
        reading, lookup = Reading(obj or {}), Lookup(self._catalog)
        for noted in (tally.resolved, tally.failed, self.refused):
            noted.discard(source)
        self.silences.pop(source, None)
        wanted = obj is not None and self._is_wanted(source, obj)
        records: list[Record] = []
        try:
            # A route that will get no status is worth a report even if its names are not wanted.
            if obj and resolver.is_route and (silence := silence_of(obj, parents_of(Reading(obj)), lookup)):
                self.silences[source] = silence
            if wanted:
                records = resolver.resolve(reading, lookup)
        except Refused as refusal:
            reading.problems = [f"refused the object: {refusal}"]
            if wanted:
                self.refused.add(source)
        except _MALFORMED as error:
            reading.problems = [f"skipped the object: {error}"]
            if wanted:
                tally.failed.add(source)
        if wanted and source not in tally.failed:
            tally.resolved.add(source)
        if source in self.refused:
            self._accept(source, _emptied(self._shown.get(source, {})))
        elif source not in tally.failed:
            first_list = source.kind in listing or any(shelf[0] in listing for shelf in lookup.read)
            self._claim(source, reading, records, first_list=first_list)
        self._note_problems(source, reading.problems if wanted else [])
        self._note_reads(source, tuple(lookup.read))

    def _claim(self, source: Source, reading: Reading, records: list[Record], *, first_list: bool) -> None:
        """A name that loses its targets stays claimed, so that no rival gets it while a load balancer is replaced."""
        namespace, obj, before = source.namespace, dict(reading.obj), self._shown.get(source, {})
        ranks = self.recalled.get(namespace, {})
        by_name: dict[str, list[Record]] = {name: [] for name in reading.declared if name in before or name in ranks}
        for record in records:
            by_name.setdefault(canonical(record.name), []).append(record)
        ages = self._ages.date(source, obj, by_name, reading.declared - by_name.keys(), first_list=first_list)
        labels = labels_of(obj)
        self._accept(source, {n: Claim(source, labels, tuple(own), reading.own_targets) for n, own in by_name.items()})
        for name, since in ages.items():
            tenures = self.names[name].tenures
            if name in ranks:
                tenures[namespace] = recalled(ranks.pop(name))
            elif name not in before:
                tenures[namespace] = min(since, tenures.get(namespace, since))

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
        if claims == before:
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
        held = self.names[name]
        claims = list(held.claims.values())
        held.tenures = {source.namespace: held.tenures[source.namespace] for source in held.claims}
        coverable = any(claim.own_targets for claim in claims)
        held.cover = cover_of(name, self._covers) if coverable else None
        holder = holder_of(claims, held.tenures, held.cover)
        own = [c for c in claims if c.source.namespace == holder and not is_barred(c, held.tenures, held.cover)]
        self.handovers += holder != held.holder
        held.holder, held.lines, held.withheld = holder, self.merge(own), ()
        if len(own) < len(claims):
            listed, ours = answers(line.record for line in held.lines), {claim.source for claim in own}
            held.withheld = {
                c.source for c in claims if c.source not in ours and c.records and answers(c.records) != listed
            }
        _mark(self.conflicts, name, bool(held.withheld) or in_conflict(own))
        _mark(self._coverable, name, coverable)
        if name.startswith("*"):
            self._note_cover(name, held)
        if not claims:
            del self.names[name]
            self._sorted_names = None

    def _note_cover(self, name: str, held: Name) -> None:
        before = self._covers.pop(name, None)
        if held.holder is not None and any(not held.claims[line.source].own_targets for line in held.lines):
            listed = answers(line.record for line in held.lines)
            self._covers[name] = Cover(name, held.holder, held.tenures[held.holder], listed)
        elif before and before.namespace == held.holder and not held.lines:
            self._covers[name] = before
        if self._covers.get(name) != before:
            self._moved_covers.add(name)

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


def _emptied(claims: dict[str, Claim]) -> dict[str, Claim]:
    """Returns the same claims without their records, so that the names stay claimed."""
    return {name: replace(claim, records=()) for name, claim in claims.items()}


def _mark(names: set[str], name: str, belongs: bool) -> None:
    (names.add if belongs else names.discard)(name)
