"""What tenants can and cannot make the real istiod do."""

import pytest

from gatewright.model.formats.selectors import selector_from_object
from gatewright.model.objects import merge
from gatewright.sandbox.actors import gateway_class
from tests.deployment.shell import until
from tests.rig import CONTROLLER_NAME, ISTIOD, NETWORK_POLICY, OPERAND_NAMESPACE, REVISION, ref, stays
from tests.rig.admission import INTERNAL, OVERREACHING, SCHEME, gateway, policies, refusal
from tests.traffic.site import NAMESPACE, manifest
from tests.traffic.stage import INSTALLATION

VALIDATOR = (
    "admissionregistration.k8s.io/v1",
    "ValidatingWebhookConfiguration",
    None,
    f"gatewright-{REVISION}-validator",
)


@pytest.fixture(scope="module", autouse=True)
def _installed_with_a_gateway_that_came_first(stage, build):
    stage.deploy(build())
    stage.api.create(gateway("first", annotations=INTERNAL))
    stage.make_class()
    stage.release.wait_ready()


def made_for(stage, name, api_version="v1", kind="Service", namespace=NAMESPACE):
    return stage.api.list(api_version, kind, namespace, labels=f"gateway.networking.k8s.io/gateway-name={name}")


def move_the_annotation(stage, name):
    """Returns the Service's annotations."""
    moved = {"metadata": {"annotations": {SCHEME: None}}, "spec": {"infrastructure": {"annotations": INTERNAL}}}
    stage.api.patch(*ref(gateway(name)), moved)
    return until("its Service", lambda: made_for(stage, name))[0]["metadata"]["annotations"]


def rule(name, table_size, **metadata):
    policy = {"loadBalancer": {"consistentHash": {"useSourceIp": True, "maglev": {"tableSize": table_size}}}}
    obj = manifest("networking.istio.io/v1", "DestinationRule", name, spec={"host": "backend", "trafficPolicy": policy})
    return merge(obj, {"metadata": metadata})


def test_a_gateway_that_came_before_istiod_gets_no_load_balancer_until_it_is_mended(stage):
    site = stage.site("plain")
    site.wait_serving()
    assert made_for(stage, "first") == []
    assert "apps/first is held back" in str(stage.api.get(*INSTALLATION)["status"])
    assert "spec.infrastructure.annotations" in refusal(stage.api, gateway("later", annotations=INTERNAL))
    assert INTERNAL.items() <= move_the_annotation(stage, "first").items()
    site.delete()


def test_gateways_that_came_before_their_class_get_nothing_that_they_may_not_have(stage):
    api = stage.api
    overlay = {"service": {"metadata": {"annotations": INTERNAL}}}
    api.patch(*INSTALLATION, {"spec": {"values": {"gatewayClasses": {"private": overlay}}}})
    until("the policy to know the overlay", lambda: "private" in str([each["spec"] for each in policies(api)]))
    stage.change()
    api.create(gateway("second", class_name="second", annotations=INTERNAL))
    api.create(gateway("private", class_name="private"))
    near = api.create(
        merge(gateway("near", OPERAND_NAMESPACE, "second"), OVERREACHING["gateway.istio.io/service-account"])
    )

    # With the installer away, istiod is sure to be first.
    scale = ["--namespace=gatewright-system", "scale", "deployment/gatewright-installer"]
    stage.node.kubectl(*scale, "--replicas=0")
    until("the installer to go", lambda: not any("installer" in p["metadata"]["name"] for p in api.list("v1", "Pod")))
    for name in ("second", "private"):
        api.create(gateway_class(name, CONTROLLER_NAME))
    until(
        "istiod to act", lambda: all(made_for(stage, name, "apps/v1", "Deployment") for name in ("second", "private"))
    )
    stays(lambda: not made_for(stage, "second"), 5)
    assert made_for(stage, "near", "apps/v1", "Deployment", OPERAND_NAMESPACE) == []

    stage.node.kubectl(*scale, "--replicas=1")
    [service] = until("the class's overlay to arrive", lambda: made_for(stage, "private"))
    assert INTERNAL.items() <= service["metadata"]["annotations"].items()
    assert made_for(stage, "second") == []
    assert INTERNAL.items() <= move_the_annotation(stage, "second").items()
    assert made_for(stage, "near", "apps/v1", "Deployment", OPERAND_NAMESPACE) == []
    api.delete(*ref(near))
    stage.node.kubectl("delete", "gateways", "--all", f"--namespace={NAMESPACE}")


def test_beside_istiod_a_plain_gateway_runs_and_one_that_chooses_its_pod_is_refused(stage):
    for what, asked in OVERREACHING.items():
        assert what.removesuffix(" (passed)") in refusal(stage.api, merge(gateway("a", OPERAND_NAMESPACE), asked))
    plain = stage.api.create(gateway("plain.example.com", OPERAND_NAMESPACE))
    until("its Service", lambda: made_for(stage, "plain.example.com", namespace=OPERAND_NAMESPACE))
    stage.api.delete(*ref(plain))
    assert [each["status"].get("typeChecking") for each in policies(stage.api)[:2]] == [{}, {}]


def test_the_network_policy_opens_what_proxies_the_api_server_and_prometheus_use(stage):
    site = stage.site("served")
    site.wait_serving()
    spec, [istiod] = stage.api.get(*NETWORK_POLICY)["spec"], stage.wait_istiod(1)
    assert selector_from_object(spec["podSelector"]).matches(istiod["metadata"]["labels"])
    variables = {each["name"]: each.get("value") for each in site.pods()[0]["spec"]["containers"][0]["env"]}
    assert variables["CA_ADDR"] in variables["PROXY_CONFIG"]
    targets = {
        each["port"]: each["targetPort"] for each in stage.api.get("v1", "Service", *ISTIOD[2:])["spec"]["ports"]
    }
    used = {
        targets[int(variables["CA_ADDR"].rpartition(":")[2])],
        targets[stage.api.get(*VALIDATOR)["webhooks"][0]["clientConfig"]["service"]["port"]],
        int(istiod["metadata"]["annotations"]["prometheus.io/port"]),
    }
    assert {each["port"] for allowed in spec["ingress"] for each in allowed["ports"]} == used
    site.delete()


def test_istiod_validates_what_it_obeys_and_its_outage_blocks_no_such_object(stage):
    api, another = stage.api, {"istio.io/rev": "another"}
    assert "prime" in until("a refusal", lambda: refusal(api, rule("bad", 1000)))
    assert refusal(api, rule("good", 1009)) == ""
    theirs = api.create(rule("theirs", 1000, labels=another))
    done = stage.node.kubectl(
        "label", f"--namespace={NAMESPACE}", "destinationrule/theirs", "istio.io/rev-", check=False
    )
    assert "prime" in done.stderr

    api.patch(*INSTALLATION, {"spec": {"suspend": True}})
    until("the suspension", lambda: "Suspended" in str(api.get(*INSTALLATION)["status"]))
    api.patch(*ISTIOD, {"spec": {"replicas": 0}})
    until("istiod to go", lambda: not stage.istiod_pods())
    unchecked = api.create(rule("unchecked", 1000, finalizers=["example.com/wait"]))
    api.patch(*ISTIOD, {"spec": {"replicas": 1}})
    api.patch(*INSTALLATION, {"spec": {"suspend": None}})
    until("a refusal", lambda: "prime" in refusal(api, rule("bad", 1000)))

    for each in (theirs, unchecked):
        api.delete(*ref(each))
    api.patch(*ref(unchecked), {"metadata": {"finalizers": None}})
    assert api.get(*ref(unchecked)) is None

    stage.node.kubectl("delete", "gatewayclasses", "--all", "--timeout=240s")
    assert (api.get(*VALIDATOR), api.get(*NETWORK_POLICY), policies(api)) == (None, None, [])
