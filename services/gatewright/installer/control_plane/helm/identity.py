"""Keeps istiod's account and root CA in working order, which putting an object back does not do by itself."""

from gatewright.health.pods import born
from gatewright.installer.control_plane.inputs import Inputs
from gatewright.installer.desired import Desired
from gatewright.installer.ensure import ensure, patch
from gatewright.installer.outcome import NOTHING, Outcome, do
from gatewright.installer.steps import key_of
from gatewright.model.names import INSTANCE_LABEL, OWN_PREFIX, ROLE_LABEL
from gatewright.model.objects import Json, Ref, annotations_of, dig, is_deleting, merge, text_at, uid_of
from gatewright.model.registry.kinds import ISTIOD_POD

_TOKEN_SECONDS = 3600  # Within this time the kubelet renews a pod's token, which then names the new account.
_SOURCE = OWN_PREFIX + "source-uid"


def keep_identity(desired: Desired, observed: Inputs) -> Outcome:
    if not observed.releases.running or (observed.releases.last and observed.releases.last.is_half_done):
        return NOTHING
    return _keep_account(desired, observed) + _keep_root(desired, observed)


def _keep_account(desired: Desired, observed: Inputs) -> Outcome:
    """A pod's token names the uid of its ServiceAccount, so the API server refuses it once that is made again."""
    name = text_at(observed.live.get(desired.names.istiod_ref), "spec", "template", "spec", "serviceAccountName")
    account = observed.live.get(Ref("v1", "ServiceAccount", desired.names.operand_namespace, name))
    pods = (pod for pod in observed.objects(ISTIOD_POD) if not is_deleting(pod))
    is_recent = account and born(account) > observed.now - _TOKEN_SECONDS
    if not (account and is_recent and any(born(pod) < born(account) for pod in pods)):
        return NOTHING
    return _restart(
        desired, observed, account, "its ServiceAccount was made again, and its pods' tokens name the old one"
    )


def _keep_root(desired: Desired, observed: Inputs) -> Outcome:
    """An istiod that starts without the Secret makes a second root, so a copy stands ready to put it back."""
    names = desired.names
    root, copy = observed.live.get(names.ca_ref), observed.live.get(names.ca_copy_ref)
    if not root:
        why = f"{names.ca_ref} was deleted; put back istiod's root CA from its copy"
        return (
            ensure(observed, _like(copy, names.ca_ref.stub()), whole=("/data",), reason="Repaired", why=why)
            if copy
            else NOTHING
        )
    restart = NOTHING
    # istiod renews its root CA in place. A Secret with another uid and other data was therefore made anew while we were
    # away.
    if copy and annotations_of(copy).get(_SOURCE) != uid_of(root) and copy.get("data") != root.get("data"):
        restart = _restart(
            desired, observed, root, f"{names.ca_ref} was replaced, and all its pods must have the same root CA"
        )
    body = names.ca_copy_ref.stub(
        labels={INSTANCE_LABEL: names.release, ROLE_LABEL: "ca"}, annotations={_SOURCE: uid_of(root)}
    )
    needs = (key_of(names.istiod_ref),) if restart.steps else ()
    return restart + ensure(
        observed, _like(root, body), whole=("/data",), needs=needs, reason="", why="copied istiod's root CA"
    )


def _restart(desired: Desired, observed: Inputs, cause: Json, why: str) -> Outcome:
    """Restarts istiod's pods one by one, once for each object that is given as the cause.

    Proxies go on serving meanwhile.
    """
    deployment = observed.live.get(desired.names.istiod_ref)
    mark = {f"{OWN_PREFIX}{cause['kind'].lower()}-uid": uid_of(cause)}
    if not deployment or mark.items() <= annotations_of(dig(deployment, "spec", "template")).items():
        return NOTHING
    changes = {"spec": {"template": {"metadata": {"annotations": mark}}}}
    return do(patch(deployment, changes, reason="Restarted", why=f"restarted istiod: {why}"))


def _like(secret: Json, stub: Json) -> Json:
    return merge(stub, {"type": secret.get("type", "Opaque"), "data": secret.get("data") or {}})
