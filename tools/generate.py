"""Writes the parts of the Helm chart that derive from the code: `python -m tools.generate`."""

import json
from pathlib import Path

import yaml

from gatewright.bus.permissions import SERVICES, permissions
from gatewright.bus.subjects import inbox_prefix
from gatewright.model.installation_crd import installation_crd
from gatewright.model.names import Names
from gatewright.model.objects import Json
from gatewright.model.rights import rights_of
from tools.dashboard import dashboard
from tools.values_schema import values_schema

CHART = Path(__file__).parents[1] / "helm" / "gatewright"
_USERS = (*SERVICES, "all")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def _yaml(source: str, content: Json, *, flow: bool | None = False) -> str:
    text = yaml.dump(content, Dumper=_Dumper, sort_keys=False, default_flow_style=flow, width=120)
    return f"# Generated from libs/gatewright/{source} by `python -m tools.generate`.\n{text}"


def _rules_by_scope(service: str) -> dict[str, list[Json]]:
    scopes: dict[str, list[Json]] = {}
    for right in rights_of(service):
        option = {"option": right.option} if right.option else {}
        scopes.setdefault(right.namespace.strip("{}") or "cluster", []).append(right.rule() | option)
    return scopes


def _bus_permissions(user: str) -> Json:
    """As NATS's configuration has them. The compact pod's services share one user, and so one inbox."""
    services = SERVICES if user == "all" else (user,)
    granted = {service: permissions(service) for service in services}
    publish = [subject for each in granted.values() for subject in each.publish]
    subscribe = [
        subject.replace(inbox_prefix(service), inbox_prefix(user))
        for service, each in granted.items()
        for subject in each.subscribe
    ]
    replies = {"allow_responses": True} if any(each.allow_responses for each in granted.values()) else {}
    return {"publish": {"allow": sorted(set(publish))}, "subscribe": {"allow": sorted(set(subscribe))}, **replies}


def generated() -> dict[Path, str]:
    files = {
        "crds/installations.gatewright.dev.yaml": _yaml("model/installation_crd.py", installation_crd()),
        "files/rights.yaml": _yaml("model/rights.py", {user: _rules_by_scope(user) for user in _USERS}, flow=None),
        "files/bus-permissions.yaml": _yaml("bus/permissions.py", {user: _bus_permissions(user) for user in _USERS}),
        "files/names.yaml": _yaml("model/names.py", Names().model_dump()),
        "files/dashboard.json": json.dumps(dashboard(), indent=2) + "\n",
        "values.schema.json": json.dumps(values_schema(), indent=2) + "\n",
    }
    return {CHART / name: text for name, text in files.items()}


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text)
