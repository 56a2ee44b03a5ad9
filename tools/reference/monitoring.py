"""The page of metrics and alerts."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

import yaml

from tools.reference.markdown import code, page, table

_METRIC_MAKERS = {"Gauge": "gauge", "create_counter": "counter", "_seconds": "histogram"}


def monitoring_page(root: Path) -> str:
    [group] = yaml.safe_load((root / "helm/gatewright/files/alerts.yaml").read_text())["groups"]
    alerts = [
        (
            code(rule["alert"]),
            rule["labels"]["severity"],
            rule["for"],
            _filled("{summary} {description}".format_map(rule["annotations"])),
        )
        for rule in group["rules"]
    ]
    sources = [file for folder in ("libs", "services") for file in (root / folder).rglob("*.py")]
    return page(
        "Metrics and alerts",
        "[Monitoring](observability.md) explains how to collect these.",
        "## Metrics",
        table(("Metric", "Type", "Meaning"), sorted(row for file in sources for row in _metrics(file.read_text()))),
        "## Alerts",
        table(("Alert", "Severity", "After", "Meaning"), alerts),
    )


def _metrics(source: str) -> Iterator[tuple[str, str, str]]:
    """From the source, since OpenTelemetry has no public list of a meter's instruments."""
    for call in ast.walk(ast.parse(source)) if '"gatewright_' in source else ():
        match call:
            case ast.Call(args=[ast.Constant(str(name)), *rest]) if name.startswith("gatewright_"):
                options = {each.arg: each.value for each in call.keywords}
                kind = "counter" if "counts" in options else _METRIC_MAKERS[ast.unparse(call.func).rpartition(".")[2]]
                meaning = ast.literal_eval(rest[0] if rest else options["description"])
                yield code(f"{name}_total" if kind == "counter" else name), kind, meaning


def _filled(text: str) -> str:
    """With a placeholder where Prometheus puts a label or a value."""
    return re.sub(r"{{ \$(?:labels\.)?(\w+) }}", lambda match: match[1].upper(), text)
