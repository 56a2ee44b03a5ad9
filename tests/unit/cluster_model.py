"""An API server and Helm as data in memory, with just the rules that the installer's promises rest on."""

import asyncio
import itertools
import time
from types import SimpleNamespace

import orjson

from gatewright.helm.runner import HelmError
from gatewright.installer.charts import ChartSummary
from gatewright.installer.control_plane.helm.repair import as_deployed
from gatewright.kube.client import Kube
from gatewright.kube.errors import Conflict, NotFound
from gatewright.model.formats.selectors import parse_selector
from gatewright.model.istio.release import decode_release, pack_record, status_patch
from gatewright.model.objects import Ref, dig, finalizers_of, is_deleting, labels_of, merge, timestamp
from gatewright.model.registry.kinds import HELM_RECORD

VERSIONS = ("v1.29.6", "v1.30.1", "v1.30.3")
REQUEST_SECONDS = 0.01


def merge_patch(obj, patch):
    if not isinstance(patch, dict):
        return patch
    merged = (obj if isinstance(obj, dict) else {}) | {
        key: merge_patch(dig(obj, key), new) for key, new in patch.items()
    }
    return {key: value for key, value in merged.items() if value is not None}


class ClusterModel:
    """`on_change(ref, old, new)` hears of every write."""

    def __init__(self, on_change):
        self.objects, self._on_change, self._numbers = {}, on_change, itertools.count(1)

    def put(self, body):
        ref, number = Ref.of(body), next(self._numbers)
        old = self.objects.get(ref, {})
        born = {"uid": f"uid-{number}", "creationTimestamp": timestamp(time.time()), "generation": 0}
        kept = {key: dig(old, "metadata", key, default=value) for key, value in born.items()}
        kept["generation"] += body.get("spec") != old.get("spec")
        self.objects[ref] = new = merge(body, {"metadata": kept | {"resourceVersion": str(number)}})
        if is_deleting(new) and not finalizers_of(new):
            del self.objects[ref]
        self._on_change(ref, old or None, self.objects.get(ref))
        return new

    def check(self, ref, body):
        if ref not in self.objects:
            raise NotFound(404, f"{ref} not found")
        stored = self.objects[ref]["metadata"]
        if any(dig(body, "metadata", key) not in (None, stored[key]) for key in ("uid", "resourceVersion")):
            raise Conflict(409, f"{ref} has changed")

    def patch(self, ref, changes):
        self.check(ref, changes)
        return self.put(merge_patch(self.objects[ref], changes))

    def apply(self, body):
        return self.patch(Ref.of(body), body) if Ref.of(body) in self.objects else self.put(body)

    def delete(self, ref, uid=None):
        if ref in self.objects:
            self.patch(ref, {"metadata": {"deletionTimestamp": timestamp(time.time())} | ({"uid": uid} if uid else {})})

    def list(self, of, labels=""):
        selector = parse_selector(labels)
        return [
            obj
            for ref, obj in self.objects.items()
            if ref.kind == of.kind and of.namespace in ("", ref.namespace) and of.name in ("", ref.name)
            if selector.matches(labels_of(obj))
        ]


class ModelKube(Kube):
    """Each request takes a moment, in which other things happen."""

    def __init__(self, cluster):
        super().__init__(None, "gatewright-installer")
        self._cluster, self.writes = cluster, []
        self.transport = SimpleNamespace(access=lambda **_: asyncio.sleep(0, SimpleNamespace(as_kubeconfig=dict)))

    async def path(self, ref, subresource=""):
        return ref

    async def read(self, path, **_):
        await asyncio.sleep(REQUEST_SECONDS)
        if path == "/version":
            return {"gitVersion": "v1.34.0"}
        self._cluster.check(path, {})
        return self._cluster.objects[path]

    async def pages(self, of, *, labels="", **_):
        await asyncio.sleep(REQUEST_SECONDS)
        yield self._cluster.list(of, labels), ""

    async def dry_run(self, *_):
        await asyncio.sleep(REQUEST_SECONDS)

    async def _write(self, ref, act):
        self._before_write()
        self.writes.append(ref)
        result = act()
        await asyncio.sleep(REQUEST_SECONDS)
        return result

    async def create(self, obj, **_):
        if Ref.of(obj) in self._cluster.objects:
            raise Conflict(409, "it exists")
        return await self._write(Ref.of(obj), lambda: self._cluster.put(obj))

    async def replace(self, obj, **_):
        self._cluster.check(Ref.of(obj), obj)
        return await self._write(Ref.of(obj), lambda: self._cluster.put(obj))

    async def apply(self, obj, **_):
        return await self._write(Ref.of(obj), lambda: self._cluster.apply(obj))

    async def patch(self, ref, changes, **_):
        return await self._write(ref, lambda: self._cluster.patch(ref, changes))

    async def delete(self, ref, *, uid, **_):
        await self._write(ref, lambda: self._cluster.delete(ref, uid))


class ModelCharts:
    store = SimpleNamespace(versions=lambda: VERSIONS, chart=lambda version: SimpleNamespace(version=version))

    async def summary(self, version):
        return ChartSummary(version)


class ModelHelm:
    """It writes what the real one does, in the same order, with its records in the real format."""

    def __init__(self, cluster, names, on_start):
        self._cluster, self._names, self._on_start = cluster, names, on_start

    def releases(self):
        records = self._cluster.list(HELM_RECORD.ref(), "owner=helm")
        return sorted(map(decode_release, records), key=lambda release: release.helm_revision)

    async def deploy(self, chart, values, *, previous, labels, pins):
        self._on_start("deploy", chart.version, values)
        await asyncio.sleep(0.2)
        before = self.releases()
        if bool(before) != bool(previous) or (before and before[-1].is_half_done):
            raise HelmError("another operation is in progress")
        objects, number = self._render(chart.version, values), before[-1].helm_revision + 1 if before else 1
        record = {
            "version": number,
            "info": {"status": "pending-upgrade", "last_deployed": timestamp(time.time())},
            "chart": {"metadata": {"name": "istiod", "version": chart.version}},
            "config": values,
            "manifest": "\n---\n".join(orjson.dumps(obj).decode() for obj in objects),
            "apply_method": "ssa",
        }
        marks = labels | {
            "owner": "helm",
            "name": self._names.release,
            "version": str(number),
            "status": "pending-upgrade",
        }
        self._cluster.put(self._record(number).stub(labels=marks) | {"data": {"release": pack_record(record)}})
        for obj in objects:
            await asyncio.sleep(0.2)
            self._cluster.apply(as_deployed(obj, self._names, namespaced=True))
        for release in self.releases():
            if release.status == "deployed" or release.helm_revision == number:
                await self._set_status(release, "deployed" if release.helm_revision == number else "superseded")

    async def render(self, chart, values, **_):
        await asyncio.sleep(0.1)
        return self._render(chart.version, values)

    async def uninstall(self):
        self._on_start("uninstall", "", {})
        for last in self.releases()[-1:]:
            await self._set_status(last, "uninstalling")
            for ref in [*last.by_ref, *(self._record(each.helm_revision) for each in self.releases())]:
                await asyncio.sleep(0.2)
                self._cluster.delete(ref)

    async def _set_status(self, release, status):
        await asyncio.sleep(0.1)
        if (ref := self._record(release.helm_revision)) in self._cluster.objects:
            self._cluster.patch(ref, status_patch(release, status, ""))

    def _record(self, number):
        return HELM_RECORD.ref(f"sh.helm.release.v1.{self._names.release}.v{number}", self._names.operand_namespace)

    def _render(self, version, values):
        names, labels = self._names, {"app.kubernetes.io/instance": self._names.release}
        pod = {"spec": {"containers": [{"name": "discovery", "image": version}]}}
        mesh = Ref("v1", "ConfigMap", names.operand_namespace, "mesh").stub(labels=labels)
        return [
            mesh | {"data": {"classes": ",".join(sorted(values["gatewayClasses"]))}},
            names.istiod_ref.stub(labels=labels | {"app": "istiod"}) | {"spec": {"template": pod}},
        ]
