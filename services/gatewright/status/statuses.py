"""The status that a report calls for, as a merge patch. Pure."""

from gatewright.model.conditions import merge_conditions
from gatewright.model.messages.reports import ObjectReport
from gatewright.model.objects import Json, dig, resource_version_of, uid_of


def status_patch(obj: Json, report: ObjectReport, now: str) -> Json | None:
    """None when the object is right already."""
    stored = dig(obj, "status", "conditions", default=[])
    merged = merge_conditions(stored, report.conditions, generation=report.generation, now=now, dropped=report.dropped)
    status = report.fields | {"conditions": merged}
    changed = {field: value for field, value in status.items() if dig(obj, "status", field) != value}
    # A merge patch replaces the whole list, so the resourceVersion is what protects other writers' conditions.
    preconditions = {"uid": uid_of(obj), "resourceVersion": resource_version_of(obj)}
    return {"metadata": preconditions, "status": changed} if changed else None
