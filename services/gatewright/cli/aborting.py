"""Gives a rollout up. The installer goes back if it runs, and otherwise the command does."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from gatewright.cli import rollouts
from gatewright.cli.clients.site import Site
from gatewright.cli.terminal import note
from gatewright.installer.api import ChartReader, Context, Reader, clear_rollout_away, is_back, paused_deployments
from gatewright.model.api.rollout import Rollout
from gatewright.model.errors import GatewrightError
from gatewright.model.objects import place_of

_CAUSE = "an admin aborted it"
_UNANSWERED = "Waiting for the installer."
_ANSWER_SECONDS = 10
_QUIET_SECONDS = 15
_FORCE = "To release the Gateways onto the templates that they have now, add --force."


async def abort(site: Site, *, force: bool) -> str:
    context = Context(
        site.name, site.names, site.settings, site.kube, site.management, ChartReader(site.settings.charts)
    )
    if not (before := await rollouts.read(site)):  # its ConfigMap may be deleted while Deployments are still paused
        return f"No rollout is under way. {_released(await clear_rollout_away(site.kube, site.names))}"
    rollouts.require_active(before)
    by_operator = await site.kube.get(site.names.istio_ref) is not None
    if by_operator and before.phase in ("UpgradingIstiod", "MovingGateways", "Halted"):
        if not force:
            raise GatewrightError(
                "the service mesh operator cannot go back", f"Undo the change in the Installation. {_FORCE}"
            )
        await _end(site, phase="Withdrawn", failure="", message="An admin released the Gateways without checking them.")
        return _released(await clear_rollout_away(site.kube, site.names))

    def aborted(rollout: Rollout) -> Rollout:
        found = {} if rollout.failure else {"failure": _CAUSE, "findings": [], "pending": []}
        return rollouts.require_active(rollout).changed(phase="RollingBack", message=_UNANSWERED, batch=[], **found)

    async def answered() -> bool:
        return getattr(await rollouts.read(site), "message", "") != _UNANSWERED

    async def ended() -> bool:
        return getattr(await rollouts.read(site), "phase", "") != "RollingBack"

    await rollouts.update(site, aborted)
    patience = site.settings.upgrade_timeout_seconds
    if not force and await _until(answered, _ANSWER_SECONDS):
        note("The installer is going back to the last good release.")
        if not await _until(ended, patience):
            raise GatewrightError(
                f"the rollback has not finished within {patience:g} s", f"See `gatewright status`. {_FORCE}"
            )
        return f"Aborted {before.summary}. The last good release runs, and nothing is paused."
    if not force and not by_operator:
        note("The installer does not answer, so this command goes back to the last good release.")
        await _go_back(site, Reader(context), patience)
    released = await clear_rollout_away(site.kube, site.names)
    await _end(site, phase="Held", message="An admin aborted it, and the change is not tried again.")
    return f"Aborted {before.summary}. {_released(released)}"


async def _go_back(site: Site, installer: Reader, patience: float) -> None:
    try:
        await installer.go_back()
    except GatewrightError as error:
        raise GatewrightError(error.cause, f"{error.remedy} The Gateways stay paused, and serve. {_FORCE}") from None

    async def templates_are_back() -> bool:
        return not await paused_deployments(site.kube, site.names, changed=True)

    if not await paused_deployments(site.kube, site.names):
        return
    if not await _until(lambda: is_back(site.kube, site.names), patience):
        raise GatewrightError(f"the last good istiod has not come back within {patience:g} s", _FORCE)
    if not await _until(templates_are_back, _QUIET_SECONDS):
        edited = ", ".join(map(place_of, await paused_deployments(site.kube, site.names, changed=True)))
        note(f"These have other templates than before, so they will roll: {edited}")


async def _end(site: Site, **fields: object) -> None:
    await rollouts.update(site, lambda rollout: rollout.changed(paused=False, gateways=[], counts={}, **fields))


def _released(count: int) -> str:
    return f"{count} Deployment{' was' if count == 1 else 's were'} released, and nothing is paused."


async def _until(holds: Callable[[], Awaitable[bool]], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not (held := await holds()) and time.monotonic() < deadline:
        await asyncio.sleep(0.5)
    return held
