import shutil
import tarfile

import pytest

from gatewright.helm.store import ChartStore, StoreError
from gatewright.sandbox.sample import write_sample_store

CRDS = ["destinationrules.networking.istio.io", "envoyfilters.networking.istio.io", "wasmplugins.extensions.istio.io"]


@pytest.fixture
def store(tmp_path):
    return ChartStore(write_sample_store(tmp_path / "store"))


def archive(folder, name):
    with tarfile.open(folder.with_name(name), "w:gz") as tar:
        tar.add(folder, folder.name)
    shutil.rmtree(folder)


def test_only_entries_with_a_chart_are_listed_oldest_first(store):
    write_sample_store(store.folder, ["1.30.10", "v1.9.0"])
    for stray in ("v1.31.0", "lost+found", ".staging-x/v1.32.0/istiod"):
        (store.folder / stray).mkdir(parents=True)
    (store.folder / "v1.33.0").touch()
    assert store.versions() == ["v1.9.0", "v1.30.3", "v1.30.10"]
    assert ChartStore(store.folder / "missing").versions() == ChartStore(store.folder / "v1.33.0").versions() == []
    with pytest.raises(StoreError, match=r"has no Istio v1\.31\.0.*charts pull v1\.31\.0"):
        store.chart("v1.31.0")


@pytest.mark.parametrize("names", [None, ("istiod.tgz", "base.tgz"), ("istiod-1.30.3.tgz", "base-1.30.3.tgz")])
def test_every_layout_gives_the_same_chart(store, names):
    before = store.chart("v1.30.3")
    expected = (before.defaults(), before.crds(), before.crd_summaries())
    entry = store.folder / "v1.30.3"
    (entry / "base/files").mkdir(parents=True)
    (entry / "base/Chart.yaml").write_text("name: base")
    documents = [path.read_text() for path in (entry / "crds").iterdir()]
    documents += ["", "kind: CustomResourceDefinition\nmetadata: {name: istios.sailoperator.io}\n"]
    as_windows_saves_it = "\ufeff" + "---\n".join(documents).replace("\n", "\r\n")
    (entry / "base/files/crd-all.gen.yaml").write_bytes(as_windows_saves_it.encode())
    shutil.rmtree(entry / "crds")
    for folder, name in zip(("istiod", "base"), names or (), strict=False):
        archive(entry / folder, name)

    chart = store.chart("1.30.3")
    assert chart is not before
    assert chart is store.chart("v1.30.3")
    assert (chart.defaults(), chart.crds(), chart.crd_summaries()) == expected
    assert (chart.version, chart.sample, chart.defaults()["global"]["tag"]) == ("v1.30.3", True, "1.30.3")
    assert [summary.name for summary in chart.crd_summaries()] == CRDS
    assert (chart.crd_summaries()[1].served, chart.crd_summaries()[1].storage) == (("v1alpha3",), "v1alpha3")


@pytest.mark.parametrize(
    ("name", "content", "why"),
    [
        ("istiod/Chart.yaml", "name: istiod\nversion: 1.29.0", "holds the chart 'istiod v1.29.0'"),
        ("istiod/Chart.yaml", "[", "not valid YAML"),
        ("istiod/values.yaml", "- a", "not a mapping"),
        ("base.tgz", "<html>", "not a gzip file"),
        ("crds/a.yaml", "kind: CustomResourceDefinition\nmetadata: {name: a.istio.io}", "lacks the field 'spec'"),
        ("crds", None, "no Istio CRDs"),
    ],
)
def test_a_damaged_entry_says_what_is_wrong_and_how_to_replace_it(store, name, content, why):
    path = store.folder / "v1.30.3" / name
    shutil.rmtree(path) if content is None else path.write_text(content)
    with pytest.raises(StoreError, match=f"{why}.*charts pull v1.30.3"):
        store.chart("v1.30.3").check()
