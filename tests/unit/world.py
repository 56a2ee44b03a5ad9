"""Inputs made from plain objects, as the watchers and the controllers would see them, and golden files."""

import copy
import os
from pathlib import Path

import yaml

from gatewright.installer.api import Inputs, foresee
from gatewright.installer.report import Part, merged
from gatewright.installer.steps import Patch, Remove
from gatewright.model.formats.selectors import parse_selector
from gatewright.model.objects import Ref, labels_of, merge, name_of, namespace_of, parse_timestamp
from gatewright.model.registry.kinds import KINDS
from gatewright.model.settings import Settings
from tests.rig.objects import CONTROLLER_NAME, DEFAULT_CLASS, GATEWAY_API, OPERAND_NAMESPACE
from tests.rig.olm import OPERATORS, OVERRIDE, SOME_TIME, catalog_source, operator_group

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
        self.put(*(Ref("v1", "Namespace", "", name).stub() for name in (OPERATORS, OPERAND_NAMESPACE)))
        self.put(operator_group(), catalog_source(), *objects)

    def put(self, *objects):
        self.objects |= {Ref.of(obj): stored(obj) for obj in objects}
        return self

    def change(self, ref, patch):
        return self.put(merge(self.objects[ref], patch))

    @property
    def subscription(self):
        return self.objects[self.names.subscription_ref]

    @property
    def names(self):
        return self.settings.names

    def inputs(self, **more):
        watched = {
            kind.key: {
                (namespace_of(obj), name_of(obj)): bound.normalize(obj, ref.api_version)
                for ref, obj in self.objects.items()
                if (ref.group, ref.kind) == (kind.group, kind.kind)
                and bound.name in ("", ref.name)
                and parse_selector(bound.label_selector).matches(labels_of(obj))
            }
            for kind, bound in ((kind, kind.bind(self.names)) for kind in KINDS)
        }
        known = {
            "now": NOW,
            "watched_since": NOW,
            "watched": watched,
            "absent": self.absent,
            "live": dict(self.objects),
        }
        return Inputs(**known | more)

    def plan(self, **more):
        return Planned.of(self.inputs(**more), self.settings)

    def settle(self):
        """Carry out the writes until there are none."""
        for _ in range(5):
            if not (steps := self.plan().actions):
                return self
            for step in steps:
                if isinstance(step, Remove):
                    del self.objects[step.ref]
                elif isinstance(step, Patch):
                    self.change(step.ref, step.changes)
                else:
                    self.put(step.body)
        raise AssertionError(f"the writes do not end: {steps}")


class Planned:
    """An outcome, by what tests ask of it."""

    def __init__(self, outcome):
        self.outcome, self.blocked = outcome, bool(outcome.blocker)
        # The admission policies are the same in every state, and have tests of their own.
        self.actions = [step for step in outcome.steps if not step.key.startswith("ValidatingAdmissionPolicy")]
        self.conditions = {each.type: outcome.condition(each.type) for each in outcome.conditions}
        self.warnings = {message: reason for reason, message in outcome.warnings}

    @classmethod
    def of(cls, inputs, settings):
        """What all controllers do and say now."""
        part = Part(foresee(inputs, settings)[0], [], None, inputs.desired(settings))
        return cls(merged(part, {}))


def steps(result, *kinds):
    """As in "Patch InstallPlan first", for all kinds or for those named."""
    chosen = (step for step in result.actions if not kinds or getattr(step, "ref", Ref("", "", "", "")).kind in kinds)
    return [f"{type(step).__name__} {getattr(step, 'ref', 'release')}" for step in chosen]


def told(result):
    """All that a plan says to people."""
    words = {
        "steps": [step.why for step in result.actions],
        "conditions": [each.model_dump() for _, each in sorted(result.conditions.items())],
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
