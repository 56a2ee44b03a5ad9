"""Reads and steers a Fleet's rollout, through the Fleet object alone."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from gatewright.cli.selection import no_such_fleet
from gatewright.cli.suspension import resume_value
from gatewright.cli.terminal import note
from gatewright.console.fleets import fleet_view
from gatewright.console.shapes import FleetView
from gatewright.kube.client import Kube
from gatewright.kube.errors import Conflict
from gatewright.model.api.fleet import ABORTED_ANNOTATION, APPROVED_ANNOTATION, approvals_of, fleet_status_of
from gatewright.model.errors import GatewrightError
from gatewright.model.names import RESUME_ANNOTATION
from gatewright.model.objects import Json, dig, merge, name_of, resource_version_of
from gatewright.model.registry.kinds import FLEET

POLL_SECONDS = 0.5

_ATTEMPTS = 20
_ANSWER_SECONDS = 20


class Order(NamedTuple):
    changes: Json
    said: str
    # Whether the status reflects the order. An annotation changes no generation, so observedGeneration cannot tell.
    is_heard: Callable[[Json], bool] = lambda _: True


async def read(kube: Kube, name: str) -> Json:
    if found := name and await kube.get(FLEET.ref(name)):
        return found
    raise no_such_fleet(name, await kube.list_all(FLEET.ref(), metadata_only=True))


async def read_observed(kube: Kube, name: str) -> Json:
    """The Fleet, once its status is about its present spec."""
    if fleet := await _once(kube, name, lambda found: fleet_view(found).state != "Unknown"):
        return fleet
    cause = f"the fleet service has not read the spec of Fleet {name} within {_ANSWER_SECONDS} s"
    raise GatewrightError(cause, "See `gatewright status` for whether it runs.")


async def steer(kube: Kube, name: str, verb: str) -> str:
    for _ in range(_ATTEMPTS):
        # A pause does not depend on the status, and must work while the fleet service is down.
        fleet = await (read if verb == "pause" else read_observed)(kube, name)
        order = ORDERS[verb](fleet)
        with suppress(Conflict):
            unchanged = {"metadata": {"resourceVersion": resource_version_of(fleet)}}
            await kube.patch(FLEET.ref(name), merge(order.changes, unchanged))
            if not await _once(kube, name, order.is_heard):
                note("note: The fleet service has not answered yet. It will act on this once it runs.")
            return order.said
    raise GatewrightError(f"Fleet {name} keeps changing", "Try again.")


async def _once(kube: Kube, name: str, holds: Callable[[Json], bool]) -> Json | None:
    deadline = time.monotonic() + _ANSWER_SECONDS
    while not holds(fleet := await read(kube, name)):
        if time.monotonic() > deadline:
            return None
        await asyncio.sleep(POLL_SECONDS)
    return fleet


def _approve(fleet: Json) -> Order:
    view = fleet_view(fleet)
    if not (approval := _awaited(fleet)):
        remedy = "A cluster's own rehearsal is approved with --cluster." if view.state == "Progressing" else ""
        raise GatewrightError(f"no wave of Fleet {view.name} waits for approval; it is {view.reason}", remedy)
    rollout, _, wave = approval.rpartition("/")
    kept = {each for each in approvals_of(fleet) if each.startswith(f"{rollout}/")}
    return Order(
        _annotated({APPROVED_ANNOTATION: ",".join(sorted({*kept, approval}))}),
        f"Approved wave {wave} of Fleet {view.name}.",
        lambda now: _awaited(now) != approval,
    )


def _awaited(fleet: Json) -> str:
    status = fleet_status_of(fleet)
    waves = (wave.name for wave in status.waves if wave.state == "AwaitingApproval")
    return next((f"{status.rollout.id}/{name}" for name in waves if status.rollout), "")


def _pause(fleet: Json) -> Order:
    name = name_of(fleet)
    said = f"Clusters that are changing finish, and no other begins until `gatewright rollout resume --fleet {name}`."
    if fleet_view(fleet).reason == "GoingBack":
        said = "Its clusters still go back to the last good template, but the next change waits."
    return Order({"spec": {"paused": True}}, f"Paused Fleet {name}. {said}")


def _resume(fleet: Json) -> Order:
    view = fleet_view(fleet)
    if not dig(fleet, "spec", "paused"):
        if not _has_failed(view):
            raise GatewrightError(f"Fleet {view.name} is not paused, and nothing has failed; it is {view.reason}")
        return _try_again(fleet)
    # The field is removed. If we kept owning it, someone else's server-side apply would conflict with us.
    unpaused = {"spec": {"paused": None}}
    if view.failed and not (view.rollout and view.rollout.aborted):
        again = _try_again(fleet)
        return Order(again.changes | unpaused, f"Resumed Fleet {view.name}. What has failed is tried again.")
    return Order(unpaused, f"Resumed Fleet {view.name}.")


def _restart(fleet: Json) -> Order:
    view = fleet_view(fleet)
    # It also takes over the clusters of an older Fleet that is deleted.
    if _has_failed(view) or dig(fleet, "status", "rollout", "yielded"):
        return _try_again(fleet)
    if view.state == "Progressing":
        raise GatewrightError(f"a rollout of Fleet {view.name} is under way", "Wait for its end, or abort it.")
    cause = f"nothing has failed in Fleet {view.name}"
    raise GatewrightError(cause, "To restart a cluster's proxies, run `gatewright rollout restart --cluster NAME`.")


def _has_failed(view: FleetView) -> bool:
    return view.state == "Failed" or view.failed > 0 or bool(view.rollout and view.rollout.aborted)


def _try_again(fleet: Json) -> Order:
    view, value = fleet_view(fleet), resume_value()
    if view.reason in ("InvalidSpec", "VersionUnavailable"):
        raise GatewrightError(f"a retry would not help: {view.message}")
    paused = " It is paused until `gatewright rollout resume`." if dig(fleet, "spec", "paused") else ""
    return Order(
        _annotated({RESUME_ANNOTATION: value, ABORTED_ANNOTATION: None}),
        f"Trying the template of Fleet {view.name} again.{paused}",
        lambda now: dig(now, "status", "rollout", "retry") == value,
    )


def _abort(fleet: Json) -> Order:
    name, status = name_of(fleet), fleet_status_of(fleet)
    rollout, good = status.rollout, status.last_good
    if rollout and rollout.aborted:
        raise GatewrightError(f"the rollout of Fleet {name} is aborted already")
    if not rollout or (rollout.ended and good and good.revision == rollout.revision):
        raise GatewrightError(f"no rollout of Fleet {name} is under way", "To go back, put the earlier template back.")
    back = "go back to the last good template" if good else "give its template up, since it has no earlier one"
    return Order(
        _annotated({ABORTED_ANNOTATION: rollout.id}),
        f"Aborted the rollout of Fleet {name}. Its clusters {back}, and "
        f"`gatewright rollout status --fleet {name}` follows that.",
        lambda now: bool(dig(now, "status", "rollout", "aborted")) or dig(now, "status", "rollout", "id") != rollout.id,
    )


def _annotated(annotations: Json) -> Json:
    return {"metadata": {"annotations": annotations}}


ORDERS = {"approve": _approve, "pause": _pause, "resume": _resume, "restart": _restart, "abort": _abort}
