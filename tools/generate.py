"""Writes the deployment files and the reference pages that derive from the code: `python -m tools.generate`."""

import json
from pathlib import Path
from typing import get_args

import yaml

from gatewright.bus.permissions import SERVICES, permissions
from gatewright.bus.subjects import inbox_prefix
from gatewright.model.api.crds import fleet_crd, installation_crd, own_crds
from gatewright.model.names import IDENTITY, Names
from gatewright.model.objects import Json
from gatewright.model.profiles import Profile
from gatewright.model.registry.accounts import hosted_account
from gatewright.model.registry.rights import rights_of
from gatewright.model.settings import Settings
from tools.dashboard import dashboard
from tools.reference.commands import commands_page
from tools.reference.crds import crd_page
from tools.reference.monitoring import monitoring_page
from tools.reference.settings import settings_page
from tools.setting_groups import setting_groups
from tools.values_schema import values_schema

ROOT = Path(__file__).parents[1]
CHART = ROOT / "helm" / "gatewright"
_SERVE_FLAGS = ROOT / "services/gatewright/cli/commands/serve_flags.json"
_USERS = (*SERVICES, "all")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def _yaml(source: str, *documents: Json, flow: bool | None = False) -> str:
    text = yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, default_flow_style=flow, width=120)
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


def _names_by_profile() -> Json:
    return {name: Settings(profile=name).names.model_dump(exclude={"has_no_revision"}) for name in get_args(Profile)}


def _serve_flags() -> str:
    flags = {}
    for group, names in setting_groups().items():
        for name in names:
            field = Settings.model_fields[name]
            shown = isinstance(field.default, str | float | int) and field.default
            default = f" [default: {field.default}]" if shown else ""
            flags[name] = {"group": group, "help": f"{field.description}{default}", "switch": field.annotation is bool}
    del flags["nats_password"]  # a command line is public
    return json.dumps(flags, indent=2) + "\n"


def _reference() -> dict[Path, str]:
    pages = {
        "configuration.md": settings_page(),
        "cli.md": commands_page(),
        "installation-fields.md": crd_page(installation_crd(), "[Configuring](installation.md)"),
        "fleet-fields.md": crd_page(fleet_crd(), "[Fleets](fleets.md)"),
        "metrics.md": monitoring_page(ROOT),
    }
    return {ROOT / "docs" / name: text for name, text in pages.items()}


def generated() -> dict[Path, str]:
    files = {
        **{f"crds/{crd['metadata']['name']}.yaml": _yaml("model/api/crds.py", crd) for crd in own_crds()},
        "files/rights.yaml": _yaml(
            "model/registry/rights.py", {user: _rules_by_scope(user) for user in _USERS}, flow=None
        ),
        "files/bus-permissions.yaml": _yaml("bus/permissions.py", {user: _bus_permissions(user) for user in _USERS}),
        "files/names.yaml": _yaml("model/names.py", {"identity": list(IDENTITY), "profiles": _names_by_profile()}),
        "files/dashboard.json": json.dumps(dashboard(), indent=2) + "\n",
        "values.schema.json": json.dumps(values_schema(), indent=2) + "\n",
    }
    hosted = {
        ROOT / "deploy" / "hosted-account.yaml": _yaml("model/registry/rights.py", *hosted_account(Names()), flow=None)
    }
    return {CHART / name: text for name, text in files.items()} | hosted | {_SERVE_FLAGS: _serve_flags()} | _reference()


if __name__ == "__main__":
    # The page of commands imports `serve`, which reads this file, and a merge may have left it unreadable.
    _SERVE_FLAGS.write_text(_serve_flags())
    for path, text in generated().items():
        path.write_text(text)
