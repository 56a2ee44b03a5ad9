"""A preview for the terminal."""

from collections import Counter
from collections.abc import Iterator

from gatewright.cli.preview.shapes import RELEASE_KIND, Change, Effect, Preview, Remark
from gatewright.cli.terminal import paint, safe
from gatewright.model.istio.versions import matches
from gatewright.model.wording import listed

_MARKS = {"create": ("+", "green"), "change": ("~", "yellow"), "delete": ("-", "red")}
_LINE_STYLES = {"+": "green", "-": "red", "@": "cyan"}
EFFECT_WORDS = {"stop": "would stop", "restart": "would restart", "may-restart": "may restart"}
_LINES_SHOWN = 100


def lines(preview: Preview, *, full: bool) -> Iterator[str]:
    """What matters most comes last, next to the prompt."""
    yield paint(_heading(preview), "bold")
    yield paint(f"Settings from {preview.settings}.", "dim")
    previous: Change | None = None
    for change in preview.changes:
        if change.later and previous and not previous.later:
            yield from ("", paint("Then, once that has taken effect:", "bold"))
        body = list(_body(change, full))
        if body or previous is None or previous.later != change.later or any(_body(previous, full)):
            yield ""
        yield from (_title(change), *body)
        previous = change

    yield ""
    yield from (paint("Note: ", "cyan") + safe(text) for text in preview.notes)
    yield from _remarks("Warning", "yellow", preview.warnings)
    yield from _remarks("Under way", "cyan", preview.waiting)
    yield from _remarks("Blocked", "red", preview.blockers)
    if preview.suspended:
        yield paint("Suspended: ", "yellow") + "nothing is written until `gatewright resume`."
    if preview.stages:
        yield paint("It would be rolled out in these stages:", "bold")
        yield from (safe(f"  {at}. {each.phase}: {each.message}") for at, each in enumerate(preview.stages, 1))
    yield from map(_effect, preview.effects)
    yield paint(_summary(preview), "bold")


def _heading(preview: Preview) -> str:
    now, wanted = preview.version, preview.wanted_version
    moves = now and wanted and now != wanted and not matches(wanted, now)
    istio = f"Istio {now} -> {wanted}" if moves else (now or wanted) and f"Istio {now or wanted}"
    mode = {"helm": "Helm mode", "olm": "OLM mode"}.get(preview.mode, "")
    return ", ".join(filter(None, (f"Cluster {preview.cluster}", mode, istio)))


def _title(change: Change) -> str:
    mark, style = _MARKS[change.action]
    place = "/".join(filter(None, (change.namespace, change.name)))
    adds_nothing = change.why in ("", f"create {change.kind} {change.name}")
    why = "" if adds_nothing else "  " + paint(f"# {change.why}", "dim")
    why = "  " + paint("# only the chart's labels", "dim") if change.labels_only else why
    return "  " * change.by_helm + paint(f"{mark} {change.kind} {place}", style) + why


def _body(change: Change, full: bool) -> Iterator[str]:
    # A new release's objects run to thousands of lines, and its values say it all.
    if not full and (change.labels_only or (change.by_helm and change.action == "create")):
        return
    indent = " " * (6 if change.by_helm else 4)
    shown = change.diff if full else change.diff[:_LINES_SHOWN]
    yield from (indent + paint(line, _LINE_STYLES.get(line[:1], "")) for line in shown)
    if len(shown) < len(change.diff):
        yield indent + paint(f"... and {len(change.diff) - len(shown)} more lines; --full shows them", "dim")


def _remarks(title: str, style: str, remarks: list[Remark]) -> Iterator[str]:
    return (paint(f"{title} ({each.reason}): ", style) + safe(each.message) for each in remarks)


def _effect(effect: Effect) -> str:
    subject = "istiod"
    if effect.subject == "gateways":
        subject = f"The gateways ({listed(effect.gateways) or 'none exists now'})"
    style = "yellow" if effect.effect == "may-restart" else "red"
    return paint(f"{subject} {EFFECT_WORDS[effect.effect]}: ", style) + safe("; ".join(effect.causes)) + "."


def _summary(preview: Preview) -> str:
    if not preview.changes:
        return "No changes can be made." if preview.blockers else "No changes. The cluster is as the settings ask."
    counts = Counter(change.action for change in preview.changes)
    runs_helm = any(change.kind == RELEASE_KIND for change in preview.changes)
    unrendered = runs_helm and not any(change.by_helm for change in preview.changes)
    calm = "" if preview.effects or preview.blockers or unrendered else " Nothing restarts."
    return f"Plan: {counts['create']} to create, {counts['change']} to change, {counts['delete']} to delete.{calm}"
