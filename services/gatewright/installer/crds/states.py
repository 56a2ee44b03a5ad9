"""The states that one CRD can be in."""

from dataclasses import dataclass

from gatewright.installer.crds.inputs import LiveCrd
from gatewright.installer.crds.owners import Owner
from gatewright.installer.results import CrdsWanted
from gatewright.model.formats.olm import version_key
from gatewright.model.istio.release import CrdSummary
from gatewright.model.names import OWN_PREFIX
from gatewright.model.objects import annotations_of, is_deleting

KEEP = {"helm.sh/resource-policy": "keep"}
VERSION_ANNOTATION = OWN_PREFIX + "istio-version"
# The version annotation outlives another's edit of the spec, so it counts only while this digest still fits.
DIGEST_ANNOTATION = OWN_PREFIX + "spec-digest"


@dataclass(frozen=True)
class Missing:
    pass


@dataclass(frozen=True)
class NotOurs:
    """It is another's, or is being deleted."""


@dataclass(frozen=True)
class Outdated:
    live: LiveCrd


@dataclass(frozen=True)
class Kept:
    """The live CRD equals the chart's, or may be newer."""

    live: LiveCrd
    caveat: str = ""


State = Missing | NotOurs | Outdated | Kept


def classify(crd: CrdSummary, live: LiveCrd | None, owner: Owner, wanted: CrdsWanted) -> State:
    if live is None:
        return Missing()
    if owner not in (Owner.US, Owner.NOBODY) or is_deleting(live.stub):
        return NotOurs()
    if crd.digest == live.summary.digest:
        return Kept(live)
    chart = wanted.chart
    known, ours = version_key(_istio_version(live, wanted)), version_key(chart.version)
    # The CRDs are compared by Istio version where that is known. The sample chart's version says nothing about its
    # schemas.
    if known and ours and known != ours and not chart.sample:
        newer = known < ours
    else:  # The chart's CRD is newer only if it has all the fields of the live one, and more.
        lost, gained = live.summary.fields - crd.fields, crd.fields - live.summary.fields
        newer = bool(gained) and not lost
        if lost and gained and not chart.sample:
            return Kept(
                live,
                f"lacks {min(gained)}, but is kept: it has {min(lost)}, which Istio {chart.version} does not, so it "
                "may be newer. If it is older, apply that version's CRD by hand.",
            )
    if newer and (dropped := sorted(set(live.stored_versions) - set(crd.versions))):
        return Kept(
            live,
            f"is kept: objects may be stored as {', '.join(dropped)}, which Istio {chart.version} drops. Migrate them, "
            "then remove that from its status.storedVersions.",
        )
    return Outdated(live) if newer else Kept(live)


def _istio_version(live: LiveCrd, wanted: CrdsWanted) -> str:
    """The newest Istio version that is known to ship exactly this spec."""
    name, digest, notes = live.summary.name, live.summary.digest, annotations_of(live.stub)
    versions = [
        chart.version for chart in wanted.known if any((c.name, c.digest) == (name, digest) for c in chart.crds)
    ]
    if notes.get(DIGEST_ANNOTATION) == digest:
        versions.append(notes.get(VERSION_ANNOTATION, ""))
    return max(versions, key=lambda version: version_key(version) or (), default="")
