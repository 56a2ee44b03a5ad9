"""`gatewright charts`: fills and lists the chart store."""

import json
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gatewright.cli import options
from gatewright.model.formats.gateway_api import RELEASE_FILE, RELEASES, VERSION_TO_PULL
from gatewright.model.privacy.redact import printable

if TYPE_CHECKING:
    from gatewright.helm.pull import Progress
    from gatewright.helm.store import ChartStore

app = typer.Typer(help="Fill and list the chart store.", no_args_is_help=True)

StoreOption = Annotated[Path | None, typer.Option("--charts", help="The chart store. Also GATEWRIGHT_CHARTS.")]
PlainHttpOption = Annotated[
    bool, typer.Option("--plain-http", help="Pull without TLS. Also GATEWRIGHT_CHART_PLAIN_HTTP.")
]
TimeoutOption = Annotated[float, typer.Option(min=0.1, max=86400, help="Seconds allowed for each version.")]


class Format(StrEnum):
    text = "text"
    json = "json"


@app.command("pull")
def pull_charts(
    versions: Annotated[list[str], typer.Argument(metavar="VERSION...", help="Such as v1.30.3 or v1.30-latest.")],
    source: Annotated[
        str | None,
        typer.Option("--from", help="A Helm repository, oci:// registry or folder. Also GATEWRIGHT_CHART_SOURCE."),
    ] = None,
    timeout: TimeoutOption = 300,
    force: Annotated[bool, typer.Option("--force", help="Replace an entry that is already there.")] = False,
    plain_http: PlainHttpOption = False,
    charts: StoreOption = None,
    config: options.ConfigOption = None,
) -> None:
    """Put Istio's chart and CRDs into the store."""
    import asyncio

    from gatewright.helm.pull import pull
    from gatewright.helm.store import ChartStore
    from gatewright.model.istio.versions import normalize
    from gatewright.runtime.config import load_settings

    settings = load_settings({"charts": charts, "chart_source": source, "chart_plain_http": plain_http or None}, config)
    store, origin, plain_http = ChartStore(settings.charts), settings.chart_source, settings.chart_plain_http
    # Like Ctrl-C, so that the half-built entry is removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for asked in [normalize(version) for version in versions]:
        with _progress() as progress:
            pulled = asyncio.run(
                pull(asked, store, origin, timeout=timeout, progress=progress, force=force, plain_http=plain_http)
            )
        what = f"the sample chart as {pulled.version}" if pulled.chart.sample else f"Istio {pulled.version}"
        print(f"Pulled {what} into {store.folder}" if pulled.fetched else f"{what} is already in {store.folder}")


@app.command("pull-gateway-api")
def pull_the_gateway_api(
    version: Annotated[str, typer.Argument(help="A release of the Gateway API.")] = VERSION_TO_PULL,
    source: Annotated[
        str, typer.Option("--from", help=f"Where VERSION/{RELEASE_FILE} is, or a file or folder with the CRDs.")
    ] = RELEASES,
    timeout: TimeoutOption = 300,
    plain_http: PlainHttpOption = False,
    charts: StoreOption = None,
    config: options.ConfigOption = None,
) -> None:
    """Put the Gateway API's CRDs into the store."""
    import asyncio

    from gatewright.helm.pull import pull_gateway_api
    from gatewright.helm.store import ChartStore
    from gatewright.runtime.config import load_settings

    settings = load_settings({"charts": charts, "chart_plain_http": plain_http or None}, config)
    store, plain_http = ChartStore(settings.charts), settings.chart_plain_http
    with _progress() as progress:
        pulling = pull_gateway_api(version, store, source, timeout=timeout, progress=progress, plain_http=plain_http)
        print(f"Pulled Gateway API {asyncio.run(pulling).version} into {store.folder}")


@app.command("list")
def list_charts(
    output: Annotated[Format, typer.Option("--output", "-o", help="The format.")] = Format.text,
    charts: StoreOption = None,
    config: options.ConfigOption = None,
) -> None:
    """Show the store's versions, and check that each can be read."""
    from gatewright.helm.store import ChartStore
    from gatewright.model.istio.versions import newest_match, newest_stable
    from gatewright.runtime.config import load_settings

    settings = load_settings({"charts": charts}, config)
    store = ChartStore(settings.charts)
    versions = store.versions()
    selected = newest_match(settings.istio_version, versions) if settings.istio_version else newest_stable(versions)
    items = [_describe(store, version, versions, selected) for version in reversed(versions)]
    bundles = store.gateway_api_versions()[::-1]
    if output is Format.json:
        more = {"gatewayAPI": bundles} if bundles else {}
        print(json.dumps({"store": str(store.folder), "items": items} | more, indent=2))
        return
    print(f"Chart store: {store.folder}" + ("" if items else " (empty)"))
    if items:
        rows = [(item["version"], item["alias"], str(item["crds"]), _notes(item)) for item in items]
        width = max(len("VERSION"), *map(len, versions))
        for version, alias, crds, notes in [("VERSION", "ALIAS", "CRDS", "NOTES"), *rows]:
            print(f"{version:{width}}  {alias:12}  {crds:4}  {notes}".rstrip())
    if bundles:
        print(f"Gateway API: {', '.join(bundles)}")
    if selected is None and not settings.istio_version:
        print("It has no stable version. Run `gatewright charts pull VERSION`.")
    elif selected is None:
        wanted = printable(settings.istio_version)
        print(f"It lacks the configured version. Run `gatewright charts pull {wanted}`.")


def _describe(store: "ChartStore", version: str, versions: list[str], selected: str | None) -> dict[str, Any]:
    from gatewright.helm.store import DamagedEntry
    from gatewright.model.istio.versions import minor, newest_match

    alias = "v{}.{}-latest".format(*minor(version))
    item = {
        "version": version,
        "alias": alias if newest_match(alias, versions) == version else "",
        "selected": version == selected,
    }
    try:
        chart = store.chart(version)
        chart.check()
    except DamagedEntry as error:
        return item | {"sample": False, "crds": 0, "problem": error.why}
    return item | {"sample": chart.sample, "crds": len(chart.crd_summaries()), "problem": ""}


def _notes(item: dict[str, Any]) -> str:
    notes = {
        "selected": item["selected"],
        "the sample chart, not Istio": item["sample"],
        f"damaged, pull it again: {printable(item['problem'])}": item["problem"],
    }
    return "; ".join(note for note, applies in notes.items() if applies)


@contextmanager
def _progress() -> Iterator["Progress"]:
    """A live line on a terminal; elsewhere one line for each step. Both go to standard error."""
    if not sys.stderr.isatty():
        said: set[str] = set()

        def log(step: str, done: int, total: int | None) -> None:
            if step not in said:
                said.add(step)
                print(step, file=sys.stderr, flush=True)

        yield log
        return

    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("") as status:

        def show(step: str, done: int, total: int | None) -> None:
            amount = f"{done // 1000:,}" + (f" of {total // 1000:,}" if total else "")
            status.update(Text(f"{step}: {amount} kB" if done else step))

        yield show
