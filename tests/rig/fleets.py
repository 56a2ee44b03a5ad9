"""A management cluster with hosted ones, and the fleet service under the roles that the chart gives it."""

from tests.deployment.chart import NAMESPACE, render
from tests.rig import ISTIOD, Ref, wait_for

API = "gatewright.dev/v1alpha1"
SECRETS = "gatewright-secrets"
SHOPS = Ref(API, "Fleet", None, "shops")


def named(name):
    return Ref(API, "Installation", None, name)


def grant_as_the_chart(home, **values):
    """Returns the options with which a fleet service runs under those roles."""
    home.install_crds("installation")
    home.make_namespace(NAMESPACE)
    for obj in render(values):
        is_account = obj["kind"] == "ServiceAccount" or obj["apiVersion"].startswith("rbac.")
        if obj["kind"] == "Namespace" or (is_account and obj["metadata"]["name"].endswith(("-fleet", "-enrol"))):
            home.apply(obj)
    token = home.service_account_token(NAMESPACE, "gatewright-fleet")
    return {"env": {"KUBECONFIG": home.kubeconfig("fleet", credentials={"token": token})}, "secrets_namespace": SECRETS}


def secret(home, name, namespace=SECRETS, labels=None, **data):
    metadata = {"name": name, "namespace": namespace, "labels": labels or {}}
    return home.apply({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data})


def host(home, name, kubeconfig, labels=None, **spec):
    secret(home, name, kubeconfig=kubeconfig)
    metadata, spec = {"name": name, "labels": labels or {}}, spec | {"kubeconfigSecretRef": {"name": name}}
    home.create({"apiVersion": API, "kind": "Installation", "metadata": metadata, "spec": spec})


def apply_fleet(home, name=SHOPS.name, **spec):
    return home.apply({"apiVersion": API, "kind": "Fleet", "metadata": {"name": name}, "spec": {"selector": {}} | spec})


def wait_fleet(home, reason, meanwhile=lambda: None, timeout=180):
    """Its status, once that is about its present spec and has this reason."""

    def reached():
        meanwhile()
        fleet = home.get(*SHOPS)
        ready = next((each for each in fleet["status"].get("conditions", []) if each["type"] == "Ready"), {})
        is_current = ready.get("observedGeneration") == fleet["metadata"]["generation"]
        return is_current and ready["reason"] == reason and fleet["status"]

    return wait_for(reached, f"the Fleet to be {reason}", timeout=timeout, explain=lambda: home.get(*SHOPS)["status"])


def image_tag(cluster):
    deployment = cluster.get(*ISTIOD)
    return deployment and deployment["spec"]["template"]["spec"]["containers"][0]["image"].rpartition(":")[2]


def roll_istiod_out(*clusters):
    """As the Deployment controller would."""
    for cluster in clusters:
        found = cluster.get(*ISTIOD)
        if found and found["status"].get("observedGeneration") != found["metadata"]["generation"]:
            cluster.mark_istiod_available()
