"""Runs all checks at once. One that cannot be made says so, and the others go on."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable

from gatewright.cli.checks import apis, health, installer, machine, neighbours, rights, room
from gatewright.cli.checks.results import Report, Result, Scene, failed, skipped, warned
from gatewright.cli.clients.site import Address, Site
from gatewright.cli.preview.reading import Situation, SituationReader
from gatewright.kube.errors import Forbidden, Unreachable
from gatewright.model.errors import GatewrightError

Check = Callable[[Scene], Awaitable[list[Result]]]

CHECKS: dict[str, Check] = {
    "kubernetes": apis.kubernetes,
    "gateway-api": apis.gateway_api,
    "rights": rights.rights,
    "controller": neighbours.controller,
    "meshes": neighbours.meshes,
    "capacity": room.capacity,
    "metrics": room.metrics,
    "load-balancer": room.load_balancer,
    "helm": machine.helm,
    "charts": machine.charts,
    "installation-crd": apis.installation_crd,
    "fleet-crd": apis.fleet_crd,
    "nats": health.nats,
    "services": health.services,
    "installer": installer.installer,
}
# What can be asked of a cluster that Gatewright does not know yet.
OF_THE_CLUSTER_ITSELF = (
    *("kubernetes", "gateway-api", "controller", "meshes", "capacity", "metrics", "load-balancer", "installer"),
)
# These list others' workloads, which a hosted cluster's account is not meant to see.
_BEYOND_A_HOSTED_ACCOUNT = ("controller", "meshes", "capacity")
_ASK_AN_ADMIN = "The hosted cluster's account may not look. Run `gatewright check` with an admin's kubeconfig for it"


async def run_checks(
    site: Site, address: Address, situation: Situation | None = None, names: Iterable[str] = CHECKS
) -> Report:
    """Raises if the cluster cannot be reached, since no check could then be made."""
    version, results = await site.kubernetes_version(), []
    try:
        situation = situation or await SituationReader(site).read()
    except Unreachable:
        raise
    except GatewrightError as error:
        message = f"The installer's inputs cannot be read with your account: {error.cause}"
        results.append(_named("inputs", failed(message, error.remedy or "Run it as a cluster administrator.")))
    scene = Scene(site, address, version, situation, situation.inputs.desired(site.settings) if situation else None)
    for found in await asyncio.gather(*(_run(name, CHECKS[name], scene) for name in names)):
        results += found
    return Report(cluster=site.name, settings=site.settings_origin, notes=site.notes, items=results)


async def _run(name: str, check: Check, scene: Scene) -> list[Result]:
    try:
        results = await check(scene)
    except GatewrightError as error:
        if isinstance(error, Forbidden) and scene.site.hosted and name in _BEYOND_A_HOSTED_ACCOUNT:
            results = [skipped(_ASK_AN_ADMIN)]
        else:
            results = [warned(f"Could not be checked: {error.cause}", error.remedy or "Try again.")]
    return [_named(name, result) for result in results]


def _named(name: str, result: Result) -> Result:
    message = result.message.rstrip(".")
    return result.model_copy(update={"check": name, "message": message})
