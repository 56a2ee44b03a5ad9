"""Chooses the version when nobody has set one, and tells the admin when the running one is outdated."""

from dataclasses import replace

from gatewright.installer.control_plane import istiod
from gatewright.installer.control_plane.inputs import Inputs
from gatewright.installer.control_plane.values.layers import is_red_hats
from gatewright.installer.desired import Desired
from gatewright.installer.outcome import NOTHING, Outcome, warn
from gatewright.installer.results import Versions
from gatewright.model.formats.olm import SAIL_PACKAGE, is_copy, is_of_operator, newest
from gatewright.model.istio.versions import (
    for_a_new_install,
    is_exact,
    is_past_support,
    leading_minor,
    newest_match,
    sort_key,
)
from gatewright.model.objects import labels_of, name_of, namespace_of, text_at
from gatewright.model.registry.olm_kinds import CSV, SUBSCRIPTION
from gatewright.model.settings import FIRST_CSV, FIRST_SAIL_CSV

_FIRST_IN_OLM = "v1.30-latest"  # the newest Istio that the default operator versions support


def with_default_versions(desired: Desired, observed: Inputs) -> Desired:
    """Fills in the default versions. Where istiod or the operator already runs, the default is the running version."""
    if desired.mode == "helm":
        return replace(desired, default_version=_in_helm_mode(desired, observed))
    return replace(
        desired, default_version=_in_olm_mode(desired, observed), default_operator=_operator(desired, observed)
    )


def _operator(desired: Desired, observed: Inputs) -> str:
    """What our Subscription asked for, or else what a deleted one has left running."""
    names = desired.names
    if asked_before := text_at(observed.live.get(names.subscription_ref), "spec", "startingCSV"):
        return asked_before
    package, first = names.operator_package, FIRST_SAIL_CSV if names.operator_package == SAIL_PACKAGE else FIRST_CSV
    subscriptions, csvs = (
        [each for each in observed.objects(kind) if namespace_of(each) == names.subscription_namespace]
        for kind in (SUBSCRIPTION, CSV)
    )
    if any(text_at(each, "spec", "name") == package for each in subscriptions):
        return first
    originals = (name_of(each) for each in csvs if not is_copy(each))
    return newest(name for name in originals if is_of_operator(name, package, first)) or first


def _in_helm_mode(desired: Desired, observed: Inputs) -> str:
    names = desired.names
    operators = (
        text_at(observed.live.get(ref), "spec", "version") for ref in (names.istio_revision_ref, names.istio_ref)
    )
    found = next(filter(None, operators), "")
    if not found and observed.releases.running:
        return observed.releases.running.version
    # With no release to take the chart from, another patch of that minor is the nearest that can be installed.
    found = found or labelled(desired, observed)
    return found if found in observed.store else _alias(found) or for_a_new_install("", observed.store)


def _in_olm_mode(desired: Desired, observed: Inputs) -> str:
    asked_before = text_at(observed.live.get(desired.names.istio_ref), "spec", "version")
    return asked_before or _alias(labelled(desired, observed)) or _FIRST_IN_OLM


def labelled(desired: Desired, observed: Inputs) -> str:
    """The version that istiod's Deployment is marked with."""
    label = labels_of(observed.live.get(desired.names.istiod_ref)).get("app.kubernetes.io/version")
    return f"v{label}" if label else ""


def _alias(version: str) -> str:
    found = leading_minor(version)
    return "v{}.{}-latest".format(*found) if found else ""


def version_advice(desired: Desired, observed: Inputs, versions: Versions | None) -> Outcome:
    health = istiod.health(observed.live.get(desired.names.istiod_ref))
    # Red Hat has patches and dates of its own.
    if not (desired.active and versions and health) or is_red_hats(health.image):
        return NOTHING
    running, said = versions.installed, NOTHING
    if (line := leading_minor(running)) and is_past_support(line, observed.now, observed.store):
        said = warn(
            "VersionOutOfSupport",
            f"Istio {line[0]}.{line[1]} is past its end of support, and gets no security fixes. "
            f"Set the version to v{line[0]}.{line[1] + 1}-latest.",
        )
    latest = newest_match(_alias(running), observed.store) if is_exact(running) else None
    if latest and sort_key(latest) > sort_key(running) and desired.version == running:
        said += warn(
            "NewerPatchAvailable", f"Istio {running} runs, and {latest} is at hand. Set the version to upgrade."
        )
    return said
