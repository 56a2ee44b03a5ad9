"""What Helm makes of Gatewright's chart, and what it refuses."""

import pytest
import yaml

from gatewright.model.registry.rights import RIGHTS, rights_of
from gatewright.model.settings import Settings
from tests.deployment.chart import CHART, NAMESPACE, by_name, render, template

pytestmark = pytest.mark.slow

EVERYTHING = {
    "nats": {"replicas": 3, "persistence": {"enabled": True, "storageClassName": "fast"}},
    "defaults": {"replicas": 2, "nodeSelector": {"pool": "infra"}, "env": [{"name": "A", "value": "shared"}]},
    "services": {"installer": {"replicas": 3, "env": [{"name": "A", "value": "own"}]}},
    "settings": {"operand_namespace": "123", "revision": "edge", "feature_gates": {"DefaultRevisionTag": False}},
    "rbac": {"pullSecretsEverywhere": True},
    "imagePullSecrets": [{"name": "pull"}],
    "networkPolicy": {"egress": [{"ports": [{"port": 6443}]}]},
    "monitoring": {name: {"enabled": True} for name in ("serviceMonitor", "alerts", "dashboard")},
}
EXTERNAL = {
    "nats": {"externalUrl": "tls://a:4222,tls://b:4222", "existingSecret": "users", "tls": {"clientSecret": "client"}},
    "fleet": {"enabled": True},
}
VARIANTS = {"default": {}, "compact": {"compact": True}, "everything": EVERYTHING, "external": EXTERNAL}


@pytest.fixture(scope="module")
def rendered():
    return {name: render(values) for name, values in VARIANTS.items()}


def pods(objects):
    """Each workload's pod, by component."""
    templates = [
        obj["spec"].get("template", obj) for obj in objects if obj["kind"] in ("Deployment", "StatefulSet", "Pod")
    ]
    return {pod["metadata"]["labels"]["app.kubernetes.io/component"]: pod for pod in templates}


def job_pods(objects):
    return {name.removeprefix("gatewright-"): job["spec"]["template"] for name, job in by_name(objects, "Job").items()}


def variables(pod):
    return {entry["name"]: entry.get("value") or entry["valueFrom"] for entry in pod["spec"]["containers"][0]["env"]}


def granted(objects, account):
    """(namespace, rule) for all that the bindings give a service account."""
    roles = {(o["kind"], o["metadata"].get("namespace", ""), o["metadata"]["name"]): o for o in objects}
    return [
        (namespace, rule)
        for binding in objects
        if {"kind": "ServiceAccount", "name": account, "namespace": NAMESPACE} in binding.get("subjects", ())
        for namespace in [binding["metadata"].get("namespace", "")]
        for rule in roles[binding["roleRef"]["kind"], namespace, binding["roleRef"]["name"]]["rules"]
    ]


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_pod_has_exactly_the_rights_of_its_service_under_the_deployed_settings(rendered, variant):
    objects = rendered[variant]
    config = by_name(objects, "ConfigMap")["gatewright-config"]["data"]["config.yaml"]
    settings = Settings.model_validate(yaml.safe_load(config)).placeholders()
    services = {name: pod for name, pod in pods(objects).items() if name not in ("nats", "test")}

    assert set(services) == ({"all"} if variant == "compact" else set(RIGHTS))
    for name, pod in services.items():
        rights = [right.bind(settings) for right in rights_of(name) if not right.option or variant == "everything"]
        found = granted(objects, pod["spec"]["serviceAccountName"])
        assert len(found) == len(rights) and all((right.namespace, right.rule()) in found for right in rights)
        assert variables(pod)["GATEWRIGHT_NATS_PASSWORD"]["secretKeyRef"]["key"] == name
        assert ("gatewright.dev/console" in pod["metadata"]["labels"]) == (name in ("console", "all"))


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_api_server_accepts_it_under_restricted_pod_security(module_cluster, rendered, variant):
    module_cluster.make_namespace(NAMESPACE, {"pod-security.kubernetes.io/warn": "restricted"})
    for name in by_name(rendered[variant], "Namespace"):
        module_cluster.make_namespace(name)
    module_cluster.apply(
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default", "namespace": NAMESPACE}}
    )
    built_in = [obj for obj in rendered[variant] if not obj["apiVersion"].startswith("monitoring.")]
    flags = ["--server-side", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "--filename=-"]
    module_cluster.kubectl("apply", *flags, stdin=yaml.safe_dump_all(built_in))


def test_every_container_has_a_read_only_root_and_resources_and_every_server_has_probes(rendered):
    for pod in (pods(rendered["default"]) | job_pods(rendered["default"])).values():
        (container,) = pod["spec"]["containers"]
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert container["resources"]["requests"]["cpu"] and container["resources"]["limits"]["memory"]
        assert "restartPolicy" in pod["spec"] or {"startupProbe", "livenessProbe", "readinessProbe"} <= container.keys()


def test_on_openshift_the_platform_chooses_the_user():
    objects = render({}, "--api-versions=security.openshift.io/v1")
    for pod in (pods(objects) | job_pods(objects)).values():
        assert pod["spec"]["securityContext"].keys() == {"runAsNonRoot", "seccompProfile"}


def test_budgets_exist_only_for_replicated_pods_and_always_let_one_go(rendered):
    assert by_name(rendered["default"], "PodDisruptionBudget") == {}
    budgets = by_name(rendered["everything"], "PodDisruptionBudget").values()
    assert len(budgets) == len(RIGHTS) + 1
    assert {(b["spec"]["maxUnavailable"], b["spec"]["unhealthyPodEvictionPolicy"]) for b in budgets} == {
        (1, "AlwaysAllow")
    }


def test_network_policies_cover_every_pod_and_open_nats_to_its_clients_alone(rendered):
    policies = by_name(rendered["default"], "NetworkPolicy")
    labelled = pods(rendered["default"]) | job_pods(rendered["default"])

    def selected(selector):
        return {
            n for n, pod in labelled.items() if selector["matchLabels"].items() <= pod["metadata"]["labels"].items()
        }

    assert set().union(*(selected(policy["spec"]["podSelector"]) for policy in policies.values())) == set(labelled)
    allowed = {
        rule["ports"][0]["port"]: set().union(*(selected(peer["podSelector"]) for peer in rule["from"]))
        for rule in policies["gatewright-nats"]["spec"]["ingress"]
    }
    assert allowed == {4222: {*RIGHTS, "prepare", "restore"}, 6222: {"nats"}}


def test_a_services_own_values_beat_the_defaults(rendered):
    deployments, found = by_name(rendered["everything"], "Deployment"), pods(rendered["everything"])
    assert [deployments[f"gatewright-{name}"]["spec"]["replicas"] for name in ("installer", "status")] == [3, 2]
    assert [variables(found[name])["A"] for name in ("installer", "status")] == ["own", "shared"]
    assert found["installer"]["spec"]["nodeSelector"] == {"pool": "infra"}


def test_a_variable_that_the_chart_also_sets_is_given_once():
    own = {"name": "GATEWRIGHT_HTTP", "value": "[::]:8080"}
    [container] = pods(render({"compact": True, "defaults": {"env": [own]}}))["all"]["spec"]["containers"]
    assert [each for each in container["env"] if each["name"] == own["name"]] == [own]


def test_an_external_nats_gets_no_server_and_no_made_up_secret(rendered):
    objects = rendered["external"]
    assert "nats" not in pods(objects) and by_name(objects, "Secret") == {}
    assert job_pods(objects).keys() == {"remove"}
    status = variables(pods(objects)["status"])
    assert status["GATEWRIGHT_NATS_URL"] == "tls://a:4222,tls://b:4222"
    assert status["GATEWRIGHT_NATS_PASSWORD"]["secretKeyRef"]["name"] == "users"
    assert "GATEWRIGHT_NATS_CERT_FILE" in status and "GATEWRIGHT_NATS_CA_FILE" not in status


def test_the_longest_release_name_still_gives_legal_and_distinct_names():
    objects = render(EVERYTHING, release="a.b-" + "c" * 49)
    names = [(obj["kind"], obj["metadata"].get("namespace"), obj["metadata"]["name"]) for obj in objects]
    assert len(set(names)) == len(names)
    assert all(len(name) <= (52 if kind == "StatefulSet" else 63) and "." not in name for kind, _, name in names)


@pytest.mark.parametrize("version", ["v1.30.3", "1.30.3", "v1.30-latest", "1.31.0-rc.0", ""])
def test_each_form_of_an_istio_version_is_taken(version):
    config = by_name(render({"settings": {"istio_version": version}}), "ConfigMap")["gatewright-config"]
    assert yaml.safe_load(config["data"]["config.yaml"]).get("istio_version", "") == version


def test_argo_cd_deletes_neither_the_crd_nor_a_namespace_with_the_chart():
    kept = [obj for obj in render({}, "--include-crds") if obj["kind"] in ("CustomResourceDefinition", "Namespace")]
    options = [obj["metadata"].get("annotations", {}).get("argocd.argoproj.io/sync-options") for obj in kept]
    assert options == ["Prune=false,Delete=false"] * 4


def test_the_chart_carries_the_projects_version():
    from gatewright.runtime import VERSION

    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == VERSION


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"compcat": True}, ["compcat", "not allowed"]),
        ({"compact": "yes"}, ["compact", "boolean"]),
        ({"services": {"instaler": {}}}, ["instaler", "not allowed"]),
        ({"defaults": {"replicas": -1}}, ["replicas", "0"]),
        ({"defaults": {"resources": {"limits": {"memory": "1GB"}}}}, ["memory", "pattern"]),
        ({"image": {"tag": 1.2}}, ["tag", "string"]),
        ({"settings": {"mode": "both"}}, ["mode", "helm", "olm"]),
        ({"settings": {"istioVersion": "v1.30.3"}}, ["istioVersion", "not allowed"]),
        ({"settings": {"nats_password": "x"}}, ["nats_password", "not allowed"]),
        ({"settings": {"operand_namespace": "Upper"}}, ["operand_namespace", "pattern"]),
        ({"settings": {"operand_namespace": NAMESPACE}}, ["outside istiod's namespace"]),
        ({"namespaces": {"secrets": NAMESPACE}}, ["must not be the release's namespace"]),
        ({"defaults": {"env": [{"name": "GATEWRIGHT_ISTIO_VERSION", "value": "1.30"}]}}, ["not an Istio version"]),
        ({"nats": {"persistence": {"enabled": "yes"}}}, ["enabled", "auto"]),
        ({"nats": {"replicas": 2}}, ["nats.replicas must be 1 or 3"]),
        ({"nats": {"externalUrl": "tls://a:4222"}}, ["needs nats.existingSecret"]),
        ({"nats": {"externalUrl": "nats://a:4222", "existingSecret": "s"}}, ["must use tls://"]),
    ],
    ids=str,
)
def test_wrong_values_are_refused_with_their_name_and_the_cause(values, words):
    done = template(values)
    assert done.returncode != 0 and all(word in done.stderr for word in words), done.stderr


def test_an_install_with_its_own_bus_passwords_runs_without_the_fleet_service_until_it_has_that_user(module_cluster):
    values = {"nats": {"existingSecret": "users"}}
    module_cluster.make_namespace(NAMESPACE)

    def passwords_needed(*flags):
        objects = render(values, *flags)
        return {
            entry["valueFrom"]["secretKeyRef"]["key"]
            for pod in pods(objects).values()
            for entry in pod["spec"]["containers"][0].get("env", [])
            if "secretKeyRef" in entry.get("valueFrom", {})
        }

    earlier = set(RIGHTS) - {"fleet"}
    assert passwords_needed() == earlier
    for users in (earlier, set(RIGHTS)):
        metadata, data = {"name": "users", "namespace": NAMESPACE}, dict.fromkeys(users, "password")
        module_cluster.apply({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data})
        assert passwords_needed("--dry-run=server", f"--kubeconfig={module_cluster.kubeconfig()}") == users
