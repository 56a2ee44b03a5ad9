"""Plays istiod, which the sandbox has no node to run: each Gateway gets its Deployment, its Service and its status."""

import time
from contextlib import suppress

from gatewright.model.conditions import condition, merge_conditions
from gatewright.model.formats.yamltext import YamlError, load_one
from gatewright.model.names import MANAGED_LABEL, REVISION_LABEL, Names
from gatewright.model.objects import dig, generation_of, labels_of, name_of, namespace_of, place_of, timestamp, uid_of
from gatewright.sandbox.api import Api, ApiError, Object, Ref, ref
from gatewright.sandbox.gateway_objects import deployment_name, gateway_objects

_GATEWAY_API = "gateway.networking.k8s.io/v1"
# The stand-in CRDs accept any Gateway, and a user may edit the ConfigMaps. istiod skips what it cannot read.
_UNREADABLE = (LookupError, TypeError, AttributeError, YamlError)


class PlayedIstiod:
    def __init__(self, api: Api, names: Names) -> None:
        self._api, self._names = api, names
        self._tried: dict[Ref, tuple[Object, object, str]] = {}  # the last body, the object then, and the refusal

    def play(self) -> list[str]:
        """Does what an available istiod would do now, and says what that was."""
        api, names, deeds = self._api, self._names, []
        if not dig(api.get(*names.istiod_ref), "status", "availableReplicas"):
            return []
        classes = api.list(_GATEWAY_API, "GatewayClass")
        ours = {name_of(each) for each in classes if each["spec"]["controllerName"] == names.controller_name}
        for gateway in api.list(_GATEWAY_API, "Gateway"):
            if (class_name := dig(gateway, "spec", "gatewayClassName")) in ours and self._is_mine(gateway):
                with suppress(*_UNREADABLE):
                    deeds += self._deploy(gateway, *self.configuration(class_name))
                    self._write_status(gateway)
        return deeds

    def configuration(self, class_name: str) -> tuple[Object, Object]:
        """The values and the class's overlay, from the release's ConfigMaps."""
        revision, suffix = self._names.revision, self._names.suffix
        if not (injector := self._config(f"istio-sidecar-injector{suffix}", "values")):
            # The played Sail operator renders no chart.
            values = dig(self._api.get(*self._names.istio_revision_ref), "spec", "values", default={})
            return values, dig(values, "gatewayClasses", class_name, default={})
        mesh = self._config(f"istio{suffix}", "mesh").get("mesh")
        return injector["values"] | {"meshConfig": mesh}, self._config(f"istio-{revision}-gatewayclass-{class_name}")

    def _config(self, name: str, only: str = "") -> Object:
        data = dig(self._api.get("v1", "ConfigMap", self._names.operand_namespace, name), "data", default={})
        return {key: load_one(text) for key, text in data.items() if only in ("", key)}

    def _is_mine(self, gateway: Object) -> bool:
        """With the default tag, istiod serves a Gateway even before Gatewright has given it the revision label."""
        revision = labels_of(gateway).get(REVISION_LABEL)
        if revision or self._names.has_no_revision:
            return (revision or "default") == self._names.revision
        return bool(self._api.get(*self._names.tag_service_ref))

    def _deploy(self, gateway: Object, values: Object, overlay: Object) -> list[str]:
        """Applies the Gateway's objects. Like istiod, it stops at the first refusal and never deletes anything."""
        deeds = []
        for obj in gateway_objects(gateway, self._names.controller_name, values, overlay):
            at, live = ref(obj), self._api.get(*ref(obj))
            if live and MANAGED_LABEL not in labels_of(live):
                continue
            if self._tried.get(at, ())[:2] != (obj, _state(live)):
                what = f"{at.kind} {at.name} for Gateway {place_of(gateway)}"
                try:
                    applied = self._api.apply(obj, manager=self._names.controller_name)
                    self._tried[at] = obj, _state(applied), ""
                    deeds += [f"{'updates' if live else 'creates'} {what}"] * (_state(applied) != _state(live))
                except ApiError as error:
                    self._tried[at] = obj, _state(live), str(error)
                    deeds.append(f"cannot make {what}: {error}")
            if self._tried[at][2]:
                break
        return deeds

    def _write_status(self, gateway: Object) -> None:
        namespace, name = namespace_of(gateway), deployment_name(gateway)
        service = self._api.get("v1", "Service", namespace, name)
        if dig(service, "spec", "type") == "LoadBalancer":
            entries = dig(service, "status", "loadBalancer", "ingress", default=[])
        else:
            entries = [{"hostname": f"{name}.{namespace}.svc.cluster.local"}] if service else []
        addresses = [
            {"type": "IPAddress" if "ip" in each else "Hostname", "value": each.get("ip") or each["hostname"]}
            for each in entries
        ]
        running = dig(self._api.get("apps/v1", "Deployment", namespace, name), "status", "availableReplicas")
        programmed = bool(addresses and running)
        wanted = [
            condition("Accepted", True, "Accepted", "Resource accepted"),
            condition("Programmed", programmed, "Programmed" if programmed else "AddressNotAssigned"),
        ]
        stored = dig(gateway, "status", "conditions", default=[])
        conditions = merge_conditions(stored, wanted, generation=generation_of(gateway), now=timestamp(time.time()))
        if (conditions, addresses) != (stored, dig(gateway, "status", "addresses", default=[])):
            self._api.set_status(*ref(gateway), {"conditions": conditions, "addresses": addresses or None})


def _state(live: Object | None) -> object:
    return live and (uid_of(live), labels_of(live), live.get("spec"))
