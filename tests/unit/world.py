"""Facts made from plain objects, as the watchers and the gather step would see them, and golden files."""

import copy
import os
from pathlib import Path

import yaml

from gatewright.installer.decide.actions import Amend, Write
from gatewright.installer.decide.facts import Facts
from gatewright.installer.decide.plan import plan
from gatewright.model.kinds import KINDS
from gatewright.model.objects import Ref, merge, name_of, namespace_of, parse_timestamp
from gatewright.model.settings import Settings
from tests.rig.objects import CONTROLLER_NAME, DEFAULT_CLASS, GATEWAY_API, OPERAND_NAMESPACE
from tests.rig.olm import OPERATORS, OVERRIDE, SOME_TIME

NOW = parse_timestamp(SOME_TIME) + 3600


def stored(obj, **metadata):
    """With what the API server adds."""
    added = {"uid": f"uid-{name_of(obj)}", "resourceVersion": "1", "generation": 1, "creationTimestamp": SOME_TIME}
    return merge({"metadata": added}, copy.deepcopy(obj), {"metadata": metadata})


def gateway_class(name=DEFAULT_CLASS, overrides=None, conditions=(), **metadata):
    annotations = {OVERRIDE + key: value for key, value in (overrides or {}).items()}
    obj = Ref(GATEWAY_API, "GatewayClass", "", name).stub(annotations=annotations, **metadata)
    return stored(obj | {"spec": {"controllerName": CONTROLLER_NAME}, "status": {"conditions": list(conditions)}})


class World:
    """A cluster with OLM, the operator's CRDs and both namespaces."""

    def __init__(self, *objects, absent=(), **settings):
        self.settings, self.absent = Settings(**{"mode": "olm"} | settings), frozenset(absent)
        self.objects = {}
        self.put(*(Ref("v1", "Namespace", "", name).stub() for name in (OPERATORS, OPERAND_NAMESPACE)), *objects)

    def put(self, *objects):
        self.objects |= {Ref.of(obj): stored(obj) for obj in objects}
        return self

    def change(self, ref, patch):
        return self.put(merge(self.objects[ref], patch))

    @property
    def subscription(self):
        return self.objects[self.settings.subscription_ref]

    def facts(self, **more):
        watched = {
            kind.key: {
                (namespace_of(obj), name_of(obj)): kind.bind(dict(self.settings)).normalize(obj, ref.api_version)
                for ref, obj in self.objects.items()
                if (ref.group, ref.kind) == (kind.group, kind.kind) and kind.name in ("", "{revision}", ref.name)
            }
            for kind in KINDS
        }
        return Facts(**{"now": NOW, "watched": watched, "absent": self.absent, "live": dict(self.objects)} | more)

    def plan(self, **more):
        return plan(self.facts(**more), self.settings)

    def settle(self):
        """Carry out the writes until there are none."""
        for _ in range(5):
            if not (steps := self.plan().actions):
                return self
            for step in steps:
                assert isinstance(step, Write | Amend), step
                self.put(step.body) if isinstance(step, Write) else self.change(step.ref, step.patch)
        raise AssertionError(f"the writes do not end: {steps}")


def steps(result, *kinds):
    """As in "Amend InstallPlan first", for all kinds or for those named."""
    chosen = (step for step in result.actions if not kinds or getattr(step, "ref", Ref("", "", "", "")).kind in kinds)
    return [f"{type(step).__name__} {getattr(step, 'ref', 'release')}" for step in chosen]


def told(result):
    """All that a plan says to people."""
    words = {
        "steps": [step.why for step in result.actions],
        "conditions": [each.model_dump() for each in result.conditions.values()],
        "warnings": [f"{reason}: {message}" for message, reason in result.warnings.items()],
    }
    return {key: value for key, value in words.items() if value}


def assert_golden(name, value):
    """GATEWRIGHT_UPDATE_GOLDEN=1 rewrites the file."""
    path = Path(__file__).with_name("golden") / f"{name}.yaml"
    if os.environ.get("GATEWRIGHT_UPDATE_GOLDEN"):
        path.parent.mkdir(exist_ok=True)
        path.write_text(yaml.safe_dump(value, sort_keys=False, width=116))
    assert value == yaml.safe_load(path.read_text())
