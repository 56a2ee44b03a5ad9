"""After an install or an upgrade: the Installation and the class that the chart's values ask for.

Neither can be a template. The class's CRD may come only with Gatewright, and Helm would wait for an Installation that
cannot be ready without the class.
"""

import asyncio
import time

from gatewright.cli.hooks.release import Release
from gatewright.kube.client import Kube
from gatewright.model.errors import GatewrightError
from gatewright.model.objects import dig, text_at
from gatewright.model.registry.kinds import GATEWAY_CLASS, INSTALLATION
from gatewright.model.settings import Settings

_MANAGER = "gatewright-chart"
_CRD_SECONDS = 200


async def begin_serving(kube: Kube, release: Release, settings: Settings) -> None:
    if release.installation is not None:
        ref = INSTALLATION.ref(settings.cluster_name)
        await kube.apply(ref.stub() | {"spec": release.installation}, manager=_MANAGER)
        print(f"Applied {ref}.")
    if release.gateway_class:
        managed = dig(release.installation, "gatewayAPI", "crds", default=settings.gateway_api_crds) == "Managed"
        await _await_gateway_api(kube, managed=managed)
        await _create_class(kube, settings)


async def _await_gateway_api(kube: Kube, *, managed: bool) -> None:
    deadline = time.monotonic() + _CRD_SECONDS * managed
    while not await kube.serves(GATEWAY_CLASS.api_versions[0], GATEWAY_CLASS.plural):
        if time.monotonic() >= deadline:
            remedy = (
                "`gatewright status` says why Gatewright has not installed them."
                if managed
                else "Install them, or set settings.gateway_api_crds=Managed."
            )
            raise GatewrightError("no GatewayClass can be made, since the Gateway API's CRDs are missing", remedy)
        await asyncio.sleep(0.5)


async def _create_class(kube: Kube, settings: Settings) -> None:
    ref = GATEWAY_CLASS.ref(settings.default_class_name)
    if not (found := await kube.get(ref)):
        await kube.create(ref.stub() | {"spec": {"controllerName": settings.controller_name}}, manager=_MANAGER)
        print(f"Created {ref}.")
    elif (other := text_at(found, "spec", "controllerName")) != settings.controller_name:
        raise GatewrightError(f"{ref} exists, and belongs to {other}", "Set another settings.default_class_name.")
