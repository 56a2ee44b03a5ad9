"""Removes the finalizers, conditions and policies that need a running Gatewright. istiod and the gateways stay."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial

from gatewright.cli.terminal import safe
from gatewright.installer.api import clear_rollout_away
from gatewright.kube.client import Kube
from gatewright.kube.errors import Conflict, KubeError
from gatewright.model.api.admission import ADMISSION_ROLE
from gatewright.model.api.claim import claim_on
from gatewright.model.api.inheritance import effective
from gatewright.model.api.rollout import read_rollout
from gatewright.model.conditions import CLASS_CONDITIONS, condition, merge_conditions
from gatewright.model.errors import GatewrightError
from gatewright.model.names import CLAIM_ANNOTATION, OWN_PREFIX, ROLE_LABEL, Names
from gatewright.model.objects import (
    Json,
    Ref,
    dig,
    finalizers_of,
    generation_of,
    is_deleting,
    list_at,
    name_of,
    place_of,
    resource_version_of,
    timestamp,
    uid_of,
)
from gatewright.model.registry.kinds import FLEET, GATEWAY, GATEWAY_CLASS, INSTALLATION
from gatewright.model.settings import Settings
from gatewright.runtime.cluster import claimed_id, cluster_id
from gatewright.runtime.hosted import hosted_access, secret_name

_Free = Callable[[Kube, str, Names], Awaitable[list[str]]]

_ADMISSION_KINDS = ("ValidatingAdmissionPolicyBinding", "ValidatingAdmissionPolicy")
_OUR_POLICIES = f"{ROLE_LABEL}={ADMISSION_ROLE}"
_CLUSTER_SECONDS = 30
_ATTEMPTS = 10
_REMOVED = "Gatewright was removed, and left istiod and the gateways running."
_HELD = (
    "warning: GatewayClass {name} on cluster {cluster} is being deleted, and keeps its finalizer because these "
    "Gateways would stop serving: {users}. Delete them, and run `gatewright leave`."
)


async def leave(management: Kube, settings: Settings, *, classes_only: bool = False) -> list[str]:
    """Returns the hosted clusters that could not be freed. A failure on the management cluster is raised at the end.

    `classes_only` spares the Installations and policies, which a Gatewright with other classes goes on using.
    """
    installations = []
    if await management.serves(INSTALLATION.api_versions[0], INSTALLATION.plural):
        installations = await management.list_all(INSTALLATION.ref())
    local = next((each for each in installations if name_of(each) == settings.cluster_name), None)
    names = settings.names_for(effective(local) if local and not secret_name(local) else None)
    failures = await _free_cluster(classes_only, "", management, settings.cluster_name, names)
    hosts = any(map(secret_name, installations))
    free = partial(_free_cluster, classes_only, await cluster_id(management) if hosts else "")
    troubles = await asyncio.gather(*(_free_hosted(management, settings, each, free) for each in installations))
    for installation, trouble in zip(installations, troubles, strict=True):
        if trouble:
            print(safe(f"warning: {trouble}"))
        if classes_only:
            continue
        try:
            await _change(management, installation, partial(_removed, f"{_REMOVED} {trouble}".strip()), "status")
            await _change(management, installation, partial(_without_finalizers, names))
        except KubeError as error:
            failures.append(f"{Ref.of(installation)}: {error.cause}")
    if failures:
        raise KubeError(f"not everything was freed: {'; '.join(failures)}", "Fix that, and run `gatewright leave`.")
    return [name_of(each) for each, trouble in zip(installations, troubles, strict=True) if trouble]


async def mark_fleets(management: Kube) -> None:
    """Replaces each Fleet's conditions, which could go on saying Ready. Its progress stays, for a later install."""
    try:
        for fleet in await management.list_all(FLEET.ref(), metadata_only=True):
            await _change(management, fleet, partial(_removed, _REMOVED), "status")
    except KubeError as error:  # an outdated status holds nothing up, so the removal goes on
        print(safe(f"warning: A Fleet may keep its last status, even Ready: {error.cause}"))


async def _free_hosted(management: Kube, settings: Settings, installation: Json, free: _Free) -> str:
    """What went wrong, if anything. A cluster that was never admitted was never written to."""
    name = name_of(installation)
    if name == settings.cluster_name or not (secret_name(installation) and claimed_id(installation)):
        return ""
    access = partial(hosted_access, management, settings, installation, read_only=False)
    try:
        async with asyncio.timeout(_CLUSTER_SECONDS), Kube(access, management.manager) as kube:
            if await cluster_id(kube) != claimed_id(installation):
                raise GatewrightError("its kubeconfig leads to another cluster than before")
            failures = await free(kube, name, settings.names_for(effective(installation)))
    except GatewrightError as error:
        failures = [error.cause]
    except TimeoutError:
        failures = [f"no answer within {_CLUSTER_SECONDS} s"]
    if not failures:
        return ""
    return (
        f"Cluster {name} was not freed, so our finalizers or admission policies may remain there: "
        f"{'; '.join(failures).rstrip('.')}. Once that is fixed, run `gatewright leave`."
    )


async def _free_cluster(classes_only: bool, management: str, kube: Kube, name: str, names: Names) -> list[str]:
    """Goes on after a failure, and returns all failures. `management` is the cluster id that our claims carry."""
    failures, classes = [], []
    try:
        if await kube.serves(GATEWAY_CLASS.api_versions[0], GATEWAY_CLASS.plural):
            classes = await kube.list_all(GATEWAY_CLASS.ref())
    except KubeError as error:
        failures.append(error.cause)
    classes = [each for each in classes if dig(each, "spec", "controllerName") == names.controller_name]
    if any(claim.management != management for claim in map(claim_on, classes) if claim):
        print(safe(f"Cluster {name} is left as it is, since a Gatewright on another cluster serves it."))
        return []
    for each in classes:
        try:
            await _change(kube, each, _without_claim)
            if users := await _users_at_risk(kube, names, each):
                print(safe(_HELD.format(name=name_of(each), cluster=name, users=", ".join(users[:10]))))
                continue
            # The conditions go first: to OpenShift's controller, a class without the finalizer has nothing to clean.
            await _change(kube, each, _without_conditions, "status")
            if await _change(kube, each, partial(_without_finalizers, names)):
                going = " It was being deleted, and now goes." if is_deleting(each) else ""
                print(safe(f"Freed {Ref.of(each)} on cluster {name}.{going}"))
        except KubeError as error:
            failures.append(f"{Ref.of(each)}: {error.cause}")
    try:
        await _end_rollout(kube, names, name)
    except KubeError as error:
        failures.append(error.cause)
    for kind in () if classes_only else _ADMISSION_KINDS:
        try:
            for each in await kube.list_all(Ref("admissionregistration.k8s.io/v1", kind, "", ""), labels=_OUR_POLICIES):
                await kube.delete(Ref.of(each), uid=uid_of(each))
                print(safe(f"Deleted {Ref.of(each)} on cluster {name}."))
        except KubeError as error:
            failures.append(error.cause)
    return failures


async def _end_rollout(kube: Kube, names: Names, cluster: str) -> None:
    """Ends a rollout that is under way, because nobody else would ever unpause its Deployments."""
    for found in await kube.list_all(names.rollout_ref):
        if (rollout := read_rollout(found)) and rollout.is_active:
            released = await clear_rollout_away(kube, names)
            await kube.delete(Ref.of(found), uid=uid_of(found))
            said = f"warning: the rollout of {rollout.summary} on cluster {cluster} was not finished."
            print(safe(f"{said} {released} Deployments were released onto the templates that they have now."))


async def _users_at_risk(kube: Kube, names: Names, gateway_class: Json) -> list[str]:
    """istiod stops serving the Gateways of a class that is gone, unless that is the default class."""
    name = name_of(gateway_class)
    if not is_deleting(gateway_class) or name == names.default_class_name:
        return []
    gateways = await kube.list_all(GATEWAY.ref())
    return sorted(place_of(each) for each in gateways if dig(each, "spec", "gatewayClassName") == name)


async def _change(kube: Kube, seen: Json, changes_for: Callable[[Json], Json], subresource: str = "") -> bool:
    """Returns whether it wrote. A merge patch replaces whole lists, so each try starts from a fresh read."""
    ref = Ref.of(seen)
    for _ in range(_ATTEMPTS):
        found = await kube.list_all(ref)  # a hosted cluster's account may list, but not always get
        if not found or not (changes := changes_for(found[0])):
            return False
        metadata = changes.get("metadata", {}) | {"resourceVersion": resource_version_of(found[0])}
        try:
            await kube.patch(ref, changes | {"metadata": metadata}, subresource=subresource)
        except Conflict:
            continue
        return True
    raise KubeError("another writer keeps changing it")


def _without_finalizers(names: Names, obj: Json) -> Json:
    kept = [each for each in finalizers_of(obj) if each != names.finalizer and not each.startswith(OWN_PREFIX)]
    return {"metadata": {"finalizers": kept}} if kept != finalizers_of(obj) else {}


def _without_claim(obj: Json) -> Json:
    return {"metadata": {"annotations": {CLAIM_ANNOTATION: None}}} if claim_on(obj) else {}


def _without_conditions(obj: Json) -> Json:
    """With nobody to update them, the conditions would go on saying that all is well."""
    stored = list_at(obj, "status", "conditions")
    kept = [each for each in stored if each.get("type") not in CLASS_CONDITIONS]
    return {"status": {"conditions": kept}} if kept != stored else {}


def _removed(message: str, obj: Json) -> Json:
    stored = list_at(obj, "status", "conditions")
    ready = condition("Ready", None, "GatewrightRemoved", message)
    conditions = merge_conditions(
        stored,
        [ready],
        generation=generation_of(obj),
        now=timestamp(time.time()),
        dropped=[each["type"] for each in stored],
    )
    return {"status": {"conditions": conditions}} if conditions != stored else {}
