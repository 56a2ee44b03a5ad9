"""Which namespace holds a host name, and which claims of other namespaces are withheld.

A namespace keeps a name while any of its objects declares it. A name that never had a target blocks nobody.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from gatewright.endpoints.ages import Since
from gatewright.endpoints.entries import Claim
from gatewright.endpoints.records import Record

# The targets for each record type and set identifier.
Answers = dict[tuple[str, str], set[str]]


class Cover(NamedTuple):
    """A wildcard that a Gateway or a load balancer serves, and so the names under it too."""

    name: str
    namespace: str
    since: Since
    answers: Answers


def answers(records: Iterable[Record]) -> Answers:
    found: Answers = {}
    for record in records:
        targets = found.setdefault((record.type.upper(), record.set_identifier), set())
        targets.update(target.removesuffix(".") for target in record.targets)
    return found


def wildcards_over(name: str) -> Iterator[str]:
    """Yields the wildcards that cover a name, starting with the most specific."""
    rest = name.removeprefix("*.")
    while rest := rest.partition(".")[2]:
        yield f"*.{rest}"


def cover_of(name: str, covers: Mapping[str, Cover]) -> Cover | None:
    """Finds the nearest wildcard over a name. A name with a leading underscore, as for ACME, is never covered."""
    if not covers or name.startswith("_"):
        return None
    return next((covers[wildcard] for wildcard in wildcards_over(name) if wildcard in covers), None)


def holder_of(claims: Collection[Claim], tenures: Mapping[str, Since], cover: Cover | None) -> str | None:
    """The namespace with the oldest claim, or of equally old ones the first by name. None if all are barred."""
    namespaces = {claim.source.namespace for claim in claims if not is_barred(claim, tenures, cover)}
    return min(namespaces, key=lambda namespace: (tenures[namespace], namespace), default=None)


def is_barred(claim: Claim, tenures: Mapping[str, Since], cover: Cover | None) -> bool:
    """Whether it would divert, to targets that it wrote itself, a name that an older wildcard serves.

    A wildcard bars no more than that, or one tenant's `*.example.com` would keep every later name from all others.
    """
    namespace = claim.source.namespace
    return (
        cover is not None
        and claim.own_targets
        and namespace not in ("", cover.namespace)
        and cover.since < tenures[namespace]
        and answers(claim.records) != cover.answers
    )
