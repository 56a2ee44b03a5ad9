"""Asks the API server whether each account has the rights of its service. A review stores nothing."""

import asyncio
from collections.abc import Iterable

from gatewright.cli.checks.results import Result, Scene, failed, passed
from gatewright.cli.clients.deployed import Deployed
from gatewright.kube.client import Kube
from gatewright.model.objects import Json, dig
from gatewright.model.registry.kinds import CRD, GATEWAY_CLASS, KINDS
from gatewright.model.registry.rights import Right, hosted_rights, rights_of
from gatewright.model.wording import listed

_REVIEWS = "authorization.k8s.io/v1"
_AT_ONCE = 16


async def rights(scene: Scene) -> list[Result]:
    site = scene.site
    if site.hosted:
        remedy = "Apply the output of `gatewright hosted-account` to the hosted cluster."
        return [await _judge(scene, "The account in the cluster's kubeconfig", hosted_rights(), None, remedy)]
    if site.deployed and site.deployed.workloads:
        return await _of_service_accounts(scene, site.deployed)
    remedy = "Install as a cluster administrator: Kubernetes lets nobody hand out rights that they lack."
    return [await _judge(scene, "Your account", rights_of("all"), None, remedy)]


async def _of_service_accounts(scene: Scene, deployed: Deployed) -> list[Result]:
    results = []
    groups = ["system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{deployed.namespace}"]
    remedy = f"Run `helm upgrade` on release {deployed.release} to restore its roles, or grant them yourself."
    if scene.site.names != scene.site.settings.names:
        remedy = "The chart grants none for the Installation's own names. Apply the output of `gatewright adopt`."
    for service, account in deployed.accounts.items():
        subject = {"user": f"system:serviceaccount:{account.namespace}:{account.name}", "groups": groups}
        results.append(await _judge(scene, f"ServiceAccount {account.name}", rights_of(service), subject, remedy))
    failures = [each for each in results if each.status != "pass"]
    return failures or [passed(f"Each of Gatewright's service accounts has its rights ({len(results)} checked)")]


async def _judge(scene: Scene, who: str, needed: Iterable[Right], subject: Json | None, remedy: str) -> Result:
    settings = scene.site.settings.placeholders(scene.site.names)
    inputs = scene.situation and scene.situation.inputs
    # A right on an optional API that the cluster lacks is never used.
    optional = (kind for kind in KINDS if kind.custom and kind.group != GATEWAY_CLASS.group)
    unserved = {(kind.group, kind.plural) for kind in optional if inputs and not inputs.get(CRD, kind.crd_name)}
    wanted = [right.bind(settings) for right in needed if not right.option]
    asks = [(r, verb) for r in wanted if (r.group, r.resource.partition("/")[0]) not in unserved for verb in r.verbs]
    slots = asyncio.Semaphore(_AT_ONCE)

    async def allowed(right: Right, verb: str) -> bool:
        async with slots:
            return await _review(scene.site.kube, right, verb, subject)

    denied: dict[Right, list[str]] = {}
    if asks and not await allowed(Right("*", "*", ()), "*"):
        answers = await asyncio.gather(*(allowed(*ask) for ask in asks), return_exceptions=True)
        for (right, verb), answer in zip(asks, answers, strict=True):
            if isinstance(answer, BaseException):
                raise answer
            if not answer:
                denied.setdefault(right, []).append(verb)
    if not denied:
        return passed(f"{who} has the rights that Gatewright needs")
    return failed(f"{who} may not: {listed([_spelled(*each) for each in denied.items()], 8)}", remedy)


async def _review(kube: Kube, right: Right, verb: str, subject: Json | None) -> bool:
    resource, _, subresource = right.resource.partition("/")
    place = {"namespace": right.namespace, "name": right.name, "subresource": subresource}
    spec = {"resourceAttributes": {"group": right.group, "resource": resource, "verb": verb, **place}}
    kind = "SubjectAccessReview" if subject else "SelfSubjectAccessReview"
    body = {"apiVersion": _REVIEWS, "kind": kind, "spec": spec | (subject or {})}
    return bool(dig(await kube.send("POST", f"/apis/{_REVIEWS}/{kind.lower()}s", body), "status", "allowed"))


def _spelled(right: Right, verbs: list[str]) -> str:
    what = " ".join(filter(None, (right.resource, right.name)))
    return f"{'/'.join(verbs)} {what}" + (f" in {right.namespace}" if right.namespace else "")
