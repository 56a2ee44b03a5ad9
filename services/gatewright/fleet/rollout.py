"""Which template a Fleet is rolling out. Pure."""

from collections.abc import Sequence

from gatewright.model.api.fleet import ABORTED_ANNOTATION, FleetRollout, FleetStatus, Revision
from gatewright.model.istio.versions import is_exact, matches, normalize, resolve
from gatewright.model.names import RESUME_ANNOTATION
from gatewright.model.objects import Json, annotations_of, dig, digest, timestamp, uid_of

_NO_TEMPLATE = Revision(revision=digest({}))


def current_rollout(
    fleet: Json, status: FleetStatus, store: Sequence[str], now: float
) -> tuple[FleetRollout, Revision]:
    """The rollout, and the template that it aims at. Raises `VersionError`."""
    written, old, annotations = dig(fleet, "spec", "template", default={}), status.rollout, annotations_of(fleet)
    same = old if old and old.asked == digest(written) else None
    version = _exact(written.get("version"), old, store, fixed=bool(same and (same.aborted or not same.ended)))
    template = written | ({"version": version} if version else {})
    wanted = Revision(revision=digest(template), template=template)

    rollout = old if old and old.revision == wanted.revision else next_rollout(fleet, old, wanted.revision, now)
    changes: Json = {"asked": digest(written), "version": version, "retry": annotations.get(RESUME_ANNOTATION)}
    aborted = annotations.get(ABORTED_ANNOTATION, "").strip() == rollout.id
    if aborted != bool(rollout.aborted):
        changes |= {"aborted": aborted or None, "ended": None}
    if changes["retry"] != rollout.retry:
        changes["yielded"] = None
    return rollout.model_copy(update=changes), (status.last_good or _NO_TEMPLATE) if aborted else wanted


def next_rollout(fleet: Json, old: FleetRollout | None, revision: str, now: float) -> FleetRollout:
    """A rollout with a new id. Approvals name the id, so none applies to a later rollout or to a recreated Fleet."""
    number = int(old.id.partition("-")[0]) + 1 if old else 1
    fields: Json = {"id": f"{number}-{uid_of(fleet)[:6]}", "started": timestamp(now), "ended": None, "aborted": None}
    if old and old.revision == revision:  # the same template again, for clusters that have joined since
        return old.model_copy(update=fields)
    return FleetRollout(revision=revision, asked="", **fields)


def _exact(version: str | None, old: FleetRollout | None, store: Sequence[str], *, fixed: bool) -> str | None:
    """Resolves an alias. With `fixed`, it keeps the version that the rollout has already settled on."""
    if not version or is_exact(version):
        return version and normalize(version)
    known = [old.version] if old and old.version and matches(version, old.version) else []
    # The known version is a candidate too, so that a replica with an older chart store downgrades nothing.
    return known[0] if known and fixed else resolve(version, [*store, *known])
