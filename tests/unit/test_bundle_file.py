"""A bundle hides every secret, still gives the same decisions, and is refused clearly when it is unusable."""

import gzip
import io
import json
import random
import re
import tarfile
from base64 import b64encode
from contextvars import copy_context
from copy import deepcopy
from dataclasses import replace

import pytest
import yaml

from gatewright.cli.archive import container
from gatewright.cli.archive.replay import FACTS, PLAN, SETTINGS, decisions, preview_of, replay
from gatewright.cli.archive.scrub import pack
from gatewright.cli.preview.build import preview
from gatewright.cli.preview.hiding import Hider, hider_for, masked
from gatewright.cli.preview.reading import Situation
from gatewright.installer.api import KINDS, ChartSummary, Inputs, Releases, foresee
from gatewright.installer.control_plane.helm.record import read_record
from gatewright.installer.control_plane.values.cluster_proxy import PROXY_REF
from gatewright.installer.control_plane.values.tls import tls_values
from gatewright.installer.quotable import Quotable, remember_for
from gatewright.installer.steps import Deploy, Write
from gatewright.model.errors import GatewrightError
from gatewright.model.istio.release import Release
from gatewright.model.objects import Ref, merge
from gatewright.model.privacy.private import private_in
from gatewright.model.privacy.private_settings import hidden_settings
from gatewright.model.registry.kinds import GATEWAY_CLASS, INSTALLATION, PROXY
from gatewright.model.settings import Settings
from tests.rig.leaks import Planter, assert_hidden

CONFIG = Settings(feature_gates={"ProxyCredentials": True})
NAMES = CONFIG.names
STORE = ("v1.30.1", "v1.30.3")
PASSWORD, TOKEN = "pr0xy&p<ss'word", "t0ken-in-the-values"
UP = {"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "availableReplicas": 1}
STALLED = {"observedGeneration": 1, "conditions": [{"type": "Progressing", "status": "False", "message": "slow"}]}


class Story:
    """A cluster as data, in which the installer's writes and Helm runs take effect."""

    def __init__(self):
        self.live, self.releases, self.spec = {}, Releases(), {"version": "v1.30.1"}
        self.settings, self.secrets = CONFIG, [PASSWORD, "pr0xy", TOKEN]
        self.set_secrets(PASSWORD, TOKEN)

    def set_secrets(self, password, token):
        self.live[PROXY_REF] = PROXY_REF.stub() | {"status": {"httpProxy": f"bob:{password}@proxy:3128"}}
        self.spec["values"] = {"pilot": {"env": {"API_TOKEN": token}}}

    def inputs(self):
        ours = GATEWAY_CLASS.ref("a").stub(finalizers=[NAMES.finalizer])
        watched = {kind.key: {} for kind in KINDS} | {
            GATEWAY_CLASS.key: {("", "a"): ours | {"spec": {"controllerName": NAMES.controller_name}}},
            PROXY.key: {("", "cluster"): PROXY.normalize(self.live[PROXY_REF], PROXY_REF.api_version)},
        }
        return Inputs(
            now=100,
            watched_since=100,
            watched=watched,
            installation=INSTALLATION.ref("kubernetes").stub() | {"spec": dict(self.spec)},
            live=dict(self.live),
            releases=self.releases,
            store=STORE,
            charts={version: ChartSummary(version) for version in STORE},
        )

    def _knowing(self, work, *arguments):
        """As in a task that has read the cluster."""
        context = copy_context()
        context.run(remember_for, self.settings)
        context.run(Quotable().note, self.inputs().installation, self.inputs())
        return context.run(work, *arguments)

    def step(self, status=UP):
        for action in self._knowing(foresee, self.inputs(), self.settings)[0].steps:
            if isinstance(action, Write):
                self.live[action.ref] = merge(self.live.get(action.ref, {}), action.body)
                if action.ref == NAMES.record_ref and action.body["data"]["release"] == self.releases.deployed.payload:
                    self.releases = replace(self.releases, good=self.releases.deployed)
            elif isinstance(action, Deploy):
                self._deploy(action, status)

    def _deploy(self, step, status):
        pilot, image = step.values["pilot"], f"{step.values['global'].get('hub')}/pilot:{step.version}"
        variables = [{"name": name, "value": str(value)} for name, value in pilot["env"].items()]
        container = {"name": "pilot", "image": image, "env": variables, "args": ["--log=info"]}
        pod = {
            "metadata": {"annotations": pilot["podAnnotations"], "labels": pilot.get("podLabels", {})},
            "spec": {"containers": [container], "volumes": pilot.get("volumes", [])},
        }
        data = {"original-values": json.dumps(step.values, ensure_ascii=False), "other": json.dumps(step.values)}
        data["mesh"] = yaml.safe_dump(step.values["meshConfig"])
        copy = Ref("v1", "ConfigMap", NAMES.operand_namespace, "values").stub() | {"data": data}
        objects = (NAMES.istiod_ref.stub() | {"spec": {"template": pod}}, copy)
        revision = self.releases.last.helm_revision + 1 if self.releases.last else 1
        payload = b64encode(f"{revision} {PASSWORD}".encode()).decode()
        release = Release(revision, "deployed", "istiod", step.version, step.values, objects, step.labels)
        release = replace(release, payload=payload, deployed_at=100)
        self.releases = replace(self.releases, last=release, deployed=release)
        self.live |= {Ref.of(obj): obj for obj in objects}
        self.live[NAMES.istiod_ref] = merge(objects[0], {"metadata": {"generation": 1}, "status": status})

    def files(self):
        situation = Situation("kubernetes", "v1.34.0", self.inputs(), "this machine")
        hider = hider_for(situation.inputs, self.settings)
        return {
            container.MANIFEST: {"format": container.FORMAT},
            SETTINGS: hidden_settings(self.settings, hider.stand_in),
            FACTS: pack(situation, [], self.settings, hider),
            PLAN: self._knowing(preview, situation, self.settings, []).model_dump(mode="json"),
        }

    def check(self):
        """Returns what the bundle plans, which is what the cluster does."""
        files = json.loads(json.dumps(self.files()))
        record = read_record(self.live.get(NAMES.record_ref))
        digests = [record.good, record.hold and record.hold.shape, self.inputs().get(PROXY, "cluster")["digest"]]
        assert_hidden(json.dumps(files).encode(), *self.secrets, *filter(None, digests))
        offline = preview_of(files)
        assert offline.model_dump(mode="json") == files[PLAN]
        return offline


def test_a_bundle_plans_the_same_through_an_install_a_failed_upgrade_and_its_hold():
    story = Story()
    assert "install istiod v1.30.1" in [change.why for change in story.check().changes]
    story.step()
    assert [change.kind for change in story.check().changes] == ["Secret"]
    story.step()
    assert story.check().changes == []

    story.spec["version"] = "v1.30.3"
    story.step(STALLED)
    assert story.check().changes[-1].why == "go back to the last good release, istiod v1.30.1"
    for status in (UP, UP):
        story.step(status)
        held = story.check()
    assert ([each.reason for each in held.blockers], held.changes) == (["UpgradeHeld"], [])

    story.set_secrets(PASSWORD, "another-t0ken")
    [release] = story.check().changes
    assert [line.strip("+- ") for line in release.diff if line[0] in "+-"] == [
        "API_TOKEN: ***",
        "API_TOKEN: ***  # the hidden part changes",
    ]
    story.set_secrets("an0ther-password", TOKEN)
    assert "HTTP_PROXY" in story.check().changes[0].why


def test_stand_ins_keep_equal_things_equal_and_differ_between_bundles():
    chance = random.Random(7)
    passwords = {"".join(chance.choices("abcXYZ019@/:&<'\"\\ é%", k=12)).strip("/") for _ in range(200)}
    urls = [f"http://bob:{password}@proxy" for password in passwords]
    hider, other = Hider(CONFIG), Hider(CONFIG)
    hidden = hider.tree(urls, key="httpProxy")
    assert hidden == hider.tree(urls, key="httpProxy")
    assert len({*hidden, *other.tree(urls, key="httpProxy")}) == 2 * len(urls)
    assert set(map(masked, hidden)) == {"http://***:***@proxy"}


def test_a_secret_loses_its_data_and_the_annotations_that_can_repeat_it():
    notes = {"openshift.io/token-secret.value": "the-token", "gatewright.dev/copied-to": "web"}
    secret = Ref("v1", "Secret", "a", "b").stub(annotations=notes) | {"data": {"token": "dGhlLXRva2Vu", "empty": ""}}
    hidden = Hider(CONFIG).tree({"pullSecrets": {"defaults": secret}})["pullSecrets"]["defaults"]
    assert_hidden(json.dumps(hidden).encode(), "the-token")
    assert (hidden["data"]["empty"], hidden["metadata"]["annotations"]["gatewright.dev/copied-to"]) == ("", "web")


@pytest.mark.parametrize(
    "mistake", [{"metadata": {"annotations": ["a=b"]}}, {"kind": "Secret", "metadata": {}, "stringData": "pr0xy"}]
)
def test_values_that_look_like_a_malformed_object_can_still_be_planned_and_bundled(mistake):
    story = Story()
    story.spec["values"]["gatewayClasses"] = {"a": {"service": mistake}}
    assert story.check().changes


@pytest.mark.parametrize("seed", range(3))
def test_no_planted_secret_is_in_a_bundle_or_plan_and_both_decide_the_same(seed):
    story, planter = Story(), Planter(seed)
    story.settings, story.secrets = Settings(**planter.settings()), planter.planted
    story.spec["values"] = planter.values("a")
    assert story.check().changes
    story.step()
    story.step()
    assert story.check().changes == []

    story.spec["values"] = planter.values("a")
    [release] = story.check().changes
    assert "+       DB_PASS: ***  # the hidden part changes" in release.diff
    quoting = {"type": "Progressing", "status": "False", "message": f"denied: {story.spec['values']['pilot']['env']}"}
    story.step(STALLED | {"conditions": [quoting]})
    assert [each.reason for each in story.check().blockers] == ["UpgradeHeld"]
    story.step()
    story.step()
    assert "denied: {'DB_PASS': " in story.check().blockers[0].message


@pytest.mark.parametrize(
    "word", ["ab1", "istiod", "deployed", "Helm", "Deployment", "v1.30.1", "TCP", "spec", "a", "*"]
)
def test_a_secret_that_is_short_or_also_a_word_of_ours_is_hidden_and_changes_no_decision(word):
    story = Story()
    free = {"env": {"DB_PASS": word}, "podAnnotations": {"a": word}, "podLabels": {"a": word}}
    story.spec["values"] = {"pilot": free, "meshConfig": {"defaultConfig": {"proxyMetadata": {"DB_PASS": word}}}}
    story.step()
    story.step()
    assert story.check().changes == []
    shown = re.findall(r'DB_PASS[\\"]*(?:, "value")?: [\\"]*([^-]*)', json.dumps(story.files()[FACTS]["objects"]))
    assert len(shown) == 6
    assert set(shown) == {"hidden"}


def test_what_someone_wrote_into_a_live_object_is_hidden_and_what_the_chart_wrote_is_not():
    story, planter = Story(), Planter(0)
    story.secrets = planter.planted
    story.step()
    story.step()
    copy = Ref("v1", "ConfigMap", NAMES.operand_namespace, "values")
    mesh = story.live[copy]["data"]["mesh"] + f"added: {planter.word()}  # was {planter.word()}\n"
    story.live[copy] = merge(story.live[copy], {"data": {"mesh": mesh, "original-values": f"[{planter.word()}"}})
    edited = deepcopy(story.live[NAMES.istiod_ref])
    edited["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": planter.text()}
    [container] = edited["spec"]["template"]["spec"]["containers"]
    container["env"] += planter.variables()
    container["args"].append(planter.word())
    story.live[NAMES.istiod_ref] = edited
    deployment, config_map = story.check().changes
    assert '- "--log=info"' in "\n".join(deployment.diff)
    assert "-     added: ***  #***" in config_map.diff


def test_all_that_we_write_into_the_values_is_at_a_safe_place():
    story = Story()
    story.spec |= {"values": {}, "replicas": 3, "imagePullSecrets": [{"name": "pull"}]}
    story.spec["nodePlacement"] = story.spec["gatewayPlacement"] = {"tolerations": [{"key": "a", "value": "edge"}]}
    story.live[PROXY_REF]["status"] = {"httpsProxy": "http://proxy:3128", "noProxy": ".a.example, 10.0.0.0/8"}
    for platform in ("openshift", "kubernetes"):
        inputs = replace(story.inputs(), host_is_fips=True)
        [deploy] = [each for each in foresee(inputs, Settings(platform=platform))[0].steps if isinstance(each, Deploy)]
        assert private_in(deploy.values) == set()
    profile = {"tlsSecurityProfile": {"type": "Intermediate"}, "tlsAdherence": "StrictAllComponents"}
    assert tls_values(profile, "v1.30.3", True)
    assert private_in(tls_values(profile, "v1.30.3", True)) == set()


def _tar(name, body):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        member = tarfile.TarInfo(name)
        member.size = len(body)
        archive.addfile(member, io.BytesIO(body))
    return packed.getvalue()


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda whole: b"", "no readable tar archive"),
        (lambda whole: b"plain text", "it is not gzip"),
        (lambda whole: whole[:-200], "it is cut short"),
        (lambda whole: whole[:-8] + bytes(8), "its content has changed"),
        (lambda whole: gzip.compress(bytes(1 << 20)) * 500, "more than the limit of 128 MiB"),
        (lambda whole: _tar("../outside", b"{}"), "it has no manifest.json"),
        (lambda whole: _tar("manifest.json", b"{"), "manifest.json is not JSON"),
        (lambda whole: _tar("manifest.json", b'{"format": 1}'), "it has no settings.json"),
        (lambda whole: _tar("manifest.json", b'{"format": 3, "gatewright": "9.0"}'), "version that made it: 9.0"),
        (lambda whole: _tar("manifest.json", b'{"format": 1, "missing": {"facts.json": "denied"}}'), "(denied)"),
    ],
)
def test_an_unusable_bundle_gives_its_cause_and_a_remedy(tmp_path, spoil, said):
    path = tmp_path / "inner" / "bundle.tar.gz"
    path.parent.mkdir()
    container.write(path, Story().files())
    assert replay(path).changes
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(GatewrightError) as refusal:
        replay(path)
    assert said in refusal.value.cause + refusal.value.remedy
    assert refusal.value.remedy
    assert [each for each in tmp_path.rglob("*") if each.is_file()] == [path]


def test_no_edit_of_the_facts_gives_a_traceback(tmp_path):
    story, chance, path = Story(), random.Random(3), tmp_path / "bundle.tar.gz"
    story.step()
    text, refused = json.dumps(story.files()), 0
    for _ in range(100):
        files = json.loads(text)
        parent, key = files, FACTS
        while isinstance(parent[key], dict | list) and parent[key] and chance.random() < 0.9:
            parent = parent[key]
            key = chance.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        parent[key] = chance.choice([None, 7, "x", [], {}, [[]]])
        container.write(path, files)
        try:
            replay(path)
        except container.BundleError:
            refused += 1
    assert 0 < refused < 100


def test_it_says_so_when_the_bundles_maker_decided_otherwise(tmp_path):
    files = Story().files()
    files[PLAN]["changes"].pop()
    container.write(tmp_path / "b", files)
    result = replay(tmp_path / "b")
    assert "decided otherwise" in result.notes[1]
    assert decisions(result) == decisions(preview_of(files))
