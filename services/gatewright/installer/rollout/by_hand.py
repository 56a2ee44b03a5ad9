"""What a command needs to end a rollout while no installer runs."""

from gatewright.health import pods
from gatewright.installer.rollout.answers import read_leftovers
from gatewright.installer.rollout.members import is_mid_roll
from gatewright.installer.rollout.turn import is_led_by_one_of
from gatewright.kube.client import Kube
from gatewright.model.api.rollout import is_marked, is_paused_by_us, mark_of, with_mark
from gatewright.model.names import MANAGED_LABEL, Names
from gatewright.model.objects import Json, Ref, uid_of
from gatewright.model.registry.health_kinds import REHEARSAL_POD, template_digest
from gatewright.model.registry.kinds import GATEWAY_DEPLOYMENT, ISTIOD_POD


async def paused_deployments(kube: Kube, names: Names, *, changed: bool = False) -> list[Json]:
    """The Deployments that a rollout has paused. With `changed`, only those that would get new pods when released."""
    return [
        each
        for each in await _marked(kube, names)
        if is_paused_by_us(each) and (mark := mark_of(each))
        if not changed or mark.template != template_digest(each)["digest"]
    ]


async def is_back(kube: Kube, names: Names) -> bool:
    """Whether istiod has rolled out, and one of its present pods writes the templates."""
    kind = ISTIOD_POD.bind(names)
    own = pods.living(await kube.list_all(kind.ref("", kind.namespace), labels=kind.label_selector))
    leads = is_led_by_one_of(own, await kube.get(names.lease_ref))
    deployment = await kube.get(names.istiod_ref) or {}
    return leads and bool(own) and not is_mid_roll(deployment) and all(map(pods.is_ready, own))


async def clear_rollout_away(kube: Kube, names: Names) -> int:
    """Returns how many Deployments it has released."""
    marked = await _marked(kube, names)
    for each in marked:
        await kube.patch(Ref.of(each), with_mark(each, None))
    made = await kube.list_all(REHEARSAL_POD.ref(), labels=REHEARSAL_POD.bind(names).label_selector, metadata_only=True)
    for each in (*made, *await read_leftovers(kube, names)):
        await kube.delete(Ref.of(each), uid=uid_of(each))
    return sum(map(is_paused_by_us, marked))


async def _marked(kube: Kube, names: Names) -> list[Json]:
    found = await kube.list_all(GATEWAY_DEPLOYMENT.ref(), labels=f"{MANAGED_LABEL}={names.managed_by}")
    return list(filter(is_marked, found))
