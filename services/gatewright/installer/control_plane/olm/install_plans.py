"""Walks the operator up to the wanted version, one InstallPlan at a time, and reads what OLM says on the way."""

from dataclasses import dataclass
from functools import cached_property

from gatewright.installer.control_plane.inputs import Inputs
from gatewright.installer.control_plane.olm import complaints, stalls
from gatewright.installer.control_plane.olm.findings import Finding, Weight, blocker, quote, stage, warning
from gatewright.installer.control_plane.olm.surroundings import whats_missing
from gatewright.installer.desired import Desired
from gatewright.installer.ensure import patch
from gatewright.installer.outcome import do
from gatewright.installer.steps import CLASSES, Scope
from gatewright.model.formats.olm import compare_csvs, is_copy, is_of_operator, newest
from gatewright.model.objects import (
    Json,
    dig,
    is_deleting,
    list_at,
    name_of,
    namespace_of,
    place_of,
    text_at,
    uid_of,
)
from gatewright.model.registry.olm_kinds import CSV, INSTALL_PLAN, SUBSCRIPTION

_RETRIED = ("ComponentUnhealthy", "InstallCheckFailed")  # OLM leaves the phase Failed for these within a second


@dataclass(frozen=True)
class Progress:
    desired: Desired
    observed: Inputs
    subscription: Json

    def advance(self) -> list[Finding]:
        """Plans at most one approval. The first finding that is no warning is the one that matters most."""
        wanted, installed = self.desired.operator_version, self._installed
        if lost := self._lost_track():
            return [lost]
        order = compare_csvs(installed, wanted)
        if order is None or order < 0:
            return self._move_on()
        # Here a plan for a later version is normal, and a catalog's trouble holds nothing up.
        found = [warning(each.reason, each.message) for each in self._complaints()]
        if order > 0:
            message = f"{installed} is installed, which is newer than the wanted {wanted}. OLM does not downgrade."
            found.append(warning("OperatorNewer", message))
        found += self._failed_plan(only_for=installed)
        return found + (self._retried_plan() or self._csv_state()) + self._stale_failure

    def _lost_track(self) -> Finding | None:
        """The remedy, if the Subscription has lost its CSV or does not know of one that exists."""
        if self._csvs and not self._installed:
            return stalls.take_up(self.subscription, self._csvs[newest(self._csvs)])
        if self._csvs or not self._installed or self._running_plan():
            return None
        if compare_csvs(self._installed, wanted := self.desired.operator_version) == 1:
            message = f"ClusterServiceVersion {self._installed} was deleted, and {wanted} in its place would be older."
            return blocker("OperatorDeleted", f"{message} Ask for {self._installed}.")
        waiting = [each for each in self._plans if not _is_approved(each)]
        return stalls.reinstall(self.subscription, self._installed, waiting)

    def _move_on(self) -> list[Finding]:
        waiting = [each for each in self._plans if self._awaits_approval(each)]
        if renewal := stalls.renew_plans(self.subscription, waiting):
            return renewal
        if (gone := self._deleted_plan()) and not waiting:
            return [stalls.forget_plan(self.subscription, gone, self._installed)]
        on_the_way = [each for each in waiting if all(map(self._is_allowed, self._our_csvs(each)))]
        shared_too = self.desired.settings.approve_shared_plans
        if approvable := [each for each in on_the_way if shared_too or not self._other_csvs(each)]:
            return [self._approve(approvable[-1])]
        found = self._failed_plan() + (whats_missing(self.desired, self.observed) or self._complaints())
        if on_the_way:
            found.append(self._shared(on_the_way[-1]))
        elif waiting:
            found.append(self._unwanted(waiting[-1]))
        found += self._retried_plan() or self._csv_state() or self._running_plan() or self._stale_failure
        return found if any(each.weight is not Weight.WARNING for each in found) else [*found, self._no_plan()]

    def _deleted_plan(self) -> str:
        """The name of a deleted plan that the Subscription still waits for, if there is one."""
        name = text_at(self.subscription, "status", "installPlanRef", "name")
        pending = text_at(self.subscription, "status", "state") == "UpgradePending"
        return name if pending and not self.observed.get(INSTALL_PLAN, name, namespace_of(self.subscription)) else ""

    @cached_property
    def _plans(self) -> list[Json]:
        """Our Subscription's plans that install our operator, oldest first."""
        uid = uid_of(self.subscription)
        plans = [
            each
            for each in self.observed.objects(INSTALL_PLAN)
            if namespace_of(each) == namespace_of(self.subscription)
            and any(dig(owner, "uid") == uid for owner in list_at(each, "metadata", "ownerReferences"))
            and self._our_csvs(each)
            and not is_deleting(each)
        ]
        return sorted(plans, key=_age)

    @cached_property
    def _csvs(self) -> dict[str, Json]:
        here = (each for each in self.observed.objects(CSV) if namespace_of(each) == namespace_of(self.subscription))
        return {name_of(each): each for each in here if self._is_ours(name_of(each)) and not is_copy(each)}

    @cached_property
    def _installed(self) -> str:
        """The newest version that OLM has begun to run. The Subscription names a new CSV only some time later."""
        named = text_at(self.subscription, "status", "installedCSV")
        brought = {name for each in self._plans if _is_approved(each) for name in self._our_csvs(each)}
        return newest({named, *(brought & self._csvs.keys())})

    @cached_property
    def _is_replacing(self) -> bool:
        return len(self._csvs) > 1 or bool(self._csvs and self._running_plan())

    @cached_property
    def _stale_failure(self) -> list[Finding]:
        """Asks OLM to resolve again, if its failure to resolve may be left over from the replacement of a CSV."""
        csv = self._csvs.get(self._installed)
        if not csv or self._is_replacing or not complaints.told(self.subscription, complaints.UNRESOLVED):
            return []
        return stalls.resolve_again(self.subscription, csv, self.observed.now)

    def _is_ours(self, csv: str) -> bool:
        return is_of_operator(csv, self.desired.names.operator_package, self.desired.operator_version)

    def _our_csvs(self, plan: Json) -> list[str]:
        return [name for name in _csv_names(plan) if self._is_ours(name)]

    def _other_csvs(self, plan: Json) -> list[str]:
        return [name for name in _csv_names(plan) if not self._is_ours(name)]

    def _is_allowed(self, csv: str) -> bool:
        return compare_csvs(csv, self.desired.operator_version) in (-1, 0)

    def _brings_news(self, plan: Json) -> bool:
        return any(compare_csvs(name, self._installed) in (1, None) for name in self._our_csvs(plan))

    def _awaits_approval(self, plan: Json) -> bool:
        """Whether the plan needs our approval.

        OLM keeps writing a plan until it requires approval. It can also make several plans for one upgrade, and
        approving one is enough.
        """
        if _phase(plan) != "RequiresApproval" or _is_approved(plan) or not self._brings_news(plan):
            return False
        later = self._plans[self._plans.index(plan) + 1 :]
        return not any(_is_approved(each) and _phase(each) != "Complete" for each in later)

    def _approve(self, plan: Json) -> Finding:
        wanted, names = self.desired.operator_version, _csv_names(plan)
        what = f"InstallPlan {place_of(plan)} for {', '.join(names)}"
        what += "" if wanted in names else f", on the way to {wanted}"
        confirm = (Scope.of(SUBSCRIPTION, self.subscription), CLASSES)
        story = {"reason": "InstallPlanApproved", "why": f"approved {what}", "confirm": confirm}
        return stage(
            "InstallPlanRunning",
            f"Approving {what}.",
            do(patch(plan, {"spec": {"approved": True}}, unchanged=True, **story)),
        )

    def _shared(self, plan: Json) -> Finding:
        return blocker(
            "SharedInstallPlan",
            f"InstallPlan {place_of(plan)} would also install {', '.join(self._other_csvs(plan))}, so it is not "
            "approved. Approve it yourself, or set GATEWRIGHT_APPROVE_SHARED_PLANS=true.",
        )

    def _unwanted(self, plan: Json) -> Finding:
        wanted = self.desired.operator_version
        offered = next(name for name in self._our_csvs(plan) if not self._is_allowed(name))
        relation = "is past" if compare_csvs(offered, wanted) else "cannot be compared with"
        return blocker(
            "UnwantedInstallPlan",
            f"InstallPlan {place_of(plan)} offers {offered}, which {relation} the wanted {wanted}, so it is not "
            "approved. Ask for that version, or for a channel that has the wanted one.",
        )

    def _failed_plan(self, only_for: str = "") -> list[Finding]:
        """Only the last approved plan counts, and only until its CSV has come up after all."""
        last = next((each for each in reversed(self._plans) if _is_approved(each) or _phase(each) == "Failed"), None)
        if last is None or _phase(last) != "Failed" or (only_for and only_for not in self._our_csvs(last)):
            return []
        if not self._brings_news(last) and _phase(self._csvs.get(self._installed)) == "Succeeded":
            return []
        return [complaints.failed_plan(last)]

    def _running_plan(self) -> list[Finding]:
        running = [each for each in self._plans if _is_approved(each) and self._brings_news(each)]
        return [
            stage("InstallPlanRunning", f"OLM is running InstallPlan {place_of(each)} for {self._our_csvs(each)[0]}.")
            for each in running[-1:]
        ]

    def _retried_plan(self) -> list[Finding]:
        """OLM retries a plan for a minute, and for ever if it was forbidden something."""
        return [
            stage("InstallPlanRunning", f"OLM is running InstallPlan {place_of(each)}: {quote(each['status'])}.")
            for each in self._plans
            if _phase(each) == "Installing" and text_at(each, "status", "message")
        ]

    def _complaints(self) -> list[Finding]:
        replacing = self._is_replacing or bool(self._stale_failure)
        return complaints.on_subscription(self.desired, self.subscription, replacing=replacing)

    def _is_stranded(self, csv: Json | None) -> bool:
        """Whether a person deleted the new CSV during a replacement, or the plan that was to bring what it needs."""
        if csv is None:
            return any(_phase(each) == "Replacing" for each in self._csvs.values())
        planned = any(self._installed in self._our_csvs(each) for each in self._plans)
        return text_at(csv, "status", "reason") == "RequirementsNotMet" and not planned

    def _csv_state(self) -> list[Finding]:
        """What is wrong with the installed CSV. Finds nothing if it runs, or if none is installed."""
        csv, it = self._csvs.get(self._installed), f"ClusterServiceVersion {self._installed}"
        if not self._installed or _phase(csv) == "Succeeded":
            return []
        if self._is_stranded(csv):
            return [complaints.stranded(namespace_of(self.subscription), self._installed, sorted(self._csvs))]
        if csv is None:
            return [stage("OperatorInstalling", f"Waiting for OLM to create {it}.")]
        status = dig(csv, "status", default={})
        advice = f"See `kubectl -n {namespace_of(csv)} describe csv {name_of(csv)}` and the operator's pods."
        if _phase(csv) == "Failed":
            failure = blocker("OperatorFailed", f"{it} is in phase Failed: {quote(status)}. {advice}")
            if text_at(status, "reason") in _RETRIED:
                return [failure._replace(weight=Weight.WARNING), stage("OperatorInstalling", "OLM tries again.")]
            return [failure]
        detail = f": {quote(status)}" if text_at(status, "reason") or text_at(status, "message") else ""
        waits = f" {advice}" if text_at(status, "reason") == "InstallWaiting" else ""
        return [stage("OperatorInstalling", f"{it} is in phase {_phase(csv) or 'Pending'}{detail}.{waits}")]

    def _no_plan(self) -> Finding:
        start = f" from {self._installed}" if self._installed else ""
        unpacking = " OLM is unpacking the bundle." if complaints.told(self.subscription, "BundleUnpacking") else ""
        return stage(
            "WaitingForInstallPlan",
            f"Waiting for OLM to offer Subscription {place_of(self.subscription)} an InstallPlan{start} toward "
            f"{self.desired.operator_version}.{unpacking}",
        )


def _csv_names(plan: Json) -> list[str]:
    return [str(name) for name in list_at(plan, "spec", "clusterServiceVersionNames")]


def _phase(obj: Json | None) -> str:
    return text_at(obj, "status", "phase")


def _is_approved(plan: Json) -> bool:
    return dig(plan, "spec", "approved") is True


def _age(plan: Json) -> tuple[str, int, str]:
    """Timestamps have whole seconds. OLM's own count of plans breaks ties."""
    count = dig(plan, "spec", "generation")
    return text_at(plan, "metadata", "creationTimestamp"), count if isinstance(count, int) else 0, name_of(plan)
