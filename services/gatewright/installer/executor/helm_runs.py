"""Carries out the steps that need one of Helm's slots."""

from collections.abc import Awaitable
from contextlib import suppress
from typing import assert_never

from gatewright.bus.leases import Lease
from gatewright.helm.runner import DEADLINE, Helm, HelmError, HelmMissing
from gatewright.installer.control_plane.helm.releases import ReleaseReader
from gatewright.installer.controller import Context
from gatewright.installer.dry_run.overlays import try_overlays
from gatewright.installer.dry_run.release import try_release
from gatewright.installer.ensure import is_in_release
from gatewright.installer.executor.leftovers import stray_fields_patch, stray_objects
from gatewright.installer.rollout import second_istiod
from gatewright.installer.steps import Deploy, HelmStep, Rehearse, TakeOver, Uninstall, Unlock, key_of
from gatewright.kube.client import Kube
from gatewright.kube.errors import ApiError, Conflict, NotFound
from gatewright.model.istio.release import Release, status_patch
from gatewright.model.objects import Ref, merge, resource_version_of, uid_of
from gatewright.model.registry.kinds import HELM_RECORD
from gatewright.runtime.metrics import HELM_RUNS


async def run_helm_step(step: HelmStep, kube: Kube, context: Context, lease: Lease) -> None:
    names, access = context.names, await kube.transport.access(lasting=DEADLINE)
    lease.check()
    helm = Helm(access.as_kubeconfig(), names.operand_namespace, names.release, leading=lambda: lease.valid)
    match step:
        case Unlock(release=release):
            ref = HELM_RECORD.ref(
                f"sh.helm.release.v1.{names.release}.v{release.helm_revision}", names.operand_namespace
            )
            record = await kube.get(ref)
            if record and record["data"]["release"] == release.payload:
                changes = status_patch(release, step.status, "Interrupted, and unlocked by Gatewright")
                await kube.patch(ref, merge(changes, {"metadata": {"resourceVersion": resource_version_of(record)}}))
        case Deploy():
            chart = step.chart or context.charts.store.chart(step.version)
            pins = (await try_release(step, helm, kube, context)).passed().pins
            run = helm.deploy(chart, step.values, previous=step.previous, labels=step.labels, pins=pins)
            await _counted(context, "upgrade" if step.previous else "install", run)
            if step.failed:
                await _remove_leftovers(step, kube, context)
        case Uninstall():
            try:
                await _counted(context, "uninstall", helm.uninstall())
            except HelmError as error:
                raise (
                    None if isinstance(error, HelmMissing) else await _refusal(kube, step.release)
                ) or error from None
        case TakeOver(deploy=deploy):
            (await try_release(deploy, helm, kube, context)).passed()
            await kube.delete(Ref.of(step.istio), uid=uid_of(step.istio))
        case Rehearse():
            trial = (
                try_release(step.deploy, helm, kube, context)
                if step.deploy
                else try_overlays(step.overlays, kube, names)
            )
            rendered = (await trial).passed().objects
            for obj in second_istiod.objects(rendered, names, step.attempt) if step.second_istiod else ():
                with suppress(Conflict):  # its name is this attempt's, so it is from an earlier try
                    await kube.create(obj)
        case _:
            assert_never(step)


async def _counted(context: Context, action: str, run: Awaitable[None]) -> None:
    outcome = "failure"
    try:
        await run
        outcome = "success"
    finally:
        HELM_RUNS.add(1, {"cluster": context.cluster, "action": action, "outcome": outcome})


async def _remove_leftovers(step: Deploy, kube: Kube, context: Context) -> None:
    if not (deployed := (await ReleaseReader(context).read({}, None)).deployed):
        return
    for ref in stray_objects(step.failed, deployed):
        if (live := await kube.get(ref, metadata_only=True)) and is_in_release(live, context.names):
            await kube.delete(ref, uid=uid_of(live))
    for ref in () if deployed.server_side else deployed.by_ref:
        if (live := await kube.get(ref)) and (changes := stray_fields_patch(step.failed, deployed, live)):
            await kube.send("PATCH", await kube.path(ref), changes, content_type="application/json-patch+json")


async def _refusal(kube: Kube, release: Release) -> HelmError | None:
    """Helm says only that a deletion failed. A dry run says of what, and who refused it."""
    for ref in release.by_ref:
        try:
            if await kube.get(ref, metadata_only=True):
                await kube.send("DELETE", await kube.path(ref), {"dryRun": ["All"]})
        except ApiError as error:
            if not isinstance(error, NotFound):
                return HelmError(f"helm uninstall cannot delete {key_of(ref)}: {error.cause.rstrip('.')}.")
    return None
