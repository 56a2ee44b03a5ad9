"""The Installation object on the cluster that Gatewright runs on. The tests share one install, in order."""

import base64

import pytest

from gatewright.model.formats import yamltext
from tests.rig import GATEWAY_API, ISTIOD, NETWORK_POLICY, OPERAND_NAMESPACE, ApiError, Ref, class_ref, wait_for
from tests.rig.release import MESH_CONFIG, OVERRIDE, helm_values, install, istiod_image, release_objects, settle

API = "gatewright.dev/v1alpha1"
LOCAL = Ref(API, "Installation", None, "kubernetes")
SECRETS = "gatewright-system"
AUTOSCALER = ("autoscaling/v2", "HorizontalPodAutoscaler", *ISTIOD[2:])
BUDGET = ("policy/v1", "PodDisruptionBudget", *ISTIOD[2:])
RESOURCES = "/spec/template/spec/containers/0/resources"


@pytest.fixture(scope="module")
def cluster(module_cluster, module_mesh):
    install(module_cluster, module_mesh, istio_version="v1.30.1")
    module_cluster.install_crds("installation")  # while it runs
    return module_cluster


def installation(name, spec):
    return {"apiVersion": API, "kind": "Installation", "metadata": {"name": name}, "spec": spec}


def configure(cluster, **spec):
    """Sets the whole spec, and waits until the status is about it and nothing is left to write."""
    generation = cluster.apply(installation("kubernetes", spec))["metadata"]["generation"]
    wait_for(lambda: cluster.get(*LOCAL).get("status", {}).get("observedGeneration") == generation)
    wait_for(lambda: cluster.condition("Applied", of=LOCAL)["reason"] != "Applying")


def pod(cluster):
    return cluster.get(*ISTIOD)["spec"]["template"]["spec"]


@pytest.mark.parametrize(
    ("spec", "complaint"),
    [
        ({"mode": "helm3"}, "spec.mode"),
        ({"version": "latest"}, "spec.version.*such as v1.30.3"),
        ({"version": "1.30"}, "or an alias such as v1.30-latest"),
        ({"deletionPolicy": "orphan"}, "Orphan"),
        ({"replicas": "many"}, "must be Auto or a number"),
        ({"replicas": 0}, "must be Auto or a number"),
        ({"drainTimeout": "25h"}, "from 1s to 24h"),
        ({"drainTimeout": "60"}, "such as 90s"),
        ({"ignoreDrift": [{"kind": "Deployment", "paths": ["spec.replicas"]}]}, "paths"),
        ({"kubeconfigSecretRef": {"name": "../other"}}, "kubeconfigSecretRef"),
        ({"nodePlacement": {"tolerations": [{"operator": "Maybe"}]}}, "operator"),
    ],
)
def test_the_api_server_refuses_a_bad_spec(cluster, spec, complaint):
    with pytest.raises(ApiError, match=complaint):
        cluster.create(installation("bad", spec))


def test_an_empty_installation_changes_nothing_and_reports_everything(cluster):
    revisions = cluster.helm_revisions()
    configure(cluster)
    cluster.kubectl("wait", "--for=condition=Ready", "installation/kubernetes")
    assert cluster.kubectl("get", "installations").splitlines()[1].split()[:5] == [
        "kubernetes",
        "Helm",
        "v1.30.1",
        "True",
        "Ready",
    ]
    status = cluster.get(*LOCAL)["status"]
    cluster.wait_condition("GatewaysReady", reason="NoGateways", of=LOCAL)
    own = (each for each in status["conditions"] if each["type"] != "GatewaysReady")
    assert {each["type"]: (each["status"], each["reason"]) for each in own} == {
        "Ready": ("True", "Ready"),
        "Applied": ("True", "InstallationApplied"),
        "ValidFeatureGates": ("True", "FeatureGatesAllValid"),
        "ValidValues": ("True", "ValuesAllValid"),
        "DefaultsApplied": ("True", "NothingWaits"),
        "Progressing": ("False", "InstallationUpToDate"),
        "Available": ("True", "InstallationAvailable"),
        "IstiodDesiredDegraded": ("False", "DeploymentsFunctional"),
    }
    istiod = {
        "group": "apps",
        "version": "v1",
        "resource": "deployments",
        "namespace": OPERAND_NAMESPACE,
        "name": ISTIOD[3],
    }
    assert status["generations"] == [istiod | {"lastGeneration": 1}]
    assert status["relatedResources"].count(istiod) == 1
    assert {obj["metadata"]["name"] for obj in release_objects(cluster)} < {
        each["name"] for each in status["relatedResources"]
    }
    assert cluster.helm_revisions() == revisions

    cluster.patch(*ISTIOD, {"spec": {"replicas": 3}})
    cluster.wait_condition("IstiodDesiredDegraded", "True", "UnavailablePods", of=LOCAL, message="2 ")
    cluster.wait_condition("Progressing", "True", "InstallationDeploymentRolling", of=LOCAL)
    cluster.mark_istiod_available()


def test_the_annotation_beats_the_installation_which_beats_the_settings(cluster):
    configure(cluster, version="v1.30.3")
    assert istiod_image(cluster).endswith("1.30.3")
    for override, tag in (("v1.30.1", "1.30.1"), (None, "1.30.3")):
        cluster.patch(*class_ref(), {"metadata": {"annotations": {OVERRIDE + "istio-version": override}}})
        wait_for(lambda tag=tag: istiod_image(cluster).endswith(tag))


def test_placement_and_size_reach_istiod_and_the_gateways(cluster):
    toleration = {"key": "infra", "operator": "Exists", "effect": "NoSchedule"}
    term = {"matchExpressions": [{"key": "zone", "operator": "In", "values": ["a"]}]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}
    placement = {"nodeSelector": {"role": "infra"}, "tolerations": [toleration], "affinity": affinity}
    configure(cluster, nodePlacement=placement, gatewayPlacement={"nodeSelector": {"role": "edge"}}, replicas=7)
    assert (pod(cluster)["nodeSelector"], pod(cluster)["affinity"]) == ({"role": "infra"}, affinity)
    assert toleration in pod(cluster)["tolerations"]
    overlay = cluster.get(*MESH_CONFIG[:3], "istio-openshift-gateway-gatewayclass-openshift-default")["data"][
        "deployment"
    ]
    assert yamltext.load_one(overlay)["spec"]["template"]["spec"]["nodeSelector"] == {"role": "edge"}
    assert [cluster.get(*AUTOSCALER)["spec"][key] for key in ("minReplicas", "maxReplicas")] == [7, 7]
    cluster.delete(*BUDGET)
    cluster.wait_exists(*BUDGET)

    configure(cluster, replicas="Auto")
    assert not {"nodeSelector", "affinity"} & pod(cluster).keys()
    assert cluster.get(*AUTOSCALER)["spec"]["minReplicas"] == 1
    assert cluster.get(*BUDGET) is None
    for name, role in (("a", "control-plane"), ("b", "worker"), ("c", "master")):
        cluster.create(
            {
                "apiVersion": "v1",
                "kind": "Node",
                "metadata": {"name": name, "labels": {f"node-role.kubernetes.io/{role}": ""}},
            }
        )
    wait_for(lambda: cluster.get(*AUTOSCALER)["spec"]["minReplicas"] == 3)


def test_extra_values_apply_and_the_useless_and_the_enforced_are_named(cluster):
    values = {
        "pilot": {"env": {"EXTRA": "yes", "PILOT_ENABLE_CA_CRL": "true"}, "revision": "default", "autoscaleMinn": 2},
        "global": {"istioNamespace": "istio-system"},
        "gatewayClasses": {"later": {"service": {"spec": {"type": "ClusterIP"}}}},
    }
    gates = [
        {"feature": "Foo", "mode": "Enable"},
        {"feature": "IstiodNetworkPolicy"},
        {"feature": "DefaultRevisionTag"},
    ]
    configure(cluster, values=values, featureGates=gates)
    variables = {each["name"]: each.get("value") for each in pod(cluster)["containers"][0]["env"]}
    assert (variables["EXTRA"], variables["PILOT_ENABLE_CA_CRL"], variables["REVISION"]) == (
        "yes",
        "false",
        "openshift-gateway",
    )
    assert helm_values(cluster)["gatewayClasses"]["later"]["service"] == {"spec": {"type": "ClusterIP"}}
    message = cluster.wait_condition("ValidValues", "False", of=LOCAL)["message"]
    for path in (
        "PILOT_ENABLE_CA_CRL",
        "pilot.revision",
        "pilot.autoscaleMinn",
        "global.istioNamespace",
        "later applies once",
    ):
        assert path in message
    assert "EXTRA" not in message
    cluster.wait_condition("ValidFeatureGates", "False", "InvalidFeatureGatesExisting", of=LOCAL, message="[Foo]")
    assert cluster.get(*NETWORK_POLICY) is None
    assert cluster.list("v1", "Service", OPERAND_NAMESPACE, labels="istio.io/tag") == []


def test_an_ignored_field_survives_repairs_and_upgrades_until_the_rule_goes(cluster):
    rules = [{"kind": "Deployment", "name": "istiod-*", "paths": [RESOURCES]}]
    configure(cluster, ignoreDrift=rules)
    original, small = pod(cluster)["containers"][0]["resources"], {"requests": {"cpu": "10m"}}
    image = istiod_image(cluster)
    edits = [{"op": "replace", "path": RESOURCES, "value": small}]
    cluster.patch(*ISTIOD, [*edits, {"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "x"}])
    wait_for(lambda: istiod_image(cluster) == image)
    assert pod(cluster)["containers"][0]["resources"] == small

    configure(cluster, ignoreDrift=rules, version="v1.30.3")
    assert istiod_image(cluster).endswith("1.30.3")
    assert pod(cluster)["containers"][0]["resources"] == small
    configure(cluster, version="v1.30.3")
    assert pod(cluster)["containers"][0]["resources"] == original


def test_nothing_is_written_while_suspended(cluster):
    configure(cluster, version="v1.30.3", suspend=True)
    began = settle(cluster)
    cluster.delete(*ISTIOD)
    cluster.wait_condition("ControllerReady", "False", "Suspended", message="gatewright resume")
    cluster.wait_condition("Applied", "False", "Suspended", of=LOCAL)
    assert {call.subresource for call in cluster.audit.writes(began)} == {"status"}
    configure(cluster, version="v1.30.3")
    cluster.wait_exists(*ISTIOD)


def test_pull_secrets_are_kept_in_step_and_only_our_copies_are_removed(cluster):
    def secret(namespace, name, text, type_="Opaque", **metadata):
        body = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "namespace": namespace, **metadata}}
        return body | {"type": type_, "stringData": {".dockerconfigjson": text}}

    def copy(namespace, name="pull"):
        found = cluster.get("v1", "Secret", namespace, name)
        return found and (found["type"], base64.b64decode(found["data"][".dockerconfigjson"]).decode())

    for namespace in (SECRETS, "silent"):
        cluster.make_namespace(namespace)
    cluster.make_namespace("willing", {"gatewright.dev/pull-secrets": "true"})
    listener = {"name": "http", "port": 80, "protocol": "HTTP"}
    spec = {"gatewayClassName": "openshift-default", "listeners": [listener]}
    cluster.create(
        {"apiVersion": GATEWAY_API, "kind": "Gateway", "metadata": {"name": "g", "namespace": "silent"}, "spec": spec}
    )
    cluster.create(secret(SECRETS, "pull", "{}", labels={"team": "a"}))
    cluster.create(secret(SECRETS, "taken", "ours"))
    cluster.create(secret(OPERAND_NAMESPACE, "taken", "theirs"))
    configure(cluster, version="v1.30.3", imagePullSecrets=[{"name": "pull"}, {"name": "taken"}])
    assert copy(OPERAND_NAMESPACE) == copy("willing") == ("Opaque", "{}")
    assert cluster.get("v1", "Secret", "willing", "pull")["metadata"]["labels"]["team"] == "a"
    assert copy("silent") is copy("willing", "taken") is None
    assert helm_values(cluster)["global"]["imagePullSecrets"] == ["pull", "taken"]
    cluster.wait_condition("Applied", of=LOCAL, message="Pull Secret pull is missing in silent")

    docker = "kubernetes.io/dockerconfigjson"
    cluster.delete("v1", "Secret", SECRETS, "pull")
    wait_for(lambda: copy(OPERAND_NAMESPACE) is copy("willing") is None)
    wait_for(lambda: cluster.events("TargetSecretDeleted"))
    cluster.create(secret(SECRETS, "pull", '{"auths": {}}', docker))
    wait_for(lambda: copy(OPERAND_NAMESPACE) == copy("willing") == (docker, '{"auths": {}}'))
    cluster.patch("v1", "Secret", SECRETS, "pull", {"stringData": {".dockerconfigjson": "{}"}})
    wait_for(lambda: copy(OPERAND_NAMESPACE) == copy("willing") == (docker, "{}"))

    cluster.delete(GATEWAY_API, "Gateway", "silent", "g")
    cluster.delete(*LOCAL)
    wait_for(lambda: copy(OPERAND_NAMESPACE) is copy("willing") is None)
    assert copy(OPERAND_NAMESPACE, "taken") == ("Opaque", "theirs")
    wait_for(lambda: istiod_image(cluster).endswith("1.30.1"))


def test_a_hosted_installation_under_the_local_name_and_a_stray_name_are_refused(cluster):
    cluster.create(installation("kubernetes", {"kubeconfigSecretRef": {"name": "edge"}, "version": "v1.30.3"}))
    cluster.create(installation("stray", {"version": "v1.30.3"}))
    cluster.wait_condition("Ready", "False", "InvalidSpec", of=LOCAL, message="another name")
    cluster.wait_condition("Ready", "False", of=LOCAL._replace(name="stray"), message="no spec.kubeconfigSecretRef")
    settle(cluster)
    assert istiod_image(cluster).endswith("1.30.1")
    with pytest.raises(ApiError, match="cannot be added or removed"):
        cluster.patch(*LOCAL, {"spec": {"kubeconfigSecretRef": None}})
