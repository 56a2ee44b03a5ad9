"""The steps of `cluster add`. Whatever can refuse comes before the first write, and each write can be repeated."""

import asyncio
import time
from base64 import b64encode
from dataclasses import replace

from gatewright.cli.checks.results import Report
from gatewright.cli.checks.run import OF_THE_CLUSTER_ITSELF, run_checks
from gatewright.cli.clients.kube import open_kube
from gatewright.cli.clients.site import Address, Site, open_management
from gatewright.cli.joining import credentials
from gatewright.cli.joining.guards import CLUSTER_ID_LABEL, check_name, check_secret
from gatewright.cli.joining.wishes import Wish
from gatewright.cli.preview.reading import SituationReader
from gatewright.cli.preview.what_if import inheriting
from gatewright.cli.selection import APPLY_CRDS
from gatewright.cli.terminal import note, safe
from gatewright.kube.client import Kube
from gatewright.model.api.inheritance import awaiting, effective
from gatewright.model.api.membership import Membership
from gatewright.model.errors import GatewrightError
from gatewright.model.formats.yamltext import dump
from gatewright.model.objects import (
    Json,
    Ref,
    condition_of,
    dig,
    labels_of,
    merge,
    name_of,
    resource_version_of,
    uid_of,
)
from gatewright.model.registry.accounts import HOSTED_ACCOUNT, hosted_account
from gatewright.model.registry.kinds import FLEET, INSTALLATION, SOURCE_SECRET
from gatewright.runtime.cluster import cluster_id
from gatewright.runtime.hosted import secret_key, secret_name


class Unfit(Exception):
    def __init__(self, report: Report) -> None:
        self.report = report


async def add(address: Address, wish: Wish, *, force: bool, seconds: float) -> None:
    async with open_management(address) as home, open_kube(wish.context, address.kubeconfig) as hosted:
        home.print_notes()
        management, identity = home.management, await _identify(home, hosted, wish)
        # The API server cannot select by annotation or by spec, and the guards must know of any other Installation
        # that has this cluster's id or its Secret.
        everyone = await management.list_all(INSTALLATION.ref())
        secrets = SOURCE_SECRET.ref("", home.settings.secrets_namespace)
        own = await management.list_all(secrets, labels=f"{CLUSTER_ID_LABEL}={identity}", metadata_only=True)
        check_name(wish.name, identity, everyone, set(map(name_of, own)))

        stored = next((each for each in everyone if name_of(each) == wish.name), None)
        labels = {"metadata": {"labels": labels_of(wish.installation)}}
        installation = merge(stored, labels) if stored else wish.installation
        secret_ref = secrets._replace(name=secret_name(installation))
        secret = await management.get(secret_ref)
        check_secret(installation, identity, everyone, secret)
        if not stored:
            await management.dry_run("create", Ref.of(installation), installation)
        if not secret:
            await management.dry_run("create", secret_ref, secret_ref.stub())

        fleet, template = await _fleet_for(management, installation)
        # A Fleet's template can hold the names that the roles are for.
        joins = fleet and dig(installation, "spec", "inherited", "spec") is None
        applying = effective(inheriting(installation, fleet, template) if joins else installation)
        site = replace(home, name=wish.name, kube=hosted, names=home.settings.names_for(applying), notes=[])
        if not stored:  # a renewal must work whatever else is wrong
            await _check(site, address, applying, force=force)

        for obj in hosted_account(site.names):
            await hosted.apply(obj)
        _say(f"Applied the account {HOSTED_ACCOUNT.namespace}/{HOSTED_ACCOUNT.name} and its roles.")
        await _write_secret(site, wish, secret or secret_ref.stub(), secret_key(installation), identity)
        if stored:
            await _relabel(management, wish, stored)
        else:
            await management.create(merge(installation, _awaiting(fleet, template)))
            _say(f"Created Installation {wish.name}.")
        if fleet:
            _say(f"It belongs to Fleet {fleet}.")
        if seconds:
            await _wait(management, wish.name, seconds)


def _say(text: str) -> None:
    print(safe(text), flush=True)


async def _identify(home: Site, hosted: Kube, wish: Wish) -> str:
    identity = await cluster_id(hosted)
    if identity == await cluster_id(home.management):
        raise GatewrightError(
            f"context {wish.context} leads to the cluster that Gatewright runs on",
            "That one needs no adding. If Gatewright runs elsewhere, name that context with --context.",
        )
    if wish.name == home.settings.cluster_name:
        cause = f"{wish.name} is the name of the cluster that Gatewright runs on"
        raise GatewrightError(cause, "Choose another with --name.")
    if not await home.has_installation_crd():
        remedy = f"Name the cluster that Gatewright runs on with --context. If this is it: {APPLY_CRDS}"
        raise GatewrightError(f"the management cluster lacks the CRD {INSTALLATION.crd_name}", remedy)
    return identity


async def _fleet_for(management: Kube, installation: Json) -> tuple[str, Json]:
    """The Fleet that selects it, and its template."""
    fleets = {name_of(each): each for each in await management.list_all(FLEET.ref())}
    owner = Membership(fleets.values()).owner(installation)
    return owner, dig(fleets.get(owner), "spec", "template", default={})


def _awaiting(fleet: str, template: Json) -> Json:
    return {"spec": {"inherited": awaiting(fleet, template)}} if fleet else {}


async def _check(site: Site, address: Address, installation: Json, *, force: bool) -> None:
    situation = await SituationReader(site).read(installation)
    report = await run_checks(site, address, situation, OF_THE_CLUSTER_ITSELF)
    if not force and any(each.status == "fail" for each in report.items):
        raise Unfit(report)
    for each in report.items:
        if each.remedy:
            note(f"warning: {each.message}. {each.remedy}")


async def _write_secret(site: Site, wish: Wish, secret: Json, key: str, identity: str) -> None:
    token, ends = await credentials.request_token(site.kube)
    admin, before = await site.kube.transport.access(), credentials.stored_cluster(secret, key)
    config = credentials.kubeconfig_for(admin, token, before, wish.route)
    cluster, ref = config["clusters"][0]["cluster"], Ref.of(secret)
    changes = {
        "metadata": {"labels": {CLUSTER_ID_LABEL: identity}},
        "data": {key: b64encode(dump(config).encode()).decode()},
    }
    if version := resource_version_of(secret):
        await site.management.patch(ref, merge(changes, {"metadata": {"resourceVersion": version}}))
    else:
        await site.management.create(merge(secret, changes))
    _say(f"Wrote Secret {ref.namespace}/{ref.name}, for {cluster['server']}, with a token that lasts until {ends}.")
    for text in credentials.doubts(admin, cluster):
        note(f"warning: {text}")
    for other in sorted({f"{key}-readonly", "tls.crt"} & dig(secret, "data", default={}).keys()):
        note(f"warning: The Secret's key {other} is still used, and is not renewed. Remove it to use the token alone.")
    if before and before.get("server") != cluster["server"]:
        note(
            f"note: The address has changed. `gatewright status --cluster {wish.name}` shows whether it keeps working."
        )


async def _relabel(management: Kube, wish: Wish, stored: Json) -> None:
    """Only the labels of an existing Installation change, so that renewing a token never starts an upgrade."""
    if not (labels := labels_of(wish.installation)).items() <= labels_of(stored).items():
        await management.patch(Ref.of(stored), {"metadata": {"uid": uid_of(stored), "labels": labels}})
        _say(f"Labelled Installation {wish.name}.")
    asked = {key: value for key, value in wish.installation["spec"].items() if key != "kubeconfigSecretRef"}
    if any(dig(stored, "spec", key) != value for key, value in asked.items()):
        note(f"note: Installation {wish.name} exists, and its spec is left as it is. Apply the file with kubectl.")


async def _wait(management: Kube, name: str, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while True:
        found = await management.get(INSTALLATION.ref(name))
        prepared = condition_of(found, "ReadyToApply")
        if prepared.get("status") == "True":
            _say(f"Gatewright reaches cluster {name}. A GatewayClass there gets its istiod.")
            return
        if time.monotonic() > deadline:
            why = prepared.get("message") or "no installer has looked at it; see `gatewright status`"
            cause = f"cluster {name} is added, and is not ReadyToApply after {seconds:g} s: {why}"
            raise GatewrightError(cause, "Fix that, and run this again. --server gives the pods another address.")
        await asyncio.sleep(0.5)
