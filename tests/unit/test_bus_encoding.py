"""Any name makes a safe subject, and any bytes are either a message or garbage."""

import re
from itertools import pairwise

import orjson
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from gatewright.bus import subjects
from gatewright.bus.codec import decode, encode, is_earlier, new_id
from gatewright.bus.errors import Garbage, TooLarge
from gatewright.model.messages.events import Change, Resync

seeded = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
names = st.text(max_size=300) | st.text("a.*>_= :\r\n2E", max_size=4)
documents = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=10,
)


def envelope(message=None, **changes):
    body = encode(message or Resync(epochs={}), source="test", cluster="edge", cause="a test")
    return orjson.dumps(orjson.loads(body) | changes)


@seeded
@given(names, names)
@example("", "_")
@example(".", "=2E")
@example("é" * 253, "é" * 252 + "e")
def test_different_names_make_different_tokens_that_nats_accepts(one, other):
    assert re.fullmatch(r"[A-Za-z0-9_=-]{1,800}", subjects.token(one))
    assert (subjects.token(one) == subjects.token(other)) == (one == other)


@seeded
@given(names, names, names)
@example("_marker", "_marker", "_marker")
def test_no_name_changes_the_shape_of_a_subject(cluster, namespace, name):
    subject = subjects.change("gateways", cluster, "gateway", namespace, name)
    assert len(subject.split(".")) == 7
    assert len(subject) < 4000
    assert subjects.kind_in(subject) == "gateway"
    assert subjects.kind_in(subjects.marker("gateways", cluster)) is None
    assert subject.startswith(subjects.state("gateways", cluster).removesuffix(">"))


@seeded
@given(names, st.none() | st.dictionaries(st.text(), documents, max_size=3))
def test_a_change_comes_back_as_it_was_sent(name, obj):
    change = Change(kind="gateway", name=name, object=obj, epoch="e", serial=1)
    read = decode(encode(change, source="test", cluster=name, cause=name, traceparent="00-1"), Change)
    assert (read.data, read.cluster, read.cause, read.traceparent) == (change, name, name, "00-1")
    assert read.type == "dev.gatewright.change"


@seeded
@given(st.binary() | documents.map(orjson.dumps))
@example(b"[" * 100_000)
def test_other_bytes_are_garbage(body):
    with pytest.raises(Garbage):
        decode(body, Change)


def test_only_ids_of_one_process_have_an_order():
    ids = [new_id() for _ in range(120)]
    assert all(is_earlier(one, next_) and not is_earlier(next_, one) for one, next_ in pairwise(ids))
    assert not is_earlier(ids[0], ids[0])
    assert not is_earlier("another-1", ids[-1])


def test_unknown_fields_are_ignored():
    assert decode(envelope(extra=1, data={"epochs": {"a": "b"}, "extra": 1}), Resync).data == Resync(epochs={"a": "b"})


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({"schemaversion": 2}, "schema version 2 is newer"),
        ({"schemaversion": 2, "data": {"another": "shape"}}, "schema version 2 is newer"),
        ({"type": "dev.gatewright.report"}, "another type"),
        ({"data": {"epochs": "hunter2"}}, "data.epochs"),
    ],
)
def test_a_refusal_says_why_without_quoting_the_message(changes, why):
    with pytest.raises(Garbage, match=why) as refusal:
        decode(envelope(**changes), Resync)
    assert "hunter2" not in str(refusal.value)


def test_a_message_near_the_servers_limit_is_refused_before_it_can_end_the_connection():
    with pytest.raises(TooLarge, match="over the bus's limit"):
        envelope(Resync(epochs={"a": "x" * subjects.MAX_MESSAGE_BYTES}))
