"""The Helm runner against a real API server.

GATEWRIGHT_TEST_OTHER_HELM names a second helm program, of the other major version, to run all of this with as well.
"""

import asyncio
import contextlib
import itertools
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from gatewright.helm import workspace
from gatewright.helm.runner import Helm, HelmError, HelmTimeout, helm_version
from gatewright.helm.store import ChartStore
from gatewright.installer.executor.leftovers import stray_fields_patch, stray_objects
from gatewright.model.formats.yamltext import load_one
from gatewright.model.istio.release import Pin, decode_release, status_patch
from gatewright.model.objects import Ref, merge
from gatewright.sandbox import tools
from tests.rig import wait_for

pytestmark = pytest.mark.slow

ADMISSION = "admissionregistration.k8s.io/v1"
OTHER_HELM = os.environ.get("GATEWRIGHT_TEST_OTHER_HELM")
CONTAINER = "/spec/template/spec/containers/0"
PR_CAPBSET_READ, CAP_DAC_READ_SEARCH = 23, 2

_numbers = itertools.count()


class Site:
    """A release in a namespace of its own."""

    def __init__(self, cluster, store, program):
        self.cluster, self.store, self.program = cluster, ChartStore(store), program
        self.namespace = f"site-{next(_numbers)}"
        cluster.make_namespace(self.namespace, {"site": self.namespace})
        self.helm = self.runner()
        self.chart = self.store.chart("v1.30.3")
        self.values = {"revision": "rev", "global": {"istioNamespace": self.namespace}}
        self.istiod = Ref("apps/v1", "Deployment", self.namespace, "istiod-rev")
        self.validator = Ref(ADMISSION, "ValidatingWebhookConfiguration", "", f"istio-validator-rev-{self.namespace}")

    def runner(self, user="other", **options):
        return Helm(json.loads(self.cluster.kubeconfig(user).read_text()), self.namespace, "rev-istiod", **options)

    def records(self):
        secrets = self.cluster.list("v1", "Secret", self.namespace, labels="owner=helm")
        return sorted(map(decode_release, secrets), key=lambda release: release.helm_revision)

    def last(self):
        return next(reversed(self.records()), None)

    async def deploy(self, values=None, *, chart=None, labels=None, pins=(), helm=None):
        values = merge(self.values, values or {})
        await (helm or self.helm).deploy(
            chart or self.chart, values, previous=self.last(), labels=labels or {}, pins=pins
        )
        return self.last()

    async def install(self, values, server_side):
        """Client-side is how Helm 3 and the Sail operator leave a release."""
        if not server_side:
            flags = ["--server-side=false"] if await is_helm4() else []
            self.by_hand("install", "rev-istiod", self.chart.path, "-f", "-", *flags, values=merge(self.values, values))
        elif await is_helm4():
            await self.deploy(values)
        else:
            pytest.skip("Helm 3 has no server-side apply")

    def by_hand(self, *arguments, values=None):
        """Run Helm as an admin or another operator would."""
        command = [self.program, *arguments, "-n", self.namespace, "--kubeconfig", self.cluster.kubeconfig()]
        return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True, check=True).stdout

    def pod(self):
        return self.cluster.get(*self.istiod)["spec"]["template"]["spec"]

    def env(self):
        return {variable["name"]: variable.get("value") for variable in self.pod()["containers"][0]["env"]}

    def failure_policy(self):
        return self.cluster.get(*self.validator)["webhooks"][0]["failurePolicy"]

    @contextlib.contextmanager
    def stalled(self):
        """While open, writing a Deployment here hangs in admission. Yields a wait for that to happen."""
        with socket.create_server(("127.0.0.1", 0)) as silent:
            hook = {
                "name": "stall.example.com",
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "timeoutSeconds": 30,
                "clientConfig": {"url": f"https://127.0.0.1:{silent.getsockname()[1]}/"},
                "namespaceSelector": {"matchLabels": {"site": self.namespace}},
                "rules": [{"apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["*"], "operations": ["*"]}],
            }
            address = Ref(ADMISSION, "ValidatingWebhookConfiguration", "", f"stall-{self.namespace}")
            self.cluster.create(address.stub() | {"webhooks": [hook]})
            silent.settimeout(60)
            with contextlib.ExitStack() as calls:
                try:
                    yield lambda: calls.enter_context(silent.accept()[0])
                finally:
                    self.cluster.delete(*address)


@pytest.fixture(params=["helm", *(["other-helm"] if OTHER_HELM else [])])
def site(request, module_cluster, chart_store, monkeypatch, tmp_path):
    program = Path(OTHER_HELM) if request.param == "other-helm" else tools.ensure(["helm"])["helm"]
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    scratch = tmp_path / "odd, $name"
    scratch.mkdir()
    monkeypatch.setattr(workspace, "_temporary_root", lambda: str(scratch))
    yield Site(module_cluster, chart_store, program)
    assert not list(scratch.iterdir()), "a workspace, with its kubeconfig, was left behind"


async def is_helm4():
    return (await helm_version()).startswith("v4.")


def running(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


async def test_a_release_is_an_ordinary_one_from_install_to_uninstall(site, monkeypatch):
    with monkeypatch.context() as user:
        for name, value in {"HELM_DRIVER": "configmap", "HELM_NAMESPACE": "no", "HELM_KUBETOKEN": "wrong"}.items():
            user.setenv(name, value)
        awkward = {"SHORT": "y", "NUMBER": "1e3", "FACE": "\U0001f680"}
        first = await site.deploy({"pilot": {"env": awkward}}, labels={"gatewright.dev/a": "1", "team": "edge"})
    assert (first.helm_revision, first.status, first.chart_name, first.version) == (1, "deployed", "istiod", "v1.30.3")
    assert (first.server_side, first.sample) == (await is_helm4(), site.chart.sample)
    assert first.values["pilot"]["env"] == awkward
    assert site.env()["FACE"] == awkward["FACE"]
    assert first.defaults == site.chart.defaults()
    assert first.deployed_at > 1e9
    assert list(first.objects) == await site.helm.render(site.chart, first.values, upgrade=False)
    assert [entry["status"] for entry in json.loads(site.by_hand("list", "-o", "json"))] == ["deployed"]

    for _ in range(5):
        await site.helm.deploy(site.chart, site.values, previous=site.last(), labels={"gatewright.dev/b": "2"})
    assert [release.helm_revision for release in site.records()] == [2, 3, 4, 5, 6]
    last = site.last()
    assert last.values == site.values
    assert "FACE" not in site.env()
    assert last.labels.items() >= {"gatewright.dev/b": "2", "team": "edge"}.items()
    assert "gatewright.dev/a" not in last.labels

    await site.helm.uninstall()
    assert site.records() == []
    assert [obj for obj in last.objects if site.cluster.get(*Ref.of(obj))] == []
    await site.helm.uninstall()


@pytest.mark.parametrize("server_side", [True, False], ids=["server-side", "client-side"])
async def test_dropped_fields_go_and_foreign_ones_stay_even_after_a_repair(site, server_side):
    extra = {
        "pilot": {"env": {"GOES": "1"}, "nodeSelector": {"goes": "soon"}},
        "gatewayClasses": {"a": {"service": {}}},
    }
    await site.install(extra, server_side)

    def edit():
        change = [{"op": "replace", "path": f"{CONTAINER}/image", "value": "example.com/edited"}]
        site.cluster.patch(*site.istiod, change, manager="kubectl-edit")

    image = site.pod()["containers"][0]["image"]
    site.cluster.patch(*site.istiod, {"metadata": {"annotations": {"theirs": "kept"}}}, manager="kubectl-edit")
    edit()
    stored = next(obj for obj in site.last().objects if obj["kind"] == "Deployment")
    marks = {"meta.helm.sh/release-name": "rev-istiod", "meta.helm.sh/release-namespace": site.namespace}
    site.cluster.apply(merge(stored, {"metadata": {"annotations": marks}}), manager="helm")
    edit()

    upgraded = await site.deploy()
    assert (upgraded.status, upgraded.server_side) == ("deployed", server_side)
    assert "GOES" not in site.env()
    assert not site.pod().get("nodeSelector")
    assert site.cluster.get("v1", "ConfigMap", site.namespace, "istio-rev-gatewayclass-a") is None
    assert site.pod()["containers"][0]["image"] == image
    assert site.cluster.get(*site.istiod)["metadata"]["annotations"]["theirs"] == "kept"


@pytest.mark.parametrize("server_side", [True, False], ids=["server-side", "client-side"])
async def test_what_a_failed_upgrade_wrote_is_found_and_can_be_removed(site, server_side):
    await site.install({}, server_side)
    site.cluster.patch(*site.istiod, {"metadata": {"annotations": {"theirs": "kept"}}})
    before = site.cluster.get(*site.istiod)
    pilot = {"nodeSelector": {"a": "b"}, "env": {"A": "1", "B": "2"}, "deploymentAnnotations": {"a/b": "c"}}
    with pytest.raises(HelmError, match="maxReplicas"):
        await site.deploy({"pilot": pilot | {"autoscaleMin": 9}, "gatewayClasses": {"b": {"service": {}}}})
    failed, deployed = [site.last()], await site.deploy()

    strays = stray_objects(failed, deployed)
    assert {ref.name for ref in strays} == {"istio-rev-gatewayclass-b", "istiod-rev"}
    assert {site.cluster.get(*ref)["kind"] for ref in strays} == {"ConfigMap", "PodDisruptionBudget"}
    patches = {
        ref: stray_fields_patch(failed, deployed, site.cluster.get(*ref)) for ref in map(Ref.of, deployed.objects)
    }
    assert [ref for ref, patch in patches.items() if patch] == ([] if server_side else [site.istiod])
    after = site.cluster.patch(*site.istiod, patches[site.istiod])
    assert (after["spec"], after["metadata"]["annotations"]) == (before["spec"], before["metadata"]["annotations"])


async def test_pinned_fields_keep_their_values_through_an_upgrade(site):
    await site.deploy()
    mine = {"requests": {"cpu": "1"}}
    site.cluster.patch(*site.istiod, [{"op": "replace", "path": f"{CONTAINER}/resources", "value": mine}])
    pins = [
        Pin(site.validator, "/webhooks/0/failurePolicy", "Ignore"),
        Pin(site.istiod, f"{CONTAINER}/resources", mine),
        Pin(site.istiod, "/spec/template/spec/nodeSelector", None),
        Pin(site.istiod, "/metadata/annotations/example.com~1word", "no"),
    ]
    pinned = await site.deploy({"pilot": {"env": {"NEW": "x"}, "nodeSelector": {"a": "b"}}}, pins=pins)
    assert site.failure_policy() == "Ignore"
    assert site.pod()["containers"][0]["resources"] == mine
    assert "nodeSelector" not in site.pod()
    assert site.cluster.get(*site.istiod)["metadata"]["annotations"]["example.com/word"] == "no"
    assert site.env()["NEW"] == "x"

    def unpinned(objects):
        return {Ref.of(obj): obj for obj in objects if Ref.of(obj) not in (site.istiod, site.validator)}

    assert unpinned(pinned.objects) == unpinned(await site.helm.render(site.chart, pinned.values, upgrade=True))

    await site.deploy()
    assert site.failure_policy() == "Fail", "without its pin the chart closes the validator"
    assert site.pod()["containers"][0]["resources"]["requests"]["cpu"] == "500m"


async def test_a_record_serves_as_the_chart_when_the_store_lacks_it(site):
    good = await site.deploy(chart=site.store.chart("v1.30.1"))
    await site.deploy()
    assert site.pod()["containers"][0]["image"].endswith(":1.30.3")

    back = await site.deploy(chart=good)
    assert site.pod()["containers"][0]["image"].endswith(":1.30.1")
    assert (back.version, back.sample, back.defaults) == (good.version, good.sample, good.defaults)
    assert list(back.objects) == await site.helm.render(site.store.chart("v1.30.1"), site.values, upgrade=True)


async def test_failures_name_their_cause_and_a_failed_first_revision_is_upgraded_in_place(site):
    with pytest.raises(HelmError, match=r"forbidden.*guest"):
        await site.deploy(helm=site.runner("guest"))

    foreign = site.cluster.create(Ref("v1", "ConfigMap", site.namespace, "istio-rev").stub())
    with pytest.raises(HelmError, match=r"istio-rev.*cannot be imported"):
        await site.deploy()
    site.cluster.delete(*Ref.of(foreign))

    with pytest.raises(HelmError, match=r"no more than 63") as refused:
        await site.deploy({"gatewayClasses": {"x" * 70: {"service": {}}}})
    assert "\n" not in str(refused.value)
    assert [(release.helm_revision, release.status) for release in site.records()] == [(1, "failed")]
    account = Ref("v1", "ServiceAccount", site.namespace, "istiod-rev")
    uid = site.cluster.get(*account)["metadata"]["uid"]

    with pytest.raises(HelmError, match=r"http://\*\*\*:\*\*\*@proxy") as refused:
        await site.deploy({"pilot": {"nodeSelector": {"a": "http://me:hunter2@proxy"}}})
    assert "hunter2" not in str(refused.value)

    mended = await site.deploy()
    assert (mended.helm_revision, mended.status) == (3, "deployed")
    assert site.cluster.get(*account)["metadata"]["uid"] == uid
    assert [obj for obj in mended.objects if not site.cluster.get(*Ref.of(obj))] == []


async def test_a_cancelled_run_has_ended_and_left_a_release_that_the_next_run_mends(site):
    with site.stalled() as reached:
        task = asyncio.create_task(site.deploy())
        await asyncio.to_thread(reached)
        assert site.last().status == "pending-install"
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert site.last().status == "failed"
    mended = await site.deploy()
    assert mended.status == "deployed"
    assert load_one(site.cluster.get("v1", "ConfigMap", site.namespace, "istio-rev")["data"]["mesh"])


async def test_a_pending_release_is_unlocked_by_a_status_patch(site):
    record = Ref("v1", "Secret", site.namespace, "sh.helm.release.v1.rev-istiod.v1")
    site.cluster.patch(*record, status_patch(await site.deploy(), "pending-install", "underway"))
    with pytest.raises(HelmError, match="in progress"):
        await site.deploy()
    site.cluster.patch(*record, status_patch(site.last(), "failed", "its writer is gone"))
    assert (await site.deploy()).status == "deployed"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux ties a child to its parent's life")
def test_helm_ends_when_its_parent_is_killed(site, tmp_path):
    script = """
import asyncio, json, sys, uvloop
from gatewright.helm.runner import Helm
from gatewright.helm.store import ChartStore
kubeconfig, namespace, store, values = sys.argv[1:]
helm = Helm(json.load(open(kubeconfig)), namespace, "rev-istiod")
uvloop.run(helm.deploy(ChartStore(store).chart("v1.30.3"), json.loads(values), previous=None, labels={}))
"""
    arguments = [site.cluster.kubeconfig(), site.namespace, site.store.folder, json.dumps(site.values)]
    with site.stalled() as reached:
        parent = subprocess.Popen(
            [sys.executable, "-c", script, *arguments], env=os.environ | {"TMPDIR": str(tmp_path)}
        )
        try:
            reached()
            (helm,) = Path(f"/proc/{parent.pid}/task/{parent.pid}/children").read_text().split()
        finally:
            parent.kill()
            parent.wait()
        wait_for(lambda: not running(helm), "Helm to end", timeout=8)  # the stall alone would last 10 s
        assert site.last().status == "pending-install"  # it got no grace, in which a successor's Helm could start


async def test_a_silent_api_server_costs_no_more_than_the_deadline(site):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        path = site.cluster.kubeconfig(server=f"https://127.0.0.1:{silent.getsockname()[1]}")
        helm = Helm(json.loads(path.read_text()), site.namespace, "rev-istiod", deadline=0.5)
        with pytest.raises(HelmTimeout, match=r"did not finish within 0\.5 s"):
            await helm.uninstall()
    with pytest.raises(HelmError, match="connection refused"):
        await site.deploy(helm=Helm(json.loads(path.read_text()), site.namespace, "rev-istiod"))
