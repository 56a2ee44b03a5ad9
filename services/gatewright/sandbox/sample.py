"""The sample chart: istiod's object names and kinds, for tests and an offline sandbox. It runs no real Istio."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from gatewright.helm.staging import staged_entry
from gatewright.model.istio.versions import normalize, sort_key

_SOURCE = Path(__file__).with_name("sample_chart")
_PLACEHOLDER = "0.0.0-sample"


def write_sample_store(folder: Path, versions: Iterable[str] = ("v1.30.3",)) -> Path:
    """Make `folder` a chart store with the sample at each version. Entries that are already there stay."""
    folder = Path(folder)
    for version in sorted(map(normalize, versions), key=sort_key):
        if (folder / version).exists():
            continue
        with staged_entry(folder, version) as entry:
            for source in _SOURCE.rglob("*.*"):
                target = entry / source.relative_to(_SOURCE)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, target)
            for name in ("Chart.yaml", "values.yaml"):
                path = entry / "istiod" / name
                path.write_text(path.read_text().replace(_PLACEHOLDER, version.removeprefix("v")))
    return folder
