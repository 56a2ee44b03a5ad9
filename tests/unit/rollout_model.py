"""The real installer in virtual time, over a cluster in memory whose Deployments, istiod and proxies are played."""

import asyncio
import contextlib
import time
from unittest import mock

import orjson
import structlog

from gatewright.health import envoy
from gatewright.installer.executor import helm_runs
from gatewright.installer.rollout import answers
from gatewright.kube.port_forward import ForwardFailed
from gatewright.model.api.rollout import read_rollout, rollout_config_map
from gatewright.model.objects import Ref, dig, digest, generation_of, labels_of, merge, name_of, uid_of
from gatewright.model.registry.kinds import GATEWAY, GATEWAY_CLASS
from gatewright.model.tasks import stop
from gatewright.sandbox.istiod_part import PlayedIstiod
from gatewright.sandbox.pods import PlayedPods
from tests.rig.objects import GATEWAY_API
from tests.unit.cluster_model import ModelHelm, ModelKube
from tests.unit.test_convergence import LOCAL, NAMES, WATCHED, Publisher, Simulation
from tests.unit.virtual_time import VirtualLoop

APPS, CLASS = "apps", "edge"
POD = Ref("v1", "Pod", "", "")
DEPLOYMENT = Ref("apps/v1", "Deployment", "", "")


class _Api:
    """The model, as the played programs address a cluster."""

    def __init__(self, cluster):
        self._cluster = cluster

    def get(self, api_version, kind, namespace, name):
        return self._cluster.objects.get(Ref(api_version, kind, namespace or "", name))

    def list(self, api_version, kind, namespace=None, *, labels=""):
        return self._cluster.list(Ref(api_version, kind, namespace or "", ""), labels)

    def apply(self, obj, **_):
        live = self._cluster.objects.get(Ref.of(obj), {})
        new = merge(
            live,
            obj,
            {"status": {"loadBalancer": {"ingress": [{"ip": "10.0.0.1"}]}}} if obj["kind"] == "Service" else {},
        )
        if "template" in new.get("spec", {}):
            new["spec"]["template"] = obj["spec"]["template"]
        return live if new == live else self._cluster.put(new)

    def set_status(self, api_version, kind, namespace, name, status):
        self._cluster.patch(Ref(api_version, kind, namespace, name), {"status": status})


class _Helm(ModelHelm):
    def _render(self, version, values):
        labels = {"app.kubernetes.io/instance": NAMES.release}

        def config_map(name, **data):
            stub = Ref("v1", "ConfigMap", NAMES.operand_namespace, name).stub(labels=labels)
            return stub | {"data": {key: orjson.dumps(value).decode() for key, value in data.items()}}

        address = {"defaultConfig": {"discoveryAddress": NAMES.istiod_ref.name}}
        container = {"name": "discovery", "image": dig(values, "pilot", "image", default=f"pilot:{version}")}
        pod = {
            "metadata": {"labels": {"app": "istiod", "istio.io/rev": NAMES.revision}},
            "spec": {"containers": [container]},
        }
        return [
            config_map(f"istio-{NAMES.revision}", mesh=merge(address, values["meshConfig"])),
            config_map(
                f"istio-sidecar-injector-{NAMES.revision}", values={"global": values["global"] | {"tag": version[1:]}}
            ),
            *(
                config_map(f"istio-{NAMES.revision}-gatewayclass-{name}", **each)
                for name, each in values["gatewayClasses"].items()
            ),
            NAMES.istiod_ref.stub(labels=labels) | {"spec": {"template": pod}},
        ]


class _Kube(ModelKube):
    async def serves(self, *_):
        return True

    async def raw(self, path, **_):
        return self.played.log(self._cluster.objects[path]).encode()


class World(Simulation):
    """`phases` has each state that the rollout has passed through, and `replaced` each proxy pod that was stopped."""

    def __init__(self, seed=0, gateways="abc"):
        super().__init__(seed)
        self.api, self.kube = _Api(self.cluster), _Kube(self.cluster)
        self.played = self.kube.played = PlayedPods(self.api, NAMES)
        self.helm, self.istiod = _Helm(self.cluster, NAMES, self.on_helm), PlayedIstiod(self.api, NAMES)
        self.phases, self.replaced, self.applied, self._first = [], [], [], gateways
        self._pods_made, self._changed = 0, True

    def on_change(self, ref, old, new):
        self.kinds_changed.add(ref.kind)
        self._changed = True
        if (
            ref == NAMES.rollout_ref
            and (now := read_rollout(new))
            and now.phase != getattr(read_rollout(old), "phase", "")
        ):
            self.phases.append(now.phase)
        if ref.kind == "Pod" and new is None and "pod-template-hash" in labels_of(old) and ref.namespace == APPS:
            self.replaced.append(labels_of(old)["gateway.networking.k8s.io/gateway-name"])
        if ref.kind == "Pod" and len(self.cluster.list(POD, "gatewright.dev/role=shadow")) > 10:
            self.violations.append("there were more than ten shadows")

    def on_helm(self, verb, version, values):
        self.applied.append((version, values))

    # --- what the admin and the tenants do

    def ask(self, values=None, version="v1.30.1", **rollout):
        spec = {"version": version, "values": values or {}, "rollout": {"soak": "5s"} | rollout}
        self.cluster.put(self.cluster.objects.get(LOCAL, LOCAL.stub()) | {"spec": spec})

    def add_gateway(self, name, **labels):
        spec = {"gatewayClassName": CLASS, "listeners": [{"name": "http", "port": 80, "protocol": "HTTP"}]}
        self.cluster.put(GATEWAY.ref(name, APPS).stub(labels=labels) | {"spec": spec})
        self.add_route(name, name)

    def add_route(self, name, gateway):
        rules = [{"backendRefs": [{"name": "backend", "port": 80}]}]
        spec = {"parentRefs": [{"name": gateway}], "hostnames": [f"{name}.example.com"], "rules": rules}
        self.cluster.put(self.route(name).stub() | {"spec": spec})

    def route(self, name):
        return Ref(GATEWAY_API, "HTTPRoute", APPS, name)

    def delete_gateway(self, name):
        own = self.cluster.list(POD, f"gateway.networking.k8s.io/gateway-name={name}")
        for ref in (GATEWAY.ref(name, APPS), self.deployment(name), *map(Ref.of, own)):
            self.cluster.delete(ref)
        self.replaced = [each for each in self.replaced if each != name]

    def deployment(self, name):
        return DEPLOYMENT._replace(namespace=APPS, name=f"{name}-{CLASS}")

    def steer(self, **fields):
        """As the commands do."""
        self.cluster.patch(NAMES.rollout_ref, rollout_config_map(NAMES, self.rollout.changed(**fields)))

    def try_again(self):
        self.cluster.patch(LOCAL, {"metadata": {"annotations": {"gatewright.dev/resume": str(time.time())}}})

    # --- what is seen

    @property
    def rollout(self):
        return read_rollout(self.cluster.objects.get(NAMES.rollout_ref))

    @property
    def ready(self):
        return self.installer.reporter.readiness

    @property
    def paused(self):
        return [name_of(each) for each in self.cluster.list(DEPLOYMENT) if each["spec"].get("paused")]

    @property
    def left_behind(self):
        made = [ref for ref, obj in self.cluster.objects.items() if "gatewright.dev/rehearsal" in labels_of(obj)]
        return made + [
            name_of(each) for each in self.cluster.list(DEPLOYMENT) if "gatewright.dev/rollout" in str(each["metadata"])
        ]

    def proxies(self):
        return [
            each["spec"]["containers"][0]
            for each in self.cluster.list(POD._replace(namespace=APPS), "pod-template-hash")
        ]

    async def until(self, holds, seconds=400):
        for _ in range(seconds * 5):
            if holds():
                return
            await asyncio.sleep(0.2)
        raise AssertionError(f"{self.ready}\n{self.rollout}\n{self.story}")

    async def reach(self, *phases):
        await self.until(lambda: self.rollout and self.rollout.phase in phases)

    async def rest(self):
        """Until the outcome of what was just asked for."""
        await asyncio.sleep(2)
        await self.until(
            lambda: (
                self.ready
                and self.ready.reason in ("Ready", "UpgradeHeld")
                and not (self.rollout and self.rollout.is_active)
            )
        )
        await asyncio.sleep(2)

    # --- what the cluster does

    async def _play(self):
        while True:
            await asyncio.sleep(0.5)
            if self._changed:
                self._changed = False
                self.istiod.play()
                for deployment in self.cluster.list(DEPLOYMENT):
                    self._control(deployment)
                for pod in (each for each in self.cluster.list(POD) if "status" not in each):
                    self.cluster.put(pod | {"status": self.played.status(pod)})
                self.api.apply(self.played.lease())

    def _control(self, deployment):
        """As the Deployment controller does with no pod unavailable: one step at each call."""
        spec, ref = deployment["spec"], Ref.of(deployment)
        own = [each for each in self.cluster.list(POD) if each["metadata"].get("owner") == uid_of(deployment)]
        wanted, template = spec.get("replicas", 1), digest(spec["template"])
        new = [each for each in own if labels_of(each)["pod-template-hash"] == template]
        ready = [each for each in own if dig(each, "status", "conditions", default=[{}])[0].get("status") == "True"]
        if wanted and not new and not spec.get("paused"):
            self._pods_made += 1
            self.cluster.put(ref._replace(kind="ReplicaSet", name=f"{ref.name}-{template}").stub() | {"spec": spec})
            stub = POD._replace(namespace=ref.namespace, name=f"{ref.name}-{self._pods_made}").stub(
                owner=uid_of(deployment)
            )
            self.cluster.put(merge(spec["template"], stub, {"metadata": {"labels": {"pod-template-hash": template}}}))
        for pod in own:
            if not wanted or (pod not in new and not spec.get("paused") and any(each in ready for each in new)):
                self.cluster.delete(Ref.of(pod))
        counts = {
            "replicas": len(own),
            "updatedReplicas": len(new),
            "readyReplicas": len(ready),
            "availableReplicas": len(ready),
        }
        if deployment.get("status") != (status := counts | {"observedGeneration": generation_of(deployment)}):
            self.cluster.put(deployment | {"status": status})

    async def _answer(self, kube, pod, target, room=0):
        await asyncio.sleep(0.01)
        found = self.cluster.objects.get(POD._replace(namespace=pod.namespace, name=pod.name))
        if (answer := found and self.played.answer(found, target)) is None:
            raise ForwardFailed("connection refused")
        return orjson.dumps(answer)

    async def _run(self, story):
        self.cluster.put(Ref("v1", "Namespace", "", APPS).stub())
        self.cluster.put(Ref("v1", "Service", APPS, "backend").stub() | {"spec": {"ports": [{"port": 80}]}})
        self.cluster.put(GATEWAY_CLASS.ref(CLASS).stub() | {"spec": {"controllerName": NAMES.controller_name}})
        self.ask()
        for name in self._first:
            self.add_gateway(name)
        self.watcher = Publisher(WATCHED, self.watched)
        self.start_installer()
        self.tasks += [asyncio.create_task(each) for each in (self.carry_messages(), self._play())]
        try:
            await self.rest()
            await self.until(lambda: len(self.proxies()) == len(self._first))
            await asyncio.sleep(3)
            self.applied.clear()
            await story(self)
        finally:
            await stop([*self.tasks, self.task])
            await asyncio.sleep(1)

    def tell(self, story):
        """Runs `story(world)` once istiod and the first Gateways serve."""
        with (
            contextlib.closing(VirtualLoop()) as loop,
            mock.patch.object(helm_runs, "Helm", lambda *_, **__: self.helm),
            mock.patch.object(envoy, "get_body", self._answer),
            mock.patch.object(answers, "get_body", self._answer),
            structlog.testing.capture_logs() as logs,
        ):
            loop.run(self._run(story))
        assert [each for each in logs if each["log_level"] == "error"] == [] and self.violations == []
        return self
