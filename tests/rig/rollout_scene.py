"""Two Gateways on a played node, and an admin who changes the Installation."""

import pytest

from tests.rig import rollouts, wait_for
from tests.rig.gateways import APPS, LOCAL, installation, judge_route, make_gateway
from tests.rig.played_node import played_node

LOUDER = {"global": {"proxy": {"logLevel": "info"}}}
MINUTES = 180


class Scene:
    """`cluster` has the Gateways, and `home` the Installation."""

    def __init__(self, cluster, home, mesh, name=LOCAL.name, **spec):
        self.cluster, self.home, self.mesh, self._spec = cluster, home, mesh, spec
        self.at = LOCAL._replace(name=name)

    def serve(self):
        self.ask()
        self.cluster.make_class()
        for name in "ab":
            make_gateway(self.cluster, name)
            judge_route(self.cluster, f"{name}.example.com", name)
        metadata = {"name": "backend", "namespace": APPS}
        self.cluster.apply(
            {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"ports": [{"port": 80}]}}
        )
        wait_for(lambda: len(self.proxies()) == 2, timeout=MINUTES)
        self.outcome("Ready")
        return self

    def spec(self, values=None, **rollout):
        return self._spec | {"rollout": {"soak": "1s"} | rollout} | ({"values": values} if values else {})

    def ask(self, values=None, **rollout):
        self.generation = self.home.apply(installation(self.at.name, **self.spec(values, **rollout)))["metadata"][
            "generation"
        ]

    def outcome(self, reason, progressing="False"):
        def reached():
            ready = self.home.condition("Ready", self.at)
            current = (ready.get("reason"), ready.get("observedGeneration")) == (reason, self.generation)
            return current and self.home.condition("Progressing", self.at)["status"] == progressing and ready["message"]

        return wait_for(
            reached,
            reason,
            timeout=MINUTES,
            explain=lambda: (self.home.condition("Ready", self.at), rollouts.state(self.cluster)),
        )

    def reach(self, phase):
        wait_for(
            lambda: rollouts.state(self.cluster)["phase"] == phase,
            timeout=MINUTES,
            explain=lambda: rollouts.state(self.cluster),
        )

    def proxies(self):
        pods = self.cluster.list("v1", "Pod", APPS, labels=f"!{rollouts.REHEARSAL}")
        return {
            pod["metadata"]["uid"]: pod["spec"]["containers"][0]["args"][-1]
            for pod in pods
            if pod["status"]["phase"] == "Running"
        }

    def rollout(self, *arguments, code=0):
        done = self.mesh.run("rollout", *arguments, "--cluster", self.at.name, timeout=MINUTES)
        assert done.returncode == code, done
        return done.stdout + done.stderr


@pytest.fixture
def scene(cluster, mesh):
    cluster.install_crds("installation")
    with played_node(cluster):
        made = Scene(cluster, cluster, mesh)
        made.process = mesh.serve(lease_seconds=5)
        yield made.serve()
