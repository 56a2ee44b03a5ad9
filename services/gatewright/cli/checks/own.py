"""Gatewright's own needs and health: Helm, the chart store, NATS, its services and what its installer would say."""

import asyncio
import re
from contextlib import suppress

from gatewright.bus import subjects
from gatewright.bus.bus import Bus
from gatewright.bus.errors import Refused
from gatewright.cli.checks.results import Result, Scene, failed, listed, passed, skipped, warned
from gatewright.cli.console_client import open_console
from gatewright.cli.preview.build import preview
from gatewright.cli.preview.shapes import Remark
from gatewright.helm.runner import HelmMissing, helm_version
from gatewright.helm.store import ChartStore, StoreError
from gatewright.model.errors import GatewrightError
from gatewright.model.objects import Json, Ref, dig, name_of
from gatewright.model.versions import VersionError, matches, normalize, resolve
from gatewright.runtime import VERSION

_ONLY_HERE = "The deployed installer has its own; only `gatewright plan` needs one here."
_CONSOLE_SECONDS = 15


async def helm(scene: Scene) -> list[Result]:
    if scene.mode != "helm":
        return [skipped("OLM mode needs no Helm")]
    try:
        return [passed(f"Helm {await helm_version()} is on this machine")]
    except HelmMissing as error:
        if scene.site.deployed:
            return [warned(error.cause, f"{error.remedy} {_ONLY_HERE}")]
        return [failed(error.cause, error.remedy)]


async def charts(scene: Scene) -> list[Result]:
    if scene.mode != "helm":
        return [skipped("OLM mode needs no chart")]
    site, store = scene.site, ChartStore(scene.site.settings.charts)
    try:
        asked = normalize(scene.version)
    except VersionError as error:
        origin = f" It comes from {scene.choices.version_origin}." if scene.choices else ""
        return [failed(error.cause, error.remedy + origin)]
    try:
        chart = store.chart(resolve(asked, store.versions()))
        await asyncio.to_thread(chart.check)
    except (VersionError, StoreError) as error:
        running = scene.situation and scene.situation.facts.releases.deployed
        if site.deployed:
            return [warned(f"On this machine, {error.cause}", f"{error.remedy} {_ONLY_HERE}")]
        if isinstance(error, VersionError) and site.settings.chart_pull == "missing":
            return [warned(error.cause, f"{error.remedy} `plan` pulls it by itself, and the image brings its own.")]
        return [(warned if running and matches(asked, running.version) else failed)(error.cause, error.remedy)]
    if chart.sample:
        message = f"The store's {chart.version} is the sample chart, which runs no real istiod"
        return [warned(message, f"Run `gatewright charts pull {chart.version}`.")]
    return [passed(f"Istio {chart.version} with {len(chart.crd_summaries())} CRDs is in {store.folder}")]


async def nats(scene: Scene) -> list[Result]:
    site, settings = scene.site, scene.site.own_settings
    if "nats_url" in settings.model_fields_set:
        try:
            async with Bus(settings, "cli").once() as bus:
                with suppress(Refused):  # JetStream has answered, and Gatewright has not made its streams yet
                    await bus.link.jetstream(f"$JS.API.STREAM.INFO.{subjects.STATE}", b"")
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
    if not deployed and "nats_url" not in site.own_settings.model_fields_set:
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
    look = "See its log, and `gatewright status`."
    if down := [each.name for each in fleet.services if each.state == "Down"]:
        results.append((failed if deployed else warned)(f"Not running: {listed(down, 10)}", f"Start each. {look}"))
    for each in (each for each in fleet.services if each.state == "Waiting"):
        problem = next(replica.problem for replica in each.replicas if replica.problem)
        results.append(failed(f"{each.name} is not ready: {problem}", look))
    if failing := [watch for watch in detail.watches if watch.state == "failing"]:
        message = f"Cannot watch {listed([watch.kind for watch in failing])}: {failing[0].reason}"
        results.append(failed(message, "See the watcher's log, and the rights above."))
    return results or [passed(f"All {len(fleet.services)} services are ready")]


async def installer(scene: Scene) -> list[Result]:
    """What the installer's own decision has to complain of."""
    if scene.situation is None:
        return [skipped("Needs the inputs")]
    plan = preview(scene.situation, scene.site.settings, [])
    # The check of the chart store has said so, and knows whose store it is.
    blockers = [each for each in plan.blockers if each.reason not in ("VersionUnavailable", "ChartUnusable")]
    results = [failed(*_split(each)) for each in blockers] + [warned(*_split(each)) for each in plan.warnings]
    results += [warned(*_split(each)) for each in plan.waiting]
    if plan.suspended:
        results.append(warned("The cluster is suspended, so nothing is repaired", "Run `gatewright resume`."))
    if not results and plan.blockers:
        return [skipped("Needs the chart")]
    work = "`gatewright plan` shows what it would do" if plan.changes else "it has nothing to do"
    return results or [passed(f"Nothing blocks the installer; {work}")]


def _split(remark: Remark) -> tuple[str, str]:
    """The installer's messages begin with the cause, and most go on with the remedy."""
    cause, *remedy = re.split(r"(?<=\.)\s+(?=[A-Z])", remark.message, maxsplit=1)
    return f"{cause.rstrip('.')} ({remark.reason})", "".join(
        remedy
    ) or f"See {remark.reason} in docs/conditions.md or docs/modes.md."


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
