"""`gatewright check`: whether a cluster is fit for Gatewright, before or after the install."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from gatewright.cli import options
from gatewright.cli.options import Output
from gatewright.cli.terminal import Cell, paint, print_data, run, safe, table

if TYPE_CHECKING:
    from gatewright.cli.checks.results import Report

app = typer.Typer()

EXIT_FAILED = 3

_LABELS = {"pass": Cell("ok", "green"), "warn": Cell("warn", "yellow"), "fail": Cell("FAIL", "red")}


@app.command()
def check(
    strict: Annotated[bool, typer.Option("--strict", help="Count warnings as failures.")] = False,
    cluster: options.ClusterOption = None,
    output: options.OutputOption = Output.text,
    namespace: options.NamespaceOption = None,
    context: options.ContextOption = None,
    kubeconfig: options.KubeconfigOption = None,
    config: options.ConfigOption = None,
) -> None:
    """Check that a cluster is fit for Gatewright, before or after the install.

    It changes nothing. Each warning and failure comes with a remedy, and a failure makes it exit with 3.
    """
    from gatewright.cli.checks.run import run_checks
    from gatewright.cli.clients.site import Address, enter, open_management

    address = Address(cluster, namespace, context, kubeconfig, config)

    async def examine() -> "Report":
        async with open_management(address) as home, enter(home) as site:
            return await run_checks(site, address)

    report = run(examine())
    if output is Output.text:
        print("\n".join(report_lines(report)))
    else:
        print_data(report.model_dump(mode="json"), output)
    if any(item.status == "fail" or (strict and item.status == "warn") for item in report.items):
        raise typer.Exit(EXIT_FAILED)


def report_lines(report: "Report") -> Iterator[str]:
    yield paint(f"Cluster {report.cluster}", "bold")
    yield paint(f"Settings from {report.settings}.", "dim")
    yield ""
    rows: list[list[str | Cell]] = []
    for item in report.items:
        rows.append([_LABELS.get(item.status, Cell("skip", "dim")), item.check, item.message])
        if item.remedy:
            rows.append(["", "", Cell(f"-> {item.remedy}", "cyan")])
    yield from table(rows)
    yield ""
    yield from (paint("Note: ", "cyan") + safe(text) for text in report.notes)
    counts = Counter(item.status for item in report.items)
    summary = f"{counts['pass']} passed, {counts['warn']} warned, {counts['fail']} failed, {counts['skip']} skipped."
    yield paint(summary, "red" if counts["fail"] else "bold")
