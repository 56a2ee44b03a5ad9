"""What this machine needs for Helm mode: Helm itself, and the chart."""

import asyncio

from gatewright.cli.checks.results import Result, Scene, failed, passed, skipped, warned
from gatewright.helm.runner import HelmMissing, helm_version
from gatewright.helm.store import ChartStore, StoreError
from gatewright.model.istio.versions import VersionError, matches, normalize, resolve

_ONLY_HERE = "The deployed installer has its own; only `gatewright plan` needs one here."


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
        origin = f" It comes from {scene.desired.version_origin}." if scene.desired else ""
        return [failed(error.cause, error.remedy + origin)]
    try:
        chart = store.chart(resolve(asked, store.versions()))
        await asyncio.to_thread(chart.check)
    except (VersionError, StoreError) as error:
        running = scene.situation and scene.situation.inputs.releases.deployed
        if site.deployed:
            return [warned(f"On this machine, {error.cause}", f"{error.remedy} {_ONLY_HERE}")]
        if isinstance(error, VersionError) and site.settings.chart_pull == "missing":
            return [warned(error.cause, f"{error.remedy} `plan` pulls it by itself, and the image brings its own.")]
        return [(warned if running and matches(asked, running.version) else failed)(error.cause, error.remedy)]
    if chart.sample:
        message = f"The store's {chart.version} is the sample chart, which runs no real istiod"
        return [warned(message, f"Run `gatewright charts pull {chart.version}`.")]
    return [passed(f"Istio {chart.version} with {len(chart.crd_summaries())} CRDs is in {store.folder}")]
