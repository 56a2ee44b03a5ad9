"""Gatewright on the node, deployed by its own chart."""

import json

from gatewright.sandbox.services import clean_environment, gatewright_command
from tests.deployment.chart import CHART, NAMESPACE
from tests.deployment.shell import run, until
from tests.rig import ISTIOD, class_ref, find_condition

ACCOUNTS = f"system:serviceaccount:{NAMESPACE}:"
WRITES = ("create", "update", "patch", "delete", "deletecollection")
HUB = "localhost/istio"
PILOTS = [f"{HUB}/pilot:{version}" for version in ("1.30.3", "1.31.0")]


class Release:
    def __init__(self, node, image, nats_image, chart=CHART):
        self.node, self.api, self.chart = node, node.api, chart
        self.values = {
            "image": dict(zip(("repository", "tag"), image.split(":"), strict=True)),
            "nats": {"image": dict(zip(("repository", "tag"), nats_image.split(":"), strict=True))},
            # A busy machine can starve a lease holder for longer than the default term.
            "settings": {"hub": HUB, "lease_seconds": 15},
        }

    def helm(self, *arguments, **options):
        return self.node.helm("--namespace", NAMESPACE, *arguments, **options)

    def upgrade(self, *settings, **options):
        flags = ["--install", "--wait", "--timeout=7m", "--values=-", *(f"--set={item}" for item in settings)]
        return self.helm("upgrade", "gatewright", self.chart, *flags, stdin=json.dumps(self.values), **options)

    def deploy(self, *settings):
        """Returns the chart's notes."""
        notes = self.upgrade(*settings)
        until("old pods to go", lambda: not any("deletionTimestamp" in pod["metadata"] for pod in self.pods()))
        until("every pod to be ready", lambda: all(map(is_ready, self.pods())))
        return notes

    def gatewright(self, *arguments, **options):
        env = clean_environment() | {"KUBECONFIG": str(self.node.kubeconfig)}
        return run(*gatewright_command(), *arguments, env=env, **options)

    def history(self):
        """Oldest first."""
        done = until("the history", lambda: self.gatewright("history", "-o", "json", check=False).stdout)
        return [(item["time"], item["reason"], item["message"]) for item in reversed(json.loads(done)["items"])]

    def pods(self, component=" notin (test,hook)"):
        return self.api.list("v1", "Pod", NAMESPACE, labels=f"app.kubernetes.io/component{component}")

    def metrics(self, pod):
        return self.api.request("GET", f"/api/v1/namespaces/{NAMESPACE}/pods/{pod}:8080/proxy/metrics").decode()

    def calls(self, since=0):
        return [call for call in self.node.audit()[since:] if call["user"].get("username", "").startswith(ACCOUNTS)]

    def refused_calls(self):
        """While the account had its roles. An uninstall takes them from pods that are still stopping."""
        refused, removed = set(), set()
        for call in sorted(self.node.audit(), key=lambda call: call["requestReceivedTimestamp"]):
            user, about = call["user"].get("username", ""), call.get("objectRef", {})
            if user.startswith(ACCOUNTS):
                has_roles = not any(name.startswith(user.removeprefix(ACCOUNTS)) for *_, name in removed)
                if call["responseStatus"]["code"] == 403 and has_roles:
                    refused.add((user, call["verb"], call["requestURI"]))
            elif about.get("apiGroup") == "rbac.authorization.k8s.io" and call["verb"] in WRITES:
                role = about["resource"], about.get("namespace"), about.get("name", "")
                (removed.add if call["verb"] == "delete" else removed.discard)(role)
        return refused

    def secrets(self):
        return {
            secret["metadata"]["name"]: secret["data"]
            for secret in self.api.list("v1", "Secret", NAMESPACE, labels="app.kubernetes.io/component=nats")
        }

    def wait_ready(self):
        until(
            "ControllerReady",
            lambda: find_condition(self.api.get(*class_ref()), "ControllerReady").get("status") == "True",
        )

    def check_repairs(self):
        """The whole chain works: a watcher, the bus and the installer."""
        service = ("v1", "Service", ISTIOD.namespace, ISTIOD.name)
        deleted = self.api.get(*service)["metadata"]["uid"]
        self.api.delete(*service)
        until("a repair", lambda: (found := self.api.get(*service)) and found["metadata"]["uid"] != deleted)

    def istiod_pods(self):
        return {pod["metadata"]["uid"] for pod in self.api.list("v1", "Pod", ISTIOD.namespace) if is_ready(pod)}

    def show(self):
        """Prints the cluster as it is, for a failed test."""
        print(self.node.kubectl("get", "pods", "--all-namespaces"))
        print(self.node.kubectl("events", "--all-namespaces", "--types=Warning")[-5000:])
        print(self.node.kubectl("get", "gatewayclasses", "-o", "yaml"))
        flags = ["--selector=app.kubernetes.io/name=gatewright", "--prefix", "--tail=25"]
        print(self.node.kubectl("logs", "--namespace", NAMESPACE, *flags, check=False).stdout)


def is_write(call):
    return call["verb"] in WRITES and not call["requestURI"].endswith("reviews")


def is_ready(pod):
    return find_condition(pod, "Ready").get("status") == "True"
