"""Makes the bus's passwords and certificate in the cluster, once. Later runs make only what is missing or ending."""

import secrets
from base64 import b64decode, b64encode
from collections.abc import Callable
from functools import partial

from gatewright.cli.hooks.certificate import lasts, make_certificate
from gatewright.cli.hooks.release import COMPONENT_LABEL, BundledBus, Release
from gatewright.kube.client import Kube
from gatewright.model.names import INSTANCE_LABEL, OWN_PREFIX
from gatewright.model.objects import Json, Ref, annotations_of, dig, merge, resource_version_of, uid_of

Data = dict[str, bytes]

RENEW_DAYS = 730

# These Secrets are in no manifest. Without these annotations, Helm and Argo CD would delete one that an earlier
# release had in its manifest.
_KEEP = {
    "helm.sh/resource-policy": "keep",
    "argocd.argoproj.io/sync-options": "Prune=false",
    "argocd.argoproj.io/compare-options": "IgnoreExtraneous",
}
# This annotation is written with the new data, so that if the Job dies before it restarts the pods, the next one does.
_RESTART = OWN_PREFIX + "restart-pods"


def data_of(secret: Json | None) -> Data:
    return {key: b64decode(value) for key, value in dig(secret, "data", default={}).items()}


async def ensure_credentials(kube: Kube, release: Release, bus: BundledBus) -> None:
    found = []
    if bus.password_secret:
        found.append(await _ensure(kube, release, bus.password_secret, "Opaque", partial(_passwords, bus.users)))
    if bus.tls_secret:
        found.append(await _ensure(kube, release, bus.tls_secret, "kubernetes.io/tls", partial(_certificate, release)))
    if changed := [secret for secret in found if _RESTART in annotations_of(secret)]:
        # All at once: a pod with the new credentials cannot talk to one with the old.
        for pod in await release.pods(kube, "notin (hook,test)"):
            await kube.delete(Ref.of(pod), uid=uid_of(pod))
        for secret in changed:
            await kube.patch(Ref.of(secret), {"metadata": {"annotations": {_RESTART: None}}})


def _passwords(users: tuple[str, ...], stored: Data) -> Data:
    return {user: secrets.token_hex(20).encode() for user in users if not stored.get(user)}


def _certificate(release: Release, stored: Data) -> Data:
    if stored.get("tls.key") and all(lasts(stored.get(key, b""), RENEW_DAYS) for key in ("ca.crt", "tls.crt")):
        return {}
    return make_certificate([f"{host}.{release.namespace}.svc" for host in (release.nats, f"*.{release.nats}-peers")])


async def _ensure(kube: Kube, release: Release, name: str, type_: str, lacking: Callable[[Data], Data]) -> Json:
    ref = release.ref("Secret", name)
    live = await kube.get(ref)
    changes: Json = {"metadata": {"annotations": _KEEP}}
    if made := lacking(data_of(live)):
        print(f"Secret {name}: making {', '.join(made)}.")
        data = {key: b64encode(value).decode() for key, value in made.items()}
        changes = merge(changes, {"metadata": {"annotations": {_RESTART: "true"}}, "data": data})
    if live is None:
        labels = {"app.kubernetes.io/name": "gatewright", INSTANCE_LABEL: release.name, COMPONENT_LABEL: "nats"}
        return await kube.create(merge(ref.stub(labels=labels), changes, {"type": type_}))
    if merge(live, changes) == live:
        return live
    return await kube.patch(ref, merge(changes, {"metadata": {"resourceVersion": resource_version_of(live)}}))
