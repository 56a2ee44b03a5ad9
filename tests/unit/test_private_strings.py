"""Which strings count as private, and that no spelling of one gets into a message."""

import contextvars
import json
import re
from base64 import b64encode
from pathlib import Path

import pytest
import yaml
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from gatewright.cli.preview.embedded import rewritten
from gatewright.model.conditions import MESSAGE_LIMIT, condition
from gatewright.model.messages.reports import HistoryEntry
from gatewright.model.privacy import redact as redaction
from gatewright.model.privacy.private import Private, private_in
from gatewright.model.privacy.redact import OF_THE_CLUSTER, Memory, redact, redact_tree
from gatewright.runtime import tracing
from gatewright.runtime.config import SettingsError, load_settings
from tests.rig.leaks import Planter, assert_hidden


@pytest.fixture(autouse=True)
def _forget_the_settings():
    yield
    redaction.keep_private(())


def knowing(values, work):
    def run():
        OF_THE_CLUSTER.set(memory := Memory(["openshift-ingress"]))
        memory.add(private_in(values))
        return work()

    return contextvars.copy_context().run(run)


def as_go_json(value):
    return re.sub("[<>&]", lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False))


QUOTINGS = (
    json.dumps,
    as_go_json,
    lambda value: json.dumps(as_go_json(value)),
    lambda value: yaml.safe_dump(value, width=30, allow_unicode=True),
    lambda value: " ".join(yaml.safe_dump(value, default_style="|", allow_unicode=True).split()),
    repr,
)


@pytest.mark.parametrize("seed", range(5))
def test_no_quoting_of_the_values_gets_into_a_condition_or_the_history(seed):
    planter = Planter(seed)
    values = planter.values("a")

    def said():
        texts = [quote(part) for quote in QUOTINGS for part in values.values()]
        return [(condition("T", False, "R", t).message, HistoryEntry(reason="R", message=t).message) for t in texts]

    assert_hidden(repr(knowing(values, said)).encode(), *planter.planted)


@pytest.mark.parametrize(
    ("secret", "text", "shown"),
    [
        ("swordfish", "policy denied swordfish: no", "policy denied ***: no"),
        ("$$w0rd!&", 'Invalid value: "$$w0rd!\\u0026": too long', 'Invalid value: "***": too long'),
        ("# w0rd 😀", 'a: "# w0rd \\U0001F600" b', 'a: "***" b'),
        ("ab1", 'Invalid value: "ab1", see ab1 and lab1', 'Invalid value: "***", see ab1 and lab1'),
        ("!@#$%^", "got !@#$%^ here", "got *** here"),
        ("correct horse battery", "cannot unmarshal `correct hor...` into", "cannot unmarshal `***...` into"),
        ("Bearer 9f8e7d6c5b4a", "unknown token x9F8E7D6C5B", "unknown token ***"),
        ("https://u:p%40ss-word@db", "login p@ss-word failed", "login *** failed"),
        ("swordfish", b64encode(b"swordfish").decode(), "***"),
        (12345678, 'value: "1.2345678e+07"', 'value: "***"'),
        ("istiod", 'istiod is available, not "istiod"', 'istiod is available, not "***"'),
        ("openshift-ingress", "kubectl -n openshift-ingress", "kubectl -n openshift-ingress"),
        ("true", 'must be "true"', 'must be "true"'),
    ],
)
def test_a_message_loses_the_secret_and_keeps_the_rest(secret, text, shown):
    assert knowing({"pilot": {"env": {"A": secret}}}, lambda: redact(text)) == shown
    assert knowing({"pilot": {"env": {"A": secret}}}, lambda: redact(shown)) == shown


def test_a_secret_is_hidden_before_a_long_message_is_cut():
    text = "x " * (MESSAGE_LIMIT // 2 - 3) + "swordfish and more"
    assert "swo" not in knowing({"a": "swordfish"}, lambda: condition("T", False, "R", text).message)


def test_a_span_hides_what_its_error_quotes(monkeypatch):
    provider, exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(tracing, "_tracer", provider.get_tracer("test"))

    def fail():
        with pytest.raises(ValueError, match="swordfish"), tracing.span("pass"):
            int("swordfish")

    knowing({"a": "swordfish"}, fail)
    [span] = exporter.get_finished_spans()
    assert (span.status.description, span.events) == ("invalid literal for int() with base 10: '***'", ())


def test_replaced_values_are_remembered_for_a_while_and_only_for_their_cluster():
    memory = Memory()
    for number in range(40):
        memory.add(frozenset(["running"]), frozenset([f"try{number}"]))
    assert [memory.private.is_one(each) for each in ("running", "try39", "try30", "try0")] == [True, True, True, False]
    assert (knowing({"a": "swordfish"}, lambda: redact("swordfish")), redact("swordfish")) == ("***", "swordfish")


def test_what_an_admin_needs_to_see_is_at_a_safe_place_but_only_in_its_own_shape():
    sized = {"requests": {"cpu": "1500m", "memory": "2048Mi"}}
    ours = yaml.safe_load((Path(__file__).parent / "golden/class_overlay.yaml").read_text())
    values = {
        "pilot": {"resources": sized, "nodeSelector": {"pool": "edge"}, "image": "a.example:5000/pilot@sha256:ab12"},
        "global": {"hub": "mirror.example/istio", "proxy": {"resources": sized, "logLevel": "debug"}},
        "meshConfig": {"accessLogEncoding": "JSON", "trustDomain": "shop.example"},
        "gatewayClasses": {"a": ours | {"service": {"spec": {"type": "NodePort", "ports": [{"nodePort": 30080}]}}}},
    }
    assert private_in(values) == set()
    slipped = {"resources": {"limits": {"cpu": "hunter2"}}, "global": {"hub": "bob:hunter3@a.example/b"}}
    assert private_in(slipped) == {"hunter2", "hunter3"}


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("at https://t0ken@host/a.", "at https://***@host/a."),
        ("at nats://t0ken:@a:1,nats://t0ken@b:1", "at nats://***:***@b:1"),
        ('Get "https://host/a?sv=1&sig=t0ken": EOF', 'Get "https://host/a?***": EOF'),
        ("is it https://host/a? Yes.", "is it https://host/a? Yes."),
    ],
)
def test_any_url_loses_its_user_part_and_query(text, shown):
    assert redact(text) == shown


def test_the_settings_and_the_exporters_variables_are_hidden_in_messages_but_names_in_data_stay(monkeypatch):
    planter = Planter(1)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", f"x-honeycomb-team={planter.word()},{planter.word()}")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", f"https://otel.example/v1?key={planter.word()}")
    source = "https://cdn.example/k3yInThePath/charts"
    load_settings({"nats_url": f"nats://{planter.word()}@bus", "nats_password": planter.word(), "chart_source": source})
    assert redact(" ".join([*planter.planted, "/k3yInThePath/charts"])) == "*** " * 5 + "/***/charts"
    load_settings({"nats_password": "production"})
    assert redact_tree({"name": "production"}) == {"name": "production"}


@pytest.mark.parametrize(
    "flags",
    [
        {"nats_url": "nats://bob:hunter2/x@host:4222"},
        {"nats_url": "nats://bob:[hunter2]@host"},
        {"nats_url": "nats://bob:hunter2℀@host"},
        {"hub": "bob:hunter2 @host"},
        {"images": "{v1.30.3: !hunter2 x}"},
    ],
)
def test_a_refused_setting_is_not_quoted(flags):
    with pytest.raises(SettingsError) as refusal:
        load_settings(flags)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("quote", [json.dumps, *QUOTINGS[3:4], lambda value: yaml.safe_dump(value, default_style="|")])
def test_a_document_in_a_string_keeps_its_structure_when_its_values_change(quote):
    document = {"a": ["é😀", {"b": "one\n  two\n", "c": None}, []], "d": {"e": "x " * 40 + "y"}}
    text = quote(document).replace("\\ud83d\\ude00", "😀")
    assert rewritten(text, lambda _, leaf: leaf) == text
    changed = rewritten(text, lambda path, leaf: leaf if leaf == "null" else f"{'.'.join(map(str, path))}: {leaf}")
    assert yaml.safe_load(changed) == {
        "a": ["a.0: é😀", {"b": "a.1.b: one\n  two\n", "c": None}, []],
        "d": {"e": f"d.e: {document['d']['e']}"},
    }


def test_a_string_that_is_not_quoted_changes_nothing():
    assert Private(["one two"]).hidden_in("one three two", str.upper) == "one three two"
