"""The headings under which `serve --help` and the manual list the settings."""

from gatewright.model.settings import Settings

# The model declares related settings together, so a group runs from its first setting to the next group's first.
_FIRST_OF_GROUP = {
    "profile": "Profile",
    "mode": "Istio",
    "charts": "Chart store",
    "operator_catalog": "OLM and ClusterOperators",
    "http": "Process",
    "nats_url": "NATS",
    "schema_dir": "Schema files and host names",
    "lease_seconds": "Timing and limits",
    "controller_name": "Names",
}


def setting_groups() -> dict[str, list[str]]:
    """The names of the settings under each heading."""
    groups: dict[str, list[str]] = {heading: [] for heading in _FIRST_OF_GROUP.values()}
    heading = ""
    for name in Settings.model_fields:
        heading = _FIRST_OF_GROUP.get(name, heading)
        groups[heading].append(name)
    return groups
