"""Settings load from flags, variables and a file, and a wrong one is named as the user wrote it."""

import os
import re
from pathlib import Path

import pytest

from gatewright.model.gates import Gate, is_on, parse_gates, unknown_gates
from gatewright.model.settings import Settings
from gatewright.runtime.config import SettingsError, load_settings

TEXT = "istio_version: v1.29.6\ncluster-operators: [mesh]\nmode: OLM\nhub:\nfeature_gates: {AutomaticRollback: false}\n"


@pytest.fixture(autouse=True)
def _no_variables(monkeypatch):
    for name in [name for name in os.environ if name.startswith("GATEWRIGHT_") or name == "RELEASE_VERSION"]:
        monkeypatch.delenv(name)


@pytest.fixture
def config(tmp_path):
    def write(content):
        (tmp_path / "config.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "config.yaml"

    return write


def test_flags_beat_variables_which_beat_the_file(config, monkeypatch):
    monkeypatch.setenv("GATEWRIGHT_HUB", "from-variable")
    monkeypatch.setenv("GATEWRIGHT_NAMESPACE", "from-variable")
    monkeypatch.setenv("GATEWRIGHT_CLUSTER_OPERATORS", "a, b")
    monkeypatch.setenv("GATEWRIGHT_MODE", "")
    file = config("hub: from-file\nnamespace: from-file\nrevision: from-file\n")
    settings = load_settings({"hub": "from-flag", "namespace": None}, file)
    assert (settings.hub, settings.namespace, settings.revision) == ("from-flag", "from-variable", "from-file")
    assert (settings.secrets_namespace, settings.cluster_operators, settings.mode) == (
        "from-variable",
        ("a", "b"),
        None,
    )


@pytest.mark.parametrize(
    "saved",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.encode("utf-16"),
        f"---\n{TEXT}\n\n# end".encode(),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(config, saved):
    expected = Settings(
        istio_version="v1.29.6", cluster_operators=["mesh"], mode="olm", feature_gates={"AutomaticRollback": False}
    )
    assert load_settings(config=config(saved)) == expected


@pytest.mark.parametrize("saved", [b"", b"\xef\xbb\xbf", b"# nothing yet\r\n"])
def test_an_empty_file_gives_the_defaults(config, saved):
    assert load_settings(config=config(saved)) == Settings()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("istio_verison: v1", r"istio_verison in .*config.yaml is not a setting \(did you mean istio_version\?\)"),
        ("- a list", "must be a map of settings"),
        ("hub: [unclosed\nnats_password: hunter2", "not valid YAML at line 2"),
        ("hub: a\nhub: b", "hub is given twice"),
        ("images: {v1.30.3: {istiod: pilot}}", "images in .* at v1.30.3.istiod"),
        ("images: {v1.30-latest: {istiod: a/b, proxy: a/c}}", "exact version"),
        ("#" * (2 << 20), "over the limit"),
    ],
    ids=range(7),
)
def test_a_wrong_file_is_named_with_its_cause(config, content, message):
    with pytest.raises(SettingsError, match=message) as caught:
        load_settings(config=config(content))
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("MODE", "helms"),
        ("HTTP", "8080"),
        ("NATS_URL", "http://user:hunter2@bus"),
        ("NATS_URL", "nats://bus:port"),
        ("NAMESPACE", "Not A Name"),
        ("CLUSTER_NAME", "../up"),
        ("FEATURE_GATES", "AutomaticRollback"),
        ("LEASE_SECONDS", "soon"),
        ("LEASE_SECONDS", "inf"),
    ],
)
def test_a_wrong_variable_is_named(monkeypatch, name, value):
    monkeypatch.setenv(f"GATEWRIGHT_{name}", value)
    with pytest.raises(SettingsError, match=f"^GATEWRIGHT_{name}: ") as caught:
        load_settings()
    assert "hunter2" not in str(caught.value)


def test_a_gates_first_entry_decides_and_an_unknown_gate_is_off():
    gates = parse_gates("AutomaticRollback=false, AutomaticRollback=true,Foo=true,Bar=false")
    assert [is_on(name, gates) for name in (Gate.AUTOMATIC_ROLLBACK, Gate.WITHOUT_OLM, "Foo")] == [False, True, False]
    assert unknown_gates(gates) == ["Foo", "Bar"]


def test_the_manual_lists_every_setting_and_gate():
    manual = (Path(__file__).parents[2] / "docs/configuration.md").read_text()
    assert set(re.findall(r"^\| `(\w+)`", manual, re.MULTILINE)) >= {*Settings.model_fields, *Gate}
