"""`gatewright endpoints`: the host names that a cluster exposes, and what declares each."""

from collections.abc import Collection, Iterator
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from gatewright.cli import options
from gatewright.cli.terminal import Cell, note, print_data, run, table
from gatewright.model.errors import GatewrightError

if TYPE_CHECKING:
    from gatewright.model.endpoints import EndpointPage, Entry

app = typer.Typer()

_REMARKS_SHOWN = 5


class Format(StrEnum):
    text = "text"
    table = "table"
    json = "json"
    yaml = "yaml"
    dnsendpoint = "dnsendpoint"


@app.command()
def endpoints(
    name: Annotated[str, typer.Argument(metavar="[TEXT]", help="Only host names that contain this.")] = "",
    kind: Annotated[list[str] | None, typer.Option(help="Only this source kind, such as gateway-httproute.")] = None,
    source_namespace: Annotated[str, typer.Option("--namespace", "-n", help="Only objects in this namespace.")] = "",
    selector: Annotated[str, typer.Option("--selector", "-l", help="Only objects with these labels.")] = "",
    record_type: Annotated[str, typer.Option("--type", help="Only this record type, such as A or CNAME.")] = "",
    conflicts: Annotated[bool, typer.Option("--conflicts", help="Only names claimed with different targets.")] = False,
    cluster: options.ClusterOption = None,
    output: Annotated[
        Format, typer.Option("--output", "-o", help="yaml and dnsendpoint both give an external-dns DNSEndpoint.")
    ] = Format.text,
    context: options.ContextOption = None,
    kubeconfig: options.KubeconfigOption = None,
    config: options.ConfigOption = None,
) -> None:
    """List the host names that a cluster exposes."""
    from gatewright.cli.reach.console import cluster_name, open_console
    from gatewright.model.endpoints import MAX_PAGE_SIZE, EndpointQuery, dns_endpoint
    from gatewright.runtime.config import load_settings

    flags = {"name": "TEXT", "kind": "--kind", "namespace": "-n", "label_selector": "-l", "record_type": "--type"}
    query = options.checked(
        EndpointQuery,
        flags,
        name=name,
        kind=",".join(kind or ()),
        namespace=source_namespace,
        label_selector=selector,
        record_type=record_type.upper(),
        conflicts=conflicts,
        limit=MAX_PAGE_SIZE,
    )
    settings = load_settings({}, config)

    async def read() -> list["EndpointPage"]:
        async with open_console(settings, context, kubeconfig) as console:
            chosen = await cluster_name(console, cluster)
            pages = [await console.endpoints(chosen, query)]
            while cursor := pages[-1].cursor:
                pages.append(await console.endpoints(chosen, query.model_copy(update={"cursor": cursor})))
            return pages

    pages = run(read())
    page = pages[-1].model_copy(update={"items": [item for each in pages for item in each.items]})
    if output is Format.json:
        print_data(page.model_dump(mode="json"), "json")
    elif output in (Format.yaml, Format.dnsendpoint):
        _require_complete(pages, query.kind)
        print_data(dns_endpoint(page.items), "yaml")
    elif page.items:
        print("\n".join(table(map(_row, page.items), ("HOST NAME", "TYPE", "TARGETS", "TTL", "DECLARED BY", "NOTES"))))
    else:
        narrowed = any((name, kind, source_namespace, selector, record_type, conflicts))
        note(f"No host names {'match' if narrowed else 'found'} in cluster {page.cluster}.")
    for remark in _remarks(page):
        note(f"warning: {remark}")


def _require_complete(pages: list["EndpointPage"], kinds: Collection[str]) -> None:
    """external-dns would delete the names that are missing."""
    for page in pages:
        asked = [source for source in page.sources if not kinds or source.kind in kinds]
        if gaps := [source for source in asked if source.incomplete or source.state == "syncing"]:
            causes = "; ".join(f"{source.kind}: {source.message}" for source in gaps)
            lasting = any(source.state == "failing" for source in gaps)
            remedy = "Fix that, or name the other kinds with --kind." if lasting else "Try again."
            raise GatewrightError(f"the inventory is not complete yet: {causes}", remedy)


def _row(entry: "Entry") -> list[str | Cell]:
    rivals = [f"{claim} wants {','.join(claim.targets)}" for claim in entry.claims if claim.targets != entry.targets]
    notes = {
        f"conflict: {'; '.join(rivals[:3])}".removesuffix(": "): entry.conflict,
        f"set {entry.set_identifier}": entry.set_identifier,
        "stale": entry.stale,
        "unconfirmed": entry.unconfirmed,
        "truncated": entry.truncated,
    }
    remarks = Cell(", ".join(text for text, applies in notes.items() if applies), "red" if entry.conflict else "yellow")
    targets = ",".join(entry.targets) or "-"
    return [entry.dns_name, entry.record_type, targets, str(entry.record_ttl or "-"), str(entry.source), remarks]


def _remarks(page: "EndpointPage") -> Iterator[str]:
    if page.stale or page.condition.status != "True":
        yield f"the list may be incomplete or stale ({page.condition.reason}): {page.condition.message}"
    yield from (f"skipped in {problem.source}: {problem.message}" for problem in page.problems[:_REMARKS_SHOWN])
    yield from (f"{route.source}: {route.message}" for route in page.routes_without_status[:_REMARKS_SHOWN])
    if more := sum(max(0, n - _REMARKS_SHOWN) for n in (page.problem_count, page.routes_without_status_count)):
        yield f"and {more} more; see -o json"
