"""A Fleet's conditions. Pure."""

from collections.abc import Mapping

from gatewright.model.api.fleet import FleetStatus
from gatewright.model.conditions import Condition, condition
from gatewright.model.wording import listed

OVERLAPPING, ENROLLED = "Overlapping", "Enrolled"
# These conditions are removed when they no longer apply.
TEMPORARY = ("Reconciling", "Stalled", OVERLAPPING, ENROLLED)


def stuck(reason: str, message: str) -> list[Condition]:
    """The conditions of a Fleet that needs an admin. Flux and Helm read `Stalled` as a failure."""
    return [condition("Ready", False, reason, message), condition("Stalled", True, reason, message)]


def _under_way(reason: str, message: str) -> list[Condition]:
    return [condition("Ready", False, reason, message), condition("Reconciling", True, reason, message)]


def readiness(fleet: str, status: FleetStatus) -> list[Condition]:
    wave = next((each for each in status.waves if each.state != "Done"), None)
    count = f"{status.updated} of {status.total} clusters run the template."
    first = next((f"Cluster {each.name}: {each.message}" for each in status.clusters if each.state == "Failed"), "")
    remedy = f"Correct the template, or run `gatewright rollout restart --fleet {fleet}` to try again."
    if status.rollout and status.rollout.aborted:
        if wave:
            return _under_way("GoingBack", f"Wave {wave.name} goes back, and waits for {wave.waiting_for}.")
        return stuck("Aborted", f"An admin aborted the rollout. {remedy} {first}".strip())
    if wave and wave.state == "Halted":
        return stuck("Halted", f"The rollout has stopped in wave {wave.name}, past maxFailures. {remedy} {first}")
    if wave:
        reason = "RollingOut" if wave.state == "Updating" else wave.state
        return _under_way(reason, f"{count} Wave {wave.name} waits for {wave.waiting_for}.")
    if status.failed:
        return stuck("ClustersFailed", f"{count} {first}")
    if status.updated < status.total:
        return _under_way("RollingOut", count)
    if not status.total:
        return [condition("Ready", True, "NoClusters", "No Installation belongs to this Fleet.")]
    return [condition("Ready", True, "UpToDate", count)]


def overlap(fleet: str, claims: Mapping[str, list[str]], yielded: Mapping[str, str]) -> list[Condition]:
    """`claims` has the Fleets that select each of this one's clusters, oldest first."""
    said: dict[str, list[str]] = {}
    for cluster, fleets in claims.items():
        if cluster not in yielded:
            texts = [f"Fleet {other} also selects {{}}, and this older Fleet wins." for other in fleets[1:]]
        elif yielded[cluster] in fleets:
            texts = [f"The older Fleet {yielded[cluster]} also selects {{}}, and wins."]
        else:
            texts = [
                f"Fleet {yielded[cluster]} is deleted, and its settings stay on {{}} until this template changes or "
                f"you run `gatewright rollout restart --fleet {fleet}`."
            ]
        for text in texts:
            said.setdefault(text, []).append(cluster)
    message = " ".join(text.format(listed(clusters)) for text, clusters in said.items())
    return [condition(OVERLAPPING, True, "OlderFleetWins", message)] if said else []
