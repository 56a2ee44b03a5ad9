"""Our labels on Helm's records. Helm copies them to the next revision, whoever makes it."""

from gatewright.installer.control_plane.inputs import Inputs
from gatewright.installer.control_plane.values.mistyped import as_meant
from gatewright.installer.desired import Desired
from gatewright.model.istio.release import Release
from gatewright.model.names import OWN_PREFIX
from gatewright.model.objects import dig, digest

# The Helm revision that the labels were made for.
MADE_FOR_LABEL = OWN_PREFIX + "helm-revision"
# Says whether the release has our images or adopted ones. See `images.py`.
IMAGES_LABEL = OWN_PREFIX + "images"
# Set while a release's manifest holds ignored fields, so that dropping the rule renders it again.
PINNED_LABEL = OWN_PREFIX + "pinned"
_FIPS_LABEL = OWN_PREFIX + "fips"
_POLICY = ("pilot", "env", "COMPLIANCE_POLICY")


def is_ours(release: Release) -> bool:
    return release.labels.get(MADE_FOR_LABEL) == str(release.helm_revision)


def is_anothers(release: Release) -> bool:
    """Whether no Gatewright has ever made a revision of this release."""
    return IMAGES_LABEL not in release.labels


def labels_for(desired: Desired, observed: Inputs, images: str) -> dict[str, str]:
    last, rules = observed.releases.last, desired.spec.ignore_drift
    return {
        MADE_FOR_LABEL: str(last.helm_revision + 1 if last else 1),
        IMAGES_LABEL: images,
        _FIPS_LABEL: str(is_fips(desired, observed)).lower(),
    } | ({PINNED_LABEL: digest([rule.as_json() for rule in rules])} if rules else {})


def is_fips(desired: Desired, observed: Inputs) -> bool:
    """Whether istiod is to run in FIPS mode.

    Our own node decides this at the first install only, so that a failover to another kind of node restarts nothing.
    """
    if not (running := observed.releases.running):
        return observed.host_is_fips
    if is_ours(running):
        return running.labels.get(_FIPS_LABEL) == "true"
    return bool(dig(running.values, *_POLICY)) and not dig(as_meant(desired.spec.values), *_POLICY)
