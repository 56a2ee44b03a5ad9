"""Suspends and resumes a cluster through its Installation. A hosted cluster itself need not be reachable."""

import secrets
import time
from contextlib import suppress

from gatewright.cli.clients.site import Address, Site, open_management
from gatewright.kube.errors import Conflict
from gatewright.model.api.inheritance import effective
from gatewright.model.errors import GatewrightError
from gatewright.model.names import RESUME_ANNOTATION
from gatewright.model.objects import Json, Ref, dig, is_deleting, merge, oldest_first, timestamp, uid_of
from gatewright.model.registry.kinds import GATEWAY_CLASS, INSTALLATION
from gatewright.runtime.hosted import secret_name


async def suspend(address: Address) -> str:
    async with open_management(address) as site:
        installation = await _installation(site)
        if installation is None:
            if not await site.has_installation_crd():
                raise GatewrightError(
                    f"a suspension is kept in an Installation, and the cluster lacks the CRD {INSTALLATION.crd_name}",
                    "Apply it with `kubectl apply --server-side -f helm/gatewright/crds/`, or stop the installer.",
                )
            with suppress(Conflict):
                await site.management.create(INSTALLATION.ref(site.name).stub() | {"spec": {"suspend": True}})
                return f"Created Installation {site.name}. {_suspended(site)}"
            installation = await _installation(site) or {}
        if dig(effective(installation), "spec", "suspend"):
            return f"Cluster {site.name} is suspended already."
        await _patch(site, installation, {"spec": {"suspend": True}})
        return _suspended(site)


async def resume(address: Address) -> str:
    async with open_management(address) as site:
        installation = await _installation(site)
        suspended = bool(installation and dig(effective(installation), "spec", "suspend"))
        # The field is removed, unless it must override a Fleet's template. If we kept owning it, someone else's
        # server-side apply would conflict with us.
        ended = False if dig(installation, "spec", "inherited", "spec", "suspend") else None
        if not await try_again(site, {"spec": {"suspend": ended}} if suspended else None):
            return f"Cluster {site.name} is not suspended, and has no GatewayClass whose upgrade could be held."
        state = "is resumed" if suspended else "was not suspended"
        return f"Cluster {site.name} {state}. If an upgrade was held, it is tried once more."


def resume_value() -> str:
    """A value for the resume annotation that differs from every earlier one."""
    return f"{timestamp(time.time())}-{secrets.token_hex(3)}"


async def try_again(site: Site, more: Json | None = None) -> bool:
    """Has the installer try a held upgrade once more. `more` goes into the same patch."""
    return await annotate(site, {RESUME_ANNOTATION: resume_value()}, more)


async def annotate(site: Site, annotations: Json, more: Json | None = None) -> bool:
    """Annotates the Installation, or else the oldest class. Returns False if there is neither."""
    if carrier := await site.installation() or await _oldest_class(site):
        await _patch(site, carrier, {"metadata": {"annotations": annotations}} | (more or {}))
    return carrier is not None


def _suspended(site: Site) -> str:
    flag = f" --cluster {site.name}" if site.hosted else ""
    return f"Cluster {site.name} is suspended: the installer starts no write there until `gatewright resume{flag}`."


async def _installation(site: Site) -> Json | None:
    """Refuses an Installation that the installer ignores, since changing it would do nothing."""
    site.print_notes()
    found = await site.management.get(INSTALLATION.ref(site.name))
    if found and bool(secret_name(found)) != site.hosted:
        raise GatewrightError(
            f"Installation {site.name} has {'no' if site.hosted else 'a'} kubeconfigSecretRef, and the cluster that "
            f"Gatewright runs on is named {site.settings.cluster_name}, so the installer does not use it",
            "Check --cluster and GATEWRIGHT_CLUSTER_NAME, or create it again under the right name.",
        )
    return found or await site.installation()


async def _oldest_class(site: Site) -> Json | None:
    classes = oldest_first(await site.management.list_all(GATEWAY_CLASS.ref()))
    ours = (each for each in classes if dig(each, "spec", "controllerName") == site.names.controller_name)
    return next((each for each in ours if not is_deleting(each)), None)


async def _patch(site: Site, obj: Json, changes: Json) -> None:
    await site.management.patch(Ref.of(obj), merge(changes, {"metadata": {"uid": uid_of(obj)}}))
