"""Fleets and Installations in memory. The statuses are those that tests/integration/test_waves.py sees."""

from gatewright.fleet.plan import Facts, plan
from gatewright.model.api.fleet import ABORTED_ANNOTATION, APPROVED_ANNOTATION
from gatewright.model.api.membership import Membership
from gatewright.model.names import RESUME_ANNOTATION
from gatewright.model.objects import dig, timestamp
from gatewright.model.registry.kinds import FLEET, INSTALLATION

BAD = "v1.30.2"  # every cluster refuses it


def wave(name, **more):
    return {"name": name, "selector": {"matchLabels": {"env": name}}, **more}


class World:
    def __init__(self, *clusters, **spec):
        """A cluster's name begins with that of its wave."""
        self.now, self.store = 1_800_000_000.0, ["v1.29.6", "v1.30.1"]
        self.fleets, self.clusters, self.said, self.given = {}, {}, {}, []
        for name in clusters:
            self.join(name)
        self.fleet = self.add_fleet("shops", **spec)

    def add_fleet(self, name, **spec):
        self.now += 1
        fleet = FLEET.ref(name).stub(annotations={}, uid=name, creationTimestamp=timestamp(self.now))
        self.fleets[name] = fleet | {"spec": {"selector": {}, "template": {"version": "v1.30.1"}} | spec}
        return self.fleets[name]

    def join(self, name, version="v1.29.6"):
        labels = {"env": name.partition("-")[0]}
        self.clusters[name] = INSTALLATION.ref(name).stub(labels=labels, generation=1) | {"spec": {}}
        if version:
            self.report(name, "Ready", version=version)

    def ask(self, version):
        self.fleet["spec"]["template"] = {"version": version}

    def approve(self, name):
        self.fleet["metadata"]["annotations"][APPROVED_ANNOTATION] = f"{self.fleet['status']['rollout']['id']}/{name}"

    def abort(self):
        self.fleet["metadata"]["annotations"][ABORTED_ANNOTATION] = self.fleet["status"]["rollout"]["id"]

    def retry(self):
        self.fleet["metadata"]["annotations"] = {RESUME_ANNOTATION: str(self.now)}

    def version(self, name):
        return dig(self.clusters[name], "spec", "inherited", "spec", "version")

    def report(self, name, reason, *, version=None, gateways="AllGatewaysReady"):
        cluster = self.clusters[name]
        said = {
            "Ready": (True, "Ready") if reason in ("Ready", "Applying") else (False, reason),
            "Applied": ("Unknown", "Applying") if reason in ("Applying", "Rehearsing") else (True, ""),
            "ReadyToApply": (reason != "ClusterUnreachable", ""),
            "Progressing": (reason == "Rehearsing", reason if reason == "Rehearsing" else "InstallationUpToDate"),
            "GatewaysReady": (gateways == "AllGatewaysReady", gateways),
        } | ({"Stalled": (True, reason)} if reason == "UpgradeHeld" else {})
        generation = cluster["metadata"]["generation"]
        conditions = [
            {"type": type_, "status": str(holds), "reason": why, "observedGeneration": generation}
            for type_, (holds, why) in said.items()
        ]
        version = version or dig(cluster, "status", "version")
        cluster["status"] = {"conditions": conditions, "mode": "Helm", "version": version}

    def finish(self, name):
        version = self.version(name)
        self.report(name, "UpgradeHeld") if version == BAD else self.report(name, "Ready", version=version)

    def step(self):
        """One pass of the service, which keeps nothing between two. Returns the clusters that got a template."""
        membership, given = Membership(self.fleets.values()), []
        for name, fleet in self.fleets.items():
            seen = {n: INSTALLATION.normalize(each, each["apiVersion"]) for n, each in self.clusters.items()}
            decided = plan(Facts(fleet, membership, seen, self.store, self.now))
            fleet["status"] = decided.status.as_json()
            self.said[name] = {each.type: each for each in decided.conditions}
            for each in decided.handovers:
                self.clusters[each.cluster]["spec"]["inherited"] = each.inherited.as_json()
                self.clusters[each.cluster]["metadata"]["generation"] += 1
                given.append(each.cluster)
        self.given += given
        return given

    def run(self):
        """Until it rests, with every cluster doing what it is given. Returns them in their batches."""
        batches = []
        while given := self.step():
            batches.append(given)
            for name in given:
                self.finish(name)
        return batches

    @property
    def reason(self):
        return self.said["shops"]["Ready"].reason

    def picture(self):
        waves = (
            f"{each['name']}: {each['state']}, {each['updated']} of {each['total']}, {each['failed']} failed"
            + (f"; waits for {each['waitingFor']}" if "waitingFor" in each else "")
            for each in self.fleet["status"]["waves"]
        )
        return {self.reason: self.said["shops"]["Ready"].message.strip(), "waves": list(waves)}
