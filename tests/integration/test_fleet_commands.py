"""The commands for many clusters, against a real fleet service and three API servers."""

import json
import socket
import tarfile
import time
from base64 import b64decode, urlsafe_b64decode, urlsafe_b64encode

import pytest

from gatewright.console.fleets import fleet_view
from gatewright.model.api.fleet import ABORTED_ANNOTATION, APPROVED_ANNOTATION
from gatewright.model.formats import yamltext
from gatewright.model.names import IN_USE_FINALIZER, RESUME_ANNOTATION
from tests.rig import class_ref, wait_for
from tests.rig.fleets import API, SHOPS, apply_fleet, host, image_tag, named, roll_istiod_out, wait_fleet
from tests.rig.leaks import assert_hidden
from tests.rig.proxy import ApiProxy

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

SECRETS = "gatewright-secrets"
PASSWORD = "wxq7Tzk3plm9"
ARN = "arn:aws:eks:eu-west-1:123456789012:cluster/Prod"
WAVES = [
    {"name": "first", "selector": {"matchLabels": {"env": "dev"}}},
    {"name": "second", "selector": {"matchLabels": {"env": "prod"}}, "approval": "Manual"},
]
TEMPLATE = {"version": "v1.30.1", "values": {"pilot": {"env": {"DB_PASS": PASSWORD}}}}
SPEC = {"selector": {"matchLabels": {"team": "shop"}}, "waves": WAVES}


class World:
    def __init__(self, mesh, dev, prod):
        self.mesh, self.home, self.dev, self.prod = mesh, mesh.cluster, dev, prod
        config = {"current-context": "home", "clusters": [], "users": [], "contexts": []}
        for name, cluster in {"home": self.home, "home-again": self.home, "dev": dev, ARN: prod}.items():
            own = json.loads(cluster.kubeconfig("cli").read_text())
            config["clusters"].append(own["clusters"][0] | {"name": name})
            config["users"].append(own["users"][0] | {"name": name})
            config["contexts"].append({"name": name, "context": {"cluster": name, "user": name}})
        self.kubeconfig = mesh.folder / "all.kubeconfig"
        self.kubeconfig.write_text(json.dumps(config))

    def run(self, *arguments, status=0, stdin=None):
        options = {"env": {"KUBECONFIG": self.kubeconfig}, "secrets_namespace": SECRETS, "timeout": 240}
        done = self.mesh.run(*arguments, stdin=stdin and json.dumps(stdin), **options)
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        assert_hidden((done.stdout + done.stderr).encode(), PASSWORD)
        return done

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "-o", "json", **options).stdout)

    def lines(self, *arguments, **options):
        """The table's rows, by their first word."""
        rows = self.run(*arguments, **options).stdout.partition("\n\n")[0].splitlines()[1:]
        return {row.split()[0]: " ".join(row.split()[1:]) for row in rows}

    def stored_kubeconfig(self, name):
        return yamltext.load_one(b64decode(self.home.get("v1", "Secret", SECRETS, name)["data"]["kubeconfig"]))

    def until(self, reason):
        return wait_fleet(self.home, reason, lambda: roll_istiod_out(self.dev, self.prod))

    def ask(self, **changes):
        apply_fleet(self.home, **SPEC, template=TEMPLATE | changes)


@pytest.fixture(scope="module")
def world(module_mesh, module_new_cluster):
    made = World(module_mesh, module_new_cluster(), module_new_cluster())
    made.home.install_crds("installation")
    made.home.make_namespace(SECRETS)
    made.service = module_mesh.serve(secrets_namespace=SECRETS, patience_seconds=2)
    made.ask()
    made.until("NoClusters")
    made.dev.make_class()
    port = made.dev.url.rpartition(":")[2]
    route = ["--server", f"https://localhost:{port}", "--tls-server-name", "127.0.0.1"]
    made.added = made.run("cluster", "add", "dev", "-l", "team=shop,env=dev", *route)
    made.run("cluster", "add", ARN, "-l", "team=shop", "-l", "env=prod")
    made.prod.make_class()
    for name, member in (("dev", made.dev), ("prod", made.prod)):
        member.mark_istiod_available()
        made.home.wait_condition("Ready", of=named(name))
    made.until("UpToDate")
    return made


def test_an_added_cluster_is_served_with_a_token_of_its_own_and_installs_the_template_first(world):
    assert "loopback" in world.added.stderr and "Fleet shops" in world.added.stdout
    assert (image_tag(world.dev), world.dev.helm_revisions()) == ("1.30.1", [(1, "deployed")])
    [user] = (each["user"] for each in world.stored_kubeconfig("dev")["users"])
    claims = json.loads(urlsafe_b64decode(user["token"].split(".")[1] + "=="))
    assert (list(user), claims["sub"]) == (["token"], "system:serviceaccount:kube-system:gatewright-hosted")
    assert claims["exp"] - claims["iat"] == 90 * 24 * 3600
    assert user["token"] not in world.added.stdout + world.added.stderr


def test_a_second_run_renews_the_token_and_keeps_the_address_the_labels_and_the_spec(world):
    before, installation = world.stored_kubeconfig("dev"), world.home.get(*named("dev"))
    other = {"apiVersion": API, "kind": "Installation", "metadata": {"name": "dev"}, "spec": {"version": "v1.30.3"}}
    assert "left as it is" in world.run("cluster", "add", "dev", "-f", "-", stdin=other).stderr
    after, now = world.stored_kubeconfig("dev"), world.home.get(*named("dev"))
    assert after["users"] != before["users"] and after["clusters"] == before["clusters"]
    assert (now["spec"], now["metadata"]["labels"]) == (installation["spec"], {"team": "shop", "env": "dev"})


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["home-again"], "needs no adding"),
        (["dev", "--name", "twin"], "there already, as dev"),
        (["absent"], "absent"),
    ],
)
def test_a_refused_cluster_leaves_nothing_behind(world, arguments, said):
    marks = [(each, each.audit.mark()) for each in (world.home, world.dev, world.prod)]
    assert said in world.run("cluster", "add", *arguments, status=1).stderr
    assert [call for each, mark in marks for call in each.audit.writes(mark) if call.user == "cli"] == []


def test_each_cluster_has_one_line_and_so_has_one_that_cannot_be_reached(world):
    with ApiProxy(world.prod) as relay:
        relay.down()
        host(world.home, "lost", relay.kubeconfig("all").read_text(), {"env": "lost"})
        world.home.wait_condition("ReadyToApply", "False", of=named("lost"))
        rows = world.lines("status", "-l", "env", "--exit-code", status=3)
        assert list(rows) == ["dev", "lost", "prod"]
        assert rows["dev"].startswith("Ready v1.30.1") and "shops" in rows["dev"]
        assert not rows["lost"].startswith("Ready")
        rows = world.lines("gateways", "-l", "env in (dev,lost)", "--exit-code", status=3)
        assert (rows["dev"], rows["lost"].split()[0]) == ("0/0 -", "unknown")
        plans = world.json("plan", "-l", "env!=prod", "--exit-code", status=4)["items"]
        assert [(each["cluster"], each["outcome"]) for each in plans] == [("dev", "Unchanged"), ("lost", "Unknown")]
        world.home.delete(*named("lost"))
        world.home.wait_gone(*named("lost"))
    assert [each["name"] for each in world.json("status", "--fleet", "shops", "--exit-code")["items"]] == [
        "dev",
        "prod",
    ]
    assert [each["cluster"] for each in world.json("gateways", "--fleet", "shops")["clusters"]] == ["dev", "prod"]
    assert "Choose one of: shops" in world.run("status", "--fleet", "shop", status=1).stderr
    assert "no Installation matches" in world.run("plan", "-l", "env=none", "--exit-code", status=1).stderr


def test_a_plan_shows_what_a_template_would_do_and_a_file_keeps_what_is_inherited(world):
    values = {"pilot": {"env": {"DB_PASS": PASSWORD[::-1]}}}
    spec = SPEC | {"template": {"version": "v1.30.3", "values": values}}
    changed = {"apiVersion": API, "kind": "Fleet", "metadata": {"name": "shops"}, "spec": spec}
    rows = world.lines("plan", "-f", "-", "--exit-code", stdin=changed, status=3)
    assert rows["dev"].startswith("first Changes v1.30.1 -> v1.30.3") and "istiod would restart" in rows["prod"]
    whole = world.run("plan", "-f", "-", "--cluster", "prod", stdin=changed).stdout
    assert "DB_PASS: ***" in whole and PASSWORD[::-1] not in whole
    assert [each["outcome"] for each in world.json("plan", "--fleet", "shops")["items"]] == ["Unchanged"] * 2
    own = {"apiVersion": API, "kind": "Installation", "metadata": {"name": "dev"}}
    assert (
        world.json("plan", "-f", "-", stdin=own | {"spec": {"kubeconfigSecretRef": {"name": "dev"}}})["changes"] == []
    )


def test_neither_a_template_nor_its_digest_is_in_a_bundle_or_the_console(world, tmp_path):
    fleet = world.home.get(*SHOPS)["status"]
    private = (PASSWORD, fleet["lastGood"]["revision"], fleet["rollout"]["asked"])
    for name in ("dev", "kubernetes"):
        saved = world.json("bundle", tmp_path / f"{name}.tar.gz", "--cluster", name)["path"]
        with tarfile.open(saved) as archive:
            assert {"gatewright-bundle/facts.json", "gatewright-bundle/snapshot.json"} <= set(archive.getnames())
        assert_hidden((tmp_path / f"{name}.tar.gz").read_bytes(), *private)
    assert world.json("plan", "--from", tmp_path / "dev.tar.gz")["changes"] == []
    for path in ("fleets", "clusters", "clusters/kubernetes/snapshot"):
        assert_hidden(repr(world.service.json(f"/api/v1/{path}")).encode(), *private)


def test_status_says_where_settings_came_from(world):
    said = " ".join(world.run("status", "--cluster", "dev").stdout.split())
    assert "From Fleet shops values, version" in said and "From Installation kubeconfigSecretRef" in said


def test_a_rollout_is_paused_approved_aborted_and_tried_again(world):
    def rollout(*arguments, **options):
        return world.run("rollout", *arguments, "--fleet", "shops", **options)

    def annotations():
        return world.home.get(*SHOPS)["metadata"].get("annotations", {})

    assert "no rollout of Fleet shops is under way" in rollout("abort", status=1).stderr
    rollout("pause")
    world.ask(version="v1.30.3")
    world.until("Paused")
    assert "Paused" in rollout("status", "--watch").stdout
    assert "no wave of Fleet shops waits" in rollout("approve", status=1).stderr
    assert image_tag(world.dev) == "1.30.1"
    rollout("resume")
    world.until("AwaitingApproval")
    said = " ".join(rollout("status", "--watch").stdout.split())
    assert "first Done 1/1" in said and "second AwaitingApproval 0/1" in said
    [shown] = world.service.json("/api/v1/fleets")["items"]
    assert [wave["state"] for wave in shown["waves"]] == ["Done", "AwaitingApproval", "Waiting"]

    rollout("abort")
    world.until("Aborted")
    assert image_tag(world.dev) == "1.30.1"
    assert world.json("rollout", "status", "--fleet", "shops", status=3)["reason"] == "Aborted"

    rollout("restart")
    assert ABORTED_ANNOTATION not in annotations()
    awaited = world.until("AwaitingApproval")["rollout"]["id"]
    world.home.patch(*SHOPS, {"metadata": {"annotations": {APPROVED_ANNOTATION: "0-000000/second"}}})
    rollout("approve")
    assert annotations()[APPROVED_ANNOTATION] == f"{awaited}/second"
    world.until("UpToDate")
    assert (image_tag(world.dev), image_tag(world.prod)) == ("1.30.3", "1.30.3")
    assert "UpToDate" in rollout("status", "--watch").stdout


def test_restart_and_resume_each_try_a_halted_rollout_again(world):
    def try_again(verb):
        assert "Trying the template of Fleet shops again" in world.run("rollout", verb, "--fleet", "shops").stdout
        asked = world.home.get(*SHOPS)["metadata"]["annotations"][RESUME_ANNOTATION]
        wait_for(lambda: world.home.get(*named("dev"))["metadata"]["annotations"].get(RESUME_ANNOTATION) == asked)
        assert [(each["name"], each["state"]) for each in world.until("Halted")["clusters"]] == [("dev", "Failed")]
        return asked

    good, untouched = world.home.get(*SHOPS)["spec"]["template"], world.home.get(*named("prod"))["spec"]
    world.ask(version=good["version"], values={"pilot": {"resources": {"requests": {"cpu": "plenty"}}}})
    world.until("Halted")
    assert try_again("restart") != try_again("resume")
    assert world.home.get(*named("prod"))["spec"] == untouched
    world.ask(**good)
    world.until("UpToDate")


def test_an_unfit_cluster_is_added_only_by_force_and_a_taken_name_or_an_enrolled_cluster_is_refused(world, new_cluster):
    bare = new_cluster(gateway_api=False)
    both = f"{world.kubeconfig}:{bare.kubeconfig('cli')}"
    began = bare.audit.mark()
    assert (
        "belongs to another"
        in world.run("cluster", "add", "sandbox", "--kubeconfig", both, "--name", "dev", status=1).stderr
    )
    said = world.run("cluster", "add", "sandbox", "--kubeconfig", both, status=3).stdout
    assert "The Gateway API CRDs are not installed" in said
    assert bare.audit.writes(began) == []
    assert world.home.get(*named("sandbox")) is world.home.get("v1", "Secret", SECRETS, "sandbox") is None

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        flags = ["--kubeconfig", both, "--force", "--server", f"https://127.0.0.1:{closed.getsockname()[1]}"]
        said = world.run("cluster", "add", "sandbox", *flags, "--timeout", "1", status=1).stderr
        assert "warning: The Gateway API CRDs are not installed" in said
        assert "cluster sandbox is added, and is not ReadyToApply after 1 s" in said
        before = world.stored_kubeconfig("sandbox")

        enrolled = {"gatewright.dev/enrolled-from": "clusters/sandbox"}
        world.home.patch(*named("sandbox"), {"metadata": {"annotations": enrolled}})
        said = world.run("cluster", "add", "sandbox", *flags, status=1).stderr
        assert "is enrolled from Cluster clusters/sandbox" in said and world.stored_kubeconfig("sandbox") == before
        world.home.delete(*named("sandbox"))
        world.home.wait_gone(*named("sandbox"))


def test_status_warns_of_credentials_that_end(world):
    """A token that nobody can renew, and that has a minute left."""
    config, now = world.stored_kubeconfig("prod"), int(time.time())
    claims = json.dumps({"sub": "someone", "iat": now - 86400, "exp": now + 60}).encode()
    config["users"][0]["user"]["token"] = f"e30.{urlsafe_b64encode(claims).decode().rstrip('=')}.c2ln"
    world.home.patch("v1", "Secret", SECRETS, "prod", {"stringData": {"kubeconfig": json.dumps(config)}})
    wait_for(lambda: "CredentialsValid is False" in str(world.service.json("/api/v1/clusters/prod")["warnings"]))
    assert "Warning CredentialsValid is False" in " ".join(world.run("status", "--cluster", "prod").stdout.split())
    world.run("cluster", "add", ARN)
    wait_for(lambda: not world.home.condition("CredentialsValid", of=named("prod")))


def test_leave_frees_the_classes_of_an_inherited_controller_name_and_no_fleet_stays_ready(cluster, mesh):
    cluster.install_crds("installation")
    inherited = {"fleet": "shops", "spec": {"names": {"controllerName": "example.com/shops"}}}
    local = {"apiVersion": API, "kind": "Installation", "metadata": {"name": "kubernetes"}}
    cluster.create(local | {"spec": {"inherited": inherited}})
    cluster.make_class(controller="example.com/shops")
    cluster.patch(*class_ref(), {"metadata": {"finalizers": [IN_USE_FINALIZER]}})
    ready = {"type": "Ready", "status": "True", "reason": "UpToDate", "lastTransitionTime": "2026-01-01T00:00:00Z"}
    status = {"observedGeneration": 1, "conditions": [ready], "lastGood": {"revision": "a", "template": TEMPLATE}}
    apply_fleet(cluster)
    cluster.apply(
        {"apiVersion": API, "kind": "Fleet", "metadata": {"name": "shops"}, "status": status}, subresource="status"
    )
    done = mesh.run("leave", nats_url=None, timeout=120)
    assert done.returncode == 0, done.stderr
    assert "finalizers" not in cluster.get(*class_ref())["metadata"]
    fleet = cluster.get(*SHOPS)
    assert (fleet_view(fleet).state, fleet_view(fleet).reason) == ("Unknown", "GatewrightRemoved")
    assert fleet["status"]["lastGood"] == status["lastGood"]
