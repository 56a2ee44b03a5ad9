"""Reads the cluster, and asks the installer's own controllers whether the adoption would change anything."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from gatewright.cli.adoption.choice import NotAdoptable, choose, release_of, remarks, spec_for
from gatewright.cli.clients.site import Address, Site, open_management
from gatewright.cli.preview.reading import SituationReader
from gatewright.cli.preview.what_if import inheriting
from gatewright.installer.api import Deploy, Patch, Step, Write, foresee, key_of
from gatewright.kube.client import Kube
from gatewright.kube.errors import Forbidden
from gatewright.model.api.inheritance import effective, fleet_of
from gatewright.model.istio.release import Release, decode_release
from gatewright.model.names import ROLE_LABEL, Names
from gatewright.model.objects import Json, dig, labels_of
from gatewright.model.registry.accounts import grants
from gatewright.model.registry.kinds import ANY_ISTIOD, HELM_RECORD, INSTALLATION
from gatewright.model.registry.rights import Right, rights_of
from gatewright.model.wording import listed

# Only these blockers stop an adoption. An istiod that is merely unhealthy can be adopted.
_REFUSALS = ("TakeoverRefused", "ValuesRefused", "InvalidSpec", "ReleaseDamaged", "OtherController")


async def adoption(address: Address, release: str | None, hosted: str | None) -> tuple[list[Json], list[str]]:
    """The objects to apply, and what the admin should know."""
    async with open_management(address) as home:
        istiod = choose(await home.kube.list_all(ANY_ISTIOD.ref(), labels=ANY_ISTIOD.label_selector), release)
        spec = spec_for(istiod, await _last_revision(home.kube, *release_of(istiod)))
        installation = INSTALLATION.ref(home.name).stub() | {"spec": spec}
        site = replace(home, names=home.settings.names_for(installation))
        notes = [*home.notes, *remarks(istiod, spec), *await _spare_its_edits(site, installation)]
        if hosted:
            spec["kubeconfigSecretRef"] = {"name": hosted}
            notes.append("Apply this where Gatewright runs. `gatewright hosted-account -f FILE` prints the rights.")
            return [INSTALLATION.ref(hosted).stub() | {"spec": spec}], notes
        await _refuse_a_template_that_changes_it(site, installation)
        if not home.deployed:
            notes.append(
                "Gatewright's chart is not deployed here, so no rights are printed. Run this again once it is."
            )
        return [*_rights(site), installation], notes


async def _refuse_a_template_that_changes_it(site: Site, installation: Json) -> None:
    """Applying the printed Installation keeps the stored one's `spec.inherited`, so that must change nothing either."""
    stored = None
    with suppress(Forbidden):
        stored = await site.stored_installation()
    if not (template := dig(stored, "spec", "inherited", "spec")):
        return
    try:
        await _touching(site, effective(inheriting(installation, fleet_of(stored), template)))
    except NotAdoptable:
        raise NotAdoptable(
            f"the template that Installation {site.name} has from Fleet {fleet_of(stored)} would change the release",
            "Take the cluster out of that Fleet, remove spec.inherited, and run this again.",
        ) from None


async def _last_revision(kube: Kube, namespace: str, name: str) -> Release | None:
    selector = HELM_RECORD.label_selector.format(release=name)
    records = await kube.list_all(HELM_RECORD.ref("", namespace), labels=selector)
    last = max(records, key=lambda each: labels_of(each).get("version", "").zfill(10), default=None)
    return decode_release(last) if last else None


async def _spare_its_edits(site: Site, installation: Json) -> list[str]:
    """What was edited by hand would be repaired, so it goes into `ignoreDrift`."""
    edited = [step for step in await _touching(site, installation) if isinstance(step, Write) and step.live]
    if edited:
        rules = [{"kind": each.ref.kind, "name": each.ref.name, "paths": list(each.fields)} for each in edited]
        installation["spec"]["ignoreDrift"] = rules
    if edited and (left := await _touching(site, installation)):
        raise _differs(left)
    said = "{} differs from the release in {}. ignoreDrift keeps that, also through upgrades."
    return [said.format(key_of(each.ref), listed(each.fields)) for each in edited]


async def _touching(site: Site, installation: Json) -> Sequence[Step]:
    """The repairs that the installer would make. Any other change of the release is refused."""
    inputs = (await SituationReader(site).read(installation)).inputs
    outcome, release = foresee(inputs, site.settings)[0], inputs.releases.deployed
    if outcome.blocker and outcome.blocker.reason == "NamesChanged":
        cause = "Gatewright runs another istiod on this cluster, and can keep only one"
        raise NotAdoptable(cause, "Delete that one's classes first.")
    if outcome.blocker and outcome.blocker.reason in _REFUSALS:
        raise NotAdoptable(outcome.blocker.message)
    own = release.by_ref if release else {}
    steps = [s for s in outcome.steps if isinstance(s, Deploy) or (isinstance(s, Write | Patch) and s.ref in own)]
    if others := [each for each in steps if not (isinstance(each, Write) and each.live)]:
        raise _differs(others)
    return steps


def _differs(steps: Sequence[Step]) -> NotAdoptable:
    return NotAdoptable(
        f"the cluster is not as the release has it, so Gatewright would change {listed([each.key for each in steps])}",
        "Run `helm upgrade` with values that say how it should be, and then this again.",
    )


def _rights(site: Site) -> Iterator[Json]:
    """The roles for the adopted names. The chart has granted the same rights only for the profile's names."""

    def bound(service: str, names: Names) -> list[Right]:
        known = site.settings.placeholders(names)
        return [right.bind(known) for right in rights_of(service) if not right.option]

    for service, account in site.deployed.accounts.items() if site.deployed else ():
        granted = bound(service, site.settings.names)
        lacking = [right for right in bound(service, site.names) if right not in granted]
        for obj in grants(f"{account.name}-adopted", account, lacking):
            obj["metadata"]["labels"] = {ROLE_LABEL: "adoption"}
            yield obj
