"""The health of a Gatewright that is running: its NATS and its services."""

import asyncio

from gatewright.bus.bus import Bus
from gatewright.cli.checks.results import Result, Scene, failed, passed, skipped, warned
from gatewright.cli.clients.console import has_streams, names_a_bus, open_console
from gatewright.model.errors import GatewrightError
from gatewright.model.objects import Json, Ref, dig, name_of
from gatewright.model.wording import listed
from gatewright.runtime import VERSION

_CONSOLE_SECONDS = 15


async def nats(scene: Scene) -> list[Result]:
    site, settings = scene.site, scene.site.own_settings
    if names_a_bus(settings):
        try:
            async with Bus(settings, "cli").once() as bus:
                await has_streams(bus)  # either answer will do, as Gatewright may not have run yet
        except GatewrightError as error:
            return [failed(error.cause, error.remedy or "Check GATEWRIGHT_NATS_URL and the credentials.")]
        return [passed(f"NATS at {settings.nats_url} answers, with JetStream")]
    if not site.deployed:
        return [skipped("Gatewright's chart brings NATS. Set GATEWRIGHT_NATS_URL to check one of your own")]
    of = Ref("apps/v1", "StatefulSet", site.deployed.namespace, "")
    servers = await site.management.list_all(of, labels=site.deployed.selector)
    return [_readiness(each) for each in servers] or [skipped("NATS is external; the services report on it below")]


async def services(scene: Scene) -> list[Result]:
    site, deployed = scene.site, scene.site.deployed
    if not deployed and not names_a_bus(site.own_settings):
        return [skipped("Gatewright is not installed yet")]
    results = [
        result for each in (deployed.workloads.values() if deployed else ()) if (result := _readiness(each)).remedy
    ]
    if deployed and deployed.version.removeprefix("v") not in ("", VERSION):
        message = f"Gatewright {deployed.version} is deployed, and this command is {VERSION}"
        results.append(warned(message, "Use the same version, so that `plan` decides as the installer does."))
    try:
        async with (
            asyncio.timeout(_CONSOLE_SECONDS),
            open_console(site.own_settings, scene.address.context, scene.address.kubeconfig) as console,
        ):
            fleet, detail = await console.fleet(), await console.cluster(site.name)
    except (GatewrightError, TimeoutError) as error:
        cause = getattr(error, "cause", "it does not answer")
        if not deployed:
            return [skipped(f"No Gatewright is running: {cause}")]
        remedy = getattr(error, "remedy", "") or "See the console's log."
        return [*results, warned(f"The services' own view is not available: {cause}", remedy)]
    advice = "See its log, and `gatewright status`."
    down = [each.name for each in fleet.services if each.state == "Down"]
    if down == ["fleet"]:  # the chart leaves it out until the bus has its user
        message = "The fleet service is not running, so Fleets do nothing and tokens are not renewed"
        results.append(warned(message, "Start it. With the chart, add its NATS user and set fleet.enabled=true."))
    elif down:
        results.append((failed if deployed else warned)(f"Not running: {listed(down, 10)}", f"Start each. {advice}"))
    for each in (each for each in fleet.services if each.state == "Waiting"):
        problem = next(replica.problem for replica in each.replicas if replica.problem)
        results.append(failed(f"{each.name} is not ready: {problem}", advice))
    if failing := [watch for watch in detail.watches if watch.state == "failing"]:
        message = f"Cannot watch {listed([watch.kind for watch in failing])}: {failing[0].reason}"
        results.append(failed(message, "See the watcher's log, and the rights above."))
    return results or [passed(f"All {len(fleet.services)} services are ready")]


def _readiness(workload: Json) -> Result:
    wanted, ready = dig(workload, "spec", "replicas", default=1), dig(workload, "status", "readyReplicas", default=0)
    kind, name, namespace = workload["kind"], name_of(workload), workload["metadata"]["namespace"]
    message = f"{kind} {name} has {ready} of {wanted} pods ready"
    if ready >= max(wanted, 1):
        return passed(message)
    # A cluster of NATS servers needs a majority.
    serves = ready > wanted / 2 if kind == "StatefulSet" else ready > 0
    remedy = f"See `kubectl -n {namespace} describe {kind.lower()} {name}` and its pods."
    return (warned if serves else failed)(message, remedy)
