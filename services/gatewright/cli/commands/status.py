"""`gatewright status`: each cluster's classes, istiod's health, and what blocks progress."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from gatewright.cli import options
from gatewright.cli.options import Output
from gatewright.cli.terminal import Cell, divider, note, paint, print_data, run, table
from gatewright.model.errors import GatewrightError
from gatewright.model.istio.versions import matches
from gatewright.model.wording import listed

if TYPE_CHECKING:
    from gatewright.cli.narrowing import Narrowing
    from gatewright.console.shapes import ClusterSummary, ConditionView, Fleet
    from gatewright.model.settings import Settings

app = typer.Typer()

EXIT_NOT_READY = 3

_STATE_STYLES = {"Ready": "green", "Progressing": "cyan", "Blocked": "red", "Idle": "dim"}
_CONDITION_STYLES = {True: "green", False: "red", None: "yellow"}
_RETRY_SECONDS = 2


@app.command()
def status(
    cluster: Annotated[str | None, typer.Option(help="Only this cluster of the fleet.")] = None,
    selector: options.SelectorOption = None,
    fleet: options.FleetOption = None,
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Print again at each change, until Ctrl-C.")] = False,
    exit_code: Annotated[bool, typer.Option("--exit-code", help="Exit with 3 unless all are Ready or Idle.")] = False,
    output: options.OutputOption = Output.text,
    namespace: options.NamespaceOption = None,
    context: options.ContextOption = None,
    kubeconfig: options.KubeconfigOption = None,
    config: options.ConfigOption = None,
) -> None:
    """Show each cluster's classes, istiod's health and what blocks progress."""
    from gatewright.cli.clients.console import open_console
    from gatewright.cli.narrowing import Narrowing
    from gatewright.cli.selection import Selection
    from gatewright.runtime.config import load_settings

    if watch and exit_code:
        raise typer.BadParameter("it cannot be combined with --watch", param_hint="--exit-code")
    options.refuse_with_cluster(cluster, selector=selector, fleet=fleet)
    settings = load_settings({"namespace": namespace}, config)
    only = Narrowing(cluster, Selection(selector, fleet), context, kubeconfig)

    async def once() -> "Fleet":
        async with open_console(settings, context, kubeconfig) as console:
            return await only.of(await console.fleet())

    found = run(_watch(settings, context, kubeconfig, only, output) if watch else once())
    _show(found, only, output)
    if exit_code and any(item.state not in ("Ready", "Idle") for item in found.items):
        raise typer.Exit(EXIT_NOT_READY)


async def _watch(
    settings: "Settings", context: str | None, kubeconfig: str | None, only: "Narrowing", output: Output
) -> NoReturn:
    """A failure at the start is an error. A later one is waited out, since pods and NATS do restart."""
    import asyncio
    from contextlib import aclosing

    from gatewright.cli.clients.console import fleet_changes, open_console

    shown: object = None
    while True:
        try:
            async with open_console(settings, context, kubeconfig) as console, aclosing(fleet_changes(console)) as news:
                async for everything in news:
                    fleet = await only.of(everything)
                    seen = _render(fleet, only) if output is Output.text else fleet
                    if seen != shown:
                        print(divider(output), end="")
                        _show(fleet, only, output)
                    shown = seen
        except GatewrightError as error:
            if shown is None:
                raise
            if shown != str(error):
                note(f"waiting: {error}")
            shown = str(error)
        await asyncio.sleep(_RETRY_SECONDS)


def _show(fleet: "Fleet", only: "Narrowing", output: Output) -> None:
    if output is Output.text:
        print(_render(fleet, only), flush=True)
    else:
        print_data(fleet.model_dump(mode="json"), output)


def _render(fleet: "Fleet", only: "Narrowing") -> str:
    if only.selection:
        header = (
            "CLUSTER",
            "STATE",
            "VERSION",
            "ISTIOD",
            "GATEWAYS",
            "WAVE" if only.selection.fleet else "FLEET",
            "NOTE",
        )
        return "\n".join(table([_row(item, only.waves.get(item.name, "")) for item in fleet.items], header))
    lines = [line for item in fleet.items for line in (*_cluster(item), "")]
    unwell = [service for service in fleet.services if service.state != "Ready"]
    lines.append(f"{paint('Services', 'bold')}  {len(fleet.services) - len(unwell)} of {len(fleet.services)} ready")
    rows: list[list[str | Cell]] = [
        [
            s.name,
            Cell(s.state, "yellow" if s.replicas else "red"),
            next((r.problem for r in s.replicas if r.problem), ""),
        ]
        for s in unwell
    ]
    return "\n".join([*lines, *table(rows, indent=2)])


def _row(item: "ClusterSummary", wave: str) -> list[str | Cell]:
    counts, broken = (item.gateways.counts, item.gateways.broken) if item.gateways else ({}, [])
    said = [f"{each.reason}: {each.message}" for each in item.blockers]
    said += [f"Gateway {each.place} is {each.state}: {each.problems[0].reason}" for each in broken]
    said += item.warnings
    return [
        item.name,
        Cell(item.state, _STATE_STYLES.get(item.state, "yellow")),
        item.version or "-",
        f"{item.istiod.available}/{item.istiod.wanted}" if item.istiod else "-",
        f"{counts.get('Ready', 0)}/{sum(counts.values())}" if item.gateways else "-",
        wave or item.fleet or "-",
        "".join(said[:1]) + (f" ({len(said) - 1} more)" if len(said) > 1 else ""),
    ]


def _cluster(item: "ClusterSummary") -> Iterator[str]:
    style = _STATE_STYLES.get(item.state, "yellow")
    counts, broken = (item.gateways.counts, item.gateways.broken) if item.gateways else ({}, [])
    unwell = " and ".join(f"{counts[state]} {state.lower()}" for state in ("Down", "Degraded") if counts.get(state))
    remark = paint(f", with Gateways: {unwell}", "red") if unwell else ""
    yield f"{paint(f'Cluster {item.name}', 'bold')}  {paint(item.state, style)}{remark}"
    inputs: list[tuple[str | Cell, str]] = [
        (Cell(each.state, "red"), f"Gateway {each.place}: {each.problems[0].reason}: {each.problems[0].message}")
        for each in broken
    ]
    if broken:
        inputs.append(("", "`gatewright gateways` lists all, and `gatewright why HOST` gives a remedy."))
    inputs += [(Cell("Waiting", style), f"{b.reason}: {b.message}") for b in item.blockers]
    inputs += [(Cell("Warning", "yellow"), warning) for warning in item.warnings]
    inputs += [(label, text) for label, text in _facts(item) if text]
    yield from table(inputs, indent=2)
    # Classes share most conditions, so those that read the same are told once.
    alike: dict[tuple[str, ...], list[str]] = {}
    for view in item.classes:
        count = f"{view.gateways} Gateway{'' if view.gateways == 1 else 's'}"
        label = f"{view.name} ({count}{', being deleted' if view.deleting else ''})"
        alike.setdefault(tuple(_conditions(view.conditions)), []).append(label)
    for conditions, labels in alike.items():
        yield from (f"  {paint('GatewayClass', 'bold')} {paint(label)}" for label in labels)
        yield from conditions
    if item.conditions:
        yield f"  {paint('Installation', 'bold')} {paint(item.name)}"
        yield from _conditions(item.conditions)


def _facts(item: "ClusterSummary") -> Iterator[tuple[str, str]]:
    yield "Mode", {"helm": "Helm", "olm": "OLM"}.get(item.mode, item.mode)
    as_wanted = item.wanted_version in ("", item.version) or matches(item.wanted_version, item.version)
    details = {
        f"wants {item.wanted_version}": not as_wanted,
        f"release revision {item.helm_revision}": item.helm_revision,
        "the sample chart, not Istio": item.sample,
    }
    version = item.version or ("unknown" if item.state == "Unknown" else "not installed")
    yield "Version", ", ".join([version, *(text for text, applies in details.items() if applies)])
    if istiod := item.istiod:
        image = f"{istiod.earlier} still to be replaced by {istiod.image}" if istiod.earlier else istiod.image
        parts = (f"{istiod.available} of {istiod.wanted} available", istiod.rolling and "rolling out", image)
        yield "istiod", ", ".join(part for part in parts if part)
    counts = item.gateways.counts if item.gateways else {}
    yield "Gateways", ", ".join(f"{count} {state.lower()}" for state, count in reversed(counts.items()) if count)
    yield "CRD owners", ", ".join(f"{owner} ({count})" for owner, count in Counter(item.crds.values()).most_common())
    for source in sorted({each.source for each in item.sources}):
        yield f"From {source}", listed([each.field for each in item.sources if each.source == source], 20)
    if item.suspended:
        yield "Suspended", "Nothing is written until `gatewright resume`."
    if item.state == "Idle":
        yield "Classes", "None. Create a GatewayClass with Gatewright's controller name to install istiod."


def _conditions(conditions: list["ConditionView"]) -> list[str]:
    rows: list[list[str | Cell]] = [
        [c.type, Cell(c.status, _CONDITION_STYLES[c.healthy]), c.reason, Cell(c.message, "dim")] for c in conditions
    ]
    return table(rows, indent=4)
