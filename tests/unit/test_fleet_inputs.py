"""What the commands for many clusters make of names, labels, files and stored objects."""

import json
from base64 import b64encode

import pytest

from gatewright.cli.clients.site import Site, hide_values_of
from gatewright.cli.joining.credentials import kubeconfig_for, stored_cluster
from gatewright.cli.joining.guards import CLUSTER_ID_LABEL, check_name, check_secret
from gatewright.cli.joining.wishes import name_from, wish_for
from gatewright.cli.preview.hiding import Hider
from gatewright.cli.preview.installation_file import read_subject
from gatewright.cli.preview.what_if import WhatIf
from gatewright.cli.selection import Selection
from gatewright.fleet.enrolled import new_installation
from gatewright.kube.access import Access
from gatewright.model.api.membership import Membership
from gatewright.model.errors import GatewrightError
from gatewright.model.names import CLUSTER_ID_ANNOTATION
from gatewright.model.privacy.redact import OF_THE_CLUSTER, redact
from gatewright.model.registry.kinds import FLEET, INSTALLATION, SOURCE_SECRET
from gatewright.model.settings import Settings

PASSWORD = "wxq7Tzk3plm9"
TEMPLATE = {"version": "v1.30.1", "values": {"pilot": {"env": {"DB_PASS": PASSWORD}}}}


def installation(name, claim="", labels=None, **spec):
    stub = INSTALLATION.ref(name).stub(labels=labels or {}, annotations={CLUSTER_ID_ANNOTATION: claim} if claim else {})
    return stub | {"spec": {"kubeconfigSecretRef": {"name": name}} | spec}


def heir(**spec):
    return installation("a", inherited={"fleet": "shops", "revision": "0123abcd", "spec": TEMPLATE}, **spec)


@pytest.mark.parametrize(
    ("context", "name"),
    [
        ("edge.1", "edge.1"),
        ("arn:aws:eks:eu-west-1:123456789012:cluster/Shop_1", "shop-1"),
        ("gke_shop_europe-west1_edge", "gke-shop-europe-west1-edge"),
        ("kubernetes-admin@edge", "kubernetes-admin-edge"),
    ],
)
def test_a_context_gives_a_name(context, name):
    assert name_from(context) == name


@pytest.mark.parametrize(
    ("context", "name", "label", "route", "said"),
    [
        ("", "a", "a=b", {}, "is empty"),
        ("___", None, "a=b", {}, "Give --name"),
        ("a", "Edge", "a=b", {}, "cannot be a cluster's name"),
        ("a", None, "env", {}, "KEY=VALUE"),
        ("a", None, "env=a b", {}, "KEY=VALUE"),
        ("a", None, "a=b", {"server": "api.example:6443"}, "https URL"),
        ("a", None, "a=b", {"server": "https://me:pw@api.example"}, "https URL"),
        ("a", None, "a=b", {"proxy-url": "ftp://proxy.example"}, "socks5"),
    ],
)
def test_a_bad_wish_is_told_why(context, name, label, route, said):
    with pytest.raises(GatewrightError, match=said):
        wish_for(context, name, [label], None, route)


def test_a_file_that_was_saved_from_an_enrolled_cluster_brings_none_of_its_state():
    """A cluster that passed for enrolled would never have its token renewed."""
    saved = new_installation({"metadata": {"namespace": "clusters", "name": "a"}}, Membership([]))
    saved["metadata"]["annotations"] |= {CLUSTER_ID_ANNOTATION: "id", "example.com/owner": "shops"}
    wished = wish_for("b", "b", [], saved | {"spec": heir()["spec"]}, {}).installation
    assert wished["metadata"]["annotations"] == {"example.com/owner": "shops"}
    assert "inherited" not in wished["spec"]


def test_a_cluster_that_no_installer_has_reached_is_known_by_its_secret():
    check_name("a", "id", [installation("a")], {"a"})
    with pytest.raises(GatewrightError, match="there already, as a"):
        check_name("b", "id", [installation("a")], {"a"})


def test_only_this_clusters_own_secret_is_overwritten():
    ref = SOURCE_SECRET.ref("a", "secrets")
    check_secret(installation("a", "id"), "id", [], ref.stub())
    check_secret(installation("a"), "id", [], ref.stub(labels={CLUSTER_ID_LABEL: "id"}))
    for secret in (ref.stub(), ref.stub(labels={CLUSTER_ID_LABEL: "other"})):
        with pytest.raises(GatewrightError, match="not known to be this cluster's"):
            check_secret(installation("a"), "id", [], secret)
    with pytest.raises(GatewrightError, match="the kubeconfig of cluster b"):
        check_secret(installation("a"), "id", [installation("b", kubeconfigSecretRef={"name": "a"})], None)


def test_a_kubeconfig_has_nothing_of_the_admins_and_keeps_an_earlier_address():
    admin = Access(
        "https://out.example", b"ca", proxy="http://me:pw@proxy.example", key=b"key", token="root", impersonate="boss"
    )
    first = kubeconfig_for(admin, "one", {}, {"server": "https://in.example"})
    assert first["users"][0]["user"] == {"token": "one"}
    assert first["clusters"][0]["cluster"] == {"server": "https://in.example", "certificate-authority-data": "Y2E="}
    before = stored_cluster({"data": {"k": b64encode(json.dumps(first).encode()).decode()}}, "k")
    assert kubeconfig_for(admin, "two", before, {})["clusters"] == first["clusters"]
    assert stored_cluster({"data": {"k": b64encode(b"[not: a kubeconfig").decode()}}, "k") == {}


def test_a_fleet_has_what_no_older_one_selects_in_the_order_of_its_waves():
    def fleet(name, created, **spec):
        return FLEET.ref(name).stub(creationTimestamp=created) | {"spec": {"selector": {}} | spec}

    waves = [{"name": "early", "selector": {"matchLabels": {"env": "dev"}}}]
    fleets = [fleet("new", "2", waves=waves), fleet("old", "1", selector={"matchLabels": {"env": "old"}})]
    everyone = [installation(name, labels={"env": env}) for name, env in zip("abc", ("x", "old", "dev"), strict=True)]
    chosen = Selection(fleet="new").among(everyone, fleets)
    assert [(each.name, each.wave) for each in chosen] == [("c", "early"), ("a", "rest")]
    assert [each.name for each in Selection("env!=dev", "new").among(everyone, fleets)] == ["a"]
    with pytest.raises(GatewrightError, match="bad label selector"):
        Selection("env in dev")


def test_a_what_if_goes_into_the_template_and_the_installations_own_field_wins():
    asked = WhatIf(version="v1.30.3", fleet="shops", template={"replicas": 2})
    spec = asked.applied_to(heir(), "a", Settings())["spec"]
    assert (spec["version"], spec["replicas"], "values" in spec) == ("v1.30.3", 2, False)
    assert asked.applied_to(heir(version="v1.29.6"), "a", Settings())["spec"]["version"] == "v1.29.6"


def test_a_file_is_about_its_installation_unless_a_fleet_is_named(tmp_path):
    path, fleet = tmp_path / "all.yaml", FLEET.ref("shops").stub() | {"spec": {"selector": {}, "template": TEMPLATE}}
    path.write_text(json.dumps({"items": [fleet, heir()]}))
    assert read_subject(str(path), None, None)["spec"] == heir()["spec"]
    assert read_subject(str(path), None, "shops")["spec"] == fleet["spec"]
    path.write_text(json.dumps(fleet | {"spec": {"selector": {}, "template": {"verison": "v1.30.1"}}}))
    with pytest.raises(GatewrightError, match=r"template\.verison is not a field of a Fleet\. Did you mean version"):
        read_subject(str(path), None, None)


def test_inherited_values_are_as_private_as_an_installations_own():
    hidden = json.dumps(Hider(Settings()).tree(heir()))
    assert PASSWORD not in hidden and "0123abcd" not in hidden and "v1.30.1" in hidden
    hide_values_of(Site("a", None, None, Settings(), Settings(), None, Settings().names), [heir()])
    try:
        assert redact(f"refused {PASSWORD}") == "refused ***"
    finally:
        OF_THE_CLUSTER.set(None)
