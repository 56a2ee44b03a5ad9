"""The chart's generated files, and the rights that they are made from."""

import pytest

from gatewright.bus.permissions import SERVICES
from gatewright.model.formats.yamltext import load_one
from gatewright.model.registry.kind import GROUPS
from gatewright.model.registry.kinds import KINDS
from gatewright.model.registry.rights import RIGHTS, rights_of
from gatewright.model.settings import Settings
from tests.deployment.chart import render
from tools.generate import generated

READING = {"get", "list", "watch"}


def test_no_generated_file_is_stale():
    stale = [path.name for path, text in generated().items() if not path.exists() or path.read_text() != text]
    assert not stale, "run `python -m tools.generate`"


def test_every_service_has_both_cluster_rights_and_bus_permissions():
    assert set(RIGHTS) == set(SERVICES)


@pytest.mark.parametrize("service", [*(f"watcher-{group}" for group in GROUPS), "endpoints", "schema"])
def test_watchers_and_readers_cannot_write(service):
    assert {verb for right in RIGHTS[service] for verb in right.verbs} <= READING


def test_every_kind_can_be_watched_by_its_group():
    for kind in KINDS:
        assert any(
            (right.group, right.resource) == (kind.group, kind.plural)
            and right.namespace in ("", kind.namespace)
            and set(right.verbs) >= READING
            for right in RIGHTS[f"watcher-{kind.watcher}"]
        ), kind.key


def test_no_right_has_a_wildcard_or_an_unknown_setting():
    for right in rights_of("all"):
        bound = repr(right.bind(Settings().placeholders()))
        assert "*" not in bound and "{" not in bound


def test_no_service_reads_secrets_everywhere_unless_the_admin_opts_in():
    assert [
        right for right in rights_of("all") if right.resource == "secrets" and not (right.namespace or right.option)
    ] == []


def test_only_the_installer_can_hand_out_rights():
    granting = {name for name, rights in RIGHTS.items() if any({"escalate", "bind"} & set(r.verbs) for r in rights)}
    assert granting == {"installer"}


@pytest.mark.parametrize(
    "endpoints",
    [
        {"absent_grace_seconds": 60, "filters": {"service": {"label_selector": "a=b"}}},
        {"absentGraceSeconds": 60, "filters": {"service": {"labelSelector": "a=b"}}},
    ],
)
def test_the_chart_takes_both_spellings_of_the_endpoint_settings_as_the_services_do(endpoints):
    maps = [obj for obj in render({"settings": {"endpoints": endpoints}}) if obj["kind"] == "ConfigMap"]
    [text] = [obj["data"]["config.yaml"] for obj in maps if "config.yaml" in obj["data"]]
    assert Settings.model_validate(load_one(text)).endpoints.filters["service"].label_selector == "a=b"
