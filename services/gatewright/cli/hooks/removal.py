"""After the chart's objects are deleted: frees the fleet, and removes what the chart's Jobs made."""

from gatewright.cli.clients.deployed import config_maps, controller_name_in
from gatewright.cli.hooks.release import Release
from gatewright.cli.leaving import leave, mark_fleets
from gatewright.kube.client import Kube
from gatewright.model.objects import Ref, is_deleting, uid_of
from gatewright.model.settings import Settings

_WRITERS = "in (installer,status,all)"
_RBAC = "rbac.authorization.k8s.io/v1"


async def remove(kube: Kube, release: Release, settings: Settings) -> None:
    # `helm template | kubectl apply` starts this Job along with all the rest.
    deployments = await kube.list_all(release.ref("Deployment", "", "apps/v1"), labels=release.selector(_WRITERS))
    if not all(map(is_deleting, deployments)):
        print("Gatewright is still deployed, so nothing is freed.")
        return
    # Running pods would put back what is taken off. A pod that outlasts the wait has lost NATS, and so its lease.
    await release.wait_until_gone(kube, _WRITERS)
    others = [controller_name_in(each) for each in await config_maps(kube) if not is_deleting(each)]
    if settings.controller_name in others:
        print("Another Gatewright serves the same classes, so nothing is freed.")
    else:
        if not others:
            await mark_fleets(kube)
        await leave(kube, settings, classes_only=bool(others))

    made = (release.bus.password_secret, release.bus.tls_secret) if release.bus else ()
    rights = f"{release.prefix}-kubeconfigs"
    for ref in (
        *(release.ref("Secret", name) for name in made if name),
        release.ref("Pod", f"{release.prefix}-test"),
        *(Ref(_RBAC, kind, settings.secrets_namespace, rights) for kind in ("RoleBinding", "Role")),
    ):
        if found := await kube.get(ref, metadata_only=True):
            await kube.delete(ref, uid=uid_of(found))
