"""The control plane's controller: what it reads, which mode decides, and what its failures mean."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gatewright.helm.store import StoreError
from gatewright.installer.charts import ChartSummary
from gatewright.installer.control_plane import classes, deletions, istiod
from gatewright.installer.control_plane.helm import mode as helm
from gatewright.installer.control_plane.helm.releases import ReleaseReader
from gatewright.installer.control_plane.helm.repair import IntactObjects
from gatewright.installer.control_plane.inputs import Inputs, Releases
from gatewright.installer.control_plane.olm import mode as olm
from gatewright.installer.control_plane.values.cluster_proxy import PROXY_REF
from gatewright.installer.control_plane.versions import version_advice, with_default_versions
from gatewright.installer.controller import COMMON_KINDS, Context, Controller
from gatewright.installer.desired import Desired, mode_of
from gatewright.installer.observed import Observed
from gatewright.installer.outcome import NOTHING, Outcome, Problem, blocked, combine, give, say, warn
from gatewright.installer.results import (
    VALUES_NEED_ATTENTION,
    VALUES_REFUSED,
    Clearance,
    CrdsApplied,
    Istiod,
    NotApplied,
    Versions,
)
from gatewright.installer.steps import Deploy, Patch, Step
from gatewright.model.api.admission import validator_ref
from gatewright.model.api.installation import InstallationSpec
from gatewright.model.conditions import INSTALLED, READY, condition
from gatewright.model.istio import other_istiods
from gatewright.model.istio.versions import VersionError, resolve
from gatewright.model.objects import Json, Ref, dig, generation_of, uid_of
from gatewright.model.registry import kinds, olm_kinds
from gatewright.model.registry.kind import Kind


def reconcile(desired: Desired, observed: Inputs) -> Outcome:
    desired = with_default_versions(desired, observed)
    outcome = (helm.reconcile if desired.mode == "helm" else olm.reconcile)(desired, observed)
    ref = desired.names.istiod_ref
    health = Istiod(istiod.health(observed.live.get(ref)), {ref: generation_of(observed.live.get(ref))})
    holds, advice = deletions.reconcile(desired, observed), version_advice(desired, observed, outcome.result(Versions))
    said = (classes.status(desired, observed), advice, give(health), istiod.incidents(observed))
    return combine([deletions.hold_classes(desired), outcome, holds, *said])


def with_failures(outcome: Outcome, failures: Mapping[str, Problem]) -> Outcome:
    said = []
    for step in (step for step in outcome.steps if step.key in failures):
        problem = failures[step.key]
        if problem.reason == VALUES_REFUSED:
            said.append(warn(VALUES_NEED_ATTENTION, problem.message))
        said.append(give(NotApplied(Problem("ManagedClusterResourceApplyFailed", problem.message))))
        # Trouble with one class is that class's alone, unless the install itself waits for it.
        if isinstance(step, Patch) and step.ref.kind == kinds.GATEWAY_CLASS.kind:
            said.append(Outcome(class_conditions=((step.ref.name, condition(READY, False, *problem)),)))
            if not any(step.key in other.needs for other in outcome.steps):
                continue
        installed = outcome.condition(INSTALLED)
        failed = (isinstance(step, Deploy) and problem.reason != VALUES_REFUSED) or (
            installed and installed.status == "Unknown"
        )
        said += [blocked(*problem), say(INSTALLED, False, "InstallFailed", problem.message) if failed else NOTHING]
    return combine([*said, outcome]) if said else outcome


class ControlPlane(Controller[Inputs]):
    name = "control plane"
    kinds = (
        *COMMON_KINDS,
        *(kinds.BUDGET, kinds.CRD, kinds.NODE, kinds.NAMESPACE, kinds.INFRASTRUCTURE, kinds.PROXY, kinds.API_SERVER),
        kinds.INGRESS_OPERATOR,
        *olm_kinds.OLM_KINDS,
        *(kinds.ADMISSION_POLICY, kinds.ADMISSION_BINDING, *other_istiods.KINDS),
        *(kind for kind in kinds.kinds_of("operands") if kind is not kinds.GATEWAY_POLICY),
    )
    reconcile = staticmethod(reconcile)
    status = staticmethod(with_failures)

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.releases, self._intact = ReleaseReader(context), IntactObjects()
        self._given: tuple[int, Json] | None = None
        self._watched: tuple[object, float] = (None, 0)
        self._fips = False
        with suppress(OSError):
            self._fips = not context.hosted and Path("/proc/sys/crypto/fips_enabled").read_text().strip() == "1"

    def spared(self, spec: InstallationSpec) -> Collection[Kind]:
        unused = (olm_kinds.SUBSCRIPTION, olm_kinds.INSTALL_PLAN, olm_kinds.CSV)
        return (
            *super().spared(spec),
            *(unused if mode_of(spec, self.context.settings) == "helm" else ()),
            *(() if spec.replicas == "Auto" else (kinds.NODE,)),
        )

    def did(self, step: Step) -> None:
        if isinstance(step, Deploy):
            self._given = (step.previous.helm_revision + 1 if step.previous else 1, step.values)

    def invalidate(self) -> None:
        super().invalidate()
        self.releases.invalidate()

    async def read(self, desired: Desired, observed: Observed, others: Outcome) -> Inputs:
        names, watched, releases = desired.names, observed.watched, Releases()
        if desired.mode == "helm":
            [record] = (await self.cache.read([names.record_ref], watched)).values()
            releases = await self.releases.read(watched[kinds.HELM_RECORD.key], record)
        live = await self.cache.read(_refs(desired, observed, releases), watched)
        deployment = live[names.istiod_ref]
        state = uid_of(deployment or {}), dig(deployment, "spec", "template"), bool(live[names.istio_ref])
        if self._watched[0] != (state, desired.spec.suspend, observed.synced_since):
            self._watched = (state, desired.spec.suspend, observed.synced_since), observed.now
        inputs = Inputs(
            **vars(replace(self.with_live(observed, live), kubernetes=await self.kubernetes())),
            releases=releases,
            crds_applied=others.result(CrdsApplied) or CrdsApplied(),
            clearance=_clearance(observed, others),
            host_is_fips=self._fips,
            watched_since=self._watched[1],
            intact=self._intact.among(desired, releases.deployed, live),
            given=self._given,
        )
        return await self._with_charts(desired, inputs) if desired.mode == "helm" else inputs

    async def _with_charts(self, desired: Desired, inputs: Inputs) -> Inputs:
        store = tuple(self.context.charts.store.versions())
        versions = [release.version for release in (inputs.releases.deployed, inputs.releases.good) if release]
        with suppress(VersionError):
            versions.append(resolve(with_default_versions(desired, replace(inputs, store=store)).version, store))
        charts: dict[str, ChartSummary] = {}
        errors: dict[str, str] = {}
        for version in dict.fromkeys(version for version in versions if version in store):
            try:
                charts[version] = await self.context.charts.summary(version)
            except StoreError as error:
                errors[version] = str(error)
        return replace(inputs, store=store, charts=charts, chart_errors=errors)


def _clearance(observed: Observed, others: Outcome) -> Clearance | None:
    """None if istiod has no pod and no rollout is under way or has failed. A change then needs no clearance."""
    clearance = others.result(Clearance) or Clearance()
    has_pods = observed.watched[kinds.ISTIOD_POD.key] or kinds.ISTIOD_POD.key in observed.failing
    return clearance if has_pods or clearance.under_way or clearance.failed else None


def _refs(desired: Desired, observed: Observed, releases: Releases) -> set[Ref]:
    names = desired.names
    refs = {
        *(names.istiod_ref, names.namespace_ref, names.network_policy_ref, names.tag_service_ref, PROXY_REF),
        *(names.record_ref, names.ca_ref, names.ca_copy_ref, names.kept_spec_ref, validator_ref(names)),
        *(names.subscription_ref, names.istio_ref, names.istio_revision_ref),
        *(ref for each in (releases.last, releases.running, *releases.failed) if each for ref in each.by_ref),
    }
    # An uninstall also removes what no record lists any more.
    labelled = (obj for kind in kinds.RELEASE_KINDS for obj in observed.objects(kind)) if not desired.active else ()
    return refs | set(map(Ref.of, labelled))
