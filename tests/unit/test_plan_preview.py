"""How a plan is shown: its diffs, and what it says would restart."""

import json

import pytest

from gatewright.cli.preview.diff import diff
from gatewright.cli.preview.edits import Edit, edits
from gatewright.cli.preview.effects import effects
from gatewright.cli.preview.shapes import Change, Preview
from gatewright.cli.preview.text import lines
from gatewright.installer.api import Inputs
from gatewright.installer.ensure import ensure
from gatewright.model.objects import Ref, merge
from gatewright.model.registry.kinds import GATEWAY, GATEWAY_CLASS
from gatewright.model.settings import Settings

NAMES = Settings().names


def istiod(image="pilot:1", labels=None, **container):
    pod = {
        "metadata": {"labels": labels or {}},
        "spec": {"containers": [{"name": "pilot", "image": image} | container]},
    }
    return NAMES.istiod_ref.stub() | {"spec": {"template": pod}}


def config_map(name, labels=None, **data):
    body = Ref("v1", "ConfigMap", NAMES.operand_namespace, name).stub(labels=labels or {})
    return body | {"data": {key: json.dumps(value) for key, value in data.items()}}


def for_class(name, **data):
    return config_map(name, {"gateway.istio.io/defaults-for-class": name}, **data)


def injector(**values):
    return config_map("istio-sidecar-injector-x", values={"global": values})


def istio(**spec):
    return NAMES.istio_ref.stub() | {"spec": spec}


def effects_of(before, after, running=True, overlays=None, **of_gateways):
    ours = {"spec": {"controllerName": NAMES.controller_name}}
    watched = {
        GATEWAY_CLASS.key: {("", name): GATEWAY_CLASS.ref(name).stub() | ours for name in ("a", "b", "new")},
        GATEWAY.key: {
            ("web", name): merge(GATEWAY.ref(name, "web").stub(), {"spec": {"gatewayClassName": name}}, of_gateways)
            for name in ("a", "b", "theirs")
        },
    }
    inputs = Inputs(now=0, watched=watched, live={NAMES.istiod_ref: istiod() if running else None})
    action = "change" if before and after else "create" if after else "delete"
    release = Edit("change", Ref("", "Helm release", "", ""), after={"values": {"gatewayClasses": overlays or {}}})
    found = effects(
        [Edit(action, Ref.of(before or after), "", before, after), release], inputs, inputs.desired(Settings())
    )
    return [" ".join([each.subject, each.effect, *each.gateways]) for each in found], found


POD = {"spec": {"template": {"spec": {"nodeSelector": {"edge": "yes"}}}}}
ALL = "gateways restart web/a web/b"


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (istiod(), istiod("pilot:2"), ["istiod restart"]),
        (istiod(), istiod() | {"metadata": istiod()["metadata"] | {"labels": {"a": "b"}}}, []),
        (istiod(), None, ["istiod stop"]),
        (injector(hub="a"), injector(hub="b"), [ALL]),
        (injector(priorityClassName="a"), injector(), ["gateways may-restart web/a web/b"]),
        (config_map("m", mesh={}), config_map("m", mesh={"defaultConfig": {"proxyMetadata": {"A": "b"}}}), [ALL]),
        (config_map("m", mesh={}), config_map("m", mesh={"accessLogFile": ""}), []),
        (for_class("a", deployment={}), for_class("a", deployment=POD), ["gateways restart web/a"]),
        (for_class("a", horizontalPodAutoscaler={}), for_class("a", horizontalPodAutoscaler={"min": 3}), []),
        (None, for_class("new", deployment=POD), []),
        (config_map("m", mesh={}), config_map("m", mesh={"trustDomain": "shop"}), [ALL]),
        (istio(), istio(values={"meshConfig": {"trustDomain": "shop"}}), [ALL]),
        (istio(), istio(values={"gateways": {"seccompProfile": {"type": "Unconfined"}}}), ["istiod may-restart", ALL]),
        (istio(version="v1"), istio(version="v2"), ["istiod restart", ALL]),
        (istio(), istio(values={"pilot": {"autoscaleMin": 3}}), []),
        (istio(), istio(values={"gatewayClasses": {"b": {"deployment": POD}}}), ["gateways restart web/b"]),
    ],
)
def test_only_what_reaches_a_pod_counts_as_a_restart(before, after, expected):
    assert effects_of(before, after)[0] == expected
    assert effects_of(before, after, running=False)[0] == []


def test_a_value_that_an_overlay_overrides_restarts_only_the_other_classes():
    def own(**container):
        return {"deployment": {"spec": {"template": {"spec": {"containers": [{"name": "istio-proxy"} | container]}}}}}

    cpu, memory = ({"resources": {"requests": {name: "1"}}} for name in ("cpu", "memory"))
    change = injector(), injector(proxy=cpu)
    assert effects_of(*change, overlays=dict.fromkeys("ab", own(**cpu)))[0] == []
    assert effects_of(*change, overlays={"a": own(**cpu), "b": own(**memory)})[0] == ["gateways restart web/b"]
    assert effects_of(injector(), injector(hub="b"), overlays={"b": own(image="x")})[0] == ["gateways restart web/a"]


def test_it_says_may_restart_where_it_cannot_know():
    unsure = ["gateways may-restart web/a web/b"]
    own_overlay = {"infrastructure": {"parametersRef": {"name": "own"}}}
    assert effects_of(injector(), injector(hub="b"), spec=own_overlay)[0] == unsure
    assert effects_of(None, istiod(), running=False, status={"addresses": [{"value": "192.0.2.1"}]})[0] == unsure


def test_the_one_label_by_which_the_charts_differ_is_named_as_a_single_restart():
    _, [effect] = effects_of(istiod(), istiod(labels={"install.operator.istio.io/owning-resource": "unknown"}))
    assert "this happens once" in effect.causes[0]


def test_a_repair_shows_only_the_drifted_fields_and_keeps_what_others_added():
    wanted = istiod(env=[{"name": "A", "value": "1"}, {"name": "B", "value": "2"}])
    live = istiod("other", env=[{"name": "THEIRS", "value": "x"}, {"name": "B", "value": "3"}], tty=True)
    [step] = ensure(Inputs(now=0, watched={}, live={NAMES.istiod_ref: live}), wanted, in_release=True).steps
    [edit] = edits(step, NAMES, None, None)
    changed = [f"{line[0]} {line[1:].strip()}" for line in diff(edit.before, edit.after) if line[0] in "+-"]
    assert sorted(changed) == sorted(
        ['- value: "3"', "- image: other", '+ value: "2"', "+ - name: A", '+ value: "1"', "+ image: pilot:1"]
    )


def test_a_hunk_is_headed_by_its_path_and_text_is_compared_by_line():
    before = {"data": {"mesh": "a: 1\nb: 2\n"}, "ports": [{"name": "x", "pad": [1, 2, 3, 4, 5], "port": 1}]}
    after = {"data": {"mesh": "a: 1\nb: 3\n"}, "ports": [{"name": "x", "pad": [1, 2, 3, 4, 5], "port": "1"}]}
    assert [line for line in diff(before, after) if line[0] != " "] == [
        *("@@ data.mesh @@", "-     b: 2", "+     b: 3"),
        *("@@ ports[x].port @@", "-   port: 1", '+   port: "1"'),
    ]


@pytest.mark.parametrize(
    ("wanted", "said"), [("v1.29-latest", "Istio v1.29.0"), ("v1.30-latest", "Istio v1.29.0 -> v1.30-latest")]
)
def test_an_alias_that_the_running_version_fits_is_not_shown_as_an_upgrade(wanted, said):
    empty = {key: [] for key in ("notes", "blockers", "waiting", "warnings", "effects", "changes")}
    words = {"cluster": "c", "settings": "", "mode": "olm", "version": "v1.29.0", "wanted_version": wanted}
    assert next(lines(Preview(**empty, **words, suspended=False), full=False)).endswith(said)


def test_text_from_the_cluster_stays_text_and_colour_obeys_no_color(monkeypatch):
    change = Change(action="change", kind="ConfigMap", name="a\x1b[2J", why="x\ry", diff=["+ \x1b]0;title\x07"])
    empty = {key: [] for key in ("notes", "blockers", "waiting", "warnings", "effects")}
    words = dict.fromkeys(("cluster", "settings", "mode", "version", "wanted_version"), "")
    preview = Preview(**empty, **words, suspended=False, changes=[change])
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert "\x1b[32m+ \\x1b]0;title\\x07\x1b[0m" in "\n".join(lines(preview, full=False))
    monkeypatch.setenv("NO_COLOR", "1")
    assert all(line.isprintable() for line in lines(preview, full=False))
