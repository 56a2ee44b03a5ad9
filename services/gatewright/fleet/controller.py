"""Carries out each Fleet's plan on the management cluster."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

import structlog

from gatewright.fleet import summary
from gatewright.fleet.members import inherited_by
from gatewright.fleet.plan import Facts, Handover, Plan, plan
from gatewright.kube.client import Kube
from gatewright.kube.errors import Forbidden, Invalid
from gatewright.model.api.fleet import fleet_status_of
from gatewright.model.api.membership import Membership
from gatewright.model.conditions import Condition, merge_conditions
from gatewright.model.names import RESUME_ANNOTATION
from gatewright.model.objects import Json, Ref, annotations_of, dig, generation_of, name_of, timestamp
from gatewright.model.privacy.private import private_in
from gatewright.model.privacy.redact import OF_THE_CLUSTER
from gatewright.model.registry.kinds import INSTALLATION

log = structlog.get_logger()

_IDENTITY = {"names", "adopted"}
_OUTDATED_CRD = "The Installation's CRD is of an earlier release. Apply the chart's crds/ folder."


async def reconcile(
    kube: Kube,
    fleet: Json,
    membership: Membership,
    installations: Mapping[str, Json],
    store: Sequence[str],
    more: Sequence[Condition],
) -> float:
    """Takes one Fleet a step further. Returns the Unix time at which to look at it again, if nothing changes."""
    if memory := OF_THE_CLUSTER.get():  # an admission policy may quote a value
        memory.add(private_in(dig(fleet, "spec", "template", "values")))
    decided, writes = await _confirmed(kube, Facts(fleet, membership, installations, store, time.time()))
    # The status is written first. That write fails if the Fleet has changed meanwhile, and if this process dies, the
    # status tells the next leader which clusters may have begun.
    await _write_status(kube, fleet, decided, more)
    for handover in decided.handovers:
        await kube.replace(writes[handover.cluster])
        log.info("gave a cluster the template", fleet=name_of(fleet), to=handover.cluster)
    return decided.again_at if not decided.handovers else math.inf


async def _confirmed(kube: Kube, facts: Facts) -> tuple[Plan, dict[str, Json]]:
    """The plan, and the Installations to write for it.

    The bus can lag behind. So each cluster that the plan starts, or no longer sees as updating, is read from the API
    server, each write is tried in a dry run, and the plan is made again with what they show.
    """
    begun = [each.name for each in fleet_status_of(facts.fleet).clusters if each.state == "Updating"]
    live: dict[str, Json | None] = {}
    writes: dict[str, Json] = {}
    while True:
        decided = plan(facts)
        starting = {each.cluster for each in decided.handovers}
        updating = {each.name for each in decided.status.clusters if each.state == "Updating"} - starting
        if unread := (starting | set(begun) - updating) - live.keys():
            live |= {name: await kube.get(INSTALLATION.ref(name)) for name in sorted(unread)}
            fresh = {name: obj and INSTALLATION.normalize(obj, obj["apiVersion"]) for name, obj in live.items()}
            known = {name: obj for name, obj in {**facts.installations, **fresh}.items() if obj}
            facts = replace(facts, installations=known)
            continue
        refusals = {}
        for handover in (each for each in decided.handovers if each.cluster not in writes):
            wanted = _given(live[handover.cluster] or {}, handover)
            if refusal := await _refusal(kube, wanted):
                refusals[handover.cluster] = refusal
            else:
                writes[handover.cluster] = wanted
        if not refusals:
            return decided, writes
        facts = replace(facts, refusals={**facts.refusals, **refusals})


def _given(installation: Json, handover: Handover) -> Json:
    """The Installation with the template in its `spec.inherited`."""
    own = installation.get("spec", {})
    # The CRD refuses a change of the inherited `names` or `adopted` under a running istiod, even if the Installation
    # overrides them. So a field that it overrides stays as it was inherited before.
    template = {key: value for key, value in handover.inherited.spec.items() if key not in own.keys() & _IDENTITY}
    kept = dig(own, "inherited", "spec", default={})
    template |= {key: kept[key] for key in _IDENTITY & own.keys() & kept.keys()}
    inherited = handover.inherited.model_dump(by_alias=True, exclude_defaults=True) | {"spec": template}
    again = {RESUME_ANNOTATION: handover.inherited.retry} if handover.tries_again else {}
    metadata = installation["metadata"] | {"annotations": annotations_of(installation) | again}
    return installation | {"metadata": metadata, "spec": own | {"inherited": inherited}}


async def _refusal(kube: Kube, installation: Json) -> str:
    """Why the API server would not store the Installation with its template. Empty if it would."""
    params = {"dryRun": "All", "fieldManager": kube.manager}
    try:
        answer = await kube.send("PUT", await kube.path(Ref.of(installation)), installation, params=params)
    except (Forbidden, Invalid) as error:
        return f"The API server refuses it the template: {error}"
    return "" if inherited_by(answer).fleet else _OUTDATED_CRD


async def _write_status(kube: Kube, fleet: Json, decided: Plan, more: Sequence[Condition]) -> None:
    stored, generation = dig(fleet, "status", default={}), generation_of(fleet)
    conditions = merge_conditions(
        stored.get("conditions", []),
        [*decided.conditions, *more],
        generation=generation,
        now=timestamp(time.time()),
        dropped=summary.TEMPORARY,
    )
    status = decided.status.as_json() | {"observedGeneration": generation, "conditions": conditions}
    if status != stored:
        await kube.replace(fleet | {"status": status}, subresource="status")
