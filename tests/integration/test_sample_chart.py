"""The sample chart answers to our values as Istio's does. With Istio's charts at hand, both take these tests."""

import os

import pytest

from gatewright.helm.runner import Helm, HelmError
from gatewright.helm.store import ChartStore
from gatewright.model.formats.yamltext import load_one
from gatewright.model.objects import merge
from gatewright.sandbox import tools
from gatewright.sandbox.sample import write_sample_store

BASE = {"revision": "R", "global": {"istioNamespace": "ns"}, "gatewayClasses": {"one": {"service": {"spec": {}}}}}
CLUSTER_ROLES = ("istiod-clusterrole-R-ns", "istiod-gateway-controller-R-ns", "istio-reader-clusterrole-R-ns")
WORKLOAD = ("Deployment", "Service", "ServiceAccount", "HorizontalPodAutoscaler", "Role", "RoleBinding")
CONFIG_MAPS = ("istio-R", "values-R", "istio-sidecar-injector-R", "istio-R-gatewayclass-one")
VALIDATOR = ("ValidatingWebhookConfiguration", "istio-validator-R-ns")


@pytest.fixture(params=["sample", "official"])
def render(request, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tools.ensure(['helm'])['helm'].parent}{os.pathsep}{os.environ['PATH']}")
    folder = write_sample_store(tmp_path) if request.param == "sample" else request.getfixturevalue("official_charts")
    chart = ChartStore(folder).chart("v1.30.3")
    assert chart.sample == (request.param == "sample")

    async def render(values, upgrade=False):
        helm = Helm({}, "ns", "release")
        objects = await helm.render(chart, merge(BASE, values), upgrade=upgrade, kube_version="v1.34.3-gke.1")
        return {(obj["kind"], obj["metadata"]["name"]): obj for obj in objects}

    return render


async def test_it_has_istiods_objects(render):
    objects = await render({})
    assert set(objects) == {
        *((kind, "istiod-R") for kind in WORKLOAD),
        *(("ConfigMap", name) for name in CONFIG_MAPS),
        *((kind, name) for kind in ("ClusterRole", "ClusterRoleBinding") for name in CLUSTER_ROLES),
        ("MutatingWebhookConfiguration", "istio-sidecar-injector-R-ns"),
        VALIDATOR,
    }
    assert {obj["metadata"]["labels"]["app.kubernetes.io/instance"] for obj in objects.values()} == {"release"}
    assert "replicas" not in objects["Deployment", "istiod-R"]["spec"]
    assert objects[VALIDATOR]["webhooks"][0]["failurePolicy"] == "Ignore"
    assert "failurePolicy" not in (await render({}, upgrade=True))[VALIDATOR]["webhooks"][0]


async def test_it_honours_the_values_we_set(render):
    pilot = {
        "env": {"FLAG": "false"},
        "extraContainerArgs": ["--tls-min-version=1.3"],
        "nodeSelector": {"role": "infra"},
        "tolerations": [{"key": "infra", "operator": "Exists"}],
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "zone"}]}},
        "podAnnotations": {"note": '{"a": "b"}'},
        "seccompProfile": {"type": "RuntimeDefault"},
        "resources": {"requests": {"cpu": "10m"}},
        "autoscaleMin": 6,
        "autoscaleMax": 7,
    }
    shared = {"hub": "mirror.example/istio", "priorityClassName": "high", "imagePullSecrets": ["pull"]}
    objects = await render({"pilot": pilot, "global": shared, "meshConfig": {"ingressControllerMode": "OFF"}})
    template = objects["Deployment", "istiod-R"]["spec"]["template"]
    pod, (container,) = template["spec"], template["spec"]["containers"]
    assert container["image"] == "mirror.example/istio/pilot:1.30.3"
    assert {"name": "FLAG", "value": "false"} in container["env"]
    assert container["args"][-1] == "--tls-min-version=1.3"
    assert container["resources"] == {"requests": {"cpu": "10m", "memory": "2048Mi"}}
    assert container["securityContext"]["seccompProfile"] == pilot["seccompProfile"]
    assert (pod["nodeSelector"], pod["affinity"]) == (pilot["nodeSelector"], pilot["affinity"])
    assert (pod["tolerations"][1:], pod["priorityClassName"]) == (pilot["tolerations"], "high")
    assert template["metadata"]["annotations"]["note"] == '{"a": "b"}'
    assert objects["ServiceAccount", "istiod-R"]["imagePullSecrets"] == [{"name": "pull"}]
    scaler = objects["HorizontalPodAutoscaler", "istiod-R"]["spec"]
    assert (scaler["minReplicas"], scaler["maxReplicas"]) == (6, 7)
    assert objects["PodDisruptionBudget", "istiod-R"]["spec"]["minAvailable"] == 1
    assert load_one(objects["ConfigMap", "istio-R"]["data"]["mesh"])["ingressControllerMode"] == "OFF"
    assert load_one(objects["ConfigMap", "istio-R-gatewayclass-one"]["data"]["service"]) == {"spec": {}}

    shared = {"defaultPodDisruptionBudget": {"enabled": False}, "proxy": {"image": "example.com/proxy:1"}}
    objects = await render({"pilot": {"image": "example.com/istiod:1", "autoscaleMin": 2}, "global": shared})
    (container,) = objects["Deployment", "istiod-R"]["spec"]["template"]["spec"]["containers"]
    assert container["image"] == "example.com/istiod:1"
    assert "example.com/proxy:1" in objects["ConfigMap", "istio-sidecar-injector-R"]["data"]["values"]
    assert ("PodDisruptionBudget", "istiod-R") not in objects

    with pytest.raises(HelmError, match="unknown platform eks"):
        await render({"global": {"platform": "eks"}})
