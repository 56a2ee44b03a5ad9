"""A cluster and Helm as pure data, with just the rules that the installer's promises rest on."""

import itertools
from dataclasses import replace

from gatewright.installer.decide.facts import Releases
from gatewright.installer.decide.helm.record import read_record
from gatewright.installer.decide.helm.repair import as_deployed
from gatewright.model.kinds import HELM_RECORD
from gatewright.model.objects import Ref, dig, finalizers_of, is_deleting, labels_of, merge, timestamp
from gatewright.model.release import Release
from gatewright.model.selectors import parse_selector

NOW = 1_800_000_000


class ClusterModel:
    def __init__(self, settings):
        self.settings = settings
        self.objects = {}
        self.history = []  # Helm's, oldest first
        self._by_payload, self._watches = {}, {}
        self._numbers = itertools.count(1)

    def put(self, body):
        ref, number = Ref.of(body), next(self._numbers)
        old = self.objects.get(ref, {})
        born = {"uid": f"uid-{number}", "creationTimestamp": timestamp(NOW + number), "generation": 0}
        kept = {key: dig(old, "metadata", key, default=value) for key, value in born.items()}
        kept["generation"] += body.get("spec") != old.get("spec")
        self.objects[ref] = new = merge(body, {"metadata": kept | {"resourceVersion": str(number)}})
        if is_deleting(new) and not finalizers_of(new):
            del self.objects[ref]

    def patch(self, ref, patch):
        """Does nothing where the API server would answer 404 or 409."""
        old, guards = self.objects.get(ref), patch.get("metadata", {})
        if old and all(guards.get(key) in (None, old["metadata"][key]) for key in ("uid", "resourceVersion")):
            self.put(merge(old, patch))

    def apply(self, body):
        if Ref.of(body) in self.objects:
            self.patch(Ref.of(body), body)
        else:
            self.put(body)

    def delete(self, ref, uid=None):
        self.patch(ref, {"metadata": {"deletionTimestamp": timestamp(NOW)} | ({"uid": uid} if uid else {})})

    def look(self, kind):
        """What that kind's watch shows."""
        if kind not in self._watches:
            bound = kind.bind(dict(self.settings))
            self._watches[kind] = bound, parse_selector(bound.label_selector)
        bound, selector = self._watches[kind]
        return {
            (ref.namespace, ref.name): bound.normalize(obj, ref.api_version)
            for ref, obj in self.objects.items()
            if ref.kind == kind.kind and bound.namespace in ("", ref.namespace) and selector.matches(labels_of(obj))
        }

    def roll_out(self):
        if istiod := self.objects.get(self.settings.istiod_ref):
            counts = dict.fromkeys(("replicas", "updatedReplicas", "readyReplicas", "availableReplicas"), 1)
            available = {"type": "Available", "status": "True", "lastTransitionTime": timestamp(NOW)}
            status = counts | {"observedGeneration": istiod["metadata"]["generation"], "conditions": [available]}
            if status != istiod.get("status"):
                self.put(istiod | {"status": status})

    # --- Helm

    def deploy(self, step, writes):
        """It dies after that many writes of objects, if there are as many."""
        revision = self.history[-1].revision + 1 if self.history else 1
        objects = self._render(step.version, step.values)
        facts = {"values": step.values, "objects": objects, "labels": step.labels, "deployed_at": NOW}
        self.history.append(Release(revision, "", "istiod", step.version, **facts))
        self.set_status(-1, "pending-upgrade")
        for obj in objects[:writes]:
            self.apply(obj)
        if writes > len(objects):
            for index in (index for index, each in enumerate(self.history) if each.status == "deployed"):
                self.set_status(index, "superseded")
            self.set_status(-1, "deployed")

    def uninstall(self, writes):
        self.set_status(-1, "uninstalling")
        objects = self.history[-1].objects
        for obj in objects[:writes]:
            self.delete(Ref.of(obj))
        while writes > len(objects) and self.history:
            self.delete(self._record_ref(self.history.pop()))

    def set_status(self, index, status):
        release = self.history[index] = replace(self.history[index], status=status, payload=str(next(self._numbers)))
        self._by_payload[release.payload] = release
        self.put(self._record_ref(release).stub(labels={"owner": "helm", "name": self.settings.release}))

    def releases(self):
        record = self.objects.get(self.settings.record_ref)
        good = self._by_payload.get(dig(record, "data", "release"))
        good = good and replace(good, labels=read_record(record).good_labels)
        last = self.history[-1] if self.history else None
        if not last or last.status == "uninstalling":
            return Releases(last=last, good=good)
        deployed = next((each for each in self.history if each.status == "deployed"), None)
        since = [each for each in reversed(self.history) if not deployed or each.revision > deployed.revision]
        return Releases(last, deployed, tuple(each for each in since if each.status == "failed"), good)

    def _record_ref(self, release):
        return HELM_RECORD.ref(f"record.v{release.revision}", self.settings.operand_namespace)

    def _render(self, version, values):
        names, labels = self.settings, {"app.kubernetes.io/instance": self.settings.release}
        pod = {"spec": {"containers": [{"name": "discovery", "image": f"pilot:{version}"}]}}
        mesh = Ref("v1", "ConfigMap", names.operand_namespace, "mesh").stub(labels=labels)
        objects = (
            mesh | {"data": {"classes": ",".join(sorted(values["gatewayClasses"]))}},
            names.istiod_ref.stub(labels=labels) | {"spec": {"template": pod}},
        )
        return tuple(as_deployed(obj, names, namespaced=True) for obj in objects)
