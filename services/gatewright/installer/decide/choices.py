"""What the admin asked for. A class's annotation beats the Installation, which beats the process's settings."""

from dataclasses import dataclass
from functools import cached_property

from gatewright.installer.decide.actions import Plan
from gatewright.installer.decide.facts import Facts
from gatewright.model.conditions import OVERRIDES_APPLIED, condition
from gatewright.model.gates import Gate, is_on
from gatewright.model.installation import InstallationSpec, spec_of
from gatewright.model.kinds import CRD, GATEWAY_CLASS
from gatewright.model.names import LABEL_VALUE_LIMIT
from gatewright.model.objects import Json, annotations_of, dig, is_deleting, name_of, oldest_first
from gatewright.model.settings import Mode, Settings

OPENSHIFT_MARKER = "openshiftapiservers.operator.openshift.io"
_OLM_OVERRIDES = ("ossm-catalog", "ossm-channel", "ossm-version")


@dataclass(frozen=True)
class Choices:
    settings: Settings
    spec: InstallationSpec
    mode: Mode
    gates: dict[str, bool]
    openshift: bool
    leaving: bool  # the hosted cluster's Installation is being deleted
    classes: list[Json]  # ours, oldest first
    live: list[Json]  # those not being deleted
    refused: dict[str, tuple[str, str]]  # name to reason and message, for classes that the values cannot hold
    leader: Json | None
    overrides: dict[str, str]  # the leader's

    def gate(self, gate: Gate) -> bool:
        return is_on(gate, self.gates)

    @cached_property
    def served(self) -> list[str]:
        """The classes that get an entry in the values. One that is being deleted counts until it is gone."""
        return [name for name in map(name_of, self.classes) if name not in self.refused]

    @property
    def version(self) -> str:
        return self.overrides.get("istio-version", self.spec.version or self.settings.istio_version)

    @property
    def version_origin(self) -> str:
        if self.leader and "istio-version" in self.overrides:
            return f"the istio-version annotation of GatewayClass {name_of(self.leader)}"
        return "the Installation's spec.version" if self.spec.version else "GATEWRIGHT_ISTIO_VERSION"

    @property
    def catalog(self) -> str:
        return self.overrides.get("ossm-catalog", self.settings.operator_catalog)

    @property
    def channel(self) -> str:
        return self.overrides.get("ossm-channel", self.settings.operator_channel)

    @property
    def operator_version(self) -> str:
        return self.overrides.get("ossm-version", self.settings.operator_version)


def our_classes(facts: Facts, settings: Settings) -> list[Json]:
    classes = facts.objects(GATEWAY_CLASS)
    return oldest_first(each for each in classes if dig(each, "spec", "controllerName") == settings.controller_name)


def choose(facts: Facts, settings: Settings) -> Choices:
    """Needs only `watched`, `hosted` and `installation` of the facts. Raises `InvalidSpec`."""
    spec = spec_of(facts.installation)
    mode = mode_of(spec, settings)
    leaving = facts.hosted and is_deleting(facts.installation)
    classes = our_classes(facts, settings)
    live = [] if leaving else [each for each in classes if not is_deleting(each)]
    refused = _refusals(classes, settings)
    leader = next((each for each in live if name_of(each) not in refused), live[0] if live else None)
    detected = facts.get(CRD, OPENSHIFT_MARKER) is not None
    return Choices(
        settings=settings,
        spec=spec,
        mode=mode,
        gates=settings.feature_gates | spec.gates,
        openshift=detected if settings.platform == "auto" else settings.platform == "openshift",
        leaving=leaving,
        classes=classes,
        live=live,
        refused=refused,
        leader=leader,
        overrides=_overrides(leader, settings, mode),
    )


def tell_lost_overrides(plan: Plan, choices: Choices) -> None:
    plan.dropped.append(OVERRIDES_APPLIED)
    used = {
        "istio-version": choices.version,
        "ossm-catalog": choices.catalog,
        "ossm-channel": choices.channel,
        "ossm-version": choices.operator_version,
    }
    for each in choices.live:
        asked = _overrides(each, choices.settings, choices.mode)
        lost = [f"{key} is {used[key][:80]!r}, not {text[:80]!r}" for key, text in asked.items() if text != used[key]]
        if lost and choices.leader:
            message = (
                f"All classes share one istiod, and the oldest, {name_of(choices.leader)}, decides: {'; '.join(lost)}. "
                "Put the annotation on that class, or remove it from this one."
            )
            told = condition(OVERRIDES_APPLIED, False, "OlderClassDecides", message)
            plan.class_conditions.setdefault(name_of(each), []).append(told)


def mode_of(spec: InstallationSpec, settings: Settings) -> Mode:
    if spec.mode:
        return "helm" if spec.mode == "Helm" else "olm"
    if settings.mode and Gate.WITHOUT_OLM not in spec.gates:
        return settings.mode
    return "helm" if is_on(Gate.WITHOUT_OLM, settings.feature_gates | spec.gates) else "olm"


def _overrides(gateway_class: Json | None, settings: Settings, mode: Mode) -> dict[str, str]:
    """A key that is present counts, even with an empty value."""
    annotations, prefix = annotations_of(gateway_class), settings.override_prefix
    keys = ("istio-version", *(_OLM_OVERRIDES if mode == "olm" else ()))
    return {key: annotations[prefix + key] for key in keys if prefix + key in annotations}


def _refusals(classes: list[Json], settings: Settings) -> dict[str, tuple[str, str]]:
    refused: dict[str, tuple[str, str]] = {}
    for position, name in enumerate(map(name_of, classes)):
        if len(name) > LABEL_VALUE_LIMIT:
            refused[name] = (
                "NameTooLong",
                f"This class's name has {len(name)} characters. Istio puts it in a label, which holds at most "
                f"{LABEL_VALUE_LIMIT}. Create the class under a shorter name.",
            )
        elif position - len(refused) >= settings.max_classes:
            refused[name] = (
                "TooManyClasses",
                f"Only the oldest {settings.max_classes} classes are served, so that the release fits in a Secret. "
                "Delete unused classes, or raise GATEWRIGHT_MAX_CLASSES.",
            )
    return refused
