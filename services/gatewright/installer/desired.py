"""What the admin asked for. A class's annotation beats the Installation, which beats the process's settings."""

import re
from dataclasses import dataclass, field
from functools import cached_property

from gatewright.installer.kept_spec import is_kept
from gatewright.installer.observed import Observed
from gatewright.installer.usage import Usage
from gatewright.model.api.installation import InstallationSpec, spec_of
from gatewright.model.gates import Gate, is_on
from gatewright.model.names import LABEL_VALUE_LIMIT, RESTART_ANNOTATION, RESUME_ANNOTATION, Names
from gatewright.model.objects import Json, annotations_of, dig, is_deleting, name_of, oldest_first
from gatewright.model.registry.kinds import GATEWAY_CLASS
from gatewright.model.settings import Mode, Settings

_CLASS_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?")
_OLM_OVERRIDES = ("ossm-catalog", "ossm-channel", "ossm-version")
# Each would change what a mesh may reach, or which revision serves it.
_OFF_WHEN_ADOPTED: dict[str, bool] = dict.fromkeys(
    (Gate.ISTIOD_NETWORK_POLICY, Gate.GATEWAY_NETWORK_POLICY, Gate.DEFAULT_REVISION_TAG), False
)


@dataclass(frozen=True)
class Desired:
    names: Names
    settings: Settings
    installation: Json | None = field(repr=False)
    spec: InstallationSpec
    mode: Mode
    gates: dict[str, bool]
    leaving: bool  # a hosted or adopted cluster's Installation is being deleted, and waits for no Gateway
    classes: list[Json]  # ours, oldest first
    active: list[Json]  # those that are not being deleted, or that wait for their Gateways
    # The reason and the message, by name, for each class that cannot be put in the values.
    refused: dict[str, tuple[str, str]]
    leader: Json | None
    overrides: dict[str, str]  # the leader's annotations that override settings
    usage: Usage = field(repr=False, compare=False)
    spec_is_kept: bool = False  # the Installation is gone, and this is the copy of its spec
    # What stands in for a version that nobody has set. Only the control plane fills these in.
    default_version: str = ""
    default_operator: str = ""

    def gate(self, gate: Gate) -> bool:
        return is_on(gate, self.gates)

    @property
    def mode_is_chosen(self) -> bool:
        return not self.adopted and bool(self.spec.mode or self.settings.mode or Gate.WITHOUT_OLM in self.gates)

    @property
    def resumes(self) -> frozenset[str]:
        """The values of the resume annotations. Each is one request to try a held change again."""
        return frozenset(self._annotated(RESUME_ANNOTATION))

    @property
    def restarted_at(self) -> str:
        return max(self._annotated(RESTART_ANNOTATION), default="")[:64]

    def _annotated(self, key: str) -> list[str]:
        return [text for each in (self.installation, *self.classes) if (text := annotations_of(each).get(key))]

    @property
    def may_jump(self) -> bool:
        return (
            self.settings.allow_version_jump if self.spec.allow_version_jump is None else self.spec.allow_version_jump
        )

    @cached_property
    def served(self) -> list[str]:
        """The classes that get an entry in the values. One that is being deleted counts until it is gone."""
        return [name for name in map(name_of, self.classes) if name not in self.refused]

    @cached_property
    def overlaid(self) -> list[str]:
        """The served classes, and those that have an overlay in the spec but do not exist yet.

        istiod would serve a new class's Gateways before Helm could add its overlay.
        """
        if self.adopted:  # its values may have overlays for the classes of its mesh
            return self.served
        given, existing = self.spec.values.get("gatewayClasses"), set(map(name_of, self.classes))
        coming = (name for name in given if name not in existing) if isinstance(given, dict) else ()
        return [*self.served, *filter(_CLASS_NAME.fullmatch, coming)][: self.settings.max_classes]

    @cached_property
    def going(self) -> list[Json]:
        """The classes that we let go of."""
        active = set(map(name_of, self.active))
        return [each for each in self.classes if name_of(each) not in active]

    @property
    def version(self) -> str:
        return self.overrides.get(
            "istio-version", self.spec.version or self.settings.istio_version or self.default_version
        )

    @property
    def policy(self) -> str:
        return self.spec.deletion_policy or "Wait"

    @property
    def adopted(self) -> bool:
        return bool(self.spec.adopted)

    @property
    def keeps_the_release(self) -> bool:
        """Whether istiod stays when the last class or the Installation is deleted."""
        return self.adopted or self.policy == "Orphan"

    @property
    def manages_gateway_api(self) -> bool:
        own = self.spec.gateway_api and self.spec.gateway_api.crds
        return (own or self.settings.gateway_api_crds) == "Managed" and not self.leaving

    @property
    def version_origin(self) -> str:
        if self.leader and "istio-version" in self.overrides:
            return f"the istio-version annotation of GatewayClass {name_of(self.leader)}"
        if self.spec.version:
            return "the Installation's spec.version"
        return "GATEWRIGHT_ISTIO_VERSION" if self.settings.istio_version else "the default, since none is set"

    @property
    def catalog(self) -> str:
        return self.overrides.get("ossm-catalog", self.settings.operator_catalog)

    @property
    def channel(self) -> str:
        return self.overrides.get("ossm-channel", self.settings.operator_channel)

    @property
    def operator_version(self) -> str:
        return self.overrides.get("ossm-version", self.settings.operator_version or self.default_operator)


def our_classes(observed: Observed, names: Names) -> list[Json]:
    classes = observed.objects(GATEWAY_CLASS)
    return oldest_first(each for each in classes if dig(each, "spec", "controllerName") == names.controller_name)


def desired_of(
    observed: Observed, installation: Json | None, names: Names, settings: Settings, *, hosted: bool
) -> Desired:
    """Raises `InvalidSpec`."""
    spec = spec_of(installation)
    mode, classes, usage = mode_of(spec, settings), our_classes(observed, names), Usage(observed)
    waits, kept = spec.deletion_policy in (None, "Wait"), is_kept(installation)
    # An adopted istiod goes on serving without us, so there is nothing to wait for.
    leaving = is_deleting(installation) and bool(spec.adopted or (hosted and not (waits and usage.any_on(classes))))
    active = [each for each in classes if not leaving and (not is_deleting(each) or (waits and usage.any_on([each])))]
    refused = _refusals(classes, settings)
    leader = next((each for each in active if name_of(each) not in refused), active[0] if active else None)
    return Desired(
        names=names,
        settings=settings,
        installation=None if kept else installation,
        spec=spec,
        mode=mode,
        gates=settings.feature_gates | (_OFF_WHEN_ADOPTED if spec.adopted else {}) | spec.gates,
        leaving=leaving,
        classes=classes,
        active=active,
        refused=refused,
        leader=leader,
        overrides=overrides_of(leader, names, mode),
        usage=usage,
        spec_is_kept=kept,
    )


def mode_of(spec: InstallationSpec, settings: Settings) -> Mode:
    if spec.mode or spec.adopted:
        return "olm" if spec.mode == "OLM" else "helm"
    if settings.mode and Gate.WITHOUT_OLM not in spec.gates:
        return settings.mode
    return "helm" if is_on(Gate.WITHOUT_OLM, settings.feature_gates | spec.gates) else "olm"


def overrides_of(gateway_class: Json | None, names: Names, mode: Mode) -> dict[str, str]:
    """The class's override annotations. One that is present counts, even with an empty value."""
    annotations, prefix = annotations_of(gateway_class), names.override_prefix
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
