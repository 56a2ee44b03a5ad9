import base64
import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatewright.helm.inputs import rebuild_chart
from gatewright.helm.runner import HelmError
from gatewright.model.istio.release import MAX_RECORD_BYTES, ReleaseError, decode_release
from gatewright.model.objects import merge

RECORD = {
    "version": 3,
    "info": {"status": "deployed", "last_deployed": "2026-01-01T01:00:00.123456789+01:00"},
    "chart": {"metadata": {"name": "istiod", "version": "1.30.3+build"}, "templates": []},
    "config": {"proxy": "http://me:hunter2@proxy"},
    "manifest": "---\n# only a comment\n---\nkind: ConfigMap\nmetadata: {name: a}\ndata: {day: 2024-01-01, op: =}\n",
}


def secret(body):
    return {"metadata": {"name": "record"}, "data": {"release": base64.b64encode(base64.b64encode(body)).decode()}}


def packed(**changes):
    return gzip.compress(json.dumps(merge(RECORD, changes)).encode())


@pytest.mark.parametrize("body", [packed(), json.dumps(RECORD).encode()], ids=["gzip", "plain"])
def test_a_record_is_read_as_helm_reads_it(body):
    release = decode_release(secret(body))
    assert (release.helm_revision, release.status, release.version, release.server_side) == (
        3,
        "deployed",
        "v1.30.3",
        False,
    )
    assert release.deployed_at == pytest.approx(1767225600.123, abs=0.001)
    assert [obj["data"] for obj in release.objects] == [{"day": "2024-01-01", "op": "="}]
    assert "hunter2" not in repr(release)


DAMAGED = {
    "no valid data.release": {"metadata": {"name": "record"}},
    "not base64": {"metadata": {"name": "record"}, "data": {"release": "?"}},
    "cut short": secret(packed()[:-20]),
    "incorrect data check": secret(packed()[:-8] + bytes(8)),
    "no JSON": secret(gzip.compress(b"hunter2")),
    "more than 16 MiB": secret(gzip.compress(bytes(MAX_RECORD_BYTES + 1), 1)),
    "no valid version": secret(packed(version="3")),
    "not valid YAML": secret(packed(manifest='a: "hunter2')),
    "no Kubernetes object": secret(packed(manifest="- hunter2")),
}


@pytest.mark.parametrize("why", DAMAGED)
def test_damage_is_named_without_quoting_the_record(why):
    with pytest.raises(ReleaseError, match=f"record is damaged: .*{why}") as refused:
        decode_release(DAMAGED[why])
    assert "hunter2" not in str(refused.value)


junk = st.recursive(
    st.none() | st.integers(-9, 9) | st.text("a1:[", max_size=4),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["status", "metadata", "values", "name", "last_deployed"]), inner, max_size=2)
    ),
    max_leaves=4,
)


@settings(derandomize=True, deadline=None)
@given(st.dictionaries(st.sampled_from(list(RECORD)), junk, max_size=2))
def test_a_record_of_any_shape_is_read_soundly_or_refused(changes):
    try:
        release = decode_release(secret(packed(**changes)))
    except ReleaseError:
        return
    fields = (release.helm_revision, release.status, release.values, release.defaults, release.deployed_at)
    assert tuple(map(type, fields)) == (int, str, dict, dict, float)


def test_a_rebuilt_chart_stays_in_its_folder(tmp_path):
    release = decode_release(secret(packed(chart={"templates": [{"name": "../outside", "data": ""}]})))
    with pytest.raises(HelmError, match="outside the chart"):
        rebuild_chart(release, tmp_path / "chart")
    assert not (tmp_path / "outside").exists()
