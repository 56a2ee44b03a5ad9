"""Clusters that enrol themselves, and credentials that last. The fleet service runs under the chart's roles."""

import base64
import json
import time

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils

from gatewright.fleet import lifetimes
from gatewright.model.names import Names
from gatewright.model.registry.accounts import HOSTED_ACCOUNT, hosted_account
from gatewright.sandbox.crds import install_crds, stand_in
from tests.rig import ISTIOD, ApiError, fleets, tls, wait_for
from tests.rig.fleets import SECRETS, SHOPS, apply_fleet, image_tag, named, roll_istiod_out, wait_fleet
from tests.rig.mesh import CORE
from tests.rig.release import MESH_CONFIG, settle

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

CLUSTER = ("cluster.x-k8s.io/v1beta2", "Cluster")


def announce(home, name, labels, namespace="clusters"):
    metadata = {"name": name, "namespace": namespace, "labels": labels}
    home.apply({"apiVersion": CLUSTER[0], "kind": CLUSTER[1], "metadata": metadata})


def give_kubeconfig(home, name, text):
    fleets.secret(home, f"{name}-kubeconfig", "clusters", {"cluster.x-k8s.io/cluster-name": name}, value=text)


def stored(home, name, key="kubeconfig"):
    return json.loads(base64.b64decode(home.get("v1", "Secret", SECRETS, name)["data"][key]))["users"][0]["user"]


def test_a_cluster_api_cluster_enrols_with_its_labels_and_outlives_its_source(cluster, new_cluster, mesh):
    edge = new_cluster()
    edge.make_class()
    cluster.make_namespace("clusters")
    service = mesh.serve("fleet", **fleets.grant_as_the_chart(cluster))
    mesh.serve_each(CORE, secrets_namespace=SECRETS)
    enrol = [{"clusterAPI": {"namespace": "clusters", "selector": {"matchLabels": {"team": "shop"}}}}]
    apply_fleet(cluster, enrol=enrol, selector={"matchLabels": {"team": "shop"}}, template={"version": "v1.30.1"})
    install_crds(cluster, [stand_in("cluster.x-k8s.io", ["v1beta2"], "clusters", "Cluster", True)])
    cluster.wait_condition("Enrolled", "False", "SourceUnreadable", of=SHOPS, message="rbac.enrolNamespaces")

    fleets.grant_as_the_chart(cluster, rbac={"enrolNamespaces": ["clusters"]})
    announce(cluster, "edge", {"team": "shop", "env": "dev", "zone": "a", "app.kubernetes.io/instance": "argo"})
    announce(cluster, "unselected", {"team": "bank"})
    cluster.wait_condition("Enrolled", "False", "WaitingForKubeconfig", of=SHOPS, message="edge-kubeconfig")
    for name in ("edge", "unselected"):
        give_kubeconfig(cluster, name, edge.kubeconfig("all").read_text())
    wait_fleet(cluster, "UpToDate", lambda: roll_istiod_out(edge))
    cluster.wait_condition("Enrolled", of=SHOPS)
    [made] = cluster.list(fleets.API, "Installation")
    assert made["metadata"]["labels"] == {"team": "shop", "env": "dev", "zone": "a"}
    assert (image_tag(edge), edge.helm_revisions()) == ("1.30.1", [(1, "deployed")])

    cluster.patch(*named("edge"), {"metadata": {"labels": {"env": "pinned", "own": "yes"}}})
    announce(cluster, "edge", {"team": "shop", "env": "prod", "tier": "gold"})
    labels = {"team": "shop", "env": "pinned", "own": "yes", "tier": "gold"}
    wait_for(lambda: cluster.get(*named("edge"))["metadata"]["labels"] == labels)
    give_kubeconfig(cluster, "edge", edge.kubeconfig("other").read_text())
    wait_for(lambda: stored(cluster, "enrolled-edge", "value")["token"] == edge.plane.tokens["other"])

    fleets.host(cluster, "taken", "not a kubeconfig")
    announce(cluster, "taken", {"team": "shop"})
    give_kubeconfig(cluster, "taken", edge.kubeconfig("all").read_text())
    cluster.wait_condition("Enrolled", "False", "NameTaken", of=SHOPS, message="clusters/taken")
    assert cluster.get(*named("taken"))["spec"] == {"kubeconfigSecretRef": {"name": "taken"}}

    for name in ("taken", "edge"):
        cluster.delete(*CLUSTER, "clusters", name)
        cluster.delete("v1", "Secret", "clusters", f"{name}-kubeconfig")
    cluster.wait_condition("Enrolled", "False", "SourceGone", of=SHOPS, message="edge")
    cluster.delete(*SHOPS)
    service.restart()
    settle(cluster)
    edge.delete(*MESH_CONFIG)
    edge.wait_exists(*MESH_CONFIG)
    assert edge.get(*ISTIOD) and edge.helm_revisions() == [(1, "deployed")]

    cluster.delete(*named("edge"))
    cluster.wait_gone("v1", "Secret", SECRETS, "enrolled-edge")
    assert edge.get(*ISTIOD) is None


def short_token(cluster, seconds):
    """As the API server signs one. It would not itself give one of under ten minutes."""

    def encoded(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    header, claims, _ = cluster.service_account_token(*HOSTED_ACCOUNT[2:]).split(".")
    claims = json.loads(base64.urlsafe_b64decode(claims + "==")) | {"exp": int(time.time()) + seconds}
    signed = header.encode() + b"." + encoded(json.dumps(claims).encode())
    key = serialization.load_pem_private_key((cluster.plane.folder / "accounts.key").read_bytes(), None)
    numbers = utils.decode_dss_signature(key.sign(signed, ec.ECDSA(hashes.SHA256())))
    return (signed + b"." + encoded(b"".join(each.to_bytes(32) for each in numbers))).decode()


def test_an_expiring_token_is_renewed_or_named_and_so_is_a_certificate(cluster, new_cluster, mesh, tmp_path):
    edge = new_cluster()
    edge.make_class()
    account = hosted_account(Names())
    [renewing] = (each for each in account if each["kind"] == "Role" and each["metadata"]["namespace"] == "kube-system")
    for each in (each for each in account if each is not renewing):
        edge.apply(each)
    service = mesh.serve("fleet", **fleets.grant_as_the_chart(cluster))
    mesh.serve_each(CORE, secrets_namespace=SECRETS)

    def kubeconfig(**credentials):
        return edge.kubeconfig("all", credentials=credentials).read_text()

    first = short_token(edge, 240)
    fleets.host(cluster, "edge", kubeconfig(token=first))
    cluster.wait_condition(
        "CredentialsValid", "False", "RenewalFailed", of=named("edge"), message="serviceaccounts/token"
    )
    assert service.metric("gatewright_credentials_expiring", cluster="edge") == 1
    edge.apply(renewing)
    renewed = wait_for(lambda: (token := stored(cluster, "edge")["token"]) != first and token)
    assert lifetimes.of_token(renewed).end > time.time() + 80_000
    wait_for(lambda: not cluster.condition("CredentialsValid", named("edge")))
    edge.mark_istiod_available()
    cluster.wait_condition("Ready", of=named("edge"))
    settle(edge)
    edge.delete(*MESH_CONFIG)
    edge.wait_exists(*MESH_CONFIG)
    assert first not in service.output() and renewed not in service.output()

    ended = short_token(edge, 1)
    wait_for(lambda: time.time() > lifetimes.of_token(ended).end)
    fleets.secret(cluster, "edge", kubeconfig=kubeconfig(token=ended))
    cluster.wait_condition("CredentialsValid", "False", "Expired", of=named("edge"), message="gatewright cluster add")

    tls.issue(tmp_path, "client", None, "extendedKeyUsage=clientAuth")
    life = lifetimes.of_certificate((tmp_path / "client.crt").read_bytes())
    assert round((life.end - life.warn_at) / 86400) == 10
    pair = {f"client-{what}-data": tmp_path / f"client.{end}" for what, end in (("certificate", "crt"), ("key", "key"))}
    pair = {key: base64.b64encode(path.read_bytes()).decode() for key, path in pair.items()}
    fleets.secret(cluster, "edge", kubeconfig=kubeconfig(token=edge.plane.tokens["all"], **pair))
    wait_for(lambda: service.metric("gatewright_credentials_end_seconds", cluster="edge") == life.end)
    wait_for(lambda: not cluster.condition("CredentialsValid", named("edge")))

    # The installer never admits a duplicate, so its token is not renewed, and ends with no change to tell of it.
    fleets.host(cluster, "twin", kubeconfig(token=short_token(edge, 8)))
    cluster.wait_condition("CredentialsValid", "False", "Expired", of=named("twin"))
    cluster.delete(*named("twin"))
    wait_for(lambda: not service.metric("gatewright_credentials_expiring", cluster="twin"))


def test_a_renewed_token_is_still_revoked_with_the_secret_that_it_was_bound_to(cluster):
    cluster.apply(HOSTED_ACCOUNT.stub())
    fleets.secret(cluster, "anchor", "kube-system")
    path = cluster.path(*HOSTED_ACCOUNT) + "/token"
    request = {"spec": {"boundObjectRef": {"apiVersion": "v1", "kind": "Secret", "name": "anchor"}}}
    for _ in range(2):
        token = json.loads(cluster.request("POST", path, request))["status"]["token"]
        request = lifetimes.of_token(token).request
    cluster.delete("v1", "Secret", "kube-system", "anchor")
    with pytest.raises(ApiError, match="anchor"):
        cluster.request("POST", path, request)
