"""`gatewright endpoints`: the host names that a cluster exposes, and what declares each."""

from collections.abc import Collection, Iterator
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from gatewright.cli import options
from gatewright.cli.terminal import Cell, note, print_data, run, table
from gatewright.model.errors import GatewrightError

if TYPE_CHECKING:
    from gatewright.model.messages.endpoints import EndpointPage, Entry

app = typer.Typer()

_REMARKS_SHOWN = 5
_RIVALS_SHOWN = 3
_WIDEST_COLUMN = 4000  # every row is padded to the widest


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
    conflicts: Annotated[bool, typer.Option("--conflicts", help="Only names claimed with different records.")] = False,
    cluster: options.ClusterOption = None,
    output: Annotated[
        Format, typer.Option("--output", "-o", help="yaml and dnsendpoint both give an external-dns DNSEndpoint.")
    ] = Format.text,
    context: options.ContextOption = None,
    kubeconfig: options.KubeconfigOption = None,
    config: options.ConfigOption = None,
) -> None:
    """List the host names that a cluster exposes."""
    from gatewright.cli.clients.console import cluster_name, open_console
    from gatewright.model.messages.endpoints import MAX_PAGE_SIZE, EndpointQuery, dns_endpoint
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
        # A kind that was not asked for may yet show an older claim on a name.
        gaps = [s for s in page.sources if s.state == "syncing" or (s.incomplete and (not kinds or s.kind in kinds))]
        if gaps:
            causes = "; ".join(f"{source.kind}: {source.message}" for source in gaps)
            lasting = any(source.state == "failing" for source in gaps)
            remedy = "Fix that, or name the other kinds with --kind." if lasting else "Try again."
            raise GatewrightError(f"the inventory is not complete yet: {causes}", remedy)


def _row(entry: "Entry") -> list[str | Cell]:
    notes = {
        f"conflict: {'; '.join(_rivals(entry))}".removesuffix(": "): entry.conflict,
        f"set {entry.set_identifier}": entry.set_identifier,
        "stale": entry.stale,
        "unconfirmed": entry.unconfirmed,
    }
    remarks = Cell(", ".join(text for text, applies in notes.items() if applies), "red" if entry.conflict else "yellow")
    targets = ",".join(entry.targets) or "-"
    if len(targets) > _WIDEST_COLUMN:
        targets = f"{len(entry.targets):,} in all, too long for a table; see -o json"
    return [entry.dns_name, entry.record_type, targets, str(entry.record_ttl or "-"), str(entry.source), remarks]


def _rivals(entry: "Entry") -> Iterator[str]:
    ours = entry.targets[: max((len(claim.targets) for claim in entry.claims), default=0)], len(entry.targets)
    rivals = [claim for claim in entry.claims if claim.withheld or (claim.targets, claim.target_count) != ours]
    for claim in rivals[:_RIVALS_SHOWN]:
        more = claim.target_count - len(claim.targets)
        rest = (f" and {more} more" if more > 0 else "") + (" (withheld)" if claim.withheld else "")
        yield f"{claim} wants {','.join(claim.targets)}{rest}"
    if len(rivals) > _RIVALS_SHOWN or entry.claim_count > len(entry.claims):
        yield f"{entry.claim_count} objects in all"


def _remarks(page: "EndpointPage") -> Iterator[str]:
    if page.stale or page.condition.status != "True":
        yield f"the list may be incomplete or stale ({page.condition.reason}): {page.condition.message}"
    shown = [
        *(f"{problem.source}: {problem.message}" for problem in page.problems if problem.refused),
        *[f"skipped in {each.source}: {each.message}" for each in page.problems if not each.refused][:_REMARKS_SHOWN],
        *(f"withheld from {claim.source}: {claim.message}" for claim in page.withheld[:_REMARKS_SHOWN]),
        *(f"{route.source}: {route.message}" for route in page.routes_without_status[:_REMARKS_SHOWN]),
    ]
    yield from shown
    if more := page.problem_count + page.withheld_count + page.routes_without_status_count - len(shown):
        yield f"and {more} more; -o json lists up to 100 of each sort, first those that -n and --kind select"
