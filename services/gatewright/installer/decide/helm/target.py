"""The release to aim for: the wanted one, unless that is unknown, too far a jump, or has failed before."""

from dataclasses import dataclass
from typing import Literal

from gatewright.installer.decide.actions import Plan
from gatewright.installer.decide.choices import Choices
from gatewright.installer.decide.facts import Facts
from gatewright.installer.decide.helm.images import IMAGES_LABEL, choose_images
from gatewright.installer.decide.helm.record import Hold, Record
from gatewright.installer.decide.tls import TlsProfileError
from gatewright.installer.decide.values import helm_values
from gatewright.model.gates import Gate
from gatewright.model.names import RESUME_ANNOTATION
from gatewright.model.objects import Json, annotations_of, digest, labels_of
from gatewright.model.release import Release
from gatewright.model.versions import VersionError, is_exact, matches, minor, resolve

# These values reach gateways only. All others are istiod's shape: changing them can restart it.
_GATEWAY_VALUES = ("gatewayClasses", "meshConfig")
STORE_RECHECK_SECONDS = 2


@dataclass(frozen=True)
class Target:
    version: str
    source: Literal["store", "deployed", "good"]
    values: Json
    images_label: str
    rollback: bool = False


@dataclass(frozen=True)
class Aim:
    """Computes the target of one pass. Each reason for falling short of the wanted state blocks the plan."""

    plan: Plan
    facts: Facts
    choices: Choices
    record: Record

    def decide(self) -> tuple[Target | None, Hold | None]:
        """The target, if there can be one, and the hold that is still in force."""
        wanted = self._wanted_version()
        self.plan.wanted_version = wanted or self.choices.version
        releases = self.facts.releases
        try:
            hold = self._hold(wanted)
            if hold and releases.good:
                return self._held(hold, releases.good), hold
            if wanted and self._may_move_to(wanted):
                return self._wanted(wanted), None
            return (self._frozen(releases.deployed, "deployed") if releases.deployed else None), None
        except TlsProfileError as error:
            self.plan.block("InvalidTlsProfile", str(error))
            return None, self.record.hold

    def new_hold(self, failed: Release, good: Release, cause: str) -> Hold:
        earlier = self.record.hold
        version = earlier.version if earlier and failed.version == good.version else failed.version
        return Hold(version=version, shape=self._shape_on(good), cause=cause, resumes=sorted(self._resumes()))

    def _wanted_version(self) -> str:
        asked, deployed = self.choices.version, self.facts.releases.deployed
        running = deployed.version if deployed and matches(asked, deployed.version) else ""
        # An adopted release stays on its patch, since another chart would mean other images.
        if running and choose_images(self.choices.settings, running, deployed, self.record).adopted:
            return running
        try:
            # The release holds its own chart, so an emptied or older store never moves it back.
            version = resolve(asked, [*self.facts.store, *filter(None, [running])])
        except VersionError as error:
            self.plan.block("VersionUnavailable", f"{error} The version comes from {self.choices.version_origin}.")
        else:
            if version == running or version not in self.facts.chart_errors:
                return version
            self.plan.block("ChartUnusable", self.facts.chart_errors[version])
        self.plan.recheck(self.facts.now + STORE_RECHECK_SECONDS)
        return ""

    def _may_move_to(self, wanted: str) -> bool:
        releases, allowed = self.facts.releases, self.choices.spec.allow_version_jump
        if self.choices.settings.allow_version_jump if allowed is None else allowed:
            return True
        running = [release.version for release in (releases.deployed, releases.good) if release]
        if not running:  # the records may be gone while istiod still runs
            label = labels_of(self.facts.live.get(self.choices.settings.istiod_ref)).get("app.kubernetes.io/version")
            running = [f"v{label}"] if is_exact(f"v{label}") else []
        if any(minor(wanted) == minor(version) for version in running):
            return True
        for version in running:
            (major, now), (wanted_major, then) = minor(version), minor(wanted)
            if major != wanted_major or abs(then - now) > 1:
                step = f"v{major}.{now + (1 if (wanted_major, then) > (major, now) else -1)}-latest"
                first = f"Ask for {step} first" if version == running[0] else f"Wait until {running[0]} is available"
                self.plan.block(
                    "VersionJumpRefused",
                    f"istiod stays at {running[0]}: Istio moves in place by one minor version at a time, and {wanted} "
                    f"is further from {version}. {first}, or set allowVersionJump in the Installation.",
                )
                return False
        return True

    def _resumes(self) -> set[str]:
        carriers = [self.facts.installation, *self.choices.classes]
        return {annotations_of(each).get(RESUME_ANNOTATION, "") for each in carriers} - {""}

    def _hold(self, wanted: str) -> Hold | None:
        hold, good = self.record.hold, self.facts.releases.good
        if not hold or not good or not self.choices.gate(Gate.AUTOMATIC_ROLLBACK):
            return None
        if (wanted and wanted != hold.version) or self._resumes() - set(hold.resumes):
            return None
        return None if hold.version == good.version and hold.shape != self._shape_on(good) else hold

    def _held(self, hold: Hold, good: Release) -> Target:
        what, change = (
            (f"istiod {hold.version}", "version") if hold.version != good.version else ("The change", "values")
        )
        self.plan.block(
            "UpgradeHeld",
            f"{what} did not become available: {hold.cause.rstrip('.')}. Staying on the last good release, "
            f"{good.version}. Change the {change}, or run `gatewright resume` to try again.",
        )
        if hold.shape == self._shape_on(good):
            return self._frozen(good, "good")
        return self._wanted(good.version)

    def _shape_on(self, release: Release) -> str:
        return digest(_shape(self._wanted(release.version).values))

    def _wanted(self, version: str) -> Target:
        releases = self.facts.releases
        same = next((each for each in (releases.deployed, releases.good) if each and each.version == version), None)
        images = choose_images(self.choices.settings, version, same, self.record)
        values = helm_values(self.plan, self.facts, self.choices, version, images.values)
        if same is None or (version in self.facts.charts and not images.adopted):
            return Target(version, "store", values, images.label)
        return Target(version, "deployed" if same is releases.deployed else "good", values, images.label)

    def _frozen(self, release: Release, source: Literal["deployed", "good"]) -> Target:
        """That release's istiod, with today's classes and mesh settings."""
        wanted = self._wanted(release.version)
        values = _shape(release.values) | {key: wanted.values[key] for key in _GATEWAY_VALUES if key in wanted.values}
        label = release.labels.get(IMAGES_LABEL, self.record.adopted_with or wanted.images_label)
        deployed = self.facts.releases.deployed
        back = deployed is not None and (deployed.version, _shape(deployed.values)) != (release.version, _shape(values))
        return Target(release.version, source, values, label, rollback=back)


def _shape(values: Json) -> Json:
    return {key: value for key, value in values.items() if key not in _GATEWAY_VALUES}
