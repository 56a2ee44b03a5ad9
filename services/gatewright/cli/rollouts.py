"""Reads and steers a cluster's rollout. All of it is in the cluster, so none of this needs Gatewright to run."""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from gatewright.cli.clients.site import Address, Site, enter, hide_values_of, open_management
from gatewright.cli.suspension import annotate, try_again
from gatewright.kube.errors import Conflict
from gatewright.model.api.rollout import Rollout, read_rollout, rollout_config_map
from gatewright.model.errors import GatewrightError
from gatewright.model.names import RESTART_ANNOTATION
from gatewright.model.objects import resource_version_of, timestamp

_ATTEMPTS = 20


@asynccontextmanager
async def open_site(address: Address) -> AsyncIterator[Site]:
    async with open_management(address) as home, enter(home) as site:
        hide_values_of(site, [await site.installation()])
        yield site


async def read(site: Site) -> Rollout | None:
    return read_rollout(await site.kube.get(site.names.rollout_ref))


async def update(site: Site, change: Callable[[Rollout], Rollout]) -> Rollout:
    """The installer writes the same object, so after a conflict the change is made again from a fresh read."""
    for _ in range(_ATTEMPTS):
        live = await site.kube.get(site.names.rollout_ref)
        if not (rollout := read_rollout(live)):
            raise GatewrightError(f"cluster {site.name} has had no rollout")
        new = change(rollout)
        changes = {"data": rollout_config_map(site.names, new)["data"]}
        with suppress(Conflict):
            await site.kube.patch(
                site.names.rollout_ref, changes | {"metadata": {"resourceVersion": resource_version_of(live)}}
            )
            return new
    raise GatewrightError("the rollout keeps changing", "Try again.")


def require_active(rollout: Rollout) -> Rollout:
    if not rollout.is_active:
        raise GatewrightError(f"no rollout is under way; the last one, of {rollout.summary}, is {rollout.phase}")
    return rollout


async def approve(site: Site) -> list[str]:
    """Accepts what has been found so far, and nothing that is found later."""
    said: list[str] = []

    def approved(rollout: Rollout) -> Rollout:
        if rollout.pending and rollout.phase not in ("Done", "Withdrawn"):
            more = len(rollout.pending) - len(rollout.findings)
            said[:] = [f"Accepted: {each.message}" for each in rollout.findings if each.key]
            said.extend([f"And {more} more."] if more > 0 else [])
            return rollout.changed(
                accepted=sorted({*rollout.accepted, *rollout.pending}),
                approved=rollout.approved or bool(rollout.failure),
            )
        if rollout.failure:
            cause = f"an approval cannot mend this: {rollout.failure}"
            raise GatewrightError(cause, "Correct the change, or try it again with `gatewright rollout restart`.")
        if require_active(rollout).phase not in ("Rehearsing", "AwaitingApproval"):
            raise GatewrightError(f"the rollout waits for no approval; it is {rollout.phase}")
        return rollout.changed(approved=True)

    rollout = await update(site, approved)
    if rollout.failure:
        await try_again(site)
    return [*said, f"Approved {rollout.summary}.{' It is tried again.' if rollout.failure else ''}"]


async def pause(site: Site) -> str:
    def paused(rollout: Rollout) -> Rollout:
        if require_active(rollout).phase == "RollingBack":
            raise GatewrightError(
                "a rollout that is going back cannot be paused", "`gatewright suspend` stops all writes."
            )
        return rollout.changed(paused=True)

    rollout = await update(site, paused)
    return (
        f"Paused {rollout.summary}. What is moving finishes, and nothing more moves until `gatewright rollout resume`."
    )


async def resume(site: Site) -> str:
    rollout = await update(
        site, lambda found: (found if found.failure else require_active(found)).changed(paused=False)
    )
    if not rollout.failure:
        return f"Resumed {rollout.summary}."
    await try_again(site)
    return f"Trying {rollout.summary} again."


async def restart(site: Site) -> str:
    rollout = await read(site)
    if rollout and rollout.failure:
        await try_again(site)
        return f"Trying {rollout.summary} again."
    if rollout and rollout.is_active:
        raise GatewrightError(f"a rollout of {rollout.summary} is under way", "Wait for its end, or abort it.")
    if not await annotate(site, {RESTART_ANNOTATION: timestamp(time.time())}):
        raise GatewrightError(f"cluster {site.name} has no GatewayClass of Gatewright's")
    return "The proxies are restarted, one batch of Gateways after another. `gatewright rollout status` follows it."
