"""What stays as it is when nobody asks for a change, and which values are refused before they are tried."""

import random
from dataclasses import replace

import pytest

from gatewright.installer.api import ChartSummary
from gatewright.installer.control_plane.values.cluster_proxy import PROXY_REF
from gatewright.installer.steps import Deploy
from gatewright.model.formats.strategic import patched, with_removals
from gatewright.model.istio.versions import is_past_support
from gatewright.model.objects import dig, merge, parse_timestamp
from gatewright.model.registry.kinds import API_SERVER, GATEWAY
from gatewright.runtime.config import SettingsError, load_settings
from tests.rig.objects import DEFAULT_CLASS
from tests.rig.olm import csv_name
from tests.unit.test_drain import installation, values_of
from tests.unit.test_helm_decisions import GUARDED, NAMES, STORE, Case, running
from tests.unit.world import World, gateway_class

SHOP = GATEWAY.ref("shop", "apps").stub(labels={"istio.io/rev": NAMES.revision}) | {
    "spec": {"gatewayClassName": DEFAULT_CLASS}
}


def deploys(case):
    return [step.version for step in case.plan().actions if isinstance(step, Deploy)]


def warnings(case):
    return {reason: message for message, reason in case.plan().warnings.items()}


def test_a_new_install_takes_the_newest_stable_version():
    store = (*STORE, "v1.31.2", "v1.32.0-rc.0")
    assert deploys(Case().given(store=store, charts={each: ChartSummary(each) for each in store})) == ["v1.31.2"]


def test_with_no_version_set_what_runs_stays_and_a_newer_patch_is_named():
    pinned = Case(gateway_class(overrides={"istio-version": "v1.30.1"}, **GUARDED)).deploy()
    for case in (running("v1.30.1").asking(istio_version=""), pinned.put(gateway_class(**GUARDED))):
        assert deploys(case) == []
        assert "v1.30.3" in warnings(case)["NewerPatchAvailable"]
        assert deploys(case.asking(istio_version="v1.30-latest")) == ["v1.30.3"]


def test_a_takeover_keeps_red_hats_version_and_images():
    case = running("v1.29.6", hub="registry.redhat.io/mesh").asking(istio_version="", hub="docker.io/istio")
    theirs = replace(case.releases.deployed, labels={})
    case.releases = replace(case.releases, last=theirs, deployed=theirs, good=None)
    del case.world.objects[NAMES.record_ref]
    assert deploys(case) == [] and not case.given(now=parse_timestamp("2027-01-01T00:00:00Z")).plan().blocked
    assert warnings(case) == {}


def test_in_olm_mode_both_versions_outlast_the_annotations_that_set_them():
    world = World(gateway_class(overrides={"istio-version": "v1.28-latest", "ossm-version": csv_name("3.2.0")}))
    world.settle().put(gateway_class()).settle()
    assert world.objects[NAMES.istio_ref]["spec"]["version"] == "v1.28-latest"
    assert world.subscription["spec"]["startingCSV"] == csv_name("3.2.0")


def test_the_end_of_support_is_told_from_the_day_after():
    last_day, after = (parse_timestamp(f"2026-12-{day}T12:00:00Z") for day in (16, 17))
    assert "VersionOutOfSupport" not in warnings(running().given(now=last_day))
    assert "v1.31-latest" in warnings(running().given(now=after))["VersionOutOfSupport"]
    assert is_past_support((1, 29), after) and not is_past_support((1, 31), after, ["v1.33.0", "v1.34.0-rc.0"])
    assert is_past_support((1, 31), after, ["v1.34.0"])


@pytest.mark.parametrize("version", ["banana", "1.30", 1.3, "v1", "latest"])
def test_a_setting_that_is_no_version_is_refused_with_the_allowed_forms(version):
    with pytest.raises(
        SettingsError, match=r"--istio-version: must be an exact version such as v1\.30\.3, or an alias"
    ):
        load_settings({"istio_version": version})


def proxied(url):
    return PROXY_REF.stub() | {"status": {"httpsProxy": url}}


def proxy_of(case):
    return dig(values_of(case), "meshConfig", "defaultConfig", "proxyMetadata", "HTTPS_PROXY")


@pytest.mark.parametrize("scheme", ["http://", "socks5://", ""])
@pytest.mark.parametrize("login", ["bob:pa55", "t0ken", "bob:p@ss/w:rd", "bob:%40"])
def test_the_proxys_credentials_are_passed_on_only_when_asked(scheme, login):
    url = f"{scheme}{login}@proxy:3128"
    assert proxy_of(Case().put(proxied(url))) == f"{scheme}proxy:3128"
    assert proxy_of(Case(feature_gates="ProxyCredentials=true").put(proxied(url))) == url


def test_running_proxies_lose_the_password_with_the_next_change_that_restarts_them():
    url, bare = "http://bob:pa55@proxy", "http://proxy"

    def released():
        return Case(feature_gates="ProxyCredentials=true").put(proxied(url), SHOP).deploy().asking(feature_gates={})

    assert deploys(released()) == [] and "pa55" not in warnings(released())["ProxyPasswordExposed"]
    only_istiod = installation(values={"pilot": {"env": {"A": "1"}}})
    assert proxy_of(released().given(installation=only_istiod)) == url
    unused = released()
    del unused.world.objects[GATEWAY.ref("shop", "apps")]
    for case in (
        unused,
        released().asking(istio_version="v1.30.1"),
        released().asking(feature_gates={"ProxyCredentials": False}),
        released().put(proxied("http://bob:new@proxy")),
    ):
        assert proxy_of(case) == bare and "ProxyPasswordExposed" not in warnings(case)


def paths_in(tree, path=()):
    for key, value in tree.items():
        if isinstance(value, dict):
            yield (*path, key)
            yield from paths_in(value, (*path, key))


def nested(path, value):
    return {path[0]: nested(path[1:], value)} if path else value


@pytest.mark.parametrize("mode", ["helm", "olm"])
def test_no_value_of_another_type_removes_one_of_ours(mode):
    def outcome(values):
        plan = Case(gateway_class(), spec={"values": values}, mode=mode).put(proxied("http://proxy")).plan()
        found = (
            s.values if isinstance(s, Deploy) else dig(getattr(s, "body", {}), "spec", "values") for s in plan.actions
        )
        return next(filter(None, found), None), plan

    ours, _ = outcome({})
    maps = [path for path in paths_in(ours) if path[0] != "gatewayClasses"]
    assert len(maps) > 10
    for path in maps:
        for wrong in ("text", "true", 3, True, ["a"], [{"name": "A", "value": "1"}], [], ""):
            values, plan = outcome(nested(path, wrong))
            if values is None:
                assert "ValuesNeedAttention" in plan.warnings.values() and plan.blocked, (path, wrong)
            else:
                assert merge(values, ours) == values, (path, wrong)


def test_a_quoted_false_is_refused_since_the_chart_would_take_it_for_true():
    charts = {each: ChartSummary(each, defaults={"autoscaleEnabled": True}) for each in STORE}
    case = Case(spec={"values": {"pilot": {"autoscaleEnabled": "false"}}}).given(charts=charts)
    assert deploys(case) == [] and "autoscaleEnabled must be true or false" in warnings(case)["ValuesNeedAttention"]


def test_no_list_takes_away_or_overrides_what_we_set():
    strict = {"tlsAdherence": "StrictAllComponents", "tlsSecurityProfile": {"type": "Modern"}}
    own = {"extraContainerArgs": ["--own"], "envVarFrom": [{"name": "PILOT_ENABLE_CA_CRL", "value": "true"}]}
    case = Case(spec={"values": {"pilot": own}}).put(API_SERVER.ref("cluster").stub() | {"spec": strict})
    pilot = values_of(case)["pilot"]
    assert (pilot["extraContainerArgs"][1:], pilot["envVarFrom"]) == (["--tls-min-version=1.3", "--own"], [])
    assert own["envVarFrom"], "the Installation itself is left as it is"


def test_a_security_context_keeps_the_sysctl_for_low_ports_but_restarts_no_running_proxy():
    spec = {"values": {"gateways": {"securityContext": {"fsGroup": 1}}}}
    case = Case(spec=spec).deploy()
    assert values_of(case)["gateways"]["securityContext"].keys() == {"fsGroup", "sysctls", "seccompProfile"}
    assert deploys(case) == []
    values = case.releases.deployed.values
    values["gateways"]["securityContext"] = {"fsGroup": 1}
    assert deploys(case) == []


def test_a_patch_with_removals_gives_what_istiod_would_apply_anew():
    chance = random.Random(3)
    base = {"spec": {"containers": [{"name": "proxy", "image": "a"}]}}

    def overlay():
        fields = {"lifecycle": {"preStop": {chance.choice(["sleep", "exec"]): {"n": chance.randrange(2)}}}, "tty": True}
        container = {key: fields[key] for key in chance.sample(sorted(fields), chance.randrange(3))}
        budget = {chance.choice(["minAvailable", "maxUnavailable"]): chance.randrange(3)}
        return {"spec": budget | {"containers": [{"name": "proxy"} | container]}}

    for before, after in ((overlay(), overlay()) for _ in range(200)):
        assert patched(patched(base, before), with_removals(before, after)) == patched(base, after)
