import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatewright.model.istio.versions import VersionError, matches, minor, resolve, sort_key

STORE = ["v1.30.10", "v1.29.6", "v1.30.3", "v1.30.11-rc.0", "v1.31.0-beta.1", "v1.3.9", "notes.txt"]


@pytest.mark.parametrize(
    ("asked", "exact"),
    [
        ("v1.30.3", "v1.30.3"),
        (" 1.30.3\n", "v1.30.3"),
        ("v1.30-latest", "v1.30.10"),
        ("1.3-latest", "v1.3.9"),
        ("v1.31.0-beta.1", "v1.31.0-beta.1"),
    ],
)
def test_a_version_is_itself_and_an_alias_is_the_newest_stable_patch(asked, exact):
    assert resolve(asked, STORE) == exact
    assert matches(asked, exact)


@pytest.mark.parametrize(
    ("asked", "store", "cause", "remedy"),
    [
        ("", STORE, "is empty", "v1.30-latest"),
        *((bad, STORE, "not an Istio version", "v1.30.3") for bad in ("latest", "v1.30", "v1.030.3", "v1.30.3/../x")),
        ("v1.28.1", STORE, "has no Istio v1.28.1", "v1.31.0-beta.1, v1.30.11-rc.0, v1.30.10"),
        ("v1.31-latest", STORE, "has no Istio v1.31-latest", "charts pull v1.31-latest"),
        ("v1.30.3", [], "store is empty", "charts pull v1.30.3"),
        ("v2.0.0", [f"v1.0.{patch}" for patch in range(100)], "has no", "and 92 older"),
    ],
)
def test_a_refusal_gives_cause_and_remedy(asked, store, cause, remedy):
    with pytest.raises(VersionError) as refused:
        resolve(asked, store)
    assert cause in refused.value.cause
    assert remedy in refused.value.remedy


def test_versions_sort_as_semver_says():
    ordered = ["v1.9.9", "v1.30.0-1", "v1.30.0-beta", "v1.30.0-beta.2", "v1.30.0-beta.11", "v1.30.0-rc.0", "v1.30.0"]
    assert sorted(ordered[3:] + ordered[2::-1], key=sort_key) == ordered


def test_minor_reads_versions_and_aliases():
    assert minor("v1.30-latest") == minor("1.30.3-rc.1") == (1, 30)
    with pytest.raises(VersionError):
        minor("v1")


@pytest.mark.parametrize("exact", ["v1.3.0", "v1.31.0", "v1.30.4-rc.0", "v1.30-latest", ""])
def test_an_alias_stands_for_nothing_else(exact):
    assert not matches("v1.30-latest", exact)


@settings(derandomize=True, deadline=None)
@given(st.text() | st.text("v130.-latest\n") | st.sampled_from(STORE))
def test_any_text_resolves_exactly_when_it_matches_or_is_refused_in_one_short_line(asked):
    try:
        assert matches(asked, resolve(asked, STORE))
    except VersionError as error:
        assert not any(matches(asked, version) for version in STORE)
        assert str(error).isprintable()
        assert len(str(error)) < 800
