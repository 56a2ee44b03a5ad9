"""The chart store that tests install from."""

import os
from pathlib import Path

from gatewright.helm.store import ChartStore

VERSIONS = ("v1.29.6", "v1.30.1", "v1.30.3")


def official_store():
    """The store named by GATEWRIGHT_TEST_CHARTS, or None."""
    if not (setting := os.environ.get("GATEWRIGHT_TEST_CHARTS")):
        return None
    store = Path(setting).absolute()
    if missing := sorted({*VERSIONS} - {*ChartStore(store).versions()}):
        raise LookupError(f"GATEWRIGHT_TEST_CHARTS={setting} lacks the istiod chart of {missing}; see docs/charts.md")
    return store


def chart_store(folder):
    """The official store if there is one, else the sample chart written into the folder."""
    if store := official_store():
        return store
    from gatewright.sandbox.sample import write_sample_store

    write_sample_store(folder, list(VERSIONS))
    return folder
