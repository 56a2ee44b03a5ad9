"""A Fleet's rollout over four real API servers, with the fleet service under the chart's roles."""

import pytest

from gatewright.model.api.fleet import APPROVED_ANNOTATION
from tests.rig import ApiError, fleets, wait_for
from tests.rig.fleets import SECRETS, SHOPS, apply_fleet, image_tag, named, roll_istiod_out, wait_fleet
from tests.rig.mesh import CORE
from tests.rig.proxy import ApiProxy
from tests.rig.release import helm_values, settle

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

WAVES = [
    {"name": "dev", "selector": {"matchLabels": {"env": "dev"}}, "soak": "2s"},
    {"name": "stage", "selector": {"matchLabels": {"env": "stage"}}},
    {"name": "prod", "selector": {"matchLabels": {"env": "prod"}}, "approval": "Manual"},
]


def test_three_waves_get_a_template_in_turn_through_a_failure_a_lost_cluster_a_kill_and_a_wiped_bus(
    cluster, new_cluster, mesh, bus
):
    members = dict(zip(("dev", "stage", "prod"), (new_cluster(), new_cluster(), new_cluster()), strict=True))
    dev, stage, prod = members.values()
    as_deployed = fleets.grant_as_the_chart(cluster)
    mesh.serve_each(CORE, secrets_namespace=SECRETS, patience_seconds=2)
    service = mesh.serve("fleet", lease_seconds=5, **as_deployed)

    def ask(**template):
        apply_fleet(cluster, waves=WAVES, template=template)

    def until(reason):
        return wait_fleet(cluster, reason, lambda: roll_istiod_out(*members.values()))

    def tags():
        return [image_tag(each) for each in members.values()]

    def states(status):
        return [wave["state"] for wave in status["waves"]]

    ask(version="v1.30.1", values={"pilot": {"env": {"SHARED": "s3cret", "BOTH": "fleet"}}})
    until("NoClusters")
    with ApiProxy(stage) as relay:
        fleets.host(cluster, "dev", dev.kubeconfig("all").read_text(), {"env": "dev"})
        fleets.host(cluster, "stage", relay.kubeconfig("all").read_text(), {"env": "stage"})
        own = {"pilot": {"env": {"BOTH": "own"}}}
        fleets.host(cluster, "prod", prod.kubeconfig("all").read_text(), {"env": "prod"}, values=own)
        wait_for(lambda: until("UpToDate")["updated"] == 3)
        for name, member in members.items():
            member.make_class()
            member.mark_istiod_available()
            cluster.wait_condition("Ready", of=named(name))
        assert tags() == ["1.30.1"] * 3 and [len(each.helm_revisions()) for each in members.values()] == [1] * 3
        assert helm_values(prod)["pilot"]["env"].items() >= {"SHARED": "s3cret", "BOTH": "own"}.items()
        sources = {each["field"]: each["source"] for each in cluster.get(*named("prod"))["status"]["sources"]}
        assert (sources["version"], sources["values.pilot.env.BOTH"]) == ("Fleet shops", "Installation")
        assert "s3cret" not in str(bus.messages("gatewright.>"))

        ask(version="v1.30.3", values={"pilot": {"resources": {"requests": {"cpu": "plenty"}}}})
        status = until("Halted")
        assert states(status) == ["Halted", "Waiting", "Waiting", "Waiting"]
        assert [(each["name"], each["state"]) for each in status["clusters"]] == [("dev", "Failed")]

        ask(version="v1.30.3", names={"release": "other"})
        assert "cannot change while istiod is installed" in until("Halted")["clusters"][0]["message"]
        assert tags() == ["1.30.1"] * 3

        # Its istiod is not rolled out yet, so the first wave cannot be done.
        ask(version="v1.30-latest")
        wait_for(lambda: image_tag(dev) == "1.30.3")
        service.kill()
        bus.wipe()
        relay.down()
        service.restart()
        cluster.wait_condition("Ready", "False", "ClusterUnreachable", of=named("stage"))
        assert states(wait_fleet(cluster, "RollingOut")) == ["Updating", "Waiting", "Waiting", "Waiting"]
        assert states(until("Halted")) == ["Done", "Halted", "Waiting", "Waiting"]
        assert cluster.get(*named("stage"))["spec"]["inherited"]["spec"]["version"] == "v1.30.1"
        relay.up()
        status = until("AwaitingApproval")
        assert (tags(), status["rollout"]["version"]) == (["1.30.3", "1.30.3", "1.30.1"], "v1.30.3")

        # A pin at the value that it has inherited so far.
        cluster.patch(*named("prod"), {"spec": {"version": "v1.30.1"}})
        cluster.patch(*SHOPS, {"metadata": {"annotations": {APPROVED_ANNOTATION: f"{status['rollout']['id']}/prod"}}})
        until("UpToDate")
        assert image_tag(prod) == "1.30.1" and "SHARED" not in helm_values(prod)["pilot"]["env"]
        cluster.patch(*named("prod"), {"spec": {"version": None}})
        wait_for(lambda: image_tag(prod) == "1.30.3")
        prod.mark_istiod_available()
        cluster.wait_condition("Ready", of=named("prod"), message="1.30.3")
        until("UpToDate")
        wait_for(lambda: service.metric("gatewright_fleet_clusters", state="updated") == 3)

        apply_fleet(cluster, "younger", template={"version": "v1.29.6"})
        for ref in (SHOPS, SHOPS._replace(name="younger")):
            cluster.wait_condition("Overlapping", of=ref, message="dev, prod, stage")
        marks = [settle(each) for each in members.values()]
        cluster.delete(*SHOPS)
        cluster.wait_condition("Overlapping", of=SHOPS._replace(name="younger"), message="is deleted")
        began = settle(cluster)
        assert [each.audit.writes(mark) for each, mark in zip(members.values(), marks, strict=True)] == [[]] * 3
        assert cluster.audit.writes(began) == [] and tags() == ["1.30.3"] * 3
    assert [call for call in cluster.audit.calls() if call.code == 403] == []


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ({"waves": [{"name": "a"}, {"name": "a"}]}, "uplicate"),
        ({"waves": [{"name": "rest"}]}, "clusters that no other selects"),
        ({"waves": [{"name": "a", "soak": "soon"}]}, "such as 90s"),
        ({"waves": [{"name": "a", "maxConcurrency": 0}]}, "a number from 1"),
        ({"maxFailures": "few"}, "a number from 0"),
        ({"template": {"version": "1.30"}}, "an exact version"),
        ({"template": {"kubeconfigSecretRef": {"name": "a"}}}, "kubeconfigSecretRef"),
        ({"selector": None}, "selector"),
    ],
)
def test_the_api_server_refuses_a_bad_fleet(with_crds, spec, said):
    with pytest.raises(ApiError, match=said):
        apply_fleet(with_crds, **spec)


@pytest.fixture(scope="module")
def with_crds(module_cluster):
    module_cluster.install_crds("installation")
    return module_cluster
