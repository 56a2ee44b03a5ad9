"""The target release: the wanted one, unless that is unknown, too far a jump, or has failed before."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from gatewright.installer.control_plane import change as changes
from gatewright.installer.control_plane.helm.images import choose_images, images_label, whole_images
from gatewright.installer.control_plane.helm.labels import is_fips
from gatewright.installer.control_plane.helm.record import Hold, Record
from gatewright.installer.control_plane.inputs import Inputs
from gatewright.installer.control_plane.values.istiod_size import with_second_istiod
from gatewright.installer.control_plane.values.layers import helm_values, is_community, refused_values, unusable_values
from gatewright.installer.control_plane.values.proxy_pods import Configuration
from gatewright.installer.control_plane.values.tls import TlsProfileError
from gatewright.installer.control_plane.values.waiting import with_waiting_defaults
from gatewright.installer.control_plane.versions import labelled
from gatewright.installer.desired import Desired
from gatewright.installer.outcome import NOTHING, Outcome, blocked
from gatewright.model.gates import Gate
from gatewright.model.istio.release import Release
from gatewright.model.istio.versions import VersionError, is_exact, matches, minor, resolve
from gatewright.model.objects import Json, digest
from gatewright.model.privacy.redact import redact

# These values reach only the gateways. All others are called istiod's shape, and changing them can restart istiod.
_GATEWAY_VALUES = ("gatewayClasses", "meshConfig")
STORE_RECHECK_SECONDS = 2
_NOT_RED_HATS = ((1, 25), (1, 29))  # Red Hat ships no such minors, so it upgrades from 1.28 straight to 1.30.


@dataclass(frozen=True)
class Target:
    version: str
    chart: Release | None  # the release whose record has the chart; None for the store
    values: Json
    images_label: str
    rollback: bool = False


class Choice(NamedTuple):
    target: Target | None
    hold: Hold | None  # the hold that is still in force
    wanted: str  # the version
    remarks: Outcome  # why the target falls short of what is wanted


def configuration(release: Release, desired: Desired) -> Configuration:
    return Configuration(release.version, release.values, desired.adopted)


def next_minor(running: tuple[int, int], wanted: tuple[int, int], *, red_hat: bool) -> tuple[int, int]:
    """How far Istio can move in place."""
    way = (wanted > running) - (wanted < running)
    step = (running[0], running[1] + way)
    return (step[0], step[1] + way) if red_hat and step in _NOT_RED_HATS and step != wanted else step


@dataclass(frozen=True)
class TargetChooser:
    desired: Desired
    observed: Inputs
    record: Record

    def choose(self) -> Choice:
        version, remarks = self._wanted_version()
        wanted, running = version or self.desired.version, self.observed.releases.running
        known = self.observed.charts.get(version) or running
        if unusable := unusable_values(self.desired, self.observed, known.defaults if known else {}):
            good, hold = self.observed.releases.good, self.record.hold
            return Choice(self.as_it_was(good) if good and hold else None, hold, wanted, remarks + unusable)
        try:
            target, hold, shortfall = self._target(version)
        except TlsProfileError as error:
            return Choice(None, self.record.hold, wanted, remarks + blocked("InvalidTlsProfile", str(error)))
        return Choice(target, hold, wanted, remarks + shortfall + (refused_values(self.desired) if target else NOTHING))

    def hold_on(self, cause: str, good: Release, *, by_rollout: bool = False) -> Hold:
        shape, gateway_values = self.digests_on(good)
        return Hold(
            version=self._wanted_version()[0] or good.version,
            shape=shape,
            gateway_values=gateway_values,
            cause=redact(cause),
            resumes=sorted(self.desired.resumes),
            by_rollout=by_rollout,
        )

    def digests_on(self, release: Release) -> tuple[str, str]:
        """The digests that a hold is compared by.

        They cover only what the admin asked for, so that no new node, new class or new default of ours ends a hold.
        """
        values = self._asked(release.version).values
        of_gateways = values.get("meshConfig"), changes.distinct_overlays(values), self.desired.spec.drain_timeout
        return digest(_shape(values)), digest(of_gateways)

    def meanwhile(self, release: Release, wanted: Target) -> Target:
        """That release, with the parts of the wanted one that need no rollout."""
        kept = self.as_it_was(release)
        return replace(kept, values=changes.with_harmless_parts(configuration(release, self.desired), wanted.values))

    def _target(self, wanted: str) -> tuple[Target | None, Hold | None, Outcome]:
        good, hold = self.observed.releases.good, self._hold(wanted)
        if not good:
            target, remarks = self._unheld(wanted)
            return target, None, remarks
        # While a version is held, other values get their own rollout on the good one.
        target, remarks = self._with_defaults(self._wanted(good.version)) if hold else self._unheld(wanted)
        frozen = hold is not None and (hold.shape, hold.gateway_values) == self.digests_on(good)
        aim = changes.identity(Configuration(target.version, target.values)) if target and not frozen else ""
        if aim and (cause := changes.failure_of(self.observed.clearance, aim, self.desired.resumes)):
            hold, frozen = self.hold_on(cause, good, by_rollout=True), True
            target, remarks = self._with_defaults(self._wanted(good.version))
        if not (hold and target):
            return target, None, remarks
        what = f"istiod {hold.version}" if hold.version != good.version else "The change"
        what += " is held" if hold.by_rollout else " did not become available"
        said = blocked("UpgradeHeld", changes.held_message(what, hold.cause, good.version, hold.version))
        return self.meanwhile(good, target) if frozen else target, hold, said + remarks

    def _unheld(self, wanted: str) -> tuple[Target | None, Outcome]:
        running = self.observed.releases.running
        jump = self._jump_to(wanted) if wanted and not self.desired.may_jump else ""
        if wanted and not jump:
            return self._with_defaults(self._wanted(wanted))
        refusal = blocked("VersionJumpRefused", jump) if jump else NOTHING
        target, waiting = self._with_defaults(self._frozen(running)) if running else (None, NOTHING)
        return target, refusal + waiting

    def _with_defaults(self, target: Target) -> tuple[Target, Outcome]:
        running = self.observed.releases.running
        before = Configuration(running.version, running.values) if running else None
        after, defaults = Configuration(target.version, target.values), running.defaults if running else {}
        values, waiting = with_waiting_defaults(self.desired, self.observed, after, before, defaults)
        return replace(target, values=values), waiting

    def _wanted_version(self) -> tuple[str, Outcome]:
        desired, observed, release = self.desired, self.observed, self.observed.releases.running
        running = release.version if release and matches(desired.version, release.version) else ""
        # An adopted release stays on its patch, since another chart would mean other images.
        if running and choose_images(desired, running, release, self.record).adopted:
            return running, NOTHING
        again = observed.now + STORE_RECHECK_SECONDS
        try:
            # The release holds its own chart, so an emptied or older store never moves it back.
            version = resolve(desired.version, [*observed.store, *filter(None, [running])])
        except VersionError as error:
            return "", blocked("VersionUnavailable", f"{error} The version comes from {desired.version_origin}.", again)
        if version != running and version in observed.chart_errors:
            return "", blocked("ChartUnusable", observed.chart_errors[version], again)
        return version, NOTHING

    def _jump_to(self, wanted: str) -> str:
        """Why that version is too far; empty if it is not."""
        releases = [each for each in (self.observed.releases.deployed, self.observed.releases.good) if each]
        running = [release.version for release in releases]
        if not running:  # the records may be gone while istiod still runs
            label = labelled(self.desired, self.observed)
            running = [label] if is_exact(label) else []
        if any(minor(wanted) == minor(version) for version in running):
            return ""
        red_hat = (
            bool(releases) and not is_community(releases[0].values) and not is_community(self._asked(wanted).values)
        )
        for version in running:
            if (step := next_minor(minor(version), minor(wanted), red_hat=red_hat)) != minor(wanted):
                ask = f"Ask for v{step[0]}.{step[1]}-latest first"
                first = ask if version == running[0] else f"Wait until {running[0]} is available"
                return (
                    f"istiod stays at {running[0]}: Istio moves in place by one minor version at a time, and {wanted} "
                    f"is further from {version}. {first}, or set allowVersionJump in the Installation."
                )
        return ""

    def _hold(self, wanted: str) -> Hold | None:
        """The recorded hold, if it still applies. It ends when the admin asks for something else, or resumes."""
        hold, good = self.record.hold, self.observed.releases.good
        if not hold or not good or not (hold.by_rollout or self.desired.gate(Gate.AUTOMATIC_ROLLBACK)):
            return None
        if (wanted and wanted != hold.version) or self.desired.resumes - set(hold.resumes):
            return None
        shape, gateway_values = self.digests_on(good)
        hold = hold.model_copy(update={"gateway_values": hold.gateway_values or gateway_values})
        return (
            hold
            if hold.version != good.version or (hold.shape, hold.gateway_values) == (shape, gateway_values)
            else None
        )

    def _wanted(self, version: str) -> Target:
        asked, running = self._asked(version), self.observed.releases.running
        return replace(
            asked,
            values=with_second_istiod(self.desired, self.observed, asked.values, running.values if running else None),
        )

    def _asked(self, version: str) -> Target:
        desired, observed, releases = self.desired, self.observed, self.observed.releases
        same = next((each for each in (releases.deployed, releases.good) if each and each.version == version), None)
        images = choose_images(desired, version, same, self.record)
        if desired.adopted:
            # An adopted release's values say where its images come from, and its chart may be a vendor's.
            whole = whole_images(desired.settings, version) if not images.adopted else {}
            return Target(version, same, helm_values(desired, observed, version, whole, fips=False), images.label)
        values = helm_values(desired, observed, version, images.values, fips=is_fips(desired, observed))
        return Target(
            version, None if version in observed.charts and not images.adopted else same, values, images.label
        )

    def _frozen(self, release: Release) -> Target:
        """That release's istiod, with today's classes and mesh settings."""
        wanted = self._asked(release.version).values
        values = _shape(release.values) | {key: wanted[key] for key in _GATEWAY_VALUES if key in wanted}
        return replace(self.as_it_was(release), values=values)

    def as_it_was(self, release: Release) -> Target:
        deployed, before = self.observed.releases.deployed, configuration(release, self.desired)
        label = images_label(self.desired, release) or self.record.adopted_with
        back = deployed is not None and changes.differs(Configuration(deployed.version, deployed.values), before)
        label = label or choose_images(self.desired, release.version, release, self.record).label
        return Target(release.version, release, release.values, label, rollback=back)


def _shape(values: Json) -> Json:
    return {key: value for key, value in values.items() if key not in _GATEWAY_VALUES}
