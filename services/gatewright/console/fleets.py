"""A Fleet as people read it: its progress, without its templates or any digest of one."""

from gatewright.console.shapes import FleetProgress, FleetView
from gatewright.model.objects import Json, condition_of, dig, generation_of, name_of

_FAILED = ("Halted", "Aborted", "ClustersFailed", "InvalidSpec", "VersionUnavailable")


def fleet_view(fleet: Json) -> FleetView:
    status, ready = dig(fleet, "status", default={}), condition_of(fleet, "Ready")
    state: FleetProgress = "Progressing"
    if not ready or status.get("observedGeneration") != generation_of(fleet):
        state, ready = "Unknown", {"reason": "NotObserved", "message": "The fleet service has not read this spec yet."}
    elif ready["status"] == "True":
        state = "Ready"
    elif ready["status"] == "Unknown":  # Gatewright was removed
        state = "Unknown"
    elif ready["reason"] in _FAILED:
        state = "Failed"
    said = {"name": name_of(fleet), "state": state, "reason": ready["reason"], "message": ready.get("message", "")}
    return FleetView.model_validate(status | said)
